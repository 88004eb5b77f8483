"""When each run could first, or at the latest, have carried out a plan: all runs at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Longs
from rm_learning.inference.verdicts.plans import ALL, ANY, THEN, Group, Plan, group, parts_of
from rm_learning.inference.verdicts.runs import Runs


class Site(NamedTuple):
    """A piece of a plan, perhaps empty, and the room that the rest of the plan leaves for it.

    A run carries out `put(new)` if it does `new` between its `start` and its `deadline`.
    """

    parts: tuple[Plan, ...]
    start: Longs
    finish: Longs
    deadline: Longs
    put: Callable[[Plan], Plan]


class Timetable:
    """The runs laid end to end. A time is a place between steps.

    Each run also has a time before its start, which no deadline can be met by, and a time past
    its end, when whatever it never does is done.
    """

    def __init__(self, runs: Runs) -> None:
        sizes = np.array([len(word) + 3 for word in runs.words])
        self._never = sizes.cumsum() - 1
        self._too_early = self._never - sizes + 1
        self.begin, self.end = self._too_early + 1, self._never - 1
        times = np.arange(sizes.sum())
        steps = np.ones(len(times), bool)
        steps[np.concatenate([self._too_early, self.end, self._never])] = False
        happens = np.zeros((len(runs.events), len(times)), bool)
        happens[:, steps] = runs.holds[:, np.concatenate(runs.words)]
        following = np.where(happens, times + 1, self._never.repeat(sizes))
        self.following: Longs = np.minimum.accumulate(following[:, ::-1], axis=1)[:, ::-1].copy()
        preceding = np.where(np.roll(happens, 1, 1), times - 1, self._too_early.repeat(sizes))
        self._preceding: Longs = np.maximum.accumulate(preceding, axis=1)
        self._preceding[:, self._never] = self._never

    def accepts(self, plan: Plan) -> Bools:
        return np.asarray(self.finish(self.begin, plan) <= self.end)

    def finish(self, start: Longs, plan: Plan) -> Longs:
        """The earliest time by which the plan is done, if begun at `start`."""
        if isinstance(plan, int):
            return np.asarray(self.following[plan][start])
        if plan.kind == THEN:
            return reduce(self.finish, plan.parts, start)
        join = np.maximum if plan.kind == ALL else np.minimum
        return reduce(join, [self.finish(start, part) for part in plan.parts])

    def _latest(self, deadline: Longs, plan: Plan) -> Longs:
        """The latest start from which the plan is done by `deadline`."""
        if isinstance(plan, int):
            return np.asarray(self._preceding[plan][deadline])
        if plan.kind == THEN:
            return reduce(self._latest, reversed(plan.parts), deadline)
        join = np.minimum if plan.kind == ALL else np.maximum
        return reduce(join, [self._latest(deadline, part) for part in plan.parts])

    def sites(self, plan: Plan) -> Iterator[Site]:
        """Every gap and every stretch of every sequence in the plan."""
        return self._sites(plan, self.begin, self.end, lambda new: new)

    def _sites(
        self, plan: Plan, start: Longs, deadline: Longs, put: Callable[[Plan], Plan]
    ) -> Iterator[Site]:
        parts = parts_of(plan, THEN)
        starts = list(accumulate(parts, self.finish, initial=start))
        deadlines = list(accumulate(parts[::-1], self._latest, initial=deadline))[::-1]
        for i in range(len(parts) + 1):
            for j in range(i, len(parts) + 1):
                inside = partial(_between, put, THEN, parts[:i], parts[j:])
                yield Site(parts[i:j], starts[i], starts[j], deadlines[j], inside)
                if j == i + 1 and isinstance(part := parts[i], Group):
                    yield from self._sites_within(part, starts[i], deadlines[j], inside)

    def _sites_within(
        self, whole: Group, start: Longs, deadline: Longs, put: Callable[[Plan], Plan]
    ) -> Iterator[Site]:
        kind, parts = whole
        for size in (1, 2)[: len(parts) - 1]:
            for chosen in combinations(parts, size):
                others = tuple(part for part in parts if part not in chosen)
                met = self.finish(start, Group(kind, others)) <= deadline
                if kind == ANY:
                    left = np.where(met, self._never, deadline)
                else:
                    left = np.where(met, deadline, self._too_early)
                inside = partial(_between, put, kind, others, ())
                if size == 1:
                    yield from self._sites(chosen[0], start, left, inside)
                else:  # Only what comes before or after both is new.
                    both = Group(kind, chosen)
                    done, latest = self.finish(start, both), self._latest(left, both)
                    yield Site((), done, done, left, partial(_between, inside, THEN, [both], ()))
                    yield Site(
                        (), start, start, latest, partial(_between, inside, THEN, (), [both])
                    )


def _between(
    put: Callable[[Plan], Plan], kind: str, head: Sequence[Plan], tail: Sequence[Plan], new: Plan
) -> Plan:
    return put(group(kind, [*head, new, *tail]))
