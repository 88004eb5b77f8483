"""How the world moves, learnt from counts and apart from any hypothesis.

Observations and labels are numbered as they are first seen. A label's number is an *event*, and
event 0 is the empty label. An *outcome* is one (source observation, target observation, event)
that has happened, under whichever action. Outcomes that differ only in the event make the same
*move*, which takes the number of the first of them.

Thin counts mislead a planner, so they are pooled. Each action has a *usual* move at each
observation, and `slips[a, b]` is how often, anywhere, action a made the usual move of action b.
That predicts every pair's chances; a pair's own counts take over as they contradict it.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, cast

import numpy as np

from rm_learning.compiled import Floats, Ints, allocating_kernel, kernel
from rm_learning.machine import EMPTY, Label
from rm_learning.policies.contract import Saved
from rm_learning.policies.numbering import Numbering, grown

# Columns of `ModelTables.outcomes`. The NEXT columns link outcomes that share a source, a target
# or a move. JUDGED counts the steps of which it is known whether they ENDED.
SOURCE, TARGET, EVENT, MOVE, NEXT_OUT, NEXT_IN, NEXT_ALIKE, ENDED, JUDGED = range(9)
# Columns of `ModelTables.heads`: where the lists of outcomes from and into an observation begin.
FIRST_OUT, FIRST_IN = range(2)
NONE = 0
"""Outcome 0 is unused, so that it can end a list and stand for 'no outcome'."""

_TRUST_IN_POOL = 3.0  # Prior log odds that a pair slips as the others do.
_UNFORESEEN = 0.01  # The chance allowed for a move that pooling does not predict.
_MOST_VARIANTS = 4

wide = cast('Callable[[Any], int]', np.int64)
"""Widens a table's entry, so that the kernel it is passed to is compiled only once."""


class ModelTables(NamedTuple):
    """The model as kernels read it. There are spare rows, all zero, at the end of each table."""

    outcomes: Ints  # [outcome, column]
    counts: Ints  # [outcome, action]
    moves: Ints  # [move, action]
    chances: Floats  # [outcome, action]
    heads: Ints  # [observation, column]
    tries: Ints  # [observation, action]
    usual: Ints  # [observation, action]
    slips: Floats  # [action, action]
    barred: Ints  # [observation, action]: 1 where a mask or `never` rules it out


