"""The objective, in nats: how much of a coincidence the runs are under a task.

    cost = the task's description + the verdicts that it calls wrong
           - for each success that it accepts, log(1 / the chance that a random run passes)

A random run has the length of the real one, and draws each event at its rate in the successes.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs
from rm_learning.inference.verdicts.plans import ALL, THEN, Group, Plan, events_of
from rm_learning.inference.verdicts.runs import Runs
from rm_learning.machine import Term

WRONG, RIGHT = 0.5, 10.0  # The Beta prior on the share of wrong verdicts: about 1 in 20.
LEAST_WRONG_COST = 1.5  # However many verdicts are called wrong, each costs this much.
GROUP_COST = 1.0
REPEAT_COST = 1.0
MAX_WITNESSES = 60  # More successes would mostly measure how real runs differ from random ones.
_MAX_TICKS = 128


class VerdictCosts:
    """The cost of calling `wrong` of `total` verdicts wrong, for numbers or arrays."""

    def __init__(self, most: int) -> None:
        self._wrong, self._right, self._total = (
            np.concatenate([[0], np.log(prior + np.arange(most)).cumsum()])
            for prior in (WRONG, RIGHT, WRONG + RIGHT)
        )

    def __call__(self, wrong: Longs | int, total: Longs | int) -> Floats:
        cost = self._total[total] - self._wrong[wrong] - self._right[total - wrong]
        return np.asarray(np.maximum(cost, LEAST_WRONG_COST * wrong))


def naming_costs(runs: Runs) -> Floats:
    """The cost of naming each event: one choice among the propositions for each that it reads."""
    choice = math.log(1 + len({name for event in runs.events for name in event.propositions}))
    return np.array([choice * min(2, len(event.propositions)) for event in runs.events])


def plan_cost(plan: Plan, naming: Sequence[float]) -> float:
    """The length of a plan's description."""
    if isinstance(plan, int):
        return naming[plan]
    costs = [
        REPEAT_COST if at and part == plan.parts[at - 1] else plan_cost(part, naming)
        for at, part in enumerate(plan.parts)
    ]
    return GROUP_COST * (plan.kind != THEN) + sum(costs)


class Chance:
    """How likely random runs are to carry out a plan."""

    def __init__(self, runs: Runs) -> None:
        lengths = np.array([len(word) for word in runs.words])
        good = [word for word, success in zip(runs.words, runs.success, strict=True) if success]
        letters = np.bincount(np.concatenate(good), minlength=len(runs.labels))
        self.rates: Floats = (runs.holds @ letters + 0.1) / (letters.sum() + 1)
        alone = {event.terms[0]: rate for event, rate in zip(runs.events, self.rates, strict=True)}
        for event in runs.absences:  # What lasts overlaps with other things, and ends, by itself.
            names = runs.events[event].terms[0].required
            self.rates[event] = min(alone[Term(frozenset([name]))] for name in names)
        self.weight = min(1.0, MAX_WITNESSES / len(good))
        tick = max(1.0, lengths[runs.success].max() / _MAX_TICKS)  # Long runs go in coarser steps.
        last = min(_MAX_TICKS, math.ceil(lengths.max() / tick))
        self._tick, self._lengths = tick, lengths
        self._alone = 1 - (1 - self.rates[:, None]) ** (tick * np.arange(last + 1))
        self._alone[list(runs.absences.values())] = 1
        self._names = [event.propositions for event in runs.events]
        self._done_by = cache(self._done_by_uncached)

    def surprise(self, plan: Plan, accepted: Bools) -> float:
        """Minus the log of the chance that random runs as long as `accepted` would all pass."""
        return self.surprise_within(plan, self._lengths[accepted])

    def surprise_within(self, plan: Plan, steps: Longs) -> float:
        """The same, for stretches of so many steps."""
        chances = self._done_by(plan).take(
            np.ceil(steps / self._tick).astype(np.int64), mode='clip'
        )
        return -self.weight * float(np.log(chances + 1e-300).sum())

    def _done_by_uncached(self, plan: Plan) -> Floats:
        """The chance of being done after 0, 1, 2, ... ticks, if events are independent."""
        if isinstance(plan, int):
            return np.asarray(self._alone[plan])
        kind, parts = plan
        if len(parts) < 2:
            return self._done_by(parts[0]) if parts else np.ones(self._alone.shape[1])
        half = len(parts) // 2
        halves = Group(kind, parts[:half]), Group(kind, parts[half:])
        first, second = map(self._done_by, halves)
        if kind == THEN:
            exactly = first.copy()
            exactly[1:] -= first[:-1]
            return np.convolve(np.maximum(exactly, 0), second)[: len(first)].astype(np.float64)
        if kind != ALL:
            return first + second - first * second
        ours, theirs = ({n for e in events_of(x) for n in self._names[e]} for x in halves)
        return first * second if ours.isdisjoint(theirs) else np.minimum(first, second)
