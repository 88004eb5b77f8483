"""How the world moves, learnt from counts and apart from any hypothesis.

Observations and events are numbered as they are first seen. An *event* is whatever a machine
reads on a step: a label, or any tuple of labels. An *outcome* is one (source observation, target
observation, event) that has happened, under whichever action.

Thin counts mislead a planner, so they can be pooled. Each action has a *usual* outcome at each
observation, and `slips[a, b]` is how often, anywhere, action a had the usual outcome of action b.
That predicts every pair's chances; a pair's own counts take over as they contradict it.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rm_learning.compiled import Floats, Ints, kernel
from rm_learning.policies.contract import Saved

# Columns of `Tables.outcomes`. JUDGED counts the steps of which it is known whether they ENDED.
SOURCE, TARGET, EVENT, NEXT_OUT, NEXT_IN, ENDED, JUDGED = range(7)
# Columns of `Tables.heads`: where the lists of outcomes from and into an observation begin.
FIRST_OUT, FIRST_IN = range(2)
NONE = 0
"""Outcome 0 is unused, so that it can end a list and stand for 'no outcome'."""

_TRUST_IN_POOL = 3.0  # Prior log odds that a pair slips as the others do.
_UNFORESEEN = 0.01  # The chance allowed for an outcome that pooling does not predict.

_A = TypeVar('_A', bound=NDArray[Any])


class Tables(NamedTuple):
    """The model as kernels read it. There are spare rows, all zero, at the end of each table."""

    outcomes: Ints  # [outcome, column]
    counts: Ints  # [outcome, action]
    chances: Floats  # [outcome, action]
    heads: Ints  # [observation, column]
    tries: Ints  # [observation, action]
    usual: Ints  # [observation, action]
    slips: Floats  # [action, action]; the identity unless counts are pooled


class Numbering(dict[Hashable, int]):
    """Numbers each key when it is first looked up. `items_seen[number]` is the key."""

    def __init__(self, keys: Iterable[Hashable] = ()) -> None:
        self.items_seen: list[Any] = list(keys)
        super().__init__((key, number) for number, key in enumerate(self.items_seen))

    def __missing__(self, key: Hashable) -> int:
        self[key] = number = len(self)
        self.items_seen.append(key)
        return number


class WorldModel:
    """Counts of (observation, action) -> (observation, event), and chances estimated from them.

    Without `pooled`, chances are plain frequencies. Chances are refreshed only when counts have
    grown by a fraction, so a long run spends a vanishing share of its time on them.
    """

    def __init__(self, actions: int, *, pooled: bool) -> None:
        self.observations = Numbering()
        self.events = Numbering()
        self.steps = 0
        self._pooled = pooled
        self._outcomes = Numbering([None])
        outcomes, heads, *by_action = (np.zeros((64, n), np.int32) for n in (7, 2, *[actions] * 3))
        counts, tries, usual = by_action
        chances = np.zeros((64, actions))
        self.tables = Tables(outcomes, counts, chances, heads, tries, usual, np.eye(actions))

    def number(self, observation: Hashable) -> int:
        """The observation's number, which is its row in the tables."""
        number = self.observations[observation]
        if number == len(self.tables.heads):
            self._double('heads', 'tries', 'usual')
        return number

    def record(self, source: int, action: int, target: int, event: int, ended: bool | None) -> int:
        """Count a step; `ended` is None if unknown. Gives how many observations' chances moved.

        That is 0, 1 (the source's) or all of them.
        """
        outcome = self._outcomes[source, target, event]
        if outcome == len(self.tables.outcomes):
            self._double('outcomes', 'counts', 'chances')
        ending = -1 if ended is None else int(ended)
        moved = _count(self.tables, outcome, source, action, target, event, ending)
        self.steps += 1
        if self._pooled and self.steps >= 32 and is_round(self.steps):
            known = len(self.observations)
            if _pool(self.tables, known):
                return known
        return int(moved)

    def _double(self, *names: str) -> None:
        tables = self.tables._asdict()
        self.tables = Tables(**tables | {n: grown(tables[n], 2 * len(tables[n])) for n in names})

    def save(self) -> Saved:
        return {
            'observations': [_plain(key) for key in self.observations],
            'events': [_plain(key) for key in self.events],
            'outcomes': len(self._outcomes),
            'steps': self.steps,
            'tables': {name: table.copy() for name, table in self.tables._asdict().items()},
        }

    def restore(self, saved: Saved) -> None:
        self.observations = Numbering(map(_hashable, saved['observations']))
        self.events = Numbering(map(_hashable, saved['events']))
        self.steps = saved['steps']
        self.tables = Tables(**{name: table.copy() for name, table in saved['tables'].items()})
        keys = self.tables.outcomes[1 : saved['outcomes'], : EVENT + 1].tolist()
        self._outcomes = Numbering([None, *map(tuple, keys)])


