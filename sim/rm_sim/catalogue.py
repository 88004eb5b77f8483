"""The entry points behind the Gymnasium ids."""

from collections.abc import Callable
from functools import cache
from typing import Any

import gymnasium

from rm_learning.errors import InputError
from rm_learning.files import PathLike
from rm_sim.env import WorldEnv
from rm_sim.messy_env import MessyEnv, is_messy
from rm_sim.rooms import Cookie, Keys, Symbol
from rm_sim.rules import DATA, Rules
from rm_sim.task_file import load_task
from rm_sim.vehicle import Vehicle

_CODED: dict[str, Callable[[], Rules[Any]]] = {
    'vehicle': Vehicle,
    'cookie': Cookie,
    'symbol': Symbol,
    'keys': Keys,
}


@cache
def built_in(name: str) -> Rules[Any]:
    """The rules of a built-in world."""
    return _CODED[name]() if name in _CODED else load_task(DATA / f'{name}.yaml')


def make_built_in(name: str, render_mode: str | None = None) -> gymnasium.Env[int, int]:
    """A built-in world. Its time limit is part of its registration."""
    return _environment(built_in(name), render_mode)


def make_grid(
    task: PathLike | None = None, render_mode: str | None = None
) -> gymnasium.Env[int, int]:
    """The world of a task file."""
    if task is None:
        raise InputError('rm_sim/grid-v0 needs a task file: pass task=PATH')
    return make_world(load_task(task), render_mode)


def make_world(rules: Rules[Any], render_mode: str | None = None) -> gymnasium.Env[int, int]:
    """The environment of any rules, cut at their time limit."""
    return gymnasium.wrappers.TimeLimit(_environment(rules, render_mode), rules.episode_steps)


def _environment(rules: Rules[Any], render_mode: str | None) -> gymnasium.Env[int, int]:
    kind = MessyEnv if is_messy(rules) else WorldEnv
    if render_mode == 'human':
        return gymnasium.wrappers.HumanRendering(kind(rules, 'rgb_array'))
    return kind(rules, render_mode)
