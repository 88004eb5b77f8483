"""Weighted A* for the quickest way to finish, guided by plans that never undo anything.

That guide is the relaxed-plan heuristic of FF (Hoffmann and Nebel, 2001).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from operator import itemgetter
from typing import NamedTuple

from rm_learning.policies.parts.world import Effect, PartsWorld, PlanState, possible

PlannedSteps = list[tuple[PlanState, Effect]]
Barred = Callable[[PlanState, Effect], bool]

_QUICK, _GREEDY, _CAREFUL = (2.2, 700), (5.0, 500), (1.25, 300)  # The guide's weight; expansions.
_HASTY = 5.0, 100
_REFILL_COST = 2.0


def nothing(place: PlanState, effect: Effect) -> bool:
    """A `Barred` that bars nothing."""
    return False


class _Relaxed(NamedTuple):
    needs: tuple[int, ...]
    sets: int
    cost: float
    drain: float
    identity: int


class _Node(NamedTuple):
    cost: float
    place: PlanState
    won: bool
    effect: Effect | None
    before: '_Node | None'


class Search:
    """Finds plans in one world. A plan depends only on the arguments of `plan`."""

    def __init__(self, world: PartsWorld) -> None:
        self.world, first = world, len(world.facts.listed)
        self._won, self._first_state = 1 << first, 2 << first
        task = list(self._task())
        wanted = 0
        for clause in (clause for each in task for clause in each.needs):
            wanted |= clause
        known = -1
        while known != wanted:
            known = wanted
            self._effects = [e for e in world.useful if e.sets & wanted or e.rule.refill]
            for clause in (clause for effect in self._effects for clause in effect.needs):
                wanted |= clause
        self._relaxed = task + [
            _Relaxed(e.needs, e.sets, e.cost, e.rule.drain / e.rule.chance, id(e))
            for e in self._effects
        ]
        self._guesses: dict[int, tuple[float, float, set[int]]] = {}

    def _task(self) -> Iterator[_Relaxed]:
        """The goal, or the machine's edges, as effects that cost nothing."""
        world, first = self.world, self._first_state
        if world.aim is not None or world.model.goal is not None:
            needs = world.goal + world.finish_with if world.aim is None else world.aim
            yield _Relaxed(needs, self._won, 0.0, 0.0, -1)
            return
        for edge in world.machine.edges:
            won = 0 < edge.reward > 0.6 * world.prize
            for term in edge.guard.terms if won or not edge.ends else ():
                wanted = [world.signs.get(name, 0) for name in sorted(term.required)]
                signs = (world.reading.shown.get(name, 0) for name in sorted(term.forbidden))
                wanted += [world.facts.around(sign) & ~sign for sign in signs if sign]
                sets = self._won if won else first << edge.target
                yield _Relaxed((first << edge.source, *wanted), sets, 0.0, 0.0, -1)

    def outlook(self, place: PlanState) -> tuple[float, float, list[Effect]]:
        """The cost, the drain and the effects of a plan that never undoes anything."""
        cost, drain, helpful = self._outlook(place)
        return cost, drain, [effect for effect in self._effects if id(effect) in helpful]

    def _outlook(self, place: PlanState) -> tuple[float, float, set[int]]:
        facts = place.facts | self._first_state << place.state
        if facts not in self._guesses:
            self._guesses[facts] = self._relax(facts)
        return self._guesses[facts]

    def _guess(self, place: PlanState) -> tuple[float, set[int]]:
        """About what it costs to finish, and the effects that seem to help."""
        cost, drain, helpful = self._outlook(place)
        if full := self.world.full:
            cost += _REFILL_COST * max(0.0, 1.5 * drain - place.level + 0.3 * full) / (0.6 * full)
        return cost, helpful

    def _relax(self, facts: int) -> tuple[float, float, set[int]]:
        reached, waiting, found = facts, self._relaxed, []
        while not reached & self._won:
            layer, left = reached, []
            for each in waiting:
                for clause in each[0]:
                    if not clause & layer:
                        left.append(each)
                        break
                else:
                    if each[1] & ~reached:
                        found.append(each)
                        reached |= each[1]
            if reached == layer:
                return math.inf, 0.0, set()
            waiting = left
        used, wanted = set(), [self._won]
        for clause in wanted:
            if not clause & facts:
                for each in found:
                    if each[1] & clause:
                        if each not in used:
                            used.add(each)
                            wanted += each.needs
                        break
        cost, drain = math.fsum(e.cost for e in used), math.fsum(e.drain for e in used)
        return cost, drain, {each.identity for each in used}

    def plan(self, start: PlanState, barred: Barred = nothing) -> PlannedSteps | None:
        """A way to finish that has nothing `barred`, if one is found within a bounded search."""
        first = self._search(start, barred, *_QUICK) or self._search(start, barred, *_GREEDY)
        if not first:
            return None
        second = self._search(start, barred, *_CAREFUL) if self.world.caution else []
        plans = [self.shortened(start, effects, barred) for effects in (first, second) if effects]
        return min(plans, key=itemgetter(0))[1]

    def quick_plan(self, start: PlanState, barred: Barred = nothing) -> PlannedSteps:
        """As `plan`, for an aim that may well be out of reach. Empty if none is found soon."""
        effects = self._search(start, barred, *_HASTY)
        return self.shortened(start, effects, barred)[1]

    def _search(self, start: PlanState, barred: Barred, weight: float, work: int) -> list[Effect]:
        follow, ticket = self.world.follow, count()
        queue = [(0.0, next(ticket), _Node(0.0, start, False, None, None))]
        levels: dict[tuple[int, int], float] = {}
        while queue and work:
            hoped, _, node = heappop(queue)
            cost, place = node[:2]
            if node.won:
                return _effects_to(node)
            if levels.get(place[:2], -math.inf) + 1 > place.level:
                continue
            guess, helpful = self._guess(place)
            if cost + weight * guess > hoped + 1e-9:
                if guess < math.inf:
                    heappush(queue, (cost + weight * guess, next(ticket), node))
                continue
            levels[place[:2]], work = place.level, work - 1
            for effect in possible(self._effects, place.facts):
                if (step := follow(place, effect)) and not barred(place, effect):
                    helps = id(effect) in helpful or effect.rule.refill
                    left = 0.0 if step[2] else guess - effect.cost * bool(helps)
                    child = _Node(cost + step[0], step[1], step[2], effect, node)
                    heappush(queue, (child.cost + weight * left, next(ticket), child))
        return []

    def walk(
        self, place: PlanState, effects: Sequence[Effect], barred: Barred
    ) -> tuple[float, PlannedSteps]:
        """The cost of finishing by those of `effects` that can be had in turn, and that plan."""
        total, plan = 0.0, []
        for effect in effects:
            step = any(possible([effect], place.facts)) and self.world.follow(place, effect)
            if step and not barred(place, effect):
                plan.append((place, effect))
                total, place = total + step[0], step[1]
                if step[2]:
                    return total, plan
        return math.inf, plan

    def shortened(
        self, start: PlanState, effects: list[Effect], barred: Barred
    ) -> tuple[float, PlannedSteps]:
        """Leave out each step that the plan does better without."""
        cost, plan = self.walk(start, effects, barred)
        skipped = 0
        while skipped < len(plan):
            fewer = [effect for number, (_, effect) in enumerate(plan) if number != skipped]
            if (other := self.walk(start, fewer, barred))[0] < cost:
                cost, plan = other
            else:
                skipped += 1
        return cost, plan


def _effects_to(node: _Node) -> list[Effect]:
    effects = []
    while node.before and node.effect:
        effects.append(node.effect)
        node = node.before
    return effects[::-1]
