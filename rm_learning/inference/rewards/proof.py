"""Raise the lower bound on a sample's size, one state at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from rm_learning.inference.rewards import sat
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.merging import Merger
from rm_learning.inference.rewards.sample import Sample, Table

MERGING, SAT = 'merge', 'sat'
_HEAD_START = 0.002


class Prover:
    """Rules out 1, 2, 3... states for a sample without conflicts, in instalments of work.

    Exhaustive merging is far faster where rewards are dense, and SAT where they are sparse, so
    the `engines` take turns on each size until one answers. `table` is a smallest machine, once
    one is found.
    """

    def __init__(
        self, sample: Sample, budget: Budget, engines: Sequence[str] = (MERGING, SAT)
    ) -> None:
        self.lower_bound = 1 if sample.memoryless else 2
        self.table: Table | None = None
        self.spent = 0.0
        self._sample, self._budget, self._engines = sample, budget, engines
        self._turns = self._decide(self.lower_bound)

    def advance(self, work: float, below: int) -> None:
        """Do about `work` more, stopping early at the smallest size or at the size `below`."""
        until = self.spent + work
        while self.lower_bound < below and not self.table and self.spent < until:
            try:
                self.table = next(self._turns)
            except StopIteration:
                self.lower_bound += 1
                self._turns = self._decide(self.lower_bound)

    @cached_property
    def _merger(self) -> Merger:
        return Merger(self._sample, self._budget)

    def _decide(self, states: int) -> Iterator[Table | None]:
        searches, shares, used = [], [], []
        if MERGING in self._engines:
            searches.append(self._merger.exhaust(states))
            shares.append(1.0)
            used.append(-_HEAD_START)
        if SAT in self._engines:
            searches.append(sat.solve(self._sample, states, self._budget))
            shares.append(3.0)
            used.append(0.0)
        while True:
            turn, before = used.index(min(used)), self._budget.spent
            try:
                table = next(searches[turn])
            except StopIteration:
                return
            work = self._budget.spent - before
            used[turn] += work / shares[turn]
            self.spent += work
            yield table
