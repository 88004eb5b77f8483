"""From a Gymnasium observation to the hashable value that learners and traces hold."""

import math
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
from gymnasium import spaces

from rm_learning.errors import InputError
from rm_learning.machine import Observation
from rm_learning.machine.shapes import LARGE, ActionBox, Block, pack

MAX_CATEGORIES = 4096

PartPath = tuple[Any, ...]
"""The keys and indices that lead to a part of an observation."""

HOLDS_NAN = (
    'an observation holds NaN, which equals nothing: give a state function that replaces it'
)


def freeze(value: Any, packing: bool = False) -> Observation:
    """Numbers and strings stay; arrays become flat tuples; dicts give their values by key.

    With `packing`, a large array becomes a short text.
    """
    if type(value) is int or value is None:
        return value
    if isinstance(value, np.ndarray):
        if value.ndim and not value.dtype.hasobject:
            return pack(value) if packing and value.size > LARGE else tuple(value.ravel().tolist())
        return freeze(value.tolist())
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating) and not math.isnan(value):
        return float(value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Mapping):
        return tuple(freeze(value[key], packing) for key in sorted(value))
    if isinstance(value, tuple | list):
        return tuple(map(freeze, value, repeat(packing)))
    if isinstance(value, set | frozenset):
        return tuple(sorted(map(freeze, value), key=repr))
    if isinstance(value, float | np.floating):
        raise InputError(HOLDS_NAN)
    if hasattr(value, '__array__') and not isinstance(value, np.generic):  # A tensor.
        return freeze(np.asarray(value), packing)
    raise InputError(
        f'cannot tell states apart by {value!r:.60}: give a state function that returns '
        'numbers, strings or tuples of them'
    )


def blocks(space: spaces.Space[Any]) -> tuple[Block, ...]:
    """The arrays of numbers in an observation, in the order of a frozen one."""
    found: list[Block] = []
    for _, part in leaves(space):
        if isinstance(part, spaces.Discrete):
            found.append(Block((), int(part.n), ordered=False))
        elif isinstance(part, spaces.MultiDiscrete):
            found.append(Block(part.shape, int(part.nvec.max()), ordered=False))
        elif isinstance(part, spaces.MultiBinary):
            found.append(Block(part.shape, 2))
        elif isinstance(part, spaces.Box):
            width = float(part.high.max()) - float(part.low.min()) + 1
            whole = part.dtype is not None and part.dtype.kind != 'f' and width <= MAX_CATEGORIES
            found.append(Block(part.shape, int(width) if whole else 0))
    return tuple(found)


def action_box(space: spaces.Space[Any]) -> ActionBox:
    """Refuse actions that are not real numbers within bounds."""
    if not (isinstance(space, spaces.Box) and space.dtype is not None and space.dtype.kind == 'f'):
        raise InputError(f'actions must be Discrete, or a Box of real numbers, found {space}')
    if not space.is_bounded():
        raise InputError(f'Box actions need finite bounds, found {space}')
    return ActionBox(space.shape, *(tuple(x.ravel().tolist()) for x in (space.low, space.high)))


def features(space: spaces.Space[Any]) -> tuple[int, ...]:
    """For each number of a frozen observation, how many values it takes, or 0 for very many."""
    counts: list[int] = []
    for _, part in leaves(space):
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


def reals(space: spaces.Space[Any]) -> int:
    """How many real numbers an observation holds."""
    floats = (part for _, part in leaves(space) if part.dtype and part.dtype.kind == 'f')
    return sum(math.prod(part.shape or ()) for part in floats)


def require_discrete(space: spaces.Space[Any]) -> None:
    """Refuse a space that a table cannot index."""
    for _, part in leaves(space):
        if part.dtype is not None and part.dtype.kind == 'f':
            raise InputError(
                f'observations hold real numbers ({part!s:.60}), which a table cannot index: give '
                'a state function that makes them discrete (state=function, or --state '
                'module:function), or use the method jirp or jirp-deep'
            )


def leaves(
    space: spaces.Space[Any], at: PartPath = ()
) -> Iterator[tuple[PartPath, spaces.Space[Any]]]:
    """The parts of nested Dict and Tuple spaces, in the order of a frozen observation."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = sorted(space) if isinstance(space, spaces.Dict) else range(len(space))
        for key in keys:
            yield from leaves(space[key], (*at, key))
    else:
        yield at, space
