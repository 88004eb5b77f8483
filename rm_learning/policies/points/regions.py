"""Where something happens, judged by the steps on which it did and did not."""

from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs
from rm_learning.policies.points.lattice import Lattice, spread

_PURITY = 0.3  # The weight of the prior on a cell's rate. Most cells are all or nothing.
_DOUBT_NATS = 3.0
_ABLE = 0.2  # An action brings it about if it does so at least this share as often as the best.


class Region(NamedTuple):
    """By [action, node of arrival], from 0 to 1: where to seek it, and where to beware of it."""

    surely: Floats
    possibly: Floats


def find_region(lattice: Lattice, count: int, nodes: Longs, actions: Longs, hits: Bools) -> Region:
    """From steps of `count` actions that arrived at `nodes`, of which some are `hits`."""
    cells = lattice.cells[nodes]
    shape = _relevant_shape(lattice, cells, hits)
    where, size = _numbered(cells, shape), int(np.prod(shape))
    inside = np.bincount(where[hits], minlength=size)[where] > 0
    tries, wins = (np.bincount(actions[some], minlength=count) for some in (inside, hits))
    rates = (wins + 0.5) / (tries + 1)
    able = rates >= _ABLE * rates[wins > 0].max()
    seen, met = (
        np.bincount(where[some], minlength=size).reshape(shape).astype(float)
        for some in (able[actions], hits & able[actions])
    )
    axes = [axis for axis, nodes in enumerate(shape[1:]) if nodes > 1]
    to_hit, to_miss = (spread(some > 0, axes, np.inf) for some in (met, seen - met))
    for axis in axes:
        seen, met = (_blurred(each, axis + 1, lattice.axes[axis].wraps) for each in (seen, met))
    chances = met / (seen + 0.3)
    chances /= chances.max()
    reach = 1 + 2 * lattice.strides[~lattice.heading].max()
    possibly = np.maximum(1 - (1 - chances) ** 3, to_hit < np.minimum(to_miss, reach))
    return Region(
        *(
            np.outer(able, np.broadcast_to(each, lattice.shape).ravel())
            for each in (chances**3, possibly)
        )
    )


def _blurred(counts: Floats, axis: int, wraps: bool) -> Floats:
    blurred = counts.copy()
    source, target = np.moveaxis(counts, axis, 0) / 3, np.moveaxis(blurred, axis, 0)
    target[1:] += source[:-1]
    target[:-1] += source[1:]
    target[[0, -1]] += wraps * source[[-1, 0]]
    return blurred


def _numbered(cells: Longs, shape: list[int]) -> Longs:
    steps = np.cumprod([1, *shape[:0:-1]])[::-1] * (np.array(shape) > 1)
    numbers: Longs = cells @ steps
    return numbers


def _relevant_shape(lattice: Lattice, cells: Longs, hits: Bools) -> list[int]:
    """The lattice's shape, with 1 for each axis without which the hits take fewer nats."""
    rate = (hits.sum() + 0.5) / (len(hits) + 1)
    priors = _PURITY * np.array([[rate], [1 - rate], [1]])
    rising = np.cumsum(np.log(np.arange(len(hits)) + priors), axis=1)
    rising = np.pad(rising, ((0, 0), (1, 0)))

    def nats(shape: list[int]) -> float:
        where = _numbered(cells, shape)
        seen = np.bincount(where)
        met = np.bincount(where[hits], minlength=len(seen))
        return float((rising[2, seen] - rising[0, met] - rising[1, seen - met]).sum())

    shape = list(lattice.shape)
    least, unlikely = nats(shape), [True, *lattice.heading.tolist()]
    for axis in sorted(range(len(shape)), key=lambda axis: not unlikely[axis]):
        fewer = [*shape[:axis], 1, *shape[axis + 1 :]]
        doubt = _DOUBT_NATS if unlikely[axis] else -_DOUBT_NATS
        if fewer != shape and (cost := nats(fewer)) < least + doubt:
            shape, least = fewer, cost
    return shape
