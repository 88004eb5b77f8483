"""Find an environment, its labeler and its state and reward functions by name."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.settings import Settings
from rm_learning.imports import import_object, require_arguments
from rm_learning.methods import observations
from rm_learning.methods.env_returns import require_env
from rm_learning.methods.registry import find_method
from rm_learning.methods.simulation import Env, LabelFunction, Simulation
from rm_learning.policies.points.suitability import require_few_reals
from rm_learning.robot.protocol import Interface

WORLDS = 'rm_sim'
DEFAULT_STEPS = 10_000

_HARMLESS_WRAPPERS = (
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
    gymnasium.wrappers.RecordEpisodeStatistics,
    gymnasium.wrappers.TimeLimit,
)


def world_names() -> list[str]:
    """The built-in worlds."""
    importlib.import_module(WORLDS)  # Registers them, as Gymnasium does for `module:id`.
    specs = gymnasium.registry.values()
    return [spec.name for spec in specs if spec.namespace == WORLDS and spec.name != 'grid']


def make_env(world: str | None, frames: bool = False) -> Env:
    """The environment that `world` names. With `frames`, `render` returns pictures if it can."""
    if not world:
        raise InputError(f'name a world; {suggest("", world_names())}')
    try:
        if is_task_file(world):
            env = gymnasium.make(f'{WORLDS}:{WORLDS}/grid-v0', task=world)
        elif is_factory(world):
            env = _made_by(world)
        else:
            env = _registered(f'{WORLDS}/{world}-v0' if world in world_names() else world)
    except gymnasium.error.NameNotFound as error:
        known = world_names() + [name for name in gymnasium.registry if '/' not in name] * (
            '-v' in world
        )
        raise InputError(f'unknown world {world!r}; {suggest(world, known)}') from error
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f'cannot make {world!r}: {error}') from error
    env = require_env(env)
    if frames and 'rgb_array' in env.metadata.get('render_modes', ()):
        env.unwrapped.render_mode = 'rgb_array'
    return env


def is_task_file(world: str) -> bool:
    """Whether a world is named by its task file, which holds no code."""
    return Path(world).suffix.lower() in ('.yaml', '.yml')


def is_factory(world: str) -> bool:
    """Whether a world is named as `module:function`."""
    return ':' in world and world.rpartition(':')[2].isidentifier()


def _made_by(reference: str) -> Any:
    """The environment that a class or function makes, or that `reference` names itself."""
    maker = import_object(reference)
    if not callable(maker):
        return maker
    require_arguments(maker, 0, f'{reference} must make an environment with no arguments')
    return maker()


def _registered(name: str) -> Env:
    try:
        return gymnasium.make(name)
    except (TypeError, AttributeError, AssertionError) as error:  # Its class is not as it must be.
        raise InputError(f'cannot make {name!r}: {error}') from error


def frame_of(env: Env) -> Any:
    """The environment's present picture, if it draws one."""
    return env.render() if env.render_mode == 'rgb_array' else None


def find_labeler(labeler: LabelFunction | str | None, env: Env) -> LabelFunction:
    """The given labeler, or else the environment's own."""
    if found := find_function(labeler or getattr(env.unwrapped, 'labeler', None)):
        return found
    raise InputError(
        'this environment has no labeler of its own: give a function (observation, action, '
        'next_observation, info) -> propositions; on the command line, --labeler module:function'
    )


def find_function(given: Callable[..., Any] | str | None) -> Callable[..., Any] | None:
    """A function given as itself or by name."""
    if given is None:
        return None
    found = sign if given == 'sign' else import_object(given) if isinstance(given, str) else given
    if not callable(found):
        raise InputError(f'{given!r:.60} is not a function')
    return found


def name_of(function: Callable[..., Any] | str | None) -> str | None:
    """The `module:name` of a function, for the record."""
    if function is None or isinstance(function, str):
        return function
    named = function if hasattr(function, '__qualname__') else type(function)
    return f'{named.__module__}:{named.__qualname__}'


def sign(reward: float) -> float:
    """The reward mapping for rewards that shrink with time, as MiniGrid's do."""
    return (reward > 0) - (reward < 0)


def open_simulation(
    env: Env,
    settings: Settings,
    state: Callable[[Any], Any] | str | None = None,
    reward: Callable[[float], float] | str | None = None,
) -> tuple[Simulation, Interface]:
    """Wrap `env` for a run. Functions not given are found by their names in `settings`."""
    state, reward = (
        find_function(state or settings.state),
        find_function(reward or settings.reward),
    )
    for name, function in ('state', state), ('reward', reward):
        if function:
            require_arguments(function, 1, f'a {name} function takes one argument')
    method = find_method(settings.method)
    arrays = method.takes_arrays
    simulation = Simulation(env, settings.seed, state, reward, settings.episode_limit, arrays)
    if not state and method.few_reals:
        require_few_reals(observations.reals(env.observation_space))
    elif not state and not method.continuous:
        observations.require_discrete(env.observation_space)
    interface = Interface(
        actions=simulation.actions,
        first_action=simulation.first_action,
        features=() if state or arrays else observations.features(env.observation_space),
        blocks=observations.blocks(env.observation_space) if arrays and not state else (),
        box=simulation.box,
        default_steps=getattr(env.unwrapped, 'default_steps', DEFAULT_STEPS),
        default_gamma=getattr(env.unwrapped, 'default_gamma', None),
        solved=_is_solved(own_world(env, settings)),
    )
    return simulation, interface


def own_world(env: Env, settings: Settings) -> Any:
    """The unwrapped environment, unless a wrapper or a setting may have changed its rules."""
    while isinstance(env, _HARMLESS_WRAPPERS):
        env = env.env
    return None if settings.state or settings.reward or settings.labeler else env


def _is_solved(world: Any) -> bool:
    """Whether a world can work out a policy's value, itself or in its trials."""
    world = (
        world.trial(0).unwrapped
        if hasattr(type(world), 'trial') and hasattr(type(world), 'witness')
        else world
    )
    return all(
        hasattr(type(world), name) for name in ('optimum', 'evaluate', 'measure', 'witness')
    )
