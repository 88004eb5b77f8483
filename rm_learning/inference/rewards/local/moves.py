"""Random edits to a list of rules.

Each edit works in place on the first `count` rows of an array with room to spare, and returns the
new count.
"""

import numpy as np

from rm_learning.compiled import Longs, Stream, below, kernel
from rm_learning.inference.rewards.local.rules import (
    ANY,
    FORBIDDEN,
    REQUIRED,
    SOURCE,
    STAY,
    TARGET,
)

(
    ADD, DELETE, RETARGET, REPLACE_GUARD, NARROW, WIDEN, CHANGE_SOURCE, SHARE, SWAP, SWAP_GUARDS,
    SPLIT, POSTPONE, SINK, REMEMBER, COMMUTE, MERGE,
) = range(16)  # fmt: skip

_DEAD = 255  # A source that no state has, so `prune` drops the rule.
_SHARES = {
    ADD: 8, DELETE: 2, RETARGET: 4, REPLACE_GUARD: 3, NARROW: 2, WIDEN: 1, CHANGE_SOURCE: 1,
    SHARE: 1, SWAP: 1, SWAP_GUARDS: 1, SPLIT: 4, POSTPONE: 4, SINK: 1, REMEMBER: 3, COMMUTE: 2,
    MERGE: 2,
}  # fmt: skip
_MOVES = np.repeat(list(_SHARES), list(_SHARES.values()))


@kernel
def propose(
    rules: Longs, count: int, states: int, guards: Longs, stream: Stream, numbers: Longs
) -> tuple[int, int]:
    """Make one random edit. Returns the new numbers of rules and of states."""
    move = _MOVES[below(stream, len(_MOVES))]
    state, other = below(stream, states), below(stream, states)
    rule, guard, coin = below(stream, count), below(stream, len(guards)), below(stream, 12)
    # Row `count` is a new rule, which counts only if the move takes it in.
    rules[count, SOURCE] = ANY if coin < 2 else state
    rules[count, REQUIRED], rules[count, FORBIDDEN] = guards[guard, 0], guards[guard, 1]
    rules[count, TARGET] = other
    if move == ADD or not count:
        rules[count, TARGET] = STAY if coin == 0 else other
        count = _take_in(rules, count, stream)
    elif move <= SWAP_GUARDS:
        _edit(rules, count, move, rule, below(stream, count), state, coin)
    elif move == MERGE:
        _merge(rules, count, state, other, coin < 6)
    elif move == COMMUTE:
        count = _commute(rules, count, states, rule, below(stream, count))
    elif move == REMEMBER:
        count = _remember(rules, count, states, state * (coin < 8), numbers)
    else:
        for new in range(states, states + 1 + (move == POSTPONE and coin > 8)):
            count = _add_state(rules, count, new, move, state, rule, stream)
            guard = below(stream, len(guards))  # Two missing steps in a row can hide each other.
            rules[count, REQUIRED], rules[count, FORBIDDEN] = guards[guard, 0], guards[guard, 1]
    return prune(rules, count, numbers)


@kernel
def _take_in(rules: Longs, count: int, stream: Stream) -> int:
    """Accept row `count`: last, or sometimes first if it needs a proposition."""
    if rules[count, REQUIRED] and below(stream, 2) == 0:
        for column in range(4):
            for rule in range(count, 0, -1):
                _swap(rules, rule, rule - 1, column)
    return count + 1


@kernel
def _swap(rules: Longs, one: int, other: int, column: int) -> None:
    rules[one, column], rules[other, column] = rules[other, column], rules[one, column]


@kernel
def _edit(
    rules: Longs, count: int, move: int, rule: int, peer: int, state: int, coin: int
) -> None:
    """Change one rule. Row `count` offers a guard."""
    required, forbidden = rules[count, REQUIRED], rules[count, FORBIDDEN]
    if move == DELETE:
        rules[rule, SOURCE] = _DEAD
    elif move == RETARGET:
        rules[rule, TARGET] = STAY if coin < 2 else state
    elif move == REPLACE_GUARD:
        rules[rule, REQUIRED], rules[rule, FORBIDDEN] = required, forbidden
    elif move == NARROW:
        rules[rule, REQUIRED if coin < 6 else FORBIDDEN] |= required & -required
    elif move == WIDEN:
        rules[rule, REQUIRED] &= ~required if coin < 8 else -1
        rules[rule, FORBIDDEN] &= ~required if coin < 8 else 0
    elif move == CHANGE_SOURCE:
        rules[rule, SOURCE] = state
    elif move == SHARE:
        for twin in range(count):
            alike = True
            for column in range(REQUIRED, TARGET + (coin < 6)):
                alike &= rules[twin, column] == rules[rule, column]
            if alike:
                rules[twin, SOURCE] = _DEAD
        rules[rule, SOURCE] = ANY
    else:
        for column in range(int(move == SWAP_GUARDS), 4 - int(move == SWAP_GUARDS)):
            _swap(rules, rule, peer, column)


