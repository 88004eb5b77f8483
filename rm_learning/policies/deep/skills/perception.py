"""The first layers of a network: from the inputs of any record to one vector."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from rm_learning.machine.shapes import Block
from rm_learning.policies.deep.skills.records import (
    MAX_PROPOSITIONS,
    RecordFormat,
    Tensors,
    kind_of,
    plane_of,
)

_CELL_UNITS = 8
_WAVES, _FEW_REALS = 32, 8
_PATCHES = 14  # Along an image's longer side.


class Perception(nn.Module):
    """Reads each field in the way that suits its kind. `width` is the length of the result."""

    def __init__(self, records: RecordFormat) -> None:
        super().__init__()
        readers: dict[str, Any] = {'names': _Names, 'grid': _Grid, 'image': _Image}
        fields = {name: readers[kind_of(block)](block) for name, block in records.arrays.items()}
        if records.reals:
            fields['reals'] = _Reals(records.reals)
        self.fields = nn.ModuleDict(fields)
        self.width = MAX_PROPOSITIONS + sum(field.width for field in fields.values())

    def forward(self, inputs: Tensors) -> Tensor:
        read = [field(inputs[name]) for name, field in self.fields.items()]
        return torch.cat([*read, inputs['label'].float()], 1)


class _Reals(nn.Module):
    """A few numbers also give waves of themselves, with which values can drop at a thin wall."""

    waves: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        waves = _WAVES if count <= _FEW_REALS else 0
        self.register_buffer('waves', torch.randn(count, waves) * 2.0 / count**0.5)
        self.width = count + 2 * waves

    def forward(self, numbers: Tensor) -> Tensor:
        phases = numbers @ self.waves
        return torch.cat([numbers, phases.sin(), phases.cos()], 1)


class _Names(nn.Module):
    """One-hot."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self._levels, self.width = block.levels, block.levels * math.prod(block.shape)

    def forward(self, numbers: Tensor) -> Tensor:
        return nn.functional.one_hot(numbers.long(), self._levels).flatten(1).float()


class _Planes(nn.Module):
    """An array with rows and columns. Its other axes are channels."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self._shape, self._axis = block.shape, plane_of(block.shape)
        self.rows, self.columns = block.shape[self._axis : self._axis + 2]
        self.channels = math.prod(block.shape) // (self.rows * self.columns)

    def cells(self, numbers: Tensor) -> Tensor:
        """By [record, row, column, channel]."""
        planes = numbers.view(-1, *self._shape).movedim((self._axis + 1, self._axis + 2), (1, 2))
        return planes.reshape(-1, self.rows, self.columns, self.channels)


class _Grid(_Planes):
    """All cells share what a value means, so a detail that is of no use is dropped only once."""

    firsts: Tensor

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.width = self.rows * self.columns * _CELL_UNITS
        self.register_buffer('firsts', block.levels * torch.arange(self.channels))
        self.meanings = nn.Parameter(0.3 * torch.randn(block.levels * self.channels, _CELL_UNITS))

    def forward(self, numbers: Tensor) -> Tensor:
        values = (self.cells(numbers).long() + self.firsts).flatten()
        units = self.meanings.index_select(0, values).view(-1, self.channels, _CELL_UNITS).sum(1)
        return units.relu().view(len(numbers), -1)


class _Image(_Planes):
    """Patches, then a convolution."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        side, self._levels = math.ceil(max(self.rows, self.columns) / _PATCHES), block.levels
        patch = min(side, self.rows // 3), min(side, self.columns // 3)
        self.layers = nn.Sequential(
            nn.Conv2d(self.channels, 16, patch, patch),
            nn.GroupNorm(1, 16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, 2, 1),
            nn.ReLU(),
            nn.Flatten(),
        )
        self.width = self.layers(torch.zeros(1, self.channels, self.rows, self.columns)).shape[1]

    def forward(self, numbers: Tensor) -> Tensor:
        units: Tensor = self.layers(self.cells(numbers).permute(0, 3, 1, 2) / (self._levels or 1))
        return units
