"""One inference from start to end: which searches run on which part of the sample."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from rm_learning.compiled import Longs
from rm_learning.inference.result import Progress
from rm_learning.inference.rewards import noise, rewiring
from rm_learning.inference.rewards.budget import Budget, OutOfTimeError
from rm_learning.inference.rewards.levels import MAX_VALUES, diagnose, levelled
from rm_learning.inference.rewards.merging import HEAVIEST, SHALLOWEST, SUREST, TIGHTEST, Merger
from rm_learning.inference.rewards.patterns import foreseeable_share
from rm_learning.inference.rewards.portfolio import LAST_RESORT, STRICT_PROOF, Portfolio
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.proof import MERGING, SAT, Prover
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.settings import SearchSettings
from rm_learning.machine import RewardMachine, from_table
from rm_learning.machine.automaton import MAX_STATES
from rm_learning.machine.tabulation import MAX_CELLS

_REWIRING = 0.5
_OVERTIME = 4.0
_FORESEEABLE = 0.15
_PARTS = 4
_PART_EVENTS = 100_000
_EPISODE_EVENTS = 3000


class StagedSearch:
    """Infers `machine` from `sample`. Time limits and Ctrl-C leave the best one so far."""

    def __init__(
        self, sample: Sample, settings: SearchSettings, budget: Budget, start: RewardMachine | None
    ) -> None:
        self._settings, self._budget = settings, budget
        self.diagnosis = diagnose(sample)
        self._portfolio_search = settings.search in ('auto', 'local')
        self._lenient = self._portfolio_search and not settings.strict
        self._levelled = bool(self.diagnosis) and self._lenient
        self._sample = levelled(sample) if self._levelled else sample
        usable = start is not None and len(start) <= settings.max_states
        self.machine = start if start and usable else RewardMachine()
        self.lower_bound = 1 if sample.memoryless else 2
        self.noisy = self.interrupted = self.timed_out = False
        self.sketch: RewardMachine | None = None
        self.portfolio: Portfolio | None = None
        self._tolerant: list[noise.Tolerant] = []
        self._judged = self._contradictory = False
        self._overtime = _OVERTIME * settings.effort

    def run(self) -> None:
        try:
            if self._portfolio_search and len(self._sample.values) <= MAX_VALUES:
                self._search_growing_parts()
            else:
                self._search_alone(self._sample.without_conflicts())
        except OutOfTimeError:
            self.timed_out = True
        except KeyboardInterrupt:
            self.interrupted = True
        if self.portfolio and (self.timed_out or self.interrupted):
            with suppress(KeyboardInterrupt):
                self._conclude(self.portfolio)

    @property
    def memorised(self) -> bool:
        """Whether `machine` is a record of the sample, for want of anything shorter."""
        thorough = self._settings.thorough
        return bool(thorough and self.sketch and self.portfolio and self.portfolio.memorising)

    def _search_growing_parts(self) -> None:
        """Search part of a large sample, and add the episodes that the answer gets wrong.

        If that does not settle it soon, search the whole.
        """
        sample = self._sample
        ends = self._first_part()
        for attempt in count():
            whole = np.array_equal(ends, sample.starts[1:])
            part = sample if whole else sample.through(np.arange(len(sample)), ends - 1)
            self._search(part if whole else part.episodes(np.flatnonzero(np.diff(part.starts))))
            if whole or (self.noisy and not self._may_be_clean(self.machine, part)):
                return
            episodes, steps = sample.first(Prediction(self.machine, sample, self._budget).wrong)
            new = steps >= ends[episodes]
            if not new.any():
                return
            episodes, steps = episodes[new], steps[new]
            reach = np.minimum(
                2 * steps + 1 - sample.starts[episodes], sample.starts[episodes + 1]
            )
            taken = np.searchsorted(np.cumsum(reach - ends[episodes]), len(part.letters)) + 1
            ends[episodes[:taken]] = reach[:taken]
            if attempt == _PARTS or self.noisy or not (self.portfolio and self.portfolio.settled):
                ends = sample.starts[1:]

    def _first_part(self) -> Longs:
        """Where each episode stops in a part that is large enough for most searches."""
        sample = self._sample
        events = np.flatnonzero(sample.eventful)
        first = np.searchsorted(events, sample.starts)
        sizes = np.minimum(np.diff(first), _EPISODE_EVENTS)
        cuts = np.append(events, len(sample.letters))[first[:-1] + sizes]
        ends: Longs = np.minimum(cuts, sample.starts[1:])
        order = np.random.default_rng(self._settings.seed).permutation(len(sample))
        left_out = order[np.cumsum(sizes[order]) > _PART_EVENTS]
        ends[left_out] = sample.starts[left_out]
        return ends

    def _search(self, part: Sample) -> None:
        # Contradictions prove that there is noise, so even a strict search may tolerate it.
        self._contradictory = bool(part.conflicts)
        self._lenient = self._lenient or self._contradictory
        portfolio = Portfolio(part.without_conflicts(), self._settings, self._budget)
        self.portfolio, self._tolerant, self._judged = portfolio, [], False
        portfolio.run(self.machine)
        portfolio.complete()
        if not portfolio.fitting and self._settings.max_states < MAX_STATES:
            portfolio.finish()  # It may be the limit, rather than noise, that nothing fits.
        if self._lenient and not portfolio.settled and not self._search_levels(portfolio):
            self._search_on(portfolio)
        self.noisy = self._lenient and self._judge(portfolio)
        self._judged = True
        if not self.noisy:
            if self._settings.patient and not portfolio.settled:
                portfolio.persist(math.inf)
            portfolio.finish()
        self._conclude(portfolio)
        if self.noisy and (tolerant := self._best_tolerant(portfolio)):
            work = _REWIRING * self._settings.effort
            rewired = rewiring.rewired(self.machine, tolerant.sample, self._budget, work)
            if len(rewired) <= self._settings.max_states:
                self.machine = rewired

    def _search_levels(self, portfolio: Portfolio) -> bool:
        """Search with similar reward values grouped. Returns whether that settles it."""
        sample = portfolio.sample
        coarse = sample if self._levelled or len(sample.values) <= 3 else levelled(sample)
        if len(coarse.values) >= len(sample.values):
            return False
        other = Portfolio(coarse.without_conflicts(), self._brief_settings(), self._budget)
        other.run(portfolio.local.machine(portfolio.tolerant))
        self._tolerant.append(_tolerant(other))
        return other.settled

    def _search_on(self, portfolio: Portfolio) -> None:
        """Work overtime, once, rather than record the sample or blame noise for a failure."""
        if self._overtime and portfolio.memorising:
            machine = portfolio.local.machine(portfolio.tolerant)
            if self._may_be_clean(machine, portfolio.sample):
                work, self._overtime = self._overtime, 0.0
                portfolio.search_on(self._budget.spent + work)

    def _may_be_clean(self, machine: RewardMachine, sample: Sample) -> bool:
        """Whether only the misfits of `machine` suggest noise. Quick searches take their word."""
        known = self._levelled or self._contradictory
        return self._settings.thorough and not (known or noise.pays_astray(machine, sample))

    def _lacks_a_part(self, machine: RewardMachine, sample: Sample) -> bool:
        """Whether the misfits are the machine's fault rather than the sample's."""
        clean = self._may_be_clean(machine, sample)
        return clean and foreseeable_share(machine, sample) >= _FORESEEABLE

    def _judge(self, portfolio: Portfolio) -> bool:
        """Whether a much shorter machine that misfits predicts better than the exact one."""
        sample, brief = portfolio.sample, self._brief_settings()
        if portfolio.settled and not portfolio.could_be_shorter():
            return False
        if not (tolerant := self._best_tolerant(portfolio)):
            return False
        if len(sample) < noise.MIN_EPISODES or not portfolio.fitting or self._levelled:
            return True

        def fit_exactly(learning: Sample) -> RewardMachine | None:
            self._settings.progress(Progress('held-out test', len(tolerant.machine), 1))
            other = Portfolio(learning, replace(brief, effort=brief.effort / 3), self._budget)
            other.run(tolerant.machine)
            other.complete()
            return other.local.machine(other.fitting[0]) if other.fitting else None

        margin = 0.0 if portfolio.fitting[0].length > 4 * tolerant.length else 0.2
        return noise.predicts_better(tolerant.machine, sample, fit_exactly, margin)

    def _brief_settings(self) -> SearchSettings:
        effort = self._settings.effort / 2
        return replace(self._settings, strict=False, effort=effort, patient=False, prove=False)

    def _best_tolerant(self, portfolio: Portfolio) -> noise.Tolerant | None:
        exact_length = portfolio.fitting[0].length if portfolio.fitting else math.inf
        plausible = [
            tolerant
            for tolerant in (_tolerant(portfolio), *self._tolerant)
            if noise.could_be_noise(tolerant, portfolio.sample, exact_length, self._levelled)
            and not (portfolio.fitting and self._lacks_a_part(tolerant.machine, tolerant.sample))
        ]
        return min(plausible, key=lambda t: noise.loss(t.machine, portfolio.sample), default=None)

    def _conclude(self, portfolio: Portfolio) -> None:
        if not self._levelled:
            self.lower_bound = max(self.lower_bound, portfolio.prover.lower_bound)
        doubted = self.noisy or (self._lenient and not self._judged and not portfolio.settled)
        self.sketch = None
        if doubted and (tolerant := self._best_tolerant(portfolio)):
            self.machine = tolerant.machine
        elif portfolio.fitting:
            self.machine = portfolio.local.machine(portfolio.fitting[0])
            if not portfolio.settled and portfolio.tolerant.errors:
                self.sketch = portfolio.local.machine(portfolio.tolerant)
        elif portfolio.closest.states >= self._settings.max_states:
            self.machine = portfolio.local.machine(portfolio.closest)
        else:
            self.machine = portfolio.local.machine(portfolio.tolerant)

    def _search_alone(self, sample: Sample) -> None:
        """Plain SAT, RPNI, or merging by evidence and then exhaustively."""
        settings, budget = self._settings, self._budget
        below = min(settings.max_states, MAX_CELLS // len(sample.alphabet)) + 1
        if settings.search != 'sat':
            merger = Merger(sample, budget)
            orders = [HEAVIEST, SUREST, TIGHTEST] if settings.thorough else [HEAVIEST, TIGHTEST]
            for order in [SHALLOWEST] if settings.search == 'rpni' else orders:
                settings.progress(Progress('state merging', len(self.machine), self.lower_bound))
                work = settings.effort if order in (SUREST, TIGHTEST) else 2 * LAST_RESORT
                if table := merger.greedy(order, below - 1, budget.spent + work):
                    self.machine, below = from_table(table), len(table)
            if settings.search == 'rpni' or not settings.prove:
                return
        prover = Prover(sample, budget, [SAT if settings.search == 'sat' else MERGING])
        work = math.inf if settings.patient else STRICT_PROOF * settings.effort
        while prover.lower_bound < below and not prover.table and prover.spent < work:
            settings.progress(Progress('proof', len(self.machine), self.lower_bound))
            try:
                prover.advance(min(0.1, work), below)
            finally:
                self.lower_bound = max(self.lower_bound, prover.lower_bound)
        if prover.table:
            self.machine = from_table(prover.table)


def _tolerant(portfolio: Portfolio) -> noise.Tolerant:
    draft = portfolio.tolerant
    return noise.Tolerant(portfolio.local.machine(draft), draft.length, portfolio.sample)
