"""Read a user's environment and what it returns, and explain what is not Gymnasium's interface."""

import re
import traceback
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from rm_learning.errors import InputError

Info = dict[str, Any]

FINAL_OBSERVATION_KEYS = ('final_obs', 'final_observation', 'terminal_observation')

_RESET = 'reset must return (observation, info)'
_STEP = 'step must return (observation, reward, terminated, truncated, info)'
_OLD_STEP = f"{_STEP}, found the old Gym's four values: split done into terminated and truncated"
_WRAPPERS = ('gymnasium.core', 'gymnasium.wrappers', 'gymnasium.utils.passive_env_checker')


def require_env(env: object) -> gymnasium.Env[Any, Any]:
    """Refuse anything but a single Gymnasium environment."""
    if isinstance(env, gymnasium.Env):
        return env
    kind = type(env)
    if callable(env):
        cause = 'call it, and give the environment that it makes'
    elif hasattr(env, 'num_envs'):
        cause = 'that is a vector of environments, so give one of them, or train jirp-deep'
    elif any(base.__module__.partition('.')[0] == 'gym' for base in kind.__mro__):
        cause = 'that is of the old Gym, so port it to Gymnasium or wrap it with Shimmy'
    elif hasattr(env, 'step'):
        cause = f'derive {kind.__name__} from gymnasium.Env'
    else:
        raise InputError(f'expected a gymnasium.Env or the name of one, found {env!r:.60}')
    raise InputError(f'expected a gymnasium.Env, found {env!r:.60}: {cause}')


def space_of(env: gymnasium.Env[Any, Any], kind: str) -> gymnasium.Space[Any]:
    """The environment's `action` or `observation` space."""
    space = getattr(env, f'{kind}_space', None)
    if isinstance(space, gymnasium.Space):
        return space
    found = 'none' if space is None else f'a {type(space).__module__}.{type(space).__name__}'
    raise InputError(f'the environment needs an {kind}_space from gymnasium.spaces, found {found}')


def explain(error: Exception, method: str) -> None:
    """Raise an InputError if `error`, from `reset` or `step`, comes of another interface."""
    if missing := re.search(r"reset\(\) got an unexpected keyword argument '(\w+)'", str(error)):
        raise InputError(
            f"the environment's reset takes no {missing[1]}, as in the old Gym: define it as "
            'reset(self, *, seed=None, options=None), and call super().reset(seed=seed) in it'
        ) from error
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if not frame.f_globals.get('__name__', '').startswith(_WRAPPERS):
        return
    if 'expected 5, got 4' in str(error):
        raise InputError(_OLD_STEP) from error
    if 'unpack' in str(error):
        raise InputError(f'{_RESET if method == "reset" else _STEP}: {error}') from error
    raise InputError(f'Gymnasium refuses what {method} did: {error!r:.300}') from error


def read_reset(returned: Any) -> tuple[Any, Info]:
    """The observation and info."""
    if isinstance(returned, (tuple, list)) and len(returned) == 2:
        observation, info = returned
        if info is None or isinstance(info, (dict, Mapping)):
            return observation, _as_info(info)
    raise InputError(f'{_RESET}, found {returned!r:.60}')


def read_step(returned: Any) -> tuple[Any, Any, bool, bool, Info]:
    """The five values, of which the observation and the reward are left as they are."""
    count = len(returned) if isinstance(returned, (tuple, list)) else 0
    if count != 5:
        raise InputError(_OLD_STEP if count == 4 else f'{_STEP}, found {returned!r:.60}')
    observation, reward, terminated, truncated, info = returned
    return observation, reward, _as_flag(terminated), _as_flag(truncated), _as_info(info)


def as_reward(reward: Any) -> float:
    """The one number in `reward`."""
    try:
        return float(reward)
    except (TypeError, ValueError):
        if isinstance(reward, np.ndarray) and reward.size == 1:
            return as_reward(reward.item())
        raise InputError(
            f'a reward must be one number, found {reward!r:.60}; a reward function '
            '(reward=function, or --reward module:function) can make it one'
        ) from None


def before_autoreset(info: Info) -> tuple[Any, Info] | None:
    """The true last observation and info, if the environment has already reset itself."""
    for key in FINAL_OBSERVATION_KEYS:
        if info.get(key) is not None:
            return info[key], info.get('final_info') or info
    return None


def _as_flag(flag: Any) -> bool:
    if type(flag) is bool:
        return flag
    if flag is None or (np.size(flag) == 1 and flag in (0, 1)):
        return bool(flag)
    raise InputError(f'{_STEP}; terminated and truncated are true or false, found {flag!r:.60}')


def _as_info(info: Any) -> Info:
    if isinstance(info, dict):
        return info
    if info is None or isinstance(info, Mapping):
        return dict(info or {})
    raise InputError(f'info must be a dict, found {info!r:.60}')
