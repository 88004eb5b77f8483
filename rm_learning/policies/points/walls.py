"""Where moves cannot pass, however thin the wall.

An *edge* joins a place to the next along an axis, and has the first one's number. Each move that
fell short is blamed on the edge in its way that is furthest from any that has been passed. An
edge is closed if it is nearer to a blamed one than to a passed one, among those level with it.
"""

import math
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs, allocating_kernel, kernel
from rm_learning.policies.points.lattice import Lattice, spread

_OTHER_KIND = 2.0  # In cells: kinds share their walls, unless near moves say otherwise.
_BENEFIT_OF_DOUBT = 2.0  # How many times further a wall reaches than an opening.
_SKIN = 0.2  # A point is in a wall once it is so far along a closed edge.
_TOUCH = 0.01
_LEAP = 3.0  # In strides. A longer move takes a way of its own, so walls have no part in it.
_OVERSHOOT = 1.4  # A move may have been meant to go so much further than is usual.


class Grid(NamedTuple):
    """A lattice as kernels read it. `steps` are between node numbers: of kinds, then each axis."""

    counts: Longs
    wraps: Bools
    strides: Floats
    steps: Longs
    place_steps: Longs

    @classmethod
    def of(cls, lattice: Lattice) -> 'Grid':
        steps, place_steps = (
            np.array([math.prod(shape[k + 1 :]) for k in range(len(shape))])
            for shape in (lattice.shape, lattice.place_shape)
        )
        place_steps[1:] *= ~lattice.heading
        return cls(lattice.counts, lattice.wraps, lattice.strides, steps, place_steps)


class Walls:
    """Learnt from moves, given by their kinds and their first and last points."""

    def __init__(self, lattice: Lattice, kinds: Longs, starts: Floats, ends: Floats) -> None:
        self._lattice, self._grid = lattice, Grid.of(lattice)
        self._blamed = np.zeros((len(lattice.axes), math.prod(lattice.place_shape)), np.bool_)
        passed = np.zeros_like(self._blamed)
        _mark_passes(self._grid, kinds, starts, ends, passed)
        self._to_pass = self._spread(passed)
        self._to_blame: Floats | None = None

    def blame(self, kinds: Longs, ends: Floats, missing: Floats) -> None:
        """Take in moves that ended short of their aims by `missing`."""
        _blame(self._grid, self._to_pass, kinds, ends, missing, self._blamed)
        self._to_blame = None

    def closed(self, reach: float = np.inf) -> Bools:
        """By [axis, place], if a wall extends less than `reach` from where it was met."""
        if self._to_blame is None:
            self._to_blame = self._spread(self._blamed)
        return self._to_blame < np.minimum(_BENEFIT_OF_DOUBT * self._to_pass, min(reach, 1e5))

    def beside(self, closed: Bools) -> Bools:
        """For each place, whether it is at either end of a closed edge."""
        shifted = map(np.roll, closed, self._grid.place_steps[1:])
        return np.asarray(np.any([*closed, *shifted], axis=0))

    def _spread(self, marks: Bools) -> Floats:
        shape, axes = self._lattice.place_shape, np.flatnonzero(~self._lattice.heading).tolist()
        return np.array(
            [
                spread(row.reshape(shape), [k for k in axes if k != axis], _OTHER_KIND).ravel()
                for axis, row in enumerate(marks)
            ]
        )


@kernel
def confine(grid: Grid, point: Floats) -> None:
    for axis in range(len(point)):
        count = grid.counts[axis]
        if grid.wraps[axis]:
            point[axis] -= count * math.floor(point[axis] / count)
        else:
            point[axis] = min(max(point[axis], 0.0), count - 1.0)


@kernel
def nearest(grid: Grid, steps: Longs, kind: int, point: Floats) -> int:
    """The node or the place, according to `steps`, of a confined point."""
    number = kind * steps[0]
    for axis in range(len(point)):
        cell = int(point[axis] + 0.5)
        number += steps[axis + 1] * (cell if cell < grid.counts[axis] else 0)
    return int(number)


