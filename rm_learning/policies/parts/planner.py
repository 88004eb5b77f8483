"""Plans for a policy, which has no second try: they keep to what has been seen to work."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property, reduce
from operator import itemgetter, or_

from rm_learning.policies.parts.search import Barred, PlannedSteps, Search, nothing
from rm_learning.policies.parts.world import (
    Doubt,
    Effect,
    PartsWorld,
    PlanState,
    after,
    meets,
    possible,
)

Route = list[tuple[int, int]]
"""The action and the facts that it made true, for each step of an episode that succeeded."""

_ROUNDS = 4
_HOPELESS = 0.01
_LOST_JOB, _DETOUR = 100.0, 3.0  # In steps.


def heeded(doubts: Sequence[tuple[int, float]]) -> dict[int, float]:
    """Those doubts that are worth a detour, if being wrong loses the job."""
    return {clause: belief for clause, belief in doubts if belief * _LOST_JOB > _DETOUR}


def doubts_of(world: PartsWorld, plan: PlannedSteps) -> Iterator[tuple[int, Doubt, float]]:
    """The facts with which a plan meets or defies each doubt worth heeding, and its belief."""
    for place, effect in plan:
        for clause, belief in heeded(effect.doubts).items():
            yield place.facts, ((effect.rule.action, effect.sets), clause), belief
    for clause, belief in heeded(world.goal_doubts).items():
        yield after(*plan[-1]).facts, (None, clause), belief


class Planner:
    """Weighs a plan's time against the chance that a condition which it ignores is real."""

    def __init__(self, world: PartsWorld, routes: Sequence[Route]) -> None:
        self.world, self._search = world, Search(world)
        self._routes = [
            [e for step in route for e in world.useful if (e.rule.action, e.sets) == step]
            for route in routes
        ]
        self._made = reduce(or_, (effect.sets for effect in world.useful), 0)
        wary = copy(world)  # A part that nothing changes would count against every step alike.
        wary.caution, wary.excused = _LOST_JOB, ~world.facts.around(self._made)
        self._judge = Search(wary)

    @cached_property
    def _last_resorts(self) -> list[Search]:
        """One counts on what has seldom worked, and the other doubts what seems to be needed."""
        world = self.world
        known = world.facts, world.model, world.machine, world.never
        seldom = PartsWorld(*known, caution=0, rare=_HOPELESS)
        worlds = [seldom] * (len(seldom.useful) > len(world.useful))
        return list(map(Search, [*worlds, PartsWorld(*known, bold=True)]))

    @cached_property
    def refills(self) -> list[tuple[Effect, Search]]:
        """Each effect that refills the gauge, and a search for where it can be had."""
        world = self.world
        return [(e, Search(world.aiming(e.needs))) for e in world.useful if e.rule.refill]

    def plan(self, start: PlanState, barred: Barred = nothing) -> PlannedSteps | None:
        """The best way to finish; if none is known, one that takes a chance."""
        world = self.world
        if world.at_goal(start.facts):
            return self._beyond_goal(start, barred)
        found, doubts = list[tuple[float, PlannedSteps]](), set[Doubt]()
        plan = self._search.plan(start, barred)
        while plan and len(found) < _ROUNDS:
            found.append(self._judge.walk(start, [effect for _, effect in plan], barred))
            defied = {
                doubt: belief
                for facts, doubt, belief in doubts_of(world, plan)
                if not facts & doubt[1] and (start.facts | self._made) & doubt[1]
            }
            if not defied:
                break
            strongest = {doubt for doubt in defied if 2 * defied[doubt] > max(defied.values())}
            for more in dict.fromkeys(map(frozenset, (defied, strongest))):  # Some may clash.
                if plan := Search(world.heeding(doubts | more)).quick_plan(start, barred):
                    doubts |= more
                    break
        found += self._repeated(start, barred)
        if found:
            return min(found, key=itemgetter(0))[1]
        return next(filter(None, (each.plan(start, barred) for each in self._last_resorts)), None)

    def _repeated(self, start: PlanState, barred: Barred) -> Iterator[tuple[float, PlannedSteps]]:
        """Each route that works from here, without its needless steps."""
        for route in self._routes:
            cost, plan = self._judge.walk(start, route, barred)
            if cost < float('inf'):
                yield self._judge.shortened(start, [effect for _, effect in plan], barred)

    def _beyond_goal(self, start: PlanState, barred: Barred) -> PlannedSteps | None:
        """The task seems done and is not, so some doubt about the goal must be real."""
        world = copy(self.world)
        for clause, _ in sorted(world.goal_doubts, key=itemgetter(1), reverse=True):
            if (start.facts | self._made) & clause:
                world.goal += (clause,)
            if not world.at_goal(start.facts):
                return Search(world).plan(start, barred)
        return None

    def refill(self, start: PlanState, barred: Barred = nothing) -> PlannedSteps | None:
        """The quickest way to a full gauge."""
        start, plans = start._replace(level=self.world.full), []
        for effect, search in self.refills:
            way = [] if meets(start.facts, effect.needs) else search.quick_plan(start, barred)
            there = after(*way[-1]) if way else start
            if any(possible([effect], there.facts)) and not barred(there, effect):
                plans.append([*way, (there, effect)])
        return min(plans, key=lambda plan: sum(each.cost for _, each in plan), default=None)
