"""From a Gymnasium observation to the hashable value that learners and traces hold."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rm_learning.errors import InputError
from rm_learning.machine import Observation

MAX_CATEGORIES = 4096


def freeze(value: Any) -> Observation:
    """Numbers and strings stay; arrays become flat tuples; dicts give their values by key."""
    if type(value) is int or value is None:
        return value
    if isinstance(value, np.ndarray):
        return tuple(value.ravel().tolist()) if value.ndim else freeze(value.item())
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating) and not math.isnan(value):
        return float(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return tuple(freeze(value[key]) for key in sorted(value))
    if isinstance(value, tuple | list):
        return tuple(map(freeze, value))
    if isinstance(value, set | frozenset):
        return tuple(sorted(map(freeze, value), key=repr))
    raise InputError(
        f'cannot tell states apart by {value!r:.60}: give a state function that returns '
        'numbers, strings or tuples of them'
    )


def features(space: spaces.Space[Any]) -> tuple[int, ...]:
    """For each number of a frozen observation, how many values it takes, or 0 for very many."""
    counts: list[int] = []
    for part in _parts(space):
        if isinstance(part, spaces.Discrete):
            counts.append(int(part.n))
        elif isinstance(part, spaces.MultiDiscrete):
            counts += part.nvec.ravel().tolist()
        elif isinstance(part, spaces.MultiBinary):
            counts += [2] * math.prod(part.shape)
        elif isinstance(part, spaces.Box):
            widths = (part.high.astype(float) - part.low + 1).ravel().tolist()
            whole = part.dtype is not None and part.dtype.kind != 'f'
            counts += [int(width) if whole and width <= MAX_CATEGORIES else 0 for width in widths]
    return tuple(counts)


def require_discrete(space: spaces.Space[Any]) -> None:
    """Refuse a space that a table cannot index."""
    for part in _parts(space):
        if part.dtype is not None and part.dtype.kind == 'f':
            raise InputError(
                f'observations hold real numbers ({part!s:.60}), which a table cannot index: give '
                'a state function that makes them discrete (state=function, or --state '
                'module:function), or use the method jirp-dqrm'
            )


def _parts(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    if isinstance(space, spaces.Dict):
        space = spaces.Tuple([space[key] for key in sorted(space)])
    if isinstance(space, spaces.Tuple):
        for part in space:
            yield from _parts(part)
    else:
        yield space
