"""Which try nearby would teach most for the steps that it takes."""

from collections.abc import Callable, Collection
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.machine import Mask
from rm_learning.policies.parts.conditions import as_rows
from rm_learning.policies.parts.experience import FactLog, FactMove
from rm_learning.policies.parts.first_tries import FirstTries, is_early
from rm_learning.policies.parts.novelty import Novelty, TryCounts
from rm_learning.policies.parts.world import PartsWorld, PlanState, possible

_NEARBY = 80  # Situations that are looked at.
_ASIDE = 0.03  # What a doubt is worth if no plan has used its rule.
_DISCOVERY = 10.0  # What a new effect is worth, against a doubt that a policy can steer clear of.

_Ways = dict[PlanState, tuple[float, list[tuple[int, int]]]]


class Tryout(NamedTuple):
    """The action to take with each set of facts in turn. The last is the try itself."""

    steps: list[tuple[int, int]]
    worth: float


class Curiosity:
    """Weighs the chance of a new effect, and the doubts about known ones."""

    def __init__(self, actions: int) -> None:
        self._counts, self._each = TryCounts(actions), np.eye(actions)
        self._novelty: tuple[object, Novelty] | None = None
        self._first = FirstTries(actions)
        self._ways: tuple[object, _Ways] = None, {}

    def record(self, move: FactMove) -> None:
        """Count a try. An action that the next mask rules out needs no trying either."""
        self._counts.record(move.before, self._each[move.step.action])
        self._first.record(move.before, move.step.action)
        if move.step.mask and not move.step.terminated:
            self._counts.record(move.after, 1.0 - np.array(move.step.mask))

    def design(
        self,
        world: PartsWorld,
        experience: FactLog,
        start: PlanState,
        masks: Callable[[int], Mask | None],
        used: Collection[tuple[int, int]],
        failures: float,
        random: Random,
    ) -> Tryout | None:
        """The best experiment from `start`. `used` has the rules that successes have used."""
        if self._ways[0] != (world, start) or masks(start.facts):
            self._ways = (world, start), _nearby(world, start, masks)
        ways = self._ways[1]
        places, ignored = list(ways), experience.situation & ~world.kept
        situations = [place.facts for place in places]
        tries = np.array([self._counts.at.get(s | ignored, 0 * self._each[0]) for s in situations])
        worth, repeats = (
            _doubts(world, situations, used, len(self._each)),
            (0.05 + failures) ** tries,
        )
        if is_early(experience):
            worth += _DISCOVERY * self._first.promise(world, experience, places, failures)
            worth *= repeats
        else:
            prior = world, len(self._each), failures, bool(experience.successes)
            if not self._novelty or self._novelty[0] != prior:
                self._novelty = prior, Novelty(*prior)
            worth = worth * repeats + _DISCOVERY * self._novelty[1].of(situations, self._counts)
        for row, place in enumerate(places):
            if mask := masks(place.facts):
                worth[row] *= mask
            for action in world.risky:
                worth[row, action] *= world.danger(place.facts, action) < 0.02
        worth /= np.array([1 + ways[place][0] for place in places])[:, None]
        worth *= np.random.default_rng(random.getrandbits(32)).uniform(0.9, 1.1, worth.shape)
        row, action = divmod(int(worth.argmax()), worth.shape[1])
        steps = [*ways[places[row]][1], (places[row].facts, action)]
        return Tryout(steps, float(worth.max())) if worth.max() > 0 else None


def _doubts(
    world: PartsWorld, situations: list[int], used: Collection[tuple[int, int]], actions: int
) -> Floats:
    """How unsure it is whether known effects can be had, by [situation, action]."""
    rules, width = world.model.rules, len(world.facts.listed)
    rows, worth = as_rows(situations, width).astype(float), np.zeros((len(situations), actions))
    listed = [(n, world.clause(c), c.belief) for n, r in enumerate(rules) for c in r.conditions]
    beliefs = np.zeros((len(listed), len(rules)))
    for row, (number, _, belief) in enumerate(listed):
        beliefs[row, number] = belief
    broken = rows @ as_rows([clause for _, clause, _ in listed], width).T == 0
    met = (1 - broken @ beliefs).clip(0)
    met *= (1 - rows) @ as_rows([rule.sets for rule in rules], width).T > 0
    for rule, chance in zip(rules, met.T, strict=True):
        weight = rule.chance * (1.0 if (rule.action, rule.sets) in used else _ASIDE)
        twins = as_rows(world.facts.twins(*rule.same), width) if rule.same else None
        there = True if twins is None else (rows @ twins.T == 2).any(axis=1)
        worth[:, rule.action] += weight * chance * (1 - chance) * there
    return worth


def _nearby(world: PartsWorld, start: PlanState, masks: Callable[[int], Mask | None]) -> _Ways:
    """The nearest places that do not finish the task, each with its cost and the way there."""
    ways: _Ways = {}
    ticket, met = count(), set()
    queue: list[tuple[float, int, PlanState, list[tuple[int, int]]]] = [
        (0.0, next(ticket), start, [])
    ]
    while queue and len(ways) < _NEARBY:
        cost, _, place, way = heappop(queue)
        if place.facts in met:
            continue
        met.add(place.facts)
        ways[place], mask = (cost, way), masks(place.facts)
        for effect in possible(world.useful, place.facts):
            step, action = world.follow(place, effect), effect.rule.action
            if step and not step[2] and step[1].facts not in met and (not mask or mask[action]):
                extended = [*way, (place.facts, action)]
                heappush(queue, (cost + step[0], next(ticket), step[1], extended))
    return ways
