"""Find the few conditions that tell where something happened from where it did not.

Every candidate holds wherever it happened. A miss is put down to a broken condition or else to
chance, and a condition is chosen if the misses that it explains outweigh its prior odds.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rm_learning.compiled import Floats
from rm_learning.policies.parts.facts import Facts, bits_of
from rm_learning.policies.parts.model import Condition

# Prior odds that a part is needed, if it stays, if it alone changes, and if others do too.
_NEEDED, _CHANGED, _EXCHANGED = 0.06, 0.25, 0.7
_SHARED = 2.0  # What is added if all the action's other effects need that part.
_PER_VALUE = 0.2  # The factor for each further value with which it has happened.
_NAMED = 0.7  # A goal's odds of needing a part for which someone has written a detector.
_NEARBY = 0.3
_ONE_VALUE_BARS = 0.01
_IN_ONE_CASE = 0.002
_SAME_VALUE = 1.5
_NEGLIGIBLE = 0.015


class Hints(NamedTuple):
    """What other rules suggest.

    `siblings` has what each other effect of the same action needs. `nearby` has, for a fact such
    as a place, the values of the one part that is changed there, such as a cupboard's door.
    `common` has, for a part's values, the share of all rules that surely need it.
    `named` has the values of parts that propositions speak of.
    """

    siblings: Sequence[Sequence[int]] = ()
    nearby: Mapping[int, int] = MappingProxyType({})
    common: Mapping[int, float] = MappingProxyType({})
    named: int = 0


class FoundConditions(NamedTuple):
    """The conditions, two parts that must be equal, and the misses left to chance."""

    conditions: list[Condition]
    same: tuple[int, int] | None
    unexplained: float


def as_rows(situations: Collection[int], width: int) -> NDArray[np.bool_]:
    """A row of flags for each set of facts."""
    size = width // 8 + 1
    packed = np.frombuffer(b''.join(s.to_bytes(size, 'little') for s in situations), np.uint8)
    return np.unpackbits(packed.reshape(-1, size), 1, width, 'little').astype(np.bool_)


def find_conditions(
    facts: Facts,
    hits: Collection[int],
    misses: Mapping[int, float],
    changed: int,
    hints: Hints,
    surprise: Callable[[Floats], Floats],
) -> FoundConditions:
    """`surprise` gives the nats that it costs to leave misses of some weight to chance."""
    seen, width = reduce(or_, hits), len(facts.listed)
    parts = {part: of for part, of in facts.of_part.items() if of & seen and part >= 0}
    listed = list(_candidates(parts, hits, reduce(or_, misses, 0), changed, hints))
    pairs = list(_equal_parts(facts, parts, hits, changed))
    rows, weights = as_rows(misses, width).astype(np.float32), np.array([*misses.values()], float)
    when, needs = (
        as_rows([each[:2][i] for each in listed], width).astype(np.float32) for i in (0, 1)
    )
    broken = (when @ rows.T >= when.sum(axis=1, keepdims=True)) & (needs @ rows.T == 0)
    for pair in pairs:
        twins = as_rows(facts.twins(*pair), width).astype(np.float32)
        broken = np.vstack([broken, (twins @ rows.T < 2).all(axis=0)])
    odds = np.log([each[2] for each in listed] + [_SAME_VALUE] * len(pairs))
    chosen = _choose(broken, weights, odds, surprise)
    beliefs = _beliefs(broken, weights, odds, surprise, chosen)
    conditions = [
        Condition(when, needs, round(float(beliefs[number]), 3), number in chosen)
        for number, (when, needs, _) in enumerate(listed)
        if number in chosen or beliefs[number] > _NEGLIGIBLE
    ]
    same = next((pairs[number - len(listed)] for number in chosen if number >= len(listed)), None)
    return FoundConditions(conditions, same, float(weights @ ~broken[chosen].any(axis=0)))


def _candidates(
    parts: Mapping[int, int],
    hits: Collection[int],
    missed: int,
    changed: int,
    hints: Hints,
) -> Iterator[tuple[int, int, float]]:
    """Each condition's `when`, its `needs` and its prior odds."""
    seen = reduce(or_, hits)
    for fact, values in hints.nearby.items():
        had = reduce(or_, (hit & values for hit in hits if hit & fact), 0)
        if had.bit_count() == 1 and not (values & changed or fact & changed):
            yield fact, had, _NEARBY
    for values in parts.values():
        had = seen & values
        odds = _NEEDED if not values & changed else _CHANGED if changed == values else _EXCHANGED
        odds = _NAMED if values & hints.named else odds
        alike = sum(any(needs & values for needs in sibling) for sibling in hints.siblings)
        alike += sum(had in sibling for sibling in hints.siblings)
        odds += _SHARED * alike**2 / (1 + len(hints.siblings)) ** 2
        odds += 0 if values & changed else hints.common.get(values, 0.0) ** 2
        yield 0, had, odds * _PER_VALUE ** (had.bit_count() - 1)
        for bit in bits_of(values & missed & ~had):
            yield 1 << bit, 0, _ONE_VALUE_BARS * _PER_VALUE ** (had.bit_count() == 1)
        for bit in bits_of(had & missed if had.bit_count() > 1 else 0):
            beside = reduce(or_, (hit for hit in hits if hit >> bit & 1))
            for others in parts.values():
                if others != values and beside & others != seen & others:
                    count = (beside & others).bit_count()
                    yield 1 << bit, beside & others, _IN_ONE_CASE / count


