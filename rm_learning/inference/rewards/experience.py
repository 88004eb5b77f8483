"""Traces as arrays of rewards, reports and moves, before any of it is interpreted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from rm_learning.compiled import Bools, Ints
from rm_learning.inference.encoding import numbered
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import Trace
from rm_learning.machine.interpretation import SITES, Move, move_standing_for, moves_of


class Experience:
    """A `sample` in which step `t` makes the move `moves[made[t]]`.

    Where moves were not recorded, or are real-valued, the label stands in for both observations,
    with action -1. A success that brought no reward counts as a reward of 1. The last trace may
    be `unfinished`.
    """

    def __init__(self, traces: Sequence[Trace], unfinished: bool = False) -> None:
        self.traces, self.unfinished = traces, unfinished
        self.sample = Sample.of([_paying_for_success(trace) for trace in traces]).rounded()
        steps = [list(_moves(trace)) for trace in traces]
        self.moves = list(dict.fromkeys(chain.from_iterable(steps)))
        self.made = numbered(steps, self.moves)
        self.recorded: Bools = np.array([move[1] >= 0 for move in self.moves], np.bool_)

    @cached_property
    def sites(self) -> list[tuple[list[tuple[object, ...]], Ints]]:
        """For each kind of site, the distinct ones, and each move's position among them."""
        parts: list[list[Any]] = [[move[kind] for move in self.moves] for kind in SITES]
        return [(sites := list(dict.fromkeys(part)), numbered([part], sites)) for part in parts]


def _paying_for_success(trace: Trace) -> Trace:
    if trace.success is None or not trace.labels or max(trace.rewards, default=0) > 0:
        return trace
    *before, last = trace.rewards or [0.0] * len(trace)
    return replace(trace, rewards=(*before, last + trace.success))


def _moves(trace: Trace) -> Iterable[Move]:
    if trace.observations and trace.actions and type(trace.actions[0]) is not tuple:
        return moves_of(trace)
    moves = {label: move_standing_for(label) for label in set(trace.labels)}
    return map(moves.__getitem__, trace.labels)
