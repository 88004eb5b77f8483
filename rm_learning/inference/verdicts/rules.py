"""Rules that explain why runs fail although they carry out the plan.

A rule has a window, which one event opens and another closes. While it is open, the rule's
trigger spoils the run, undoes progress or does not count; or the run may not end.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs, kernel
from rm_learning.inference.verdicts.acceptor import MAX_STATES, Acceptor
from rm_learning.inference.verdicts.costs import VerdictCosts, naming_costs
from rm_learning.inference.verdicts.deadline import Deadline
from rm_learning.inference.verdicts.runs import Runs
from rm_learning.machine import Guard, Term

MAX_RULES = 12
NEVER = -1  # As an event, it never happens. As a trigger, it stands for the end of the run.

_SUSPECTS = 10  # Events outside the plan that rules may name.
_MAX_NAMED_STATES = 16
_ROUNDS = (12, 20_000), (64, 1500), (10**9, 24)  # Runs of each verdict, and rules tried on them.


class Rule(NamedTuple):
    """Each field is a number, or an array that holds many rules."""

    trigger: Longs
    effect: Longs
    opens: Longs
    closes: Longs
    starts_open: Longs


class Found(NamedTuple):
    """The events that a rule names, its cost, and the failures that nothing else explains."""

    events: tuple[int, ...]
    cost: float
    explains: Longs


class Rulebook:
    """The rules that could be added to an acceptor, with the cost of stating each."""

    def __init__(self, acceptor: Acceptor, runs: Runs, steps: Sequence[int]) -> None:
        self._spoilt = len(acceptor.moves)
        spoilt_row = np.full((1, len(runs.labels)), self._spoilt)
        self._moves = np.vstack([acceptor.moves, spoilt_row])
        self._accepting = np.append(acceptor.accepting, False)
        self._holds = np.vstack([runs.holds, np.zeros(len(runs.labels), bool)])
        self._steps = steps
        alone = [runs.labels.index(runs.events[step].terms[0].required) for step in steps]
        self._words = acceptor.shortest_words(alone)
        self._naming = np.append(naming_costs(runs), 0.0)
        self._naming[list(steps)] = math.log(1 + len(steps))
        self._effects: list[Longs] = [np.full(len(self._moves), -1)]  # -1: no effect there.

    def candidates(self, events: Sequence[int], others: dict[int, int]) -> tuple[Longs, Floats]:
        """Rules as columns, and their costs. `others` gives the event "anything but this"."""
        blocks, costs = [], []
        for cost, *fields in self._families(events, others):
            block = np.array(np.meshgrid(*fields, indexing='ij'), np.int64).reshape(5, -1)
            block = block[:, (block[2] != block[3]) | (block[2] == NEVER)]
            blocks.append(block)
            costs.append(cost + self._naming[block[[0, 2, 3]]].sum(0))
        return np.hstack(blocks), np.concatenate(costs)

    def _families(
        self, events: Sequence[int], others: dict[int, int]
    ) -> Iterator[tuple[float, Sequence[int], int, Sequence[int], Sequence[int], int]]:
        none, maybe = [NEVER], [*events, NEVER]
        states = np.arange(len(self._moves))
        unfinished, always = ~self._accepting, states >= 0
        spoilt = np.full(len(states), self._spoilt)
        yield 0.7, none, 0, events, events, 0  # What is opened must be closed by the end.
        for event, other in others.items():  # The run must end on this event.
            yield 1.0 - self._naming[other], none, 0, [other], [event], 1
        for scope, cost in (unfinished, 1.0), (always, 1.2):
            spoil = self._effect(scope, spoilt)
            yield cost, events, spoil, none, maybe, 1
            yield cost + 0.5, events, spoil, events, maybe, 0
            yield cost + 1.0, events, spoil, events, events, 1
            yield cost + 1.0, events, self._effect(scope, 0 * states), none, maybe, 1
            for step in self._steps:
                undo = self._effect(scope, self._undoing(step))
                yield cost + self._naming[step], events, undo, none, maybe, 1
        ignore = self._effect(always, states)
        for starts_open in 0, 1:
            yield 2.0, self._steps, ignore, maybe, maybe, starts_open
        for state in states[:-1] if self._spoilt <= _MAX_NAMED_STATES else ():
            cost = 2.0 + math.log(self._spoilt)
            yield cost, events, self._effect(states == state, spoilt), none, none, 1
            yield cost, events, self._effect(states >= state, spoilt), none, none, 1

    def _effect(self, scope: Bools, targets: Longs) -> int:
        self._effects.append(np.where(scope, targets, -1))
        self._effects[-1][self._spoilt] = -1
        return len(self._effects) - 1

    def _undoing(self, event: int) -> Longs:
        """For each state, where the run would be had `event` last not happened."""
        targets = np.full(len(self._moves), -1)
        for state, word in self._words.items():
            if places := [at for at, letter in enumerate(word) if self._holds[event, letter]]:
                targets[state] = 0
                for letter in word[: places[-1]] + word[places[-1] + 1 :]:
                    targets[state] = self._moves[targets[state], letter]
        return targets

    def _passes(self, rule: Rule, states: Longs, opened: Bools) -> Bools:
        return np.asarray(self._accepting[states] & ~(opened & (rule.trigger == NEVER)))

    def accepts(self, rules: Longs, words: Sequence[Longs]) -> Bools:
        """For each word and each rule, whether the word passes once that rule is added."""
        rule, tables = Rule(*np.ascontiguousarray(rules)), self._tables()
        states = np.zeros((len(words), rules.shape[1]), np.int64)
        opened = np.tile(rule.starts_open > 0, (len(words), 1))
        for at, word in enumerate(words):
            _follow(*tables, *rule[:4], word, states[at], opened[at])
        return self._passes(rule, states, opened)

    def adding(self, fields: Longs) -> Acceptor:
        """The acceptor that also keeps one rule."""
        (count, letters), tables = self._moves.shape, self._tables()
        rule = Rule(*fields[:, None].repeat(2 * count, 1))
        flipped, states = np.divmod(np.arange(2 * count), count)
        opened = flipped != rule.starts_open
        targets, stays_open = np.tile(states, (letters, 1)), np.tile(opened, (letters, 1))
        for letter in range(letters):
            _follow(*tables, *rule[:4], np.array([letter]), targets[letter], stays_open[letter])
        moves = targets + count * (stays_open != rule.starts_open)
        return Acceptor(moves.T, self._passes(rule, states, opened)).minimised()

    def _tables(self) -> tuple[Longs, Bools, Longs]:
        return self._moves.T.astype(np.int64, 'C'), self._holds.T.copy(), np.array(self._effects)


@kernel
def _follow(
    moves: Longs, holds: Bools, effects: Longs, trigger: Longs, effect: Longs, opens: Longs,
    closes: Longs, word: Longs, states: Longs, opened: Bools,
) -> None:  # fmt: skip
    """Carry each rule's state and window through a word."""
    for letter in word:
        move, held = moves[letter], holds[letter]
        for at in range(len(states)):
            fires = opened[at] & held[trigger[at]]
            forced = effects[effect[at], states[at]] if fires else -1
            states[at] = forced if forced >= 0 else move[states[at]]
            opened[at] = (opened[at] | held[opens[at]]) & (not held[closes[at]])


