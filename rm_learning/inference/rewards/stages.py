"""One inference from start to end: which searches run on which part of the sample."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from rm_learning.compiled import Longs
from rm_learning.inference.result import Progress
from rm_learning.inference.rewards import rewiring
from rm_learning.inference.rewards.budget import Budget, OutOfTimeError
from rm_learning.inference.rewards.local.search import LocalSearch
from rm_learning.inference.rewards.merging import HEAVIEST, SHALLOWEST, SUREST, TIGHTEST, Merger
from rm_learning.inference.rewards.portfolio import LAST_RESORT, STRICT_PROOF, Portfolio
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.proof import MERGING, SAT, Prover
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.rewards.score import NOISE_NATS, Fit, assess, code
from rm_learning.inference.settings import SearchSettings
from rm_learning.machine import RewardMachine, from_table
from rm_learning.machine.automaton import MAX_STATES
from rm_learning.machine.tabulation import MAX_CELLS

_REWIRING = 0.5
_OVERTIME = 4.0
_POLISH = 0.15
_UNEXPLAINED = 0.8
MAX_VALUES = 256
_PARTS = 4
_PART_EVENTS = 100_000
_EPISODE_EVENTS = 3000


class StagedSearch:
    """Infers `machine` from `sample`. Time limits and Ctrl-C leave the best one so far."""

    def __init__(
        self, sample: Sample, settings: SearchSettings, budget: Budget, start: RewardMachine | None
    ) -> None:
        self._sample, self._settings, self._budget = sample, settings, budget
        usable = start is not None and len(start) <= settings.max_states
        self.machine = start if start and usable else RewardMachine()
        self.lower_bound = 1 if sample.memoryless else 2
        self.noisy = self.interrupted = False
        self.sketch: RewardMachine | None = None
        self.portfolio: Portfolio | None = None
        self._overtime = _OVERTIME * settings.effort * settings.thorough

    def run(self) -> None:
        try:
            if (
                self._settings.search in ('auto', 'local')
                and len(self._sample.values) <= MAX_VALUES
            ):
                self._search_growing_parts()
            else:
                self._search_alone(self._sample.without_conflicts())
        except (OutOfTimeError, KeyboardInterrupt) as stop:
            self.interrupted = isinstance(stop, KeyboardInterrupt)
            if self.portfolio:
                with suppress(KeyboardInterrupt):
                    self._choose(self.portfolio, self.portfolio.sample, [])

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
            if whole or (self.noisy and _strays(part)):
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
        settings, budget, start = self._settings, self._budget, self.machine
        self.portfolio = portfolio = Portfolio(part.without_conflicts(), settings, budget)
        portfolio.run(start)
        portfolio.complete()
        if not portfolio.fitting and settings.max_states < MAX_STATES:
            portfolio.finish()  # It may be the limit, rather than noise, that nothing fits.
        if self._overtime and not portfolio.settled and not _strays(part):
            work, self._overtime = self._overtime, 0.0
            portfolio.persist(budget.spent + work)
        # Contradictions prove that there is noise, so even a strict search may tolerate it.
        sketches = list(portfolio.sketches()) if part.conflicts or not settings.strict else []
        if sketches and self._mislabelled(sketches[0], part):
            sketches = [rewiring.rewired(sketches[0], part, budget, _REWIRING * settings.effort)]
        elif sketches:
            local = LocalSearch(part, budget, settings.seed, settings.max_states)
            for draft in filter(None, map(local.draft, dict.fromkeys([sketches[0], start]))):
                until = budget.spent + _POLISH * settings.effort
                sketches.append(local.machine(local.likeliest(draft, until)))
        self._choose(portfolio, part, sketches)
        if not self.noisy:
            if settings.patient and not portfolio.settled:
                portfolio.persist(math.inf)
            portfolio.finish()
            self._choose(portfolio, part, [])

    def _choose(self, portfolio: Portfolio, part: Sample, sketches: list[RewardMachine]) -> None:
        """Take the exact machine, unless a sketch has a better score."""
        self.lower_bound = max(self.lower_bound, portfolio.prover.lower_bound)
        settings, local = self._settings, portfolio.local
        full = portfolio.closest.states >= settings.max_states
        nearest = [*portfolio.fitting, portfolio.closest if full else portfolio.tolerant][0]
        self.machine, self.noisy, self.sketch = local.machine(nearest), False, None
        if sketches := [sketch for sketch in sketches if len(sketch) <= settings.max_states]:
            fits = [_assess(machine, part) for machine in (self.machine, *sketches)]
            best = min(fits, key=lambda fit: fit.cost)
            # What explains next to nothing has not found noise, but failed to find the task.
            failed = best.misfit > _UNEXPLAINED * code(part.letters, part.outputs)
            failed |= best.penalty > 2 * NOISE_NATS  # A rare large penalty is at stake.
            if not (failed and settings.thorough and portfolio.fitting and not _strays(part)):
                self.machine, self.noisy = best.machine, best.penalty > 0
        if (
            not (self.noisy or portfolio.settled)
            and portfolio.fitting
            and portfolio.tolerant.errors
        ):
            self.sketch = local.machine(portfolio.tolerant)

    def _mislabelled(self, machine: RewardMachine, part: Sample) -> bool:
        """Whether wrong labels explain a machine's misfits about as well as chance does."""
        chance = _assess(machine, part).misfit if self._settings.thorough else 0.0
        return bool(chance) and rewiring.misfit(machine, part) < chance / _UNEXPLAINED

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


def _assess(machine: RewardMachine, sample: Sample) -> Fit:
    return assess(machine, replace(sample, terminated=np.zeros_like(sample.terminated)))


def _strays(sample: Sample) -> bool:
    """Whether episodes contradict each other, or rewards turn up where nothing happens."""
    return bool(sample.outputs[sample.letters == 0].any() or sample.conflicts)
