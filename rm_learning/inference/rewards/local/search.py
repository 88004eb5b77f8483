"""Drive the local search: which episodes it works on, and what a wrong reward costs."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs, random_stream
from rm_learning.inference.rewards.budget import SLICE, Budget
from rm_learning.inference.rewards.local.anneal import BEST, Annealing, Walk, anneal
from rm_learning.inference.rewards.local.checklist import checklist
from rm_learning.inference.rewards.local.cost import Weights, Workspace, length, misfit
from rm_learning.inference.rewards.local.moves import prune
from rm_learning.inference.rewards.local.rules import (
    MAX_RULES,
    MAX_STATES,
    SOURCE,
    TARGET,
    Vocabulary,
)
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.rewards.score import RANDOM_SHARE
from rm_learning.machine import RewardMachine

_FIRST_EVENTS = 1500
_PATIENCE = 0.8  # Trials without progress, as a share of a machine's neighbours.
_MAX_STALLS = 7
_FEW_ERRORS = 4
_MANY_ERRORS = 20
_LEAST_MISFIT = 200.0
_WORK_PER_RUN = 4e-9
_WORK_PER_CALL = 1e-4


class Style(NamedTuple):
    """The prices and the pace of one attempt. See `Weights` and `Annealing`.

    With `first_rewards`, it starts on episodes cut after their first unusual reward.
    """

    state: float
    move: float
    doubt: float
    error: float
    batch: int = 30
    temperature: float = 1.0
    first_rewards: bool = False


CHAINS = Style(state=1.0, move=3.0, doubt=2.0, error=2.0, first_rewards=True)
LATTICES = Style(
    2.0, move=0.5, doubt=1.0, error=0.5, batch=200, temperature=2.0, first_rewards=True
)
REPAIRS = LATTICES._replace(error=2.0, batch=60)
RANDOM_WALK = Style(state=4.0, move=0.5, doubt=1.0, error=1.0, batch=1, temperature=2.0)
_PLAUSIBLE = Style(state=4.0, move=1.0, doubt=0.0, error=0.0, batch=1, temperature=1.5)
_TOLERANT = Style(state=0.0, move=3.0, doubt=0.0, error=0.0, batch=1, temperature=0.3)
_NOISE_NATS = 18.0
_ERRORS_ONLY = Weights(state=0.0, move=0.0, literal=0.0, pay=0.0, doubt=0.0, error=1.0)


@dataclass(frozen=True, eq=False)
class Draft:
    """A machine as rules, with its length in nats and its wrong rewards on the sample.

    One that is too large to edit keeps its `machine`.
    """

    rules: Longs
    states: int
    length: float
    errors: int
    machine: RewardMachine | None = None


class LocalSearch:
    """Searches one sample for short machines of at most `max_states` states."""

    def __init__(self, sample: Sample, budget: Budget, seed: int, max_states: int) -> None:
        self.max_states = max_states
        self._sample, self._budget = sample, budget
        self._vocabulary = Vocabulary(sample)
        self._stream, self._random = random_stream(seed), np.random.default_rng(seed)
        self._walk, self.machine = Walk.blank(), cache(self._machine)
        self._whole = self._workspace(sample)
        self.blank = self._draft(np.zeros((0, 4), np.int64), 1)

    def draft(self, machine: RewardMachine) -> Draft | None:
        """`machine` as rules, with the rewards that suit the sample best; None if too large."""
        rules = self._vocabulary.rules(machine)
        editable = len(rules) <= MAX_RULES and len(machine) <= MAX_STATES
        return self._pruned(rules) if editable else None

    def fixed(self, machine: RewardMachine) -> Draft:
        """A draft that is never edited, of a machine known to fit."""
        rules, weights = self._vocabulary.rules(machine), self._weights(_PLAUSIBLE)
        nats = self._budget.call(length, rules, len(machine), weights)
        paying = sum(edge.reward != self._sample.values[0] for edge in machine.edges)
        return Draft(rules, len(machine), nats + weights.pay * paying, 0, machine)

    def _machine(self, draft: Draft) -> RewardMachine:
        """The machine that `draft` stands for."""
        if draft.machine:
            return draft.machine
        workspace = self._whole
        used = self._measure(draft.rules, draft.states, workspace, self._weights(_PLAUSIBLE))[2]
        cells = [(state, rule) for state, rule in workspace.cells[:used].tolist()]
        counts = workspace.counts[1:used].copy()
        counts[counts[:, 0] < (1 - RANDOM_SHARE) * counts.sum(axis=1), 0] = 0
        paid = dict(zip(cells[1:], counts.argmax(axis=1).tolist(), strict=True))
        table = workspace.table[: draft.states * len(workspace.letters)]
        taken = np.flatnonzero(table >> 8 > 0)
        labels = workspace.letters[taken % len(workspace.letters)].tolist()
        met = [
            (*cells[cell], label) for cell, label in zip(table[taken] >> 8, labels, strict=True)
        ]
        return self._vocabulary.machine(draft.rules, paid, met)

    def checklist(self, until: float) -> Draft:
        """The checklist that explains the first rewards best, or else the blank draft."""
        sample, workspace = self._early
        rules = checklist(sample, self._vocabulary.letters, self._budget, until)
        return self.blank if rules is None else self._continued(self._pruned(rules), workspace)

    def chain(self) -> Draft:
        """The shortest way to a first prize as a chain, less each event that it can do without."""
        sample = self._sample
        episodes, ends = sample.first(sample.rewards > sample.values[0])
        ways = (
            sample.letters[sample.starts[e] : end + 1]
            for e, end in zip(episodes, ends, strict=True)
        )
        way = min((way[way > 0] for way in ways), key=len, default=sample.letters[:0])
        word = [mask for mask, _ in groupby(self._vocabulary.letters[way].tolist())]
        if not 0 < len(word) < min(MAX_STATES, self.max_states):
            return self.blank
        best = self._chained(word)
        for place in [*range(len(word) - 2, -1, -1)] * 2:
            shorter = word[:place] + word[place + 1 :]
            if place < len(word) - 1 and (draft := self._chained(shorter)).errors <= best.errors:
                word, best = shorter, draft
        return best

    def _chained(self, masks: list[int]) -> Draft:
        rules = [(state, mask, 0, state + 1) for state, mask in enumerate(masks)]
        return self._draft(np.array(rules, np.int64), len(masks) + 1)

    def fit(self, draft: Draft, style: Style, until: float) -> Draft:
        """Grow `draft` until it fits, the work is done or it is stuck.

        It works on a few episodes, and on more whenever it stalls or they stop being enough.
        """
        if draft.machine:  # Too large for the kernels' tables.
            return draft
        early = style.first_rewards and draft is self.blank
        sample, whole = self._early if early else (self._sample, self._whole)
        order = self._random.permutation(len(sample))
        events = np.cumsum(np.diff(whole.episodes[0])[order])
        count = int(np.searchsorted(events, _FIRST_EVENTS * (1 + len(draft.rules) // 6))) + 1
        if draft is not self.blank:
            order, count = _with_misfits(order, count, self._wrong(draft, whole))
        stalls = 0
        while draft.errors and stalls < _MAX_STALLS and self._budget.spent < until:
            workspace = (
                whole if count >= len(order) else self._workspace(sample.episodes(order[:count]))
            )
            if workspace is whole and not stalls:
                style = self._sharpened(style, draft, workspace)
            patience = _PATIENCE * (2 if workspace is whole else 1)
            grown, errors = self._anneal(draft, workspace, style, patience, until)
            wrong = self._wrong(grown, whole)
            stalls += 1 + (stalls > 2 and errors > _MANY_ERRORS) if errors else 0
            if errors and (workspace is whole or stalls > 2 or errors < _FEW_ERRORS):
                style = style._replace(doubt=2 * style.doubt, error=2 * style.error + 2)
            if whole is not self._whole and (stalls > 2 or not wrong.any()):
                grown = self._continued(grown, whole)
                sample, whole = self._sample, self._whole
                wrong = self._wrong(grown, whole)
            elif whole is self._whole and grown.errors > 3 * draft.errors + _FEW_ERRORS:
                grown = draft  # The few episodes misled it.
            if not errors or 10 * wrong[order[count:]].sum() < len(order) - count:
                order, count = _with_misfits(order, count, wrong)
            else:
                count *= 2
            draft = grown
        return draft

    def polish(self, draft: Draft, until: float, state_price: float = 0.0) -> Draft:
        """Shorten a draft that fits, keeping it so."""
        style = _PLAUSIBLE._replace(state=_PLAUSIBLE.state + state_price, error=1e8)
        return self._anneal(draft, self._whole, style, 2 * _PATIENCE, until)[0]

    def trim(self, draft: Draft, until: float) -> Draft:
        """Trade length against wrong rewards, to lower `tolerant_cost`."""
        style = _TOLERANT._replace(error=min(3.0, _NOISE_NATS / math.sqrt(draft.errors + 1)))
        return self._anneal(draft, self._whole, style, 2 * _PATIENCE, until)[0]

    def likeliest(self, draft: Draft, until: float) -> Draft:
        """Trade length against doubt, as suits rewards that are random."""
        return self._anneal(draft, self._whole, _PLAUSIBLE._replace(doubt=1.0), 2.0, until)[0]

    def tolerant_cost(self, draft: Draft) -> float:
        """Length plus a price on wrong rewards, which falls as chance mends more of them."""
        nats = self._budget.call(length, draft.rules, draft.states, self._weights(_TOLERANT))
        return nats + min(3.0 * draft.errors, 2 * _NOISE_NATS * math.sqrt(draft.errors))

    def _pruned(self, rules: Longs) -> Draft:
        count, states = self._budget.call(prune, rules, len(rules), self._walk.numbers)
        return self._draft(rules[:count], states)

    @cached_property
    def _early(self) -> tuple[Sample, Workspace]:
        sample = self._sample.through(*self._sample.first(self._sample.outputs != 0))
        return sample, self._workspace(sample)

    def _continued(self, draft: Draft, early: Workspace) -> Draft:
        """A draft for first rewards that then stops, starts again or goes on, as fits best."""
        paying, used = self._paying(draft, early)
        drafts = [draft]
        if draft.states < min(self.max_states, MAX_STATES) and len(draft.rules) + used < MAX_RULES:
            for target in 0, draft.states:
                paying[:, TARGET] = target
                drafts.append(self._pruned(np.concatenate((paying, draft.rules))))
        return min(drafts, key=lambda option: option.errors)

    def _paying(self, draft: Draft, workspace: Workspace) -> tuple[Longs, int]:
        """The rules that pay on `workspace`, once for each such state, and the cells in use."""
        used = self._measure(draft.rules, draft.states, workspace, self._weights(_PLAUSIBLE))[2]
        states, rules = workspace.cells[1:used][workspace.counts[1:used].argmax(axis=1) > 0].T
        taken = rules < len(draft.rules)
        paying = draft.rules[rules[taken]]
        paying[:, SOURCE] = states[taken]
        return paying, used

    def _sharpened(self, style: Style, draft: Draft, workspace: Workspace) -> Style:
        """Raise the price of misfit on a sample so small that no state would pay for itself."""
        cost = self._measure(draft.rules, draft.states, workspace, self._weights(style))[0]
        factor = min(max(_LEAST_MISFIT / (cost + 1), 1), 8)
        return style._replace(doubt=factor * style.doubt, error=factor * style.error)

    def _anneal(
        self, draft: Draft, workspace: Workspace, style: Style, patience: float, until: float
    ) -> tuple[Draft, int]:
        """The best draft of one walk, and its wrong rewards on `workspace`."""
        if draft.machine:
            return draft, draft.errors
        walk, guards, budget = self._walk, self._vocabulary.guards, self._budget
        walk.rules[BEST, : len(draft.rules)] = draft.rules
        walk.sizes[BEST] = len(draft.rules), draft.states, draft.errors
        idle, best = 0, math.inf
        while budget.spent < until:
            states = int(walk.sizes[BEST, 1])
            trials = int(patience * len(guards) * (states + 3) * (states + 12)) - idle
            if trials <= 0:
                break
            work = min(SLICE, until - budget.spent)
            schedule = Annealing(
                style.temperature, min(style.batch, trials // 4), trials, work, self.max_states
            )
            cost, since, work = budget.call(
                anneal, walk, workspace, self._weights(style), schedule, guards, self._stream
            )
            idle, best = since + idle * (cost > best - 1e-6), cost
            budget.spend(work + _WORK_PER_CALL)
        count, states, errors = walk.sizes[BEST].tolist()
        return self._draft(walk.rules[BEST, :count].copy(), states), errors

    def _draft(self, rules: Longs, states: int) -> Draft:
        weights = self._weights(_PLAUSIBLE)
        paying, errors, *_ = self._measure(rules, states, self._whole, weights)
        nats = self._budget.call(length, rules, states, weights)
        return Draft(rules, states, nats + paying, errors)

    def _wrong(self, draft: Draft, workspace: Workspace) -> Bools:
        """Which episodes add to the draft's wrong rewards."""
        workspace = workspace._replace(stages=workspace.episodes)
        pace = np.zeros(workspace.stages.shape[1])
        self._measure(draft.rules, draft.states, workspace, _ERRORS_ONLY, pace)
        return np.diff(pace) > 0

    def _measure(
        self,
        rules: Longs,
        states: int,
        workspace: Workspace,
        weights: Weights,
        pace: Floats | None = None,
    ) -> tuple[float, int, int, int]:
        limits = np.full(workspace.stages.shape[1], math.inf)
        pace = limits.copy() if pace is None else pace
        result = self._budget.call(misfit, rules, states, workspace, weights, limits, pace)
        self._budget.spent += _WORK_PER_RUN * result[3]
        return result

    def _workspace(self, sample: Sample) -> Workspace:
        self._budget.spent += _WORK_PER_CALL + 5 * _WORK_PER_RUN * len(sample.letters)
        return Workspace.of(sample, self._vocabulary.letters)

    def _weights(self, style: Style) -> Weights:
        literal = math.log(len(self._vocabulary) + 2)
        return Weights(style.state, style.move, literal, 1.5, style.doubt, style.error)


def _with_misfits(order: Longs, count: int, wrong: Bools) -> tuple[Longs, int]:
    """Put `wrong` episodes in front of the first `count` of `order`, up to half as many again."""
    added = order[count:][wrong[order[count:]]][: count // 2 + 1]
    return np.concatenate((added, order[~np.isin(order, added)])), count + len(added)