def _equal_parts(
    facts: Facts, parts: Mapping[int, int], hits: Collection[int], changed: int
) -> Iterator[tuple[int, int]]:
    """The part with most values, such as the robot's place, and a changed one always equal to it.

    Numbers are often equal by chance, so they must have been so with three values.
    """
    widest = max(parts, key=lambda part: parts[part].bit_count())
    for part, values in parts.items():
        if values & changed and not parts[widest] & changed:
            twins = facts.twins(widest, part)
            alike = {next((twin for twin in twins if hit & twin == twin), 0) for hit in hits}
            named = isinstance(facts.listed[max(alike).bit_length() - 1][1], str)
            if all(alike) and (named or len(alike) > 2):
                yield widest, part
                return


def _gains(
    broken: NDArray[np.bool_],
    weights: Floats,
    odds: Floats,
    surprise: Callable[[Floats], Floats],
    chosen: list[int],
) -> Floats:
    """The log odds of each condition, given the chosen ones."""
    left = np.flatnonzero(~broken[chosen].any(axis=0))
    total = weights[left].sum(keepdims=True)
    gains: Floats = odds + surprise(total) - surprise(total - broken[:, left] @ weights[left])
    gains[chosen] = -np.inf
    return gains


def _choose(
    broken: NDArray[np.bool_], weights: Floats, odds: Floats, surprise: Callable[[Floats], Floats]
) -> list[int]:
    """Add the best condition while that pays; then put each in turn against all others."""
    chosen: list[int] = []
    for _ in range(2):
        while (gains := _gains(broken, weights, odds, surprise, chosen)).max() > 0:
            chosen.append(int(gains.argmax()))
        for number in chosen.copy():
            chosen.remove(number)
            if (gains := _gains(broken, weights, odds, surprise, chosen)).max() > 0:
                chosen.append(int(gains.argmax()))
    return chosen


def _beliefs(
    broken: NDArray[np.bool_],
    weights: Floats,
    odds: Floats,
    surprise: Callable[[Floats], Floats],
    chosen: list[int],
) -> Floats:
    """A chosen condition shares its belief with those that could take its place."""
    beliefs: Floats = 1 / (1 + np.exp(-_gains(broken, weights, odds, surprise, chosen)))
    for number in chosen:
        gains = _gains(broken, weights, odds, surprise, [n for n in chosen if n != number])
        gains[(gains <= odds + 1e-9) & (np.arange(len(odds)) != number)] = -np.inf
        top = max(0.0, gains.max())
        shares = np.exp(gains - top)
        beliefs = np.maximum(beliefs, shares / (shares.sum() + np.exp(-top)))
    return beliefs
