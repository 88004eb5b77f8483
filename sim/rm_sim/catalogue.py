"""The entry points behind the Gymnasium ids."""

from functools import cache
from typing import Any

import gymnasium

from rm_learning.errors import InputError
from rm_learning.files import PathLike
from rm_sim.env import WorldEnv
from rm_sim.rooms import Cookie, Keys, Symbol
from rm_sim.rules import DATA, Rules
from rm_sim.task_file import load_task
from rm_sim.vehicle import Vehicle


@cache
def built_in(name: str) -> Rules[Any]:
    """The rules of a built-in world."""
    coded = {'vehicle': Vehicle, 'cookie': Cookie, 'symbol': Symbol, 'keys': Keys}
    return coded[name]() if name in coded else load_task(DATA / f'{name}.yaml')


def make_built_in(name: str, render_mode: str | None = None) -> WorldEnv:
    return WorldEnv(built_in(name), render_mode)


def make_grid(
    task: PathLike | None = None, render_mode: str | None = None
) -> gymnasium.Env[int, int]:
    """The world of a task file, cut at the file's own time limit."""
    if task is None:
        raise InputError('rm_sim/grid-v0 needs a task file: pass task=PATH')
    rules = load_task(task)
    return gymnasium.wrappers.TimeLimit(WorldEnv(rules, render_mode), rules.episode_steps)
