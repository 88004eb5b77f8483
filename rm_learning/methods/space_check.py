"""Check an observation's values against the declared space, whatever their types."""

import warnings
from collections.abc import Mapping
from operator import le
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rm_learning.errors import InputError
from rm_learning.methods.observations import HOLDS_NAN, PartPath, leaves

_FEW_NUMBERS = 32  # Python compares this many sooner than numpy does.


class SpaceCheck:
    """Learners rely on sizes, and on the ranges of whole numbers. Other misfits only warn."""

    def __init__(self, space: spaces.Space[Any] | None) -> None:
        self._space = space
        found = () if space is None else leaves(space)
        self._parts = [_Part(place, part) for place, part in found]
        self._warned = False

    def check(self, observation: Any) -> None:
        """Refuse an observation that a learner cannot use."""
        if self._space is None and _has_nan(observation):
            raise InputError(HOLDS_NAN)
        for part in self._parts:
            value = observation
            try:
                for key in part.place:
                    value = value[key]
            except (LookupError, TypeError):
                raise InputError(_misfit((), observation, self._space)) from None
            if not part.holds(value) and not self._warned:
                self._warned = True
                warnings.warn(_misfit(part.place, value, part.space), stacklevel=2)


class _Part:
    """A space that is neither a Dict nor a Tuple, and its place within those."""

    def __init__(self, place: PartPath, space: spaces.Space[Any]) -> None:
        self.place, self.space, self._bounds = place, space, _bounds(space)
        self._real = space.dtype is not None and space.dtype.kind == 'f'
        few = self._bounds and self._real and self._bounds[0].size <= _FEW_NUMBERS
        self._low, self._high = (b.tolist() for b in self._bounds or ()) if few else ([], [])
        self._quick_shape = (len(self._low),) if few else None

    def holds(self, value: Any) -> bool:
        """False for real numbers or text out of bounds. Other misfits are refused."""
        if (
            type(value) is np.ndarray
            and value.shape == self._quick_shape
            and value.dtype.kind == 'f'
        ):
            numbers = value.tolist()
            if all(map(le, self._low, numbers)) and all(map(le, numbers, self._high)):
                return True
        if self._bounds is None:
            return not isinstance(self.space, spaces.Text) or self.space.contains(value)
        (low, high), values = self._bounds, _as_numbers(value)
        if values is not None and values.size == low.size:
            inside = bool(((low <= values) & (values <= high)).all())
            if not inside and np.isnan(values).any():
                raise InputError(HOLDS_NAN)
            if self._real or (inside and (values.dtype.kind != 'f' or not (values % 1).any())):
                return inside
        raise InputError(_misfit(self.place, value, self.space))


def _as_numbers(value: Any) -> NDArray[Any] | None:
    try:
        values = np.asarray(value).ravel()
        values = values.astype(float) if values.dtype.hasobject else values
    except (TypeError, ValueError):
        return None
    return values if values.dtype.kind in 'biuf' else None


def _bounds(space: spaces.Space[Any]) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The least and greatest values of each number of a space, if it holds numbers."""
    if isinstance(space, spaces.Discrete):
        return np.ravel(space.start), np.ravel(space.start + space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel(), (space.start + space.nvec - 1).ravel()
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, int).ravel(), np.ones(space.shape, int).ravel()
    return (space.low.ravel(), space.high.ravel()) if isinstance(space, spaces.Box) else None


def _has_nan(value: Any) -> bool:
    """In an array; `freeze` has looked at the rest."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind == 'f' and bool(np.isnan(value).any())
    if isinstance(value, Mapping | tuple | list):
        return any(map(_has_nan, value.values() if isinstance(value, Mapping) else value))
    return False


def _misfit(place: PartPath, part: Any, space: object) -> str:
    name = 'observation' + ''.join(f'[{key!r}]' for key in place)
    shown = ' '.join(f'{part!r}'.split())
    return (
        f'the {name} {shown:.80} is not in its declared space, {space!s:.120}: correct the '
        "environment's observation_space, or give a state function"
    )