def grown(table: _A, rows: int) -> _A:
    """`table` with zero rows added, up to `rows`."""
    larger = np.zeros_like(table, shape=(rows, *table.shape[1:]))
    larger[: len(table)] = table
    return larger


def is_round(count: int) -> bool:
    """Whether `count` has at most three significant bits: 1 to 8, 10, 12, 14, 16, 20 and so on."""
    return count < 8 * (count & -count)


def _plain(key: Any) -> Any:
    if isinstance(key, frozenset):
        return {'label': sorted(key)}
    return [_plain(part) for part in key] if isinstance(key, tuple) else key


def _hashable(plain: Any) -> Hashable:
    if isinstance(plain, dict):
        return frozenset(plain['label'])
    return tuple(map(_hashable, plain)) if isinstance(plain, list) else plain


@kernel
def _count(
    tables: Tables, outcome: int, source: int, action: int, target: int, event: int, ending: int
) -> bool:
    outcomes, counts, _, heads, tries, _, _ = tables
    row = outcomes[outcome]
    if outcome > heads[source, FIRST_OUT]:
        row[SOURCE], row[TARGET], row[EVENT] = source, target, event
        row[NEXT_OUT], row[NEXT_IN] = heads[source, FIRST_OUT], heads[target, FIRST_IN]
        heads[source, FIRST_OUT] = heads[target, FIRST_IN] = outcome
    counts[outcome, action] += 1
    tries[source, action] += 1
    row[JUDGED] += ending >= 0
    row[ENDED] += ending > 0
    tried = tries[source, action]
    if counts[outcome, action] > 2 and row[JUDGED] > 2 and tried >= 8 * (tried & -tried):
        return bool(ending > 0 and row[ENDED] == 1)
    _estimate(tables, source)
    return True


@kernel
def _estimate(tables: Tables, source: int) -> None:
    """Refresh the usual outcomes and the chances at one observation."""
    outcomes, counts, chances, heads, tries, usual, slips = tables
    actions = len(slips)
    best = np.zeros(actions)
    outcome = heads[source, FIRST_OUT]
    while outcome != NONE:
        total = 0
        for action in range(actions):
            total += counts[outcome, action]
            chances[outcome, action] = 0.0
        for action in range(actions):
            # Of equally frequent outcomes, the usual one is that which other actions give least.
            score = counts[outcome, action] * (1.0 + 0.5 / total)
            if score > best[action]:
                best[action], usual[source, action] = score, outcome
        outcome = outcomes[outcome, NEXT_OUT]
    for action in range(actions):
        if tries[source, action] == 0:
            continue
        foreseen = 0.0
        for other in range(actions):
            if usual[source, other] != NONE:
                chances[usual[source, other], action] += slips[action, other]
                foreseen += slips[action, other]
        trust = _trust(tables, source, action, foreseen) if slips[action, action] < 1 else 0.0
        outcome = heads[source, FIRST_OUT]
        while outcome != NONE:
            own = counts[outcome, action] / tries[source, action]
            chances[outcome, action] *= trust / foreseen
            chances[outcome, action] += (1 - trust) * own
            outcome = outcomes[outcome, NEXT_OUT]


@kernel
def _trust(tables: Tables, source: int, action: int, foreseen: float) -> float:
    """The probability, by BIC, that the pooled chances now in the table produced the counts."""
    tried = tables.tries[source, action]
    log_odds = _TRUST_IN_POOL + math.log(tried)
    outcome = tables.heads[source, FIRST_OUT]
    while outcome != NONE:
        count = tables.counts[outcome, action]
        if count:
            chance = tables.chances[outcome, action] / foreseen
            log_odds -= count * math.log(count / tried / (chance if chance > 0 else _UNFORESEEN))
        outcome = tables.outcomes[outcome, NEXT_OUT]
    return 1 / (1 + math.exp(-log_odds)) if log_odds > -30 else 0.0


@kernel
def _pool(tables: Tables, known: int) -> bool:
    """Estimate `slips` from all counts and refresh all chances, if any action ever slipped."""
    outcomes, counts, _, heads, _, usual, slips = tables
    actions = len(slips)
    seen = np.zeros((actions, actions))
    slipped = False
    for source in range(known):
        outcome = heads[source, FIRST_OUT]
        while outcome != NONE:
            sharing = 0
            for other in range(actions):
                sharing += usual[source, other] == outcome
            for action in range(actions):
                if usual[source, action] == outcome:
                    seen[action, action] += counts[outcome, action] / sharing
                elif counts[outcome, action]:
                    for other in range(actions):
                        if usual[source, other] == outcome:
                            seen[action, other] += counts[outcome, action] / sharing**2
                            slipped = True
            outcome = outcomes[outcome, NEXT_OUT]
    if slipped:
        for action in range(actions):
            total = 1.0
            for other in range(actions):
                total += seen[action, other]
            for other in range(actions):
                slips[action, other] = (seen[action, other] + (action == other)) / total
        for source in range(known):
            _estimate(tables, source)
    return slipped
