"""An observation and its label as one record of fixed size, and as a network's inputs."""

import math
import zlib
from collections.abc import Sequence
from copy import copy
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from rm_learning.errors import InputError
from rm_learning.machine import Observation
from rm_learning.machine.shapes import MAX_NUMBERS, Block, numbers_of

MAX_PROPOSITIONS = 48
TRAITS = 262_139  # A prime.

Records = NDArray[np.void]
Tensors = dict[str, torch.Tensor]
Kind = Literal['reals', 'names', 'grid', 'image']

_GRID_CELLS = 32 * 32  # A larger array of rows and columns is an image.
_BITS = np.arange(MAX_PROPOSITIONS, dtype=np.uint64)
_COARSE_AXES = 4
_COARSE, _FINE = 3.0, 25.0  # Cells to a standard deviation.
_MOST_TRAITS, _SHADES = 512, 4
_SCATTER = np.array([4099, 1_299_709, 15_485_863, 179_424_673])
_LARGEST = 1e15  # Whose square still fits in 32 bits.


def plane_of(shape: Sequence[int]) -> int:
    """The first of the two neighbouring axes that are an array's rows and columns."""
    return max(range(len(shape) - 1), key=lambda axis: shape[axis] * shape[axis + 1])


def kind_of(block: Block) -> Kind:
    if len(block.shape) < 2:
        return 'reals' if block.ordered else 'names'
    rows, columns = block.shape[(axis := plane_of(block.shape)) : axis + 2]
    if rows * columns > _GRID_CELLS and min(rows, columns) >= 16:
        return 'image'
    return 'grid' if block.levels else 'reals'


class RecordFormat:
    """A record has a field for each of `arrays`, then all the `reals`, and the `label` as bits.

    Networks get the real numbers standardised by the records that it was last `fitted` to.
    """

    def __init__(self, blocks: Sequence[Block]) -> None:
        sizes = [math.prod(block.shape) for block in blocks]
        self._size = sum(sizes)
        if not 0 < self._size <= MAX_NUMBERS:
            raise InputError(
                f'an observation must hold 1 to {MAX_NUMBERS:,} numbers, found {self._size:,}'
            )
        places = np.split(np.arange(self._size), np.cumsum(sizes))
        self.arrays = {f'array{n}': b for n, b in enumerate(blocks) if kind_of(b) != 'reals'}
        self._places = {name: places[int(name[5:])] for name in self.arrays}
        reals = [at for at, b in zip(places, blocks, strict=False) if kind_of(b) == 'reals']
        self._places['reals'] = np.concatenate([places[-1], *reals])
        self.reals = len(self._places['reals'])
        self.dtype = np.dtype(
            [(name, _storage(b), (len(self._places[name]),)) for name, b in self.arrays.items()]
            + [('reals', np.float32, (self.reals,)), ('label', np.uint8, (MAX_PROPOSITIONS,))],
            align=True,
        )
        self._mean: NDArray[Any] = np.zeros(self.reals, np.float32)
        self._scale: NDArray[Any] = np.ones(self.reals, np.float32)
        axes = np.random.default_rng(0).normal(size=(self.reals, _COARSE_AXES))
        few = self.reals <= _COARSE_AXES
        self._axes = _COARSE * (np.eye(self.reals) if few else axes / self.reals**0.5)

    def record(self, observation: Observation, label: int) -> Records:
        """An array of one record. `label` has a bit for each proposition."""
        record = np.zeros(1, self.dtype)
        try:
            numbers = numbers_of(observation)
        except (TypeError, ValueError):
            numbers = np.zeros(0, np.float32)
        if len(numbers) != self._size or not np.abs(numbers).max() < _LARGEST:
            raise InputError(
                f'an observation should be {self._size:,} finite numbers, '
                f'found {observation!r:.60}'
            )
        for name, places in self._places.items():
            levels = self.arrays[name].levels if name in self.arrays else 0
            record[name] = numbers[places] % levels if levels else numbers[places]
        record['label'] = np.uint64(label) >> _BITS & np.uint64(1)
        return record

    def fitted(self, records: Records) -> 'RecordFormat':
        other, reals = copy(self), records['reals']
        other._mean, deviation = reals.mean(axis=0), reals.std(axis=0)
        # A number that has seldom changed must not become huge when it does.
        deviation = np.maximum(deviation, np.ptp(reals, axis=0) / 8)
        other._scale = 1 / np.where(deviation > 1e-6 * np.abs(other._mean), deviation, 1)
        return other

    def _standard(self, records: Records) -> NDArray[np.float32]:
        standard: NDArray[np.float32] = ((records['reals'] - self._mean) * self._scale).clip(-8, 8)
        return standard

    def tensors(self, records: Records, device: torch.device) -> Tensors:
        arrays: dict[str, Any] = {name: records[name].copy() for name in (*self.arrays, 'label')}
        if self.reals:
            arrays['reals'] = self._standard(records)
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}

    def place(self, record: Records) -> int:
        """A number that observations share only if they are less than a step apart."""
        key = zlib.crc32(np.floor(_FINE * self._standard(record)).astype(np.int32).tobytes())
        for name in self.arrays:
            key = zlib.crc32(record[name].tobytes(), key)
        return key

    def traits(self, records: Records) -> NDArray[np.int64]:
        """By record, numbers below `TRAITS` for the things that can be new in it.

        One stands for the region in which the real numbers lie, and one for each whole number
        with its position. Of an image, only a few pixels count, and those coarsely.
        """
        region = np.floor(self._standard(records) @ self._axes).astype(np.int64)
        values = [(region @ _SCATTER[: region.shape[1]])[:, None]]
        for name, block in self.arrays.items():
            numbers = records[name][:, :: -(-records[name].shape[1] // _MOST_TRAITS) | 1]
            shades = _SHADES / (block.levels or 1) if kind_of(block) == 'image' else 1
            values.append((numbers * shades).astype(np.int64))
        joined = np.hstack(values)
        return np.asarray((joined * _SCATTER[0] + np.arange(joined.shape[1])) % TRAITS)


def _storage(block: Block) -> type:
    return np.float32 if not block.levels else np.uint8 if block.levels <= 256 else np.int32