@kernel
def _edge(grid: Grid, place: int, point: Floats, axis: int, skin: float) -> int:
    """The edge along `axis` that a point is on; -1 if it is within `skin` of its place."""
    past = point[axis] - int(point[axis] + 0.5)
    if grid.wraps[axis] or abs(past) <= skin:
        return -1
    return place if past > 0 else place - int(grid.place_steps[axis + 1])


@kernel
def _pieces(grid: Grid, shift: Floats) -> int:
    """Into how many a shift must be cut so that none leaps over a wall."""
    longest = 0.0
    for axis in range(len(shift)):
        longest = max(longest, 0.0 if grid.wraps[axis] else abs(shift[axis]))
    return math.ceil(longest / (1 - 2.1 * _SKIN))


@kernel
def is_blocked(
    grid: Grid, closed: Bools, kind: int, start: Floats, shift: Floats, point: Floats
) -> bool:
    """Whether a move meets a wall. `point` is room to work in."""
    for axis in range(len(point)):
        if abs(shift[axis]) > _LEAP * grid.strides[axis] and not grid.wraps[axis]:
            return False
    pieces = _pieces(grid, shift)
    for piece in range(1, pieces + 1):
        for axis in range(len(point)):
            point[axis] = start[axis] + shift[axis] * piece / pieces
        confine(grid, point)
        place = nearest(grid, grid.place_steps, kind, point)
        for axis in range(len(point)):
            edge = _edge(grid, place, point, axis, _SKIN)
            if edge >= 0 and closed[axis, edge]:
                return True
    return False


@allocating_kernel
def _mark_passes(grid: Grid, kinds: Longs, starts: Floats, ends: Floats, passed: Bools) -> None:
    """An edge is passed when the path draws level with one end, and close by with the other."""
    axes = len(grid.counts)
    point, before = np.empty(axes), np.empty(axes)
    for axis in range(axes):
        last = -2
        for move in range(0 if grid.wraps[axis] else len(kinds)):
            start, end = starts[move, axis], ends[move, axis]
            if not move or ends[move - 1, axis] != start:
                last = -2
            if start == end or abs(end - start) > _LEAP * grid.strides[axis]:
                continue
            way, same_move = (1 if end > start else -1), False
            level = way * math.ceil(way * start - _TOUCH)
            while way * level <= way * end + _TOUCH:
                share, close = min(max((level - start) / (end - start), 0.0), 1.0), True
                for k in range(axes):
                    point[k] = starts[move, k] + share * (ends[move, k] - starts[move, k])
                    close &= grid.wraps[k] or abs(point[k] - before[k]) < 1.5
                if abs(level - last) == 1 and (close or same_move):
                    for k in range(axes):
                        before[k] = (before[k] + point[k]) / 2
                    before[axis] = min(level, last)
                    passed[axis, nearest(grid, grid.place_steps, kinds[move], before)] = True
                for k in range(axes):
                    before[k] = point[k]
                last, level, same_move = level, level + way, True


@allocating_kernel
def _blame(
    grid: Grid, to_pass: Floats, kinds: Longs, ends: Floats, missing: Floats, blamed: Bools
) -> None:
    point = np.empty(len(grid.counts))
    for move in range(len(kinds)):
        pieces = 2 * _pieces(grid, missing[move])
        best, best_axis, best_edge = -1.0, 0, -1
        for piece in range(math.ceil(_OVERSHOOT * pieces)):
            for axis in range(len(point)):
                point[axis] = ends[move, axis] + missing[move, axis] * (piece + 0.1) / pieces
            confine(grid, point)
            place = nearest(grid, grid.place_steps, kinds[move], point)
            for axis in range(len(point)):
                edge = _edge(grid, place, point, axis, _TOUCH)
                if edge < 0 or abs(missing[move, axis]) < 0.06 * pieces * (1 - 2.1 * _SKIN):
                    continue
                score = min(to_pass[axis, edge], 1e3)
                score += piece / pieces / 100 - 0.6 * (piece >= pieces)
                if score > best:
                    best, best_axis, best_edge = score, axis, edge
        if best_edge >= 0:
            blamed[best_axis, best_edge] = True
