"""The inner loop of the local search."""

import math
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats, Longs, Stream, kernel, uniform
from rm_learning.inference.rewards.local.cost import MAX_STAGES, Weights, Workspace, length, misfit
from rm_learning.inference.rewards.local.moves import propose
from rm_learning.inference.rewards.local.rules import MAX_RULES, MAX_STATES

BEST, CURRENT, LEADER, TRIAL = range(4)
_Slot = int | np.int64  # numba would compile a callee again for each plain constant.

_EXCESS = 1e7  # The cost of each state over the limit.
_WORK_PER_RUN = 2.5e-9
_WORK_PER_CELL = 2e-9
_WORK_PER_TRIAL = 4e-7
_WORK_PER_RULE = 4e-8


class Walk(NamedTuple):
    """Four machines (`BEST`, `CURRENT`, `LEADER`, `TRIAL`), and what is known of each.

    `sizes` holds the numbers of rules, states and errors, and `paces` the misfit after each stage.
    """

    rules: Longs
    sizes: Longs
    paces: Floats
    limits: Floats
    numbers: Longs

    @classmethod
    def blank(cls) -> 'Walk':
        room = 4 * MAX_RULES + MAX_STATES
        shapes = np.zeros((4, room, 4), np.int64), np.zeros((4, 3), np.int64)
        paces = np.zeros((4, MAX_STAGES)), np.zeros(MAX_STAGES)
        return cls(*shapes, *paces, np.zeros(256, np.int64))


class Annealing(NamedTuple):
    """How a walk proceeds.

    It moves to the best of each `batch` trials, and stops after `patience` trials without a new
    best machine or after `work`.
    """

    temperature: float
    batch: int
    patience: int
    work: float
    max_states: int


@kernel
def anneal(
    walk: Walk,
    workspace: Workspace,
    weights: Weights,
    schedule: Annealing,
    guards: Longs,
    stream: Stream,
) -> tuple[float, int, float]:
    """Improve the `BEST` machine. Returns its cost, the trials since it was found and the work."""
    rules, sizes, paces, limits, numbers = walk
    last, outputs = workspace.stages.shape[1] - 1, workspace.counts.shape[1]
    best = current = bar = math.inf
    idle, trials, work, led = 0, 0, 0.0, False
    source = BEST
    while best == math.inf or (idle < schedule.patience and work < schedule.work):
        _copy(rules, sizes, paces, source, np.int64(TRIAL))
        count, states = sizes[TRIAL, 0], sizes[TRIAL, 1]
        if source == CURRENT:
            count, states = propose(rules[TRIAL], count, states, guards, stream, numbers)
        trials += 1
        idle += 1
        work += _WORK_PER_TRIAL + _WORK_PER_RULE * count
        trial = rules[TRIAL, :count]
        own = length(trial, states, weights) + _EXCESS * max(0, states - schedule.max_states)
        if source == BEST or (own < bar and count <= MAX_RULES and states <= MAX_STATES):
            _set_limits(limits, paces[CURRENT], last, bar - own, weights.doubt + weights.error)
            cost, errors, cells, read = misfit(
                trial, states, workspace, weights, limits, paces[TRIAL]
            )
            work += _WORK_PER_RUN * read + _WORK_PER_CELL * cells * (count + outputs)
            if source == BEST or own + cost < bar:
                sizes[TRIAL, 0], sizes[TRIAL, 1], sizes[TRIAL, 2] = count, states, errors
                _copy(rules, sizes, paces, np.int64(TRIAL), np.int64(LEADER))
                bar, led = own + cost, True
        if source == BEST or trials >= schedule.batch or not sizes[CURRENT, 2]:
            if led:
                _copy(rules, sizes, paces, np.int64(LEADER), np.int64(CURRENT))
                current = bar
            if current < best - 1e-6:
                _copy(rules, sizes, paces, np.int64(CURRENT), np.int64(BEST))
                best, idle = current, 0
            if current == math.inf:  # Too many cells to count.
                return best, schedule.patience, work
            bar = current - schedule.temperature * math.log(1.0 - uniform(stream))
            source, trials, led = CURRENT, 0, False
    return best, idle, work


@kernel
def _set_limits(limits: Floats, pace: Floats, last: int, allowed: float, slack: float) -> None:
    """Give up on a trial that is over the `allowed` misfit, or behind the current machine.

    A trial that must gain has `slack` at first, and none once there has been misfit to gain on.
    """
    gain = pace[last] - allowed
    for stage in range(last):
        limit = pace[stage] + slack - gain
        if gain > 0:
            due = 0.6 * gain * pace[stage] / (pace[last] + 1e-9)
            limit = pace[stage] + max(0.0, slack - pace[stage] / 12) - due
        limits[stage] = min(allowed, limit)
    limits[last] = allowed


@kernel
def _copy(rules: Longs, sizes: Longs, paces: Floats, source: _Slot, target: _Slot) -> None:
    for rule in range(sizes[source, 0]):
        for column in range(4):
            rules[target, rule, column] = rules[source, rule, column]
    for column in range(3):
        sizes[target, column] = sizes[source, column]
    for stage in range(paces.shape[1]):
        paces[target, stage] = paces[source, stage]
