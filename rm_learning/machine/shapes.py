"""The shapes of observations and Box actions, and a compact text for large arrays."""

import base64
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LARGE = 1024
"""An array of more numbers is packed as text, where a method knows the shapes."""

MAX_NUMBERS = 1 << 20
_PACKED = 'zlib:'
_TYPES = ('|b1', '|u1', '|i1', '<u2', '<i2', '<u4', '<i4', '<u8', '<i8', '<f2', '<f4', '<f8')


class Block(NamedTuple):
    """An array in an observation.

    Its numbers take so many consecutive whole `levels`, or are real if that is 0. They are
    `ordered` unless they only name things.
    """

    shape: tuple[int, ...]
    levels: int = 0
    ordered: bool = True


class ActionBox(NamedTuple):
    """Actions that are arrays. A learner holds one as a flat tuple, in the environment's units."""

    shape: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    def array(self, action: Any) -> NDArray[np.float32]:
        """An action for the environment. That of a learner with no plan, 0, is all zeros."""
        return np.asarray(np.clip(action, self.low, self.high), np.float32).reshape(self.shape)

    def scaled(self, actions: Any) -> NDArray[np.float32]:
        """From -1 to 1."""
        span = np.maximum(np.subtract(self.high, self.low), 1e-30)
        return np.asarray(2 * np.subtract(actions, self.low) / span - 1, np.float32)

    def unscaled(self, scaled: Any) -> tuple[float, ...]:
        share = (np.clip(scaled, -1, 1) + 1) / 2
        return tuple(
            self.array(self.low + share * np.subtract(self.high, self.low)).ravel().tolist()
        )


def pack(array: NDArray[Any]) -> str:
    """The numbers of an array, as `zlib:TYPE:BASE64`."""
    data = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return f'{_PACKED}{array.dtype.str}:{data}'


def numbers_of(observation: Any) -> NDArray[np.float32]:
    """All the numbers in an observation, in order. Text, such as a mission, is left out."""
    if type(observation) is tuple and not {tuple, str}.isdisjoint(map(type, observation)):
        return np.concatenate(list(map(numbers_of, observation)))
    if type(observation) is not str:
        return np.array(observation, np.float32, ndmin=1)
    kind, _, data = observation.removeprefix(_PACKED).partition(':')
    if not (observation.startswith(_PACKED) and kind in _TYPES):
        return np.zeros(0, np.float32)
    try:
        raw = zlib.decompressobj().decompress(base64.b64decode(data), 8 * MAX_NUMBERS)
    except zlib.error as error:
        raise ValueError(error) from error
    return np.frombuffer(raw, kind).astype(np.float32)
