"""Turn a plan into rules of action, each of which asks only what the rest of the plan needs.

With the rule nearest the goal first, the first that applies always brings the goal nearer. This is
the triangle table of Fikes, Hart and Nilsson (1972).
"""

import math
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from rm_learning.policies.listing import Decision, PartTests, PartValues
from rm_learning.policies.parts.facts import OTHER, bits_of
from rm_learning.policies.parts.model import FactSet
from rm_learning.policies.parts.planner import Planner, heeded
from rm_learning.policies.parts.search import PlannedSteps
from rm_learning.policies.parts.world import Effect, PartsWorld, PlanState, after

_RESERVE = 3.0  # What is left in the gauge at a refill, in units of `PartsWorld.spread`.


class PlanRule(NamedTuple):
    """Take `action` in this `state` if no fact of `unless` holds, and the gauge is in range."""

    unless: FactSet
    state: int
    lowest: int
    highest: int | None
    action: int


def finishing_rules(planner: Planner, plan: PlannedSteps, any_level: bool) -> list[PlanRule]:
    """The rules of a plan for the task. They leave enough in the gauge to finish or to refill."""
    world, rules = planner.world, []
    end = after(*plan[-1])
    unless = _keeping(world, end.facts, [*world.goal, *heeded(world.goal_doubts)])
    needed = reserve = _RESERVE * world.spread
    lowest = 0
    for place, effect in reversed(plan):
        if effect.rule.refill:
            needed, lowest = reserve, 0
        elif world.full and not any_level:
            drain, supports = _to_refill(planner, after(place, effect))
            if drain + reserve < needed:
                needed, unless = drain + reserve, unless | supports
            needed += effect.rule.drain / effect.rule.chance
            lowest = max(lowest, min(math.floor(place.level), round(needed)))
        unless = _before(world, place, effect, unless)
        rules.append(PlanRule(unless, place.state, lowest, None, effect.rule.action))
    return rules


def refilling_rules(world: PartsWorld, plan: PlannedSteps, level: int) -> list[PlanRule]:
    """The rules of a plan to refill the gauge, for when it is down to `level`."""
    unless, rules = 0, []
    for place, effect in reversed(plan):
        unless = _before(world, place, effect, unless)
        rules.append(PlanRule(unless, place.state, 0, level, effect.rule.action))
    return rules


def _to_refill(planner: Planner, place: PlanState) -> tuple[float, int]:
    """About the drain on the way to a refill, and the facts that would make it longer."""
    ways = [(math.inf, 0)]
    for refill, search in planner.refills:
        cost, drain, effects = search.outlook(place)
        if cost < math.inf:
            needs = (clause for each in (*effects, refill) for clause in each.needs)
            ways.append((drain + refill.rule.drain, _keeping(planner.world, place.facts, needs)))
    return min(ways, key=itemgetter(0))


def _keeping(world: PartsWorld, facts: int, clauses: Iterable[int]) -> int:
    """Facts without which each clause that `facts` meet is still met."""
    unless = 0
    for clause in clauses:
        if parts := [world.facts.around(1 << bit) for bit in bits_of(clause & facts)]:
            unless |= max(parts, key=lambda part: (part & clause).bit_count()) & ~clause
    return unless


def _before(world: PartsWorld, place: PlanState, effect: Effect, unless: int) -> int:
    """What must not hold before a step, for it to be safe and for none of `unless` to follow."""
    facts, around = place.facts, world.facts.around
    unless = unless & effect.keeps | _keeping(
        world, facts, [*effect.needs, *heeded(effect.doubts)]
    )
    for risk in world.risky.get(effect.rule.action, ()):
        unless |= next((clause for clause in risk.needs if not clause & facts), 0)
    if world.model.goal is None or effect.rule.refill:  # Then the step itself matters.
        changes = effect.sets & ~facts
        unless |= 0 if effect.sets & world.events else changes & -changes
    elif effect.sets.bit_count() == 1:  # Where its work is done, the next rule comes first.
        unless &= ~effect.sets
    watched = world.never.propositions if world.never else frozenset()
    watched |= world.machine.propositions if world.model.goal is None else frozenset()
    for sign in (world.reading.shown.get(name, 0) for name in watched):
        unless |= around(sign) & ~sign if sign & facts else sign
    return unless


def tests_of(world: PartsWorld, allowed: int, parts: int) -> PartTests:
    """For each of `parts`, the test that its fact is among the `allowed`."""
    facts, has, has_not = world.facts, list[PartValues](), list[PartValues]()
    for part, of in sorted(facts.of_part.items()):
        if part >= 0 and of & parts:
            any_other = allowed & facts.get(OTHER, part)
            listed = bits_of(of & ~allowed if any_other else of & allowed)
            (has_not if any_other else has).append(
                (part, tuple(facts.listed[b][1] for b in listed))
            )
    return PartTests(tuple(has), tuple(has_not))


def as_decision(world: PartsWorld, rule: PlanRule) -> Decision:
    """The rule in terms of an observation's parts."""
    has, has_not = tests_of(world, ~rule.unless, rule.unless)
    if (gauge := world.reading.gauge) is not None and rule.highest is not None:
        has += ((gauge, tuple(range(rule.highest + 1))),)
    elif gauge is not None and rule.lowest:
        has_not += ((gauge, tuple(range(rule.lowest))),)
    return Decision(rule.state, PartTests(has, has_not), rule.action)
