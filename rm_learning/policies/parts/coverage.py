"""A list of rules that covers the likely starts, and wherever following it can lead."""

from collections.abc import Iterator, Sequence
from functools import reduce
from heapq import heappop, heappush
from itertools import count
from operator import or_
from random import Random

from rm_learning.policies.parts.facts import FAILED, OTHER, bits_of
from rm_learning.policies.parts.planner import Planner
from rm_learning.policies.parts.regression import PlanRule, finishing_rules, refilling_rules
from rm_learning.policies.parts.search import Barred, nothing
from rm_learning.policies.parts.world import Effect, PartsWorld, PlanState, possible

MOST_PLANS, _MOST_SITUATIONS, _OTHER_STARTS = 300, 20_000, 2000
_AS_USUAL = 0.5  # Else most of the plans would go to starts at which the task is half done.
_FUTILE = 0.2  # Most searches that find no plan see so at once.


def rules_from(planner: Planner, place: PlanState, barred: Barred = nothing) -> list[PlanRule]:
    """The rules of a new plan for a situation that no rule covers. None if there is no way."""
    world = planner.world
    plan = planner.plan(place._replace(level=world.full), barred)
    rules = finishing_rules(planner, plan, any_level=False) if plan else []
    if not plan or rules[-1].lowest <= place.level:
        return rules
    if refill := planner.refill(place, barred):
        return rules + refilling_rules(world, refill, rules[-1].lowest - 1)
    return finishing_rules(planner, plan, any_level=True)


def covering_rules(planner: Planner, starts: Sequence[PlanState]) -> Iterator[list[PlanRule]]:
    """The list, a plan's worth at a time. Situations that take the fewest mishaps come first."""
    world, ticket, plans = planner.world, count(), 0.0
    by_action: dict[int, list[Effect]] = {}
    for effect in world.effects:
        by_action.setdefault(effect.rule.action, []).append(effect)
    known = [(0, next(ticket), start._replace(level=world.full)) for start in starts]
    queue = known + [
        (1 + unseen, next(ticket), start)
        for unseen in (False, True)
        for start in _other_starts(world, starts, unseen)
    ]
    rules, met = list[PlanRule](), set[PlanState]()
    while queue and plans < MOST_PLANS and len(met) < _MOST_SITUATIONS:
        mishaps, _, place = heappop(queue)
        if place in met or world.at_goal(place.facts):
            continue
        met.add(place)
        if not (rule := _first(rules, place)):
            more = [new for new in _more(planner, rules, place) if not _hidden(new, rules)]
            plans += 1 if more else _FUTILE
            rules += more
            yield more
            if not (rule := _first(more, place)):
                continue
        if rule.lowest:
            heappush(queue, (mishaps + 1, next(ticket), place._replace(level=rule.lowest - 1)))
        for effect in possible(by_action[rule.action], place.facts):
            step = not effect.sets & FAILED and world.follow(place, effect)
            if step and not step[2]:
                after = step[1]._replace(level=world.full)
                heappush(queue, (mishaps + (effect.rule.chance < 0.5), -next(ticket), after))


def _more(planner: Planner, rules: list[PlanRule], place: PlanState) -> list[PlanRule]:
    """If only the gauge is amiss, there is no need to plan the task again."""
    full = place._replace(level=planner.world.full)
    if place != full and _first(rules, full) and (refill := planner.refill(place)):
        return refilling_rules(planner.world, refill, int(place.level))
    return rules_from(planner, place)


def _hidden(new: PlanRule, rules: list[PlanRule]) -> bool:
    """Whether an earlier rule applies wherever this one does."""
    allowed = ~new.unless
    return any(
        rule.state == new.state and rule.lowest <= new.lowest and rule.highest is None
        for rule in rules
        if not rule[0] & allowed
    )


def _first(rules: list[PlanRule], place: PlanState) -> PlanRule | None:
    facts, state, level = place
    for rule in rules:
        if facts & rule[0] or rule[1] != state or level < rule[2]:
            continue
        if rule.highest is None or level <= rule.highest:
            return rule
    return None


def _other_starts(
    world: PartsWorld, starts: Sequence[PlanState], unseen: bool
) -> Iterator[PlanState]:
    """Each part is as at some start, or as one action alone can leave it, like a door.

    With `unseen`, it may also have a new value, unless it only ever changes along with others.
    """
    facts, effects = world.facts, [effect.sets & ~world.events for effect in world.useful]
    lone = reduce(or_, (sets for sets in effects if sets.bit_count() == 1), 0)
    tied = facts.around(reduce(or_, effects, 0)) & ~facts.around(lone)
    values = reduce(or_, (start.facts for start in starts), lone)
    if unseen:
        values |= sum(facts.get(OTHER, part) for part in facts.of_part) & world.kept & ~tied
    parts = (of & values for part, of in facts.of_part.items() if part >= 0)
    options, random = [[1 << bit for bit in bits_of(of)] for of in parts if of], Random(0)
    for _ in range(_OTHER_STARTS if starts else 0):
        start, chosen = random.choice(starts), 0
        for bits in options:
            usual = start.facts & sum(bits)
            chosen |= usual if usual and random.random() < _AS_USUAL else random.choice(bits)
        yield PlanState(chosen, start.state, world.full)
