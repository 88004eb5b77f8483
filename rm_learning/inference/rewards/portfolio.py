"""Share the work on one sample between local search, state merging and proof."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from rm_learning.inference.result import Progress
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.local.search import (
    CHAINS,
    LATTICES,
    RANDOM_WALK,
    REPAIRS,
    Draft,
    LocalSearch,
    Style,
)
from rm_learning.inference.rewards.merging import HEAVIEST, SUREST, TIGHTEST, Merger
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.proof import MERGING, Prover
from rm_learning.inference.rewards.sample import Sample, Table
from rm_learning.inference.rewards.score import NOISE_NATS
from rm_learning.inference.settings import SearchSettings
from rm_learning.machine import RewardMachine, from_table, shortest_witness
from rm_learning.machine.tabulation import MAX_CELLS

# Amounts of work, at effort 1.
_SEARCH = 0.8
_LEAST_SEARCH = 0.02
_ATTEMPT = 0.22
_POLISH = 0.05
_FIRST_PROOF = 0.01
_PROOF = 0.25
STRICT_PROOF = 2.0
LAST_RESORT = 5.0  # Not scaled by effort: a clean sample gets a machine that fits.

_STYLES = LATTICES, REPAIRS, LATTICES, RANDOM_WALK, REPAIRS, CHAINS
_MANY_REWARDS = 50
_RIVAL_NATS = 12.0
_MANY_LABELS = 128  # Past this, the fewest states merely memorise the sample.
_MEMORISING_NATS = 8.0  # The least that it takes to fit one random reward.
_SHORT = 50.0
_FEW_REWARDS = 10
_MAX_TABLE = 1000


class Portfolio:
    """The search for a sample without conflicts. Its findings stay valid if it is cut short.

    `fitting` holds the drafts that fit every reward, best first, `tolerant` the best trade of
    length against wrong rewards, and `closest` the one with the fewest wrong rewards.
    """

    def __init__(self, sample: Sample, settings: SearchSettings, budget: Budget) -> None:
        self.sample, self._settings, self._budget = sample, settings, budget
        self.local = LocalSearch(sample, budget, settings.seed, settings.max_states)
        self.prover = Prover(sample, budget)
        self.fitting: list[Draft] = []
        self.tolerant = self.closest = self.local.blank
        self._alone = settings.search == 'local'
        memorable = len(sample.alphabet) > _MANY_LABELS and not settings.strict
        self._proving = settings.prove and not (self._alone or memorable)
        self._began, self._effort = budget.spent, settings.effort
        self._sparse = 25 * self.local.blank.errors < np.count_nonzero(sample.eventful)
        self._enough, self._turns = math.inf, 0
        self._offer(self.local.blank, found=True)

    def run(self, start: RewardMachine | None) -> None:
        """Look for a short machine that fits, beginning with `start`."""
        if not self.local.blank.errors:
            return
        if start and start.edges and (draft := self.local.draft(start)):
            self._attempt(draft, REPAIRS, 0.3)
        if not self._settings.strict and (not self.settled or self.fitting[0].length > _SHORT):
            self._attempt(self.local.chain(), REPAIRS, 0.3)
        self._prove(_FIRST_PROOF * self._effort)
        # Merging suits dense rewards, so elsewhere the local search has the first go.
        rewards, until = self.local.blank.errors, self._began + _SEARCH * self._effort
        if rewards >= _MANY_REWARDS and self._settings.thorough and not self.settled:
            self._try_checklist()
        if rewards >= _MANY_REWARDS and not self._alone:
            if not self.settled and self._sparse:
                self._attempt(self.local.blank, LATTICES, 1.0)
                if not self.settled:
                    self._attempt(self.tolerant, REPAIRS, 0.5)
            if not self.settled:
                self._merge_if_it_predicts()
        self.persist(until)

    def persist(self, until: float) -> None:
        """Make attempts until one has fitted and a few more have had their chance."""
        for turn in count(self._turns):
            left, self._turns = min(until, self._enough) - self._budget.spent, turn
            if turn and (
                left <= 0 or (self._budget.late and not self.settled and until < math.inf)
            ):
                return
            cycle, style = turn // len(_STYLES), _STYLES[turn % len(_STYLES)]
            share = min(1.3**cycle, max(left / (_ATTEMPT * self._effort), 0.02))
            if style is not REPAIRS:
                self._attempt(self.local.blank, style, share)
            elif self.tolerant.errors and not self.settled:
                self._attempt(self.tolerant, style, share)
            if cycle and not self.settled:
                self._prove(share * _ATTEMPT * self._effort / 3)

    def complete(self) -> None:
        """Unless the search has settled, patch the last few rewards, or else merge states."""
        if not self.fitting and self.tolerant.errors <= _FEW_REWARDS:
            self._attempt(self.tolerant, REPAIRS._replace(doubt=8.0, error=30.0), 1.0)
        if self._alone or self.settled:
            return
        read = self.local.machine(self.tolerant).propositions
        for view in self._views(read):
            until = self._budget.spent + (_POLISH if self.fitting else LAST_RESORT)
            self._merge(view, self.tolerant.states + self._settings.spare_states, until)

    def finish(self) -> None:
        """Close the gap between the best machine and the lower bound."""
        settings = self._settings
        work = (STRICT_PROOF if settings.strict else _PROOF) * self._effort
        endless = settings.patient and (settings.strict or not self.fitting)
        while self._proving and self._open and (endless or self.prover.spent < work):
            hopeless = self._smallest - self.prover.lower_bound > 2 and self._sparse
            if hopeless and not (settings.strict or endless) and self.prover.spent > work / 8:
                return
            self._prove(max(self.prover.spent, 0.1 * work) if endless else 0.1 * work)
            if settings.strict and self._open and self.fitting:
                self._shrink()

    @property
    def settled(self) -> bool:
        """Whether a machine fits that is more than a record of the sample."""
        return self._enough < math.inf

    def sketches(self) -> Iterator[RewardMachine]:
        """Short machines that leave some rewards to chance, unless an exact one is as short."""
        if not self.fitting or self.fitting[0].length > NOISE_NATS:
            if self.settled:
                until = self._budget.spent + _POLISH * self._effort / 2
                self._offer(self.local.trim(self.fitting[0], until))
            if self.tolerant.errors or not self.fitting:
                yield self.local.machine(self.tolerant)

    def rivals(self, wanted: int) -> Iterator[RewardMachine]:
        """Up to `wanted` machines that fit, nearly as short as the best and unlike each other."""
        if not wanted or not self.fitting:
            return
        best = self.fitting[0]
        machines = [self.local.machine(best)]
        for draft in self.fitting[1 : 3 * wanted + 1]:
            if len(machines) <= wanted and draft.length <= best.length + _RIVAL_NATS:
                rival = self.local.machine(draft)
                if all(rival != m and shortest_witness(rival, m) for m in machines):
                    machines.append(rival)
                    yield rival

    @property
    def _smallest(self) -> int:
        return min((draft.states for draft in self.fitting), default=self._largest + 1)

    @property
    def _largest(self) -> int:
        return min(self._settings.max_states, MAX_CELLS // len(self.sample.alphabet))

    @property
    def _open(self) -> bool:
        return not self.prover.table and self.prover.lower_bound < self._smallest

    def _attempt(self, draft: Draft, style: Style, share: float) -> None:
        self._report('local search')
        until = self._budget.spent + share * _ATTEMPT * self._effort
        draft = self.local.fit(draft, style, until)
        self._offer(draft)
        if draft.errors:
            until = self._budget.spent + share * _POLISH * self._effort / 2
            self._offer(self.local.trim(draft, until))
        else:
            self._polish(draft, found=True)

    def _try_checklist(self) -> None:
        self._report('local search')
        draft = self.local.checklist(self._budget.spent + _ATTEMPT * self._effort)
        if 2 * draft.errors < self.local.blank.errors and draft.states <= self._largest:
            self._attempt(draft, REPAIRS, 0.5)

    def _polish(self, draft: Draft, found: bool) -> None:
        self._offer(draft)
        until = self._budget.spent + _POLISH * self._effort
        self._offer(self.local.polish(draft, until, 20.0 * self._settings.strict), found)

    def _shrink(self) -> None:
        """Try for one state fewer than the best machine has."""
        self.local.max_states = self._smallest - 1
        if self.settled:
            self._attempt(self.fitting[0], RANDOM_WALK, 0.3)
        self._attempt(self.local.blank, CHAINS, 0.3)
        self.local.max_states = self._settings.max_states

    def _prove(self, work: float) -> None:
        if self._proving and self._open:
            self._report('proof')
            self.prover.advance(work, self._smallest)
            table = self.prover.table
            if table and (self._settings.strict or sum(map(len, table)) <= _MAX_TABLE):
                self._take(table, found=True)

    def _merge_if_it_predicts(self) -> None:
        """State merging is quick, and right on machines whose every edge is well sampled."""
        kept = np.arange(len(self.sample)) % 4 > 0
        view, held = next(self._views()), self.sample.episodes(np.flatnonzero(~kept))
        smallest = Prover(view, self._budget, [MERGING])
        smallest.advance(_FIRST_PROOF * self._effort, self._largest + 1)
        if smallest.table and sum(map(len, smallest.table)) <= _MAX_TABLE:
            self._take(smallest.table, found=True)
            return
        merger = Merger(view.episodes(np.flatnonzero(kept)), self._budget)
        surest = self._settings.thorough and not self._sparse
        for order, share in [(HEAVIEST, 1), (TIGHTEST, 1)] + [(SUREST, 8)] * surest:
            until = self._budget.spent + share * _POLISH / 3 * self._effort
            table = merger.greedy(order, 100, until)
            if table and sum(map(len, table)) <= 2 * _MAX_TABLE:
                wrong = Prediction(from_table(table), held, self._budget).wrong
                if 10 * wrong.sum() <= np.count_nonzero(held.outputs):
                    self._merge(view, 2 * len(table), self._budget.spent + _SEARCH, found=True)
                    return

    def _merge(self, view: Sample, max_states: int, until: float, found: bool = False) -> None:
        self._report('state merging')
        merger = Merger(view, self._budget)
        max_states = min(max_states, self._largest)
        table = merger.greedy(HEAVIEST, max_states, until)
        if self._settings.thorough:
            until = self._budget.spent + (_POLISH if self._sparse else _SEARCH) * self._effort
            table = merger.greedy(SUREST, len(table) - 1 if table else max_states, until) or table
        if table:
            self._take(table, found)
            until = self._budget.spent + (_POLISH if self._sparse else _SEARCH) * self._effort
            if smaller := merger.greedy(TIGHTEST, len(table) - 1, until):
                self._take(smaller, found)

    def _views(self, read: frozenset[str] = frozenset()) -> Iterator[Sample]:
        """Simpler samples, a machine for any of which fits this one."""
        views = [self.sample]
        if read and len(self.sample.alphabet) > 64:
            views.insert(0, self.sample.projected(read))
        for view in views:
            events = view.steps(view.eventful)
            if events.letters.all() and not events.conflicts:
                yield events
            elif not view.conflicts:
                yield view

    def _take(self, table: Table, found: bool) -> None:
        machine = from_table(table)
        draft = self.local.draft(machine)
        self._polish(draft if draft and not draft.errors else self.local.fixed(machine), found)

    def _offer(self, draft: Draft, found: bool = False) -> None:
        if draft.states > self._settings.max_states:
            return
        self.tolerant = min(self.tolerant, draft, key=self.local.tolerant_cost)
        self.closest = min(self.closest, draft, key=lambda known: (known.errors, known.length))
        if draft.errors:
            return
        if not any(np.array_equal(draft.rules, known.rules) for known in self.fitting):
            strict = self._settings.strict
            self.fitting.append(draft)
            self.fitting.sort(key=lambda known: (known.states * strict, round(known.length, 6)))
        if found and not self.settled:
            self._enough = self._budget.spent + self._second_thoughts(draft) * self._effort

    def _second_thoughts(self, first: Draft) -> float:
        """The work worth spending on shorter machines, after the `first` that fits."""
        patch = first.length - self.tolerant.length
        well_sampled = self.local.blank.errors >= _MANY_REWARDS
        if well_sampled and patch > _SHORT / 2 + _MEMORISING_NATS * self.tolerant.errors:
            return _SEARCH
        if self._settings.strict:
            return _LEAST_SEARCH / 4
        return min(max((self._budget.spent - self._began) / 2, _LEAST_SEARCH), _ATTEMPT / 4)

    def _report(self, stage: str) -> None:
        states = (self.fitting[0] if self.fitting else self.tolerant).states
        self._settings.progress(Progress(stage, states, self.prover.lower_bound))