def load_kernel() -> None:
    """Compile it now, so that this takes nothing from a time limit."""
    table, row = np.zeros((1, 1), np.int64), np.zeros(0, np.int64)
    _follow(table, table > 0, table, row, row, row, row, row, row, row > 0)


def anything_else(runs: Runs, event: int) -> Guard:
    """What ends an event's turn as the latest: its absence if it lasts, else any other event."""
    if event in runs.absences:
        return runs.events[runs.absences[event]]
    own = runs.events[event].propositions
    names = {name for guard in runs.events for name in guard.propositions} - own
    return Guard(Term(frozenset([name]), own) for name in names)


def add_rules(
    acceptor: Acceptor,
    runs: Runs,
    steps: Sequence[int],
    others: dict[int, int],
    deadline: Deadline,
) -> tuple[Acceptor, list[Found]]:
    """Add the rule that saves most, until none pays for itself."""
    found: list[Found] = []
    with deadline:
        while len(found) < MAX_RULES and 2 * len(acceptor.moves) < MAX_STATES:
            if deadline.passed or not (better := _with_best_rule(acceptor, runs, steps, others)):
                break
            acceptor, found = better[0], [*found, better[1]]
    return acceptor, found


def _with_best_rule(
    acceptor: Acceptor, runs: Runs, steps: Sequence[int], others: dict[int, int]
) -> tuple[Acceptor, Found] | None:
    """All rules are tried on a few runs, and ever fewer of them on ever more."""
    accepted, total = acceptor.accepts(runs.words), len(runs.words)
    bad, good = (np.flatnonzero(accepted & (runs.success == its)) for its in (False, True))
    if not (len(bad) and len(good) and runs.events):
        return None
    wrong, verdicts = int((accepted != runs.success).sum()), VerdictCosts(total)
    book = Rulebook(acceptor, runs, steps)
    rules, costs = book.candidates(_suspects(runs, steps, others, bad, good), others)
    promise = costs
    for most_runs, most_rules in _ROUNDS:
        kept = np.argsort(promise, kind='stable')[:most_rules]
        caught = _rejected(book, rules[:, kept], runs, bad, 3 * most_runs)
        kept, caught = kept[caught > 0], caught[caught > 0]
        rules, costs = rules[:, kept], costs[kept]
        left = wrong - caught + _rejected(book, rules, runs, good, most_runs)
        promise = costs + verdicts(np.clip(left, 0, total), total)
    if not len(promise) or promise.min() >= verdicts(wrong, total):
        return None
    best = int(np.argmin(promise))
    acceptor = book.adding(rules[:, best])
    explains = bad[~acceptor.accepts(runs.only(bad).words)]
    events = tuple(event for event in rules[[0, 2, 3], best].tolist() if event != NEVER)
    return acceptor, Found(events, float(costs[best]), explains)


def _rejected(book: Rulebook, rules: Longs, runs: Runs, among: Longs, most: int) -> Longs:
    """How many of these runs each rule rejects, estimated from at most `most` of them."""
    tried = among[:: -(-len(among) // most) or 1]
    rejected = (~book.accepts(rules, runs.only(tried).words)).sum(0)
    return np.asarray(rejected * len(among) // max(1, len(tried)))


def _suspects(
    runs: Runs, steps: Sequence[int], others: dict[int, int], bad: Longs, good: Longs
) -> list[int]:
    """The plan's events, and those whose counts differ most between failures and successes."""
    failures, successes = (runs.only(its[:200]).counts() for its in (bad, good))
    spread = np.hstack([failures, successes]).std(1) + 0.1
    difference = np.abs(failures.mean(1) - successes.mean(1)) / spread
    ranked = np.argsort(-difference, kind='stable').tolist()
    return [*steps, *[e for e in ranked if e not in {*steps, *others.values()}][:_SUSPECTS]]