class WorldModel:
    """Counts of (observation, action) -> (observation, event), and chances estimated from them.

    `noise` is the share of steps that made an unusual move. It and the chances are refreshed only
    when counts have grown by a fraction, so a long run spends a vanishing share of its time there.
    """

    def __init__(self, actions: int) -> None:
        self._actions = actions
        self.clear()

    def clear(self) -> None:
        """Forget everything."""
        actions = self._actions
        self.observations = Numbering()
        self.events = Numbering([EMPTY])
        self.steps = 0
        self.noise = 0.0
        self._outcomes: dict[tuple[int, int, int | None], int] = {}
        self._variants: dict[tuple[int, int], list[Label]] = {}
        outcomes, heads = np.zeros((64, 9), np.int32), np.zeros((64, 2), np.int32)
        counts, moves, tries, usual, barred = np.zeros((5, 64, actions), np.int32)
        chances, slips = np.zeros((64, actions)), np.eye(actions)
        self.tables = ModelTables(
            outcomes, counts, moves, chances, heads, tries, usual, slips, barred
        )

    @property
    def pairs(self) -> int:
        """The number of (observation, action) pairs among the observations met."""
        return len(self.observations) * len(self.tables.slips)

    def number(self, observation: Hashable) -> int:
        """The observation's number, which is its row in the tables."""
        number = self.observations[observation]
        if number == len(self.tables.heads):
            self._double('heads', 'tries', 'usual', 'barred')
        return number

    def event(self, source: int, target: int, label: Label, read: Label) -> int:
        """The event under which to record a step.

        Propositions that come and go at random would multiply a move's outcomes without end. So
        past a few, a known label stands in for a new one that adds no proposition and agrees with
        it on those that the machine reads.
        """
        if (source, target, event := self.events.get(label)) in self._outcomes:
            return event or 0
        known = self._variants.get((source, target), ())
        if len(known) >= _MOST_VARIANTS and label <= EMPTY.union(*known):
            differences = [label ^ other for other in known if read.isdisjoint(label ^ other)]
            if differences:
                return self.events[label ^ min(differences, key=len)]
        return self.events[label]

    def record(self, source: int, action: int, target: int, event: int, ended: bool | None) -> int:
        """Count a step; `ended` is None if unknown. Gives how many observations' chances changed.

        That is 0, 1 (the source's) or all of them.
        """
        if (source, target, event) not in self._outcomes:
            self._add(source, target, event)
        outcome = self._outcomes[source, target, event]
        if outcome == len(self.tables.outcomes):
            self._double('outcomes', 'counts', 'moves', 'chances')
        ending = -1 if ended is None else int(ended)
        changed = _count(self.tables, outcome, source, action, target, event, ending)
        self.steps += 1
        if _is_round(self.steps):
            self.noise = _pool(self.tables, len(self.observations)) / self.steps
            if self.noise:
                return len(self.observations)
        return int(changed)

    def retract(self, source: int, action: int, target: int, event: int) -> None:
        """Take back a step that was recorded with `ended` None."""
        _uncount(self.tables, self._outcomes[source, target, event], source, action)

    def _add(self, source: int, target: int, event: int) -> None:
        self._outcomes[source, target, event] = len(self._outcomes) + 1
        self._variants.setdefault((source, target), []).append(self.events.items_seen[event])

    def _double(self, *names: str) -> None:
        tables = self.tables._asdict()
        self.tables = ModelTables(
            **tables | {n: grown(tables[n], 2 * len(tables[n])) for n in names}
        )

    def save(self) -> Saved:
        return {
            'observations': list(self.observations),
            'events': [sorted(label) for label in self.events.items_seen],
            'outcomes': len(self._outcomes),
            'steps': self.steps,
            'noise': self.noise,
            'tables': {name: table.copy() for name, table in self.tables._asdict().items()},
        }

    def restore(self, saved: Saved) -> None:
        self.observations = Numbering(map(_hashable, saved['observations']))
        self.events = Numbering(map(frozenset, saved['events']))
        self.steps, self.noise = saved['steps'], saved['noise']
        self.tables = ModelTables(
            **{name: table.copy() for name, table in saved['tables'].items()}
        )
        for key in self.tables.outcomes[1 : saved['outcomes'] + 1, : EVENT + 1].tolist():
            self._add(*key)


def _hashable(plain: Any) -> Hashable:
    return tuple(map(_hashable, plain)) if isinstance(plain, list) else plain


@kernel
def _is_round(count: int) -> bool:
    """Whether `count` has at most three significant bits: 1 to 8, 10, 12, 14, 16, 20 and so on."""
    return count < 8 * (count & -count)


@kernel
def _count(
    tables: ModelTables,
    outcome: int,
    source: int,
    action: int,
    target: int,
    event: int,
    ending: int,
) -> bool:
    outcomes, heads, row = tables.outcomes, tables.heads, tables.outcomes[outcome]
    if row[MOVE] == NONE:
        row[SOURCE], row[TARGET], row[EVENT], row[MOVE] = source, target, event, outcome
        row[NEXT_OUT], row[NEXT_IN] = heads[source, FIRST_OUT], heads[target, FIRST_IN]
        heads[source, FIRST_OUT] = heads[target, FIRST_IN] = outcome
        other = row[NEXT_OUT]
        while other != NONE:
            if outcomes[other, TARGET] == target:
                row[MOVE] = other
            other = outcomes[other, NEXT_OUT]
        if row[MOVE] != outcome:
            first = outcomes[row[MOVE]]
            row[NEXT_ALIKE], first[NEXT_ALIKE] = first[NEXT_ALIKE], outcome
    tables.counts[outcome, action] += 1
    tables.moves[row[MOVE], action] += 1
    tables.tries[source, action] += 1
    row[JUDGED] += ending >= 0
    row[ENDED] += ending > 0
    due = (
        tables.counts[outcome, action] == 1
        or _is_round(wide(tables.tries[source, action]))
        or (ending > 0 and row[ENDED] == 1)
    )
    if due:
        _estimate(tables, source)
    return bool(due)


