"""Choose the reading and the machine that explain the experience in the fewest nats."""

from typing import NamedTuple

import numpy as np

from rm_learning.inference.rewards import timing
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.endings import unmarked, with_endings
from rm_learning.inference.rewards.readings import Assumptions, Reader, Reading
from rm_learning.inference.rewards.score import NOISE_NATS, Fit, assess
from rm_learning.inference.rewards.stages import StagedSearch
from rm_learning.inference.settings import SearchSettings
from rm_learning.machine import RewardMachine

_REPAIR_NATS = 15.0  # An exact machine that grew by no more is taken without other readings.
_HOPELESS = 3.0  # A reading that costs so many times the best is not searched.


class Explanation(NamedTuple):
    """A reading, a machine's fit to it, and the search that proposed the machine, if one did."""

    reading: Reading
    fit: Fit
    search: StagedSearch | None = None

    @property
    def cost(self) -> float:
        return self.reading.cost + self.fit.cost

    @property
    def task_cost(self) -> float:
        """The nats of the machine and its misfit, which do not grow while it is right."""
        return self.fit.length + self.fit.misfit

    @property
    def judges(self) -> bool:
        """Whether the fitted machine pays on end marks."""
        return self.reading.assumptions.rewards == 'verdict'

    @property
    def paying(self) -> RewardMachine:
        return timing.paying_at_once(self.fit.machine) if self.judges else self.fit.machine

    @property
    def machine(self) -> RewardMachine:
        """The machine as users get it, which pays at once and has its endings marked."""
        marked = with_endings(self.paying, self.reading.played)
        return marked.minimised() if self.search and self.fit.penalty else marked


class Selection:
    """Holds the `best` explanation, which only a cheaper one replaces.

    It begins with `machine`, which pays on end marks if the assumptions say so. A `given` machine
    is always a candidate, and costs no length as long as its prizes and penalties stand.
    """

    def __init__(
        self,
        reader: Reader,
        assumed: Assumptions,
        machine: RewardMachine,
        given: RewardMachine | None = None,
    ) -> None:
        self._reader, self._given = reader, given and unmarked(given)
        reading, machine = reader.nearest(assumed), unmarked(machine)
        if assumed.rewards == 'verdict' != reading.assumptions.rewards:
            machine = timing.paying_at_once(machine)
        self.best = self._explain(reading, machine)
        self._first = self.best
        self.overturned = _signs(self.best.fit.machine) != _signs(machine)
        if given and not machine.edges:
            self._offer(self._explain(reading, unmarked(given)))
        if self.best.fit.penalty or self.overturned or assumed.trusted or reading.sample.values[0]:
            for other in (reading, *self._neighbours()):
                for known in filter(None, (self._first.paying, self._given)):
                    self._offer(self._explain(other, self._in_form_for(other, known)))

    def search(self, settings: SearchSettings, budget: Budget) -> None:
        """Ask the proposers about the best reading and, unless that settles it, the others."""
        settled = max(NOISE_NATS, self._first.fit.length + _REPAIR_NATS)
        start = self._first.paying
        self._search(self.best.reading, start, settings, budget)
        unsettled = self.best.fit.penalty or self.best.fit.length > settled
        for reading in list(self._reader.neighbours(self.best.reading.assumptions, frozenset())):
            if unsettled or reading.nats < self.best.reading.nats:
                known = self._explain(reading, self._in_form_for(reading, self.best.paying))
                self._offer(known)
                hopeful = known.cost < _HOPELESS * self.best.cost + NOISE_NATS
                if hopeful and reading.cost + _REPAIR_NATS < self.best.cost:
                    self._search(reading, self.best.paying, settings, budget)

    def _search(
        self, reading: Reading, start: RewardMachine, settings: SearchSettings, budget: Budget
    ) -> None:
        for view in reading.views:
            search = StagedSearch(view, settings, budget, self._in_form_for(reading, start))
            search.run()
            if search.interrupted:
                raise KeyboardInterrupt
            found = self._explain(reading, search.machine)._replace(search=search)
            self._offer(found)
            if not found.fit.penalty:
                return

    def _neighbours(self) -> list[Reading]:
        now = self.best
        return list(self._reader.neighbours(now.reading.assumptions, now.fit.machine.propositions))

    def _in_form_for(self, reading: Reading, paying: RewardMachine) -> RewardMachine:
        if reading.assumptions.rewards != 'verdict':
            return paying
        own = self._first.judges and paying == self._first.paying
        return self._first.fit.machine if own else timing.as_judge(paying)

    def _explain(self, reading: Reading, machine: RewardMachine) -> Explanation:
        fit = assess(machine, reading.sample)
        given = self._given
        if given and reading.assumptions.rewards == 'verdict':
            given = timing.as_judge(given)
        known = given is not None and _signs(fit.machine) == _signs(given)
        return Explanation(reading, fit._replace(length=0.0) if known else fit)

    def _offer(self, other: Explanation) -> None:
        if other.cost < self.best.cost - 1e-6:
            self.best = other


def _signs(machine: RewardMachine) -> list[tuple[object, ...]]:
    """A machine's edges, with only the sign of each reward."""
    return [(*edge[:3], np.sign(edge.reward)) for edge in machine.edges]
