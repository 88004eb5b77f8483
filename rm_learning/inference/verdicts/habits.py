"""Tell what a task needs from what its runs merely tend to do."""

import math
from collections.abc import Iterator
from statistics import mean
from typing import NamedTuple

import numpy as np

from rm_learning.inference.verdicts import plans
from rm_learning.inference.verdicts.plans import ANY, Group, Plan, events_of
from rm_learning.inference.verdicts.runs import Runs
from rm_learning.inference.verdicts.timetable import Timetable

# Prior odds, against its being needed, that a piece of a plan is a habit which runs...
SOMETIMES_SKIP = 0.5
NEVER_SKIP = 0.03
BEGIN_OR_END_WITH = 0.25

_SLIP_RATE = 1 / 40  # The share of successes that skip a needed piece, by a wrong verdict.
_LEAST_FAILURES = 8  # Fewer may all end alike by chance.
_EVENNESS = 3  # How evenly failures spread over the pieces: the shape of a gamma distribution.


class Relaxation(NamedTuple):
    """A plan that asks for one event or one order less, and the runs that only it accepts."""

    plan: Plan
    of_order: bool
    successes: int
    failures: int


def relaxations(plan: Plan, runs: Runs, timetable: Timetable) -> Iterator[Relaxation]:
    rejected = ~timetable.accepts(plan)
    for of_order, rewrite in (True, plans.without_an_order), (False, _without_a_need):
        for looser in dict.fromkeys(plans.rewritten(plan, rewrite)):
            gained = runs.success[timetable.accepts(looser) & rejected]
            yield Relaxation(looser, of_order, int(gained.sum()), int((~gained).sum()))


def _without_a_need(whole: Group) -> Iterator[Plan]:
    for part, rest in zip(whole.parts, plans.without_a_part(whole), strict=True):
        if whole.kind != ANY and (isinstance(part, int) or part.kind == ANY):
            yield rest


def without_habits(plan: Plan, runs: Runs, timetable: Timetable) -> Plan:
    """Drop each piece that successes skip too often, or that failures never fail by."""
    frames = _frames(runs) if (~runs.success).sum() >= _LEAST_FAILURES else set()
    while options := list(relaxations(plan, runs, timetable)):
        framed = [o for o in options if frames & ({*events_of(plan)} - {*events_of(o.plan)})]
        odds = []
        for option in options:
            peers = [o for o in options if o.of_order == option.of_order and o not in framed]
            others = [peer.failures for peer in peers if peer != option] or [0]
            # Failures may all share one cause, so what no run skips is judged by the least.
            usual = mean(others) if option.successes else min(others) * (len(others) > 1)
            never = BEGIN_OR_END_WITH if option in framed else NEVER_SKIP * (not option.of_order)
            odds.append(_habit_log_odds(option, int(runs.success.sum()), usual, never))
        if max(odds) <= 0:
            break
        plan = options[int(np.argmax(odds))].plan
    return plan


def _frames(runs: Runs) -> set[int]:
    """The events with which every run begins, or every run ends, whatever its verdict."""
    ends = np.array([word[[0, -1]] for word in runs.words if len(word)], np.int64).reshape(-1, 2)
    return set(np.flatnonzero(np.any(np.all(runs.holds[:, ends], axis=1), axis=1)).tolist())


def _habit_log_odds(option: Relaxation, successes: int, usual: float, never: float) -> float:
    """If needed, a piece is skipped by about as many failures as is `usual`, and few successes.

    If it is a habit, any share of the successes may skip it, and few failures skip it alone.
    """
    skipped, failed = option.successes, option.failures
    needed = _log_count(skipped, successes * _SLIP_RATE, 1) if skipped else 0.0
    needed += _log_count(failed, usual + 0.01, _EVENNESS)
    prior = SOMETIMES_SKIP / (successes + 1) if skipped else never
    habit = math.log(prior + 1e-300) + _log_count(failed, 2 * _SLIP_RATE * skipped + 1e-3, 1)
    return habit - needed if skipped >= failed else -math.inf


def _log_count(count: int, expected: float, shape: float) -> float:
    """The log chance of a count whose Poisson rate has a gamma distribution."""
    ways = math.lgamma(count + shape) - math.lgamma(shape) - math.lgamma(count + 1)
    return (
        ways
        + shape * math.log(shape / (shape + expected))
        + count * math.log(expected / (shape + expected))
    )