@kernel
def _uncount(tables: ModelTables, outcome: int, source: int, action: int) -> None:
    tables.counts[outcome, action] -= 1
    tables.moves[tables.outcomes[outcome, MOVE], action] -= 1
    tables.tries[source, action] -= 1


@kernel
def _estimate(tables: ModelTables, source: int) -> None:
    """Refresh the usual moves and the chances at one observation."""
    _find_usual(tables, source)
    outcomes, counts, moves, chances, heads, tries, _, _, _ = tables
    for action in range(tries.shape[1]):
        if tries[source, action] == 0:
            continue
        trust = _foresee(tables, source, action)
        outcome = heads[source, FIRST_OUT]
        while outcome != NONE:  # A move's own number comes last, so its chance is read in time.
            move = outcomes[outcome, MOVE]
            pooled = trust * chances[move, action]
            if moves[move, action]:
                pooled *= counts[outcome, action] / moves[move, action]
            elif pooled > 0:
                pooled *= _total(counts, outcome) / max(1, _total(moves, move))
            own = counts[outcome, action] / tries[source, action]
            chances[outcome, action] = pooled + (1 - trust) * own
            outcome = outcomes[outcome, NEXT_OUT]


@kernel
def _total(table: Ints, row: int) -> int:
    total = 0
    for action in range(table.shape[1]):
        total += table[row, action]
    return total


@allocating_kernel
def _find_usual(tables: ModelTables, source: int) -> None:
    """Each action's most frequent move; on a tie, the one that other actions make least."""
    best = np.zeros(len(tables.slips))
    move = tables.heads[source, FIRST_OUT]
    while move != NONE:
        rarity = 0.5 / max(1, _total(tables.moves, move))
        for action in range(len(best)):
            tables.chances[move, action] = 0.0
            score = tables.moves[move, action] * (1 + rarity)
            if score > best[action]:
                best[action], tables.usual[source, action] = score, move
        move = tables.outcomes[move, NEXT_OUT]


@kernel
def _foresee(tables: ModelTables, source: int, action: int) -> float:
    """Write the pooled chances of moves; give the probability, by BIC, that they are right."""
    outcomes, _, moves, chances, heads, tries, usual, slips, _ = tables
    foreseen = 0.0
    for other in range(len(slips)):
        foreseen += slips[action, other] * (usual[source, other] != NONE)
    for other in range(len(slips)):
        chances[usual[source, other], action] += slips[action, other] / foreseen
    log_odds = _TRUST_IN_POOL + math.log(tries[source, action])
    move = heads[source, FIRST_OUT]
    while move != NONE:
        if moves[move, action]:
            chance = chances[move, action] if chances[move, action] > 0 else _UNFORESEEN
            frequency = moves[move, action] / tries[source, action]
            log_odds -= moves[move, action] * math.log(frequency / chance)
        move = outcomes[move, NEXT_OUT]
    return 1 / (1 + math.exp(-log_odds)) if log_odds > -30 else 0.0


@kernel
def claims(usual: Ints, source: int, move: int) -> int:
    """How many actions usually make `move`."""
    count = 0
    for action in range(usual.shape[1]):
        count += usual[source, action] == move
    return count


@allocating_kernel
def _pool(tables: ModelTables, known: int) -> int:
    """Estimate `slips` from all counts and refresh all chances. Gives the unusual steps."""
    outcomes, _, moves, _, heads, _, usual, slips, _ = tables
    actions, unusual = len(slips), 0
    seen = np.zeros((actions, actions))
    for source in range(known):
        move = heads[source, FIRST_OUT]
        while move != NONE:
            sharing = claims(usual, source, wide(move))
            for action in range(actions):
                if usual[source, action] == move:
                    seen[action, action] += moves[move, action] / sharing
                elif moves[move, action]:
                    unusual += moves[move, action]
                    for other in range(actions):
                        if usual[source, other] == move:
                            seen[action, other] += moves[move, action] / (sharing * sharing)
            move = outcomes[move, NEXT_OUT]
    for action in range(actions):
        total = 1.0
        for other in range(actions):
            total += seen[action, other]
        for other in range(actions):
            slips[action, other] = (seen[action, other] + (action == other)) / total
    for source in range(known if unusual else 0):
        _estimate(tables, source)
    return unusual