@kernel
def _merge(rules: Longs, count: int, dropped: int, kept: int, inherit: bool) -> None:
    """Lead the edges into `dropped` to `kept`, which may inherit its rules."""
    if kept and not dropped:  # The initial state keeps its number, and takes on the other's rules.
        for rule in range(count):
            if rules[rule, SOURCE] == 0 and not inherit:
                rules[rule, SOURCE] = _DEAD
        dropped, kept, inherit = kept, 0, True
    for rule in range(count):
        if rules[rule, TARGET] == dropped:
            rules[rule, TARGET] = kept
        if rules[rule, SOURCE] == dropped and inherit:
            rules[rule, SOURCE] = kept


@kernel
def _add_state(
    rules: Longs, count: int, new: int, move: int, state: int, rule: int, stream: Stream
) -> int:
    """Add a state, entered by row `count` or by `rule`.

    `SINK` gives it no rules and `SPLIT` copies of another state's. `POSTPONE` hands it the rules
    of `state`, or one of them, so that these wait for the guard of row `count`.
    """
    one_rule = move == POSTPONE and ANY < rules[rule, SOURCE] < _DEAD and below(stream, 2) == 0
    model = rules[rule, SOURCE] if one_rule else state
    entry = count
    if move != POSTPONE and below(stream, 2) == 0:
        entry = rule
        model = rules[rule, SOURCE] if rules[rule, TARGET] == STAY else rules[rule, TARGET]
        rules[count, SOURCE] = _DEAD
    elif move == POSTPONE:
        rules[count, SOURCE] = model
    end = count + 1
    for copied in range(count if move != SINK and model != ANY else 0):
        if rules[copied, SOURCE] == model:
            for column in range(4):
                rules[end, column] = rules[copied, column]
            rules[end, SOURCE] = new
            end += 1
            if move == POSTPONE and (copied == rule or not one_rule):
                rules[copied, SOURCE] = _DEAD
    rules[entry, TARGET] = new
    _take_in(rules, count, stream)
    return end


@kernel
def _commute(rules: Longs, count: int, new: int, first: int, offset: int) -> int:
    """Let rule `first` and one that follows it happen in the other order too, by a new state."""
    for later in range(offset, offset + count):
        second, source = later % count, rules[first, SOURCE]
        if rules[second, SOURCE] == rules[first, TARGET] != STAY:
            for column in range(4):
                rules[count, column] = rules[second, column]
                rules[count + 1, column] = rules[first, column]
            for rule in range(count):
                alike = rules[rule, REQUIRED] == rules[second, REQUIRED]
                if alike and rules[rule, SOURCE] == source and rule != first:
                    rules[rule, SOURCE] = _DEAD
            rules[count + 1, SOURCE], rules[count + 1, TARGET] = new, rules[count, TARGET]
            rules[count, SOURCE], rules[count, TARGET] = source, new
            return count + 2
    return count


@kernel
def _remember(rules: Longs, count: int, states: int, first: int, twins: Longs) -> int:
    """Give the states from `first` on twins, for after the guard of row `count` has held.

    A state without rules needs none.
    """
    required, forbidden = rules[count, REQUIRED], rules[count, FORBIDDEN]
    for state in range(states):
        twins[state] = state + states * (state == first)
    grown = True
    while grown:
        grown = False
        for rule in range(count):
            source, target = rules[rule, SOURCE], rules[rule, TARGET]
            if source != ANY and target != STAY and twins[source] != source:
                for onward in range(count if twins[target] == target else 0):
                    if rules[onward, SOURCE] == target:
                        twins[target], grown = target + states, True
    end = count
    for rule in range(count):
        source, target = rules[rule, SOURCE], rules[rule, TARGET]
        if source != ANY and twins[source] != source:
            rules[end, SOURCE] = twins[source]
            rules[end, TARGET] = STAY if target == STAY else twins[target]
            for column in range(REQUIRED, FORBIDDEN + 1):
                rules[end, column] = rules[rule, column]
            end += 1
    for state in range(states):
        if twins[state] != state:
            rules[end, SOURCE], rules[end, TARGET] = state, twins[state]
            rules[end, REQUIRED], rules[end, FORBIDDEN] = required, forbidden
            end += 1
    return end


@kernel
def prune(rules: Longs, count: int, numbers: Longs) -> tuple[int, int]:
    """Drop unreachable states and impossible rules. Returns the numbers of rules and states."""
    for state in range(len(numbers)):
        numbers[state] = -1
    numbers[0], states, known = 0, 1, 0
    while known < states:
        known = states
        for rule in range(count):
            source, target = rules[rule, SOURCE], rules[rule, TARGET]
            if rules[rule, REQUIRED] & rules[rule, FORBIDDEN]:
                rules[rule, SOURCE] = _DEAD
            elif (
                target != STAY and numbers[target] < 0 and (source == ANY or numbers[source] >= 0)
            ):
                numbers[target] = states
                states += 1
    kept = 0
    for rule in range(count):
        source, target = rules[rule, SOURCE], rules[rule, TARGET]
        if source == ANY or numbers[source] >= 0:
            rules[kept, SOURCE] = ANY if source == ANY else numbers[source]
            rules[kept, TARGET] = STAY if target in (STAY, source) else numbers[target]
            rules[kept, REQUIRED] = rules[rule, REQUIRED]
            rules[kept, FORBIDDEN] = rules[rule, FORBIDDEN]
            kept += 1
    return kept, states
