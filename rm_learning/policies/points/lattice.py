"""Where an observation lies among evenly spaced nodes.

A *point* is an observation's real numbers, measured in cells from the first node. Its other parts
make its *kind*. Arrays of nodes have an axis for the kind, then one for each coordinate.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rm_learning.machine import Observation
from rm_learning.policies.parts.facts import parts_of

Reals = NDArray[np.float64]
Indices = NDArray[np.int64]

TEXT = 1e200
"""In a row of numbers, multiples of this stand for the parts that are not finite numbers."""


class Axis(NamedTuple):
    """One part of an observation, or the angle of two that are its cosine and sine.

    An axis that `wraps` has its last node beside its first. `stride` is a usual move, in cells.
    """

    parts: tuple[int, ...]
    low: float = 0.0
    cell: float = 1.0
    nodes: int = 1
    wraps: bool = False
    stride: float = 1.0

    def values(self, rows: Reals) -> Reals:
        first = rows[..., self.parts[0]]
        return first if len(self.parts) == 1 else np.arctan2(rows[..., self.parts[1]], first)


def row_of(observation: Observation, texts: list[Any]) -> list[float]:
    """An observation as numbers. Other parts are listed in `texts`, and stand as their place."""
    row = []
    for part in parts_of(observation):
        if isinstance(part, int | float) and abs(part) < TEXT:
            row.append(float(part))
        else:
            if (text := repr(part)) not in texts:
                texts.append(text)
            row.append(TEXT * (1 + texts.index(text)))
    return row


class Lattice:
    """`kinds` has a row for each kind, of the parts that no axis reads.

    A *place* is a node without its heading: the one axis that wraps, beside two or more others.
    """

    def __init__(self, axes: Sequence[Axis], kinds: Reals) -> None:
        self.axes, self.kinds = axes, kinds
        read = [part for axis in axes for part in axis.parts]
        self.width = len(read) + kinds.shape[1]
        self.others = [part for part in range(self.width) if part not in read]
        self._kinds = {tuple(row): kind for kind, row in enumerate(kinds.tolist())}
        self.shape = (len(kinds), *(axis.nodes for axis in axes))
        self.size = math.prod(self.shape)
        self.counts: Indices = np.array(self.shape[1:], np.int64)
        self.wraps = np.array([axis.wraps for axis in axes])
        self.strides = np.array([axis.stride for axis in axes])
        self.heading = self.wraps & (self.wraps.sum() == 1 < len(axes) - 1)
        self.place_shape = (len(kinds), *np.where(self.heading, 1, self.counts).tolist())

    def locate(self, row: Sequence[float]) -> tuple[int, list[float]] | None:
        """A row's kind and point, which may lie outside; None if it is like none seen."""
        if len(row) != self.width:
            return None
        kind, point = self._kinds.get(tuple(row[part] for part in self.others)), []
        for parts, low, cell, nodes, wraps, _ in self.axes:
            if (value := row[parts[0]]) >= TEXT:
                return None
            value = math.atan2(row[parts[1]], value) if len(parts) > 1 else value
            point.append((value - low) / cell % nodes if wraps else (value - low) / cell)
        return None if kind is None else (kind, point)

    def points(self, rows: Reals) -> Reals:
        columns = [(axis.values(rows) - axis.low) / axis.cell for axis in self.axes]
        return self.confined(np.column_stack(columns))

    def confined(self, points: Reals) -> Reals:
        """The nearest points that are not outside."""
        return np.where(self.wraps, points % self.counts, np.clip(points, 0, self.counts - 1))

    def between(self, starts: Reals, ends: Reals) -> Reals:
        """The shifts from some points to others, the short way round."""
        shifts = ends - starts
        shifts -= self.wraps * self.counts * np.round(shifts / self.counts)
        return shifts

    def nearest(self, kinds: Indices, points: Reals) -> Indices:
        """The node of each point."""
        cells = np.round(points).astype(np.int64) % self.counts
        nodes: Indices = np.ravel_multi_index((kinds, *cells.T), self.shape)
        return nodes

    def node(self, kind: int, point: Sequence[float]) -> int:
        """The node nearest to one point."""
        for value, (_, _, _, nodes, wraps, _) in zip(point, self.axes, strict=True):
            cell = round(value) % nodes if wraps else min(max(round(value), 0), nodes - 1)
            kind = kind * nodes + cell
        return kind

    def corners(self, kind: int, point: Sequence[float]) -> Iterator[tuple[int, float]]:
        """The nodes around a point, with weights that interpolate."""
        found = [(kind, 1.0)]
        for value, (_, _, _, nodes, wraps, _) in zip(point, self.axes, strict=True):
            cell, share = divmod(value if wraps else min(max(value, 0), nodes - 1), 1)
            sides = (int(cell) % nodes, 1 - share), (int(cell + 1) % nodes, share)
            found = [(node * nodes + at, weight * w) for node, weight in found for at, w in sides]
        return iter(found)

    @cached_property
    def cells(self) -> Indices:
        """By [node, column]: the kind, then the coordinates."""
        return np.indices(self.shape).reshape(len(self.shape), -1).T.copy()

    @cached_property
    def place_of(self) -> Indices:
        """Each node's place."""
        places = np.arange(math.prod(self.place_shape)).reshape(self.place_shape)
        return np.broadcast_to(places, self.shape).ravel()


def spread(marks: NDArray[np.bool_], axes: Sequence[int], other_kind: float) -> Reals:
    """For each node, the cells to the nearest mark along `axes`, as a taxi drives.

    A mark of another kind is `other_kind` further.
    """
    far = np.where(marks, 0.0, 1e6)
    for axis in axes:
        ramp = np.arange(far.shape[axis + 1]).reshape(-1, *[1] * (far.ndim - axis - 2))
        far = np.minimum.accumulate(far - ramp, axis + 1) + ramp
        back = np.minimum.accumulate(np.flip(far + ramp, axis + 1), axis + 1)
        far = np.flip(back, axis + 1) - ramp
    return np.minimum(far, far.min(axis=0) + other_kind) if len(far) > 1 else far
