"""Which tries to make first, while no episode has succeeded and few effects are known.

`Novelty` takes its prior from the known effects, and is slower to find the first of them.
"""

from functools import reduce
from operator import or_

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.policies.parts.experience import FactLog
from rm_learning.policies.parts.facts import bits_of
from rm_learning.policies.parts.model import ActionRule
from rm_learning.policies.parts.world import PartsWorld, PlanState

_TRIES_EACH = 20  # For each action, the steps for which this leads.
_UNRIPE = 0.25
_YIELD = 40  # How much more an action promises if its tries have often found a new effect.
_WEIGHED_PARTS = 10


def is_early(experience: FactLog) -> bool:
    return not experience.successes and experience.steps < _TRIES_EACH * len(experience.by_action)


class FirstTries:
    """Counts the tries of each action with each pair of facts.

    An effect that is still unknown probably needs just one or two facts, of parts that other
    effects need. So a try is promising as far as such pairs have not been tried.
    """

    def __init__(self, actions: int) -> None:
        self._tries = np.zeros((actions, 0, 0), np.uint8)

    def record(self, facts: int, action: int) -> None:
        """Count a try."""
        self._grow(facts.bit_length())
        pairs = np.ix_(*[list(bits_of(facts))] * 2)
        self._tries[action][pairs] = np.minimum(self._tries[action][pairs], 99) + 1

    def _grow(self, width: int) -> None:
        if (more := width - self._tries.shape[1]) > 0:
            self._tries = np.pad(self._tries, ((0, 0), (0, more + 16), (0, more + 16)))

    def promise(
        self, world: PartsWorld, experience: FactLog, places: list[PlanState], failures: float
    ) -> Floats:
        """About the chance of a new effect, by [place, action]."""
        facts = world.facts
        self._grow(len(facts.listed))
        weights, promise = _expectations(world, experience)
        parts = [of for part, of in facts.of_part.items() if part >= 0 and of & places[0].facts]
        parts.sort(key=lambda of: -weights[:, list(bits_of(of))].max())
        parts = parts[:_WEIGHED_PARTS]
        bits = np.array([[(p.facts & of).bit_length() - 1 for of in parts] for p in places])
        slips = np.full(len(promise), 0.02 + 1.3 * min(failures, 0.5), np.float32)
        for rule in world.model.rules:
            slips[rule.action] = max(slips[rule.action], min(0.6, 1 - rule.chance))
        untried = slips[:, None, None, None] ** self._tries[:, bits[:, :, None], bits[:, None, :]]
        total = sum(weights[:, list(bits_of(of))].max(axis=1, keepdims=True) for of in parts)
        here = (weights / total).astype(np.float32)[:, bits]
        mass = (here[:, :, None, :] @ untried @ here[:, :, :, None])[:, :, 0, 0]
        novelty: Floats = mass.T * promise
        known = {rule.action for rule in world.model.rules}
        idle = [action for action in range(len(promise)) if action not in known]
        novelty[:, idle] *= _ripeness(world, places)[:, None]
        for rule in _not_undone(world):
            changed, fact = facts.around(rule.sets), rule.sets.bit_length() - 1
            beside = [c.needs for c in rule.conditions if c.chosen and not c.needs & changed]
            other = next((n.bit_length() - 1 for n in beside if n.bit_count() == 1), fact)
            there = [not (rule.sets | 1 << other) & ~place.facts for place in places]
            novelty += np.outer(there, slips ** self._tries[:, fact, other] * promise)
        return novelty


def _not_undone(world: PartsWorld) -> list[ActionRule]:
    """The rules with a part that no other rule changes. What can be done can often be undone."""
    made = reduce(or_, (rule.sets for rule in world.model.rules), 0)
    lone = sum(of for of in world.facts.of_part.values() if (made & of).bit_count() == 1)
    return [rule for rule in world.model.rules if rule.sets & lone & ~world.events]


def _ripeness(world: PartsWorld, places: list[PlanState]) -> Floats:
    """How well each place suits an action that has never done anything.

    It is a good sign if a part that has never changed names the robot's place, as an object's
    place does. It is a bad one if a like action has just used such a chance, as by picking.
    """
    facts, rules = world.facts, world.model.rules
    changing = facts.around(reduce(or_, (rule.sets for rule in rules), 0))
    spent = reduce(or_, (rule.sets for rule in rules if rule.same), 0)
    widest = max(facts.of_part, key=lambda part: facts.of_part[part].bit_count() * (part >= 0))
    twins = [
        twin
        for part, of in facts.of_part.items()
        if part >= 0 and part != widest and not of & changing
        for twin in facts.twins(widest, part)
        if isinstance(facts.listed[twin.bit_length() - 1][1], str)
    ]
    return np.array(
        [
            (_UNRIPE if spent & place.facts else 1.0)
            * (1 / _UNRIPE if any(twin & place.facts == twin for twin in twins) else 1.0)
            for place in places
        ]
    )


def _expectations(world: PartsWorld, experience: FactLog) -> tuple[Floats, Floats]:
    """By [action, fact], how likely a new effect is to need it; and by action, to exist."""
    facts, actions = world.facts, len(experience.by_action)
    needed, found = np.zeros((actions, len(facts.listed))), np.zeros(actions)
    for rule in world.model.rules:
        found[rule.action] += 1
        for each in rule.conditions:
            if not each.when and each.needs.bit_count() == 1:
                needed[rule.action, each.needs.bit_length() - 1] += each.belief
        for part in rule.same or ():
            values = list(bits_of(facts.of_part[part]))
            needed[rule.action, values] += 1 / len(values)
    own = needed / found.clip(1)[:, None]
    rows = np.vstack(
        [needed / (1 + found[:, None]), own.sum(axis=0) / (1 + found.clip(0, 1).sum())]
    )
    widest = max(of.bit_count() for part, of in facts.of_part.items() if part >= 0)
    for part, of in facts.of_part.items():
        if part >= 0:  # If effects need various values of a part, a new one may need any.
            mine = rows[:, values := list(bits_of(of))]
            total = mine.sum(axis=1, keepdims=True)
            alike = (mine**2).sum(axis=1, keepdims=True) / (total + 0.1)
            rows[:, values] += total - alike * (of.bit_count() < widest)
            rows[-1, values] += 0.3 * (len(values) - 2) / len(facts.listed) ** 0.5 + 0.01
    tried = np.array(list(map(len, experience.by_action)))
    # An action with one effect often has no other, least of all if that needs next to nothing.
    more = np.where(found == 1, 0.003 + own.sum(axis=1).clip(0, 1) ** 5, found + 1)
    more[[rule.action for rule in world.model.rules if rule.same]] /= 30
    weights = (rows[:-1] + rows[-1] / np.sqrt(1 + found[:, None])) ** 2
    more *= np.where(found > 1, _YIELD * (found / (2 + tried)) ** 2, 1)
    return weights, more / (2 + np.sqrt(tried) / 2 + found)
