"""Choose the lattice: which parts are coordinates or angles, and how fine each must be."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs
from rm_learning.errors import InputError
from rm_learning.policies.points.lattice import TEXT, Axis, Lattice
from rm_learning.policies.points.log import START, Entries
from rm_learning.policies.points.motion import destinations

MOST_KINDS = 64
_MOST_NODES = 32_000
_FEW_VALUES = 12  # A part with no more is a kind, if it is a whole number that changes by itself.
_PERIODS = 1.0, 2.0, math.tau, 360.0
_LEAST_CELLS, _LEAST_TURNS, _MOST_TURNS = 32, 8, 24
_MARGIN = 1.5  # Strides beyond the furthest point, so that the outer walls lie inside.


def choose_lattice(entries: Entries, real: Bools) -> tuple[Lattice, Longs] | None:
    """The lattice, and each entry's kind, or -1 if a coordinate is missing. None if all are.

    `real` marks the parts that are floats.
    """
    rows, actions = entries.rows, entries.actions
    numbers = (rows < TEXT).mean(axis=0) > 0.5
    known = np.asarray((rows[:, real & numbers] < TEXT).all(axis=1))
    moved = np.flatnonzero(known[1:] & known[:-1] & (actions[1:] != START)) + 1
    if not len(moved) or not (real & numbers).any():
        return None
    axes = list(_axes(rows[known], real & numbers))
    values = np.column_stack([axis.values(rows) for axis in axes])
    spans, steps = np.ptp(values[known], axis=0), actions[moved]
    starts, ends = values[moved - 1], values[moved]
    relative = np.isnan(destinations(steps.max() + 1, starts, steps, ends))[steps]
    if (plain := relative.all(axis=1, keepdims=True)).any():  # A goal takes ways of its own.
        relative &= plain
    periods, strides = np.zeros((2, len(axes)))
    for k, own in enumerate(relative.T):
        moves = starts[own], (ends - starts)[own], steps[own]
        periods[k] = math.tau if axes[k].parts[1:] else _period(k, spans[k], *moves)
        strides[k] = (
            _stride(moves[1][:, k], steps[own], periods[k]) or spans[k] / _LEAST_CELLS or 1
        )
    widths = _narrowest_label(values[known], entries.events[known])
    others = np.delete(rows, [part for axis in axes for part in axis.parts], axis=1)
    kinds, kind_of = _kinds(others, known)
    divisions = np.maximum(_LEAST_CELLS * strides / np.maximum(spans, strides * 8), 2)
    divisions = np.ceil(np.maximum(divisions, np.minimum(4 * strides / widths, 6)))
    while True:
        sized = [
            _sized(axis, values[known, k], periods[k], strides[k], divisions[k])
            for k, axis in enumerate(axes)
        ]
        lattice = Lattice(sized, kinds)
        if lattice.size <= _MOST_NODES or max(divisions) < 1e-9:
            return lattice, kind_of
        finest = np.argmax(lattice.counts * np.where(lattice.wraps, 1.5, 1))
        divisions[finest] = max(divisions[finest] - 1, 1) if divisions[finest] > 1 else (
            0.9 * divisions[finest]
        )  # fmt: skip


def _axes(rows: Floats, real: Bools) -> Iterator[Axis]:
    """Angles, then the parts that take many values or change often. The rest tell kinds apart."""
    left, found = np.flatnonzero((rows < TEXT).all(axis=0)).tolist(), False
    for one, other in combinations(np.flatnonzero(real).tolist(), 2):
        circle = np.abs(np.hypot(rows[:, one], rows[:, other]) - 1).max() < 0.01
        if circle and one in left and other in left and np.ptp(rows[:, [one, other]], 0).all():
            left, found = [part for part in left if part not in (one, other)], True
            yield Axis((one, other))
    for part in left:
        column = rows[:, part]
        restless = real[part] and ((column % 1).any() or np.mean(np.diff(column) != 0) > 0.1)
        if np.ptp(column) and (restless or len(np.unique(column)) > _FEW_VALUES):
            found = True
            yield Axis((part,))
    if not found:
        yield Axis((int(real.argmax()),))


def _period(axis: int, span: float, starts: Floats, shifts: Floats, actions: Longs) -> float:
    """After how much a coordinate comes round again; 0 if it does not seem to."""
    sizes = np.abs(shifts[:, axis])
    period = next((each for each in _PERIODS if span <= 1.001 * each), math.inf)
    if (jumps := sizes > period / 2).any():
        longest = sizes[~jumps].max(initial=0)
        if longest < 0.4 * period and (period - sizes[jumps]).max() <= 1.5 * longest:
            return period
    for period in _PERIODS[2:]:  # An angle that is never wrapped shows in how it steers.
        for action in np.unique(actions) if span > 1.001 * period else ():
            angles = starts[actions == action, axis][-500:] * math.tau / period
            others = np.delete(shifts[actions == action][-500:], axis, axis=1)
            waves = np.column_stack([np.cos(angles), np.sin(angles)])
            if len(angles) >= 16 and abs(np.exp(1j * angles).mean()) < 0.8:
                left = others - waves @ np.linalg.lstsq(waves, others, rcond=None)[0]
                if np.count_nonzero(left.var(axis=0) < 0.5 * others.var(axis=0)) > 1:
                    return period
    return 0.0


def _stride(shifts: Floats, actions: Longs, period: float) -> float:
    """The usual move of the action that moves most. A step may be aslant, so a long one counts."""
    shifts = shifts - period * np.round(shifts / (period or np.inf))
    sizes = [np.abs(shifts[(actions == each) & (shifts != 0)]) for each in np.unique(actions)]
    most, rank = max(map(len, sizes), default=0), 0.5 if period else 0.75
    usual = [np.sort(each)[int(len(each) * rank)] for each in sizes if 10 * len(each) > most]
    return float(max(usual, default=0))


def _narrowest_label(values: Floats, events: Longs) -> Floats:
    """Along each axis, the least extent of a label that has been seen some times."""
    often = np.flatnonzero(np.bincount(events) >= 8)
    extents = [np.ptp(values[events == event], axis=0) for event in often]
    return np.asarray(np.maximum(np.min(extents, axis=0, initial=np.inf), 1e-300))


def _kinds(others: Floats, known: Bools) -> tuple[Floats, Longs]:
    codes = np.zeros(np.count_nonzero(known), np.int64)
    for column in others[known].T:
        ranks = np.unique(column, return_inverse=True)[1]
        codes = np.unique(codes * len(codes) + ranks, return_inverse=True)[1]
    kind_of = np.full(len(known), -1)
    kind_of[known], kinds = codes, others[known][np.unique(codes, return_index=True)[1]]
    if len(kinds) > MOST_KINDS:
        raise InputError(
            f'beside their real numbers, observations differ in over {MOST_KINDS} ways, which is '
            'too many for jirp: keep only what matters, or use the method jirp-deep'
        )
    return kinds, kind_of


def _sized(axis: Axis, values: Floats, period: float, stride: float, divisions: float) -> Axis:
    """With a whole number of cells to a stride, so that exact moves lead from node to node."""
    if period:
        turns = max(1, round(period / stride))
        nodes = min(turns * math.ceil(_LEAST_TURNS / turns), _MOST_TURNS)
        nodes = max(3, round(nodes * min(1, divisions)))
        return Axis(axis.parts, values[0], period / nodes, nodes, True, stride * nodes / period)
    cell, margin = stride / divisions, max(1, math.ceil(_MARGIN * divisions))
    nodes = math.ceil(np.ptp(values) / cell - 1e-3) + 2 * margin + 1
    return Axis(axis.parts, values.min() - margin * cell, cell, nodes, False, divisions)
