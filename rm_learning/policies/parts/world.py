"""A model made ready for searching: what can be done in a situation, and what follows."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple

from rm_learning.machine import EMPTY, Guard, Label, Observation, RewardMachine
from rm_learning.policies.parts.facts import EVENT, FAILED, Facts, parts_of
from rm_learning.policies.parts.model import SURE, ActionRule, Condition, Model

_LEAST_COST = 0.3  # Added to each try, in units of the mean time, so that none is free.
_FAILURE_COST, _PRIZE_WORTH = 50.0, 30.0
_DOUBT_COST = 4.0  # A search prefers what has been seen to work, but is not held up by it.
_RARE = 0.1
_FEW_LEVELS = 1.2  # A gauge's level beyond the next bin is about as risky as this much drain.


class PlanState(NamedTuple):
    """All that a plan depends on: the facts, the machine's state, and the gauge's level."""

    facts: int
    state: int
    level: float


class Effect(NamedTuple):
    """A rule as the search reads it. Each of `needs` is a set of facts, of which one must hold."""

    needs: tuple[int, ...]
    sets: int
    keeps: int
    cost: float
    costs_from: dict[int, float]
    doubts: tuple[tuple[int, float], ...]
    rule: ActionRule


Doubt = tuple[tuple[int, int] | None, int]
"""A rule's action and what it sets, or None for the goal; and facts of which it may need one."""


def meets(facts: int, clauses: Iterable[int]) -> bool:
    """Whether one fact of each clause holds."""
    return all(facts & clause for clause in clauses)


def after(place: PlanState, effect: Effect) -> PlanState:
    """The place with the facts that an effect leaves."""
    return place._replace(facts=place.facts & effect.keeps | effect.sets)


def possible(effects: Iterable[Effect], facts: int) -> Iterator[Effect]:
    """The effects whose needs are met, and which would change something."""
    for effect in effects:
        for clause in effect[0]:
            if not facts & clause:
                break
        else:
            if effect[1] & ~facts:
                yield effect


class PartsWorld:
    """Plans are charged `caution` times the belief in each doubt that they defy.

    A `bold` world holds only the conditions that are nearly sure, and doubts the rest. No plan
    counts on an effect whose chance is `rare` or less.
    """

    def __init__(
        self,
        facts: Facts,
        model: Model,
        machine: RewardMachine,
        never: Guard | None,
        caution: float = _DOUBT_COST,
        bold: bool = False,
        rare: float = _RARE,
    ) -> None:
        self.facts, self.model, self.machine, self.never = facts, model, machine, never
        self.caution, self.bold, self.reading = caution, bold, model.reading
        self.excused = 0  # Facts that are taken to hold wherever a doubt asks for them.
        self.events = facts.of_part[EVENT]
        self.kept = ~sum(facts.of_part[part] for part in self.reading.ignored)
        self.signs = {name: facts.get(EVENT, name) for name in self.reading.events}
        self.signs |= self.reading.shown
        self._signed = 0
        for sign in self.signs.values():
            self._signed |= sign
        self._labels: dict[int, Label] = {}
        self._unit = fmean([rule.seconds for rule in model.rules if rule.seconds] or [1.0])
        self.effects = [effect for rule in model.rules for effect in self._effects(rule)]
        self.useful = [e for e in self.effects if e.rule.chance > rare and not e.sets & FAILED]
        self.useful.sort(key=lambda effect: effect.cost)
        self.risky: dict[int, list[Effect]] = {}
        feared = FAILED
        for name in never.propositions if never else ():
            feared |= (sign := self.signs.get(name, 0)) | facts.around(sign)
        for effect in self.effects:
            if effect.sets & feared:
                self.risky.setdefault(effect.rule.action, []).append(effect)
        self.goal, self.goal_doubts = self.clauses(model.goal or ())
        self.finish_with: tuple[int, ...] = ()
        self.aim: tuple[int, ...] | None = None
        self.prize = max([0.0, *(edge.reward for edge in machine.edges)])
        self.full = max((rule.refill or 0.0 for rule in model.rules), default=0.0)
        drains = sorted(rule.drain for rule in model.rules)
        self.spread = max(0.5, _FEW_LEVELS * drains[len(drains) * 3 // 4]) if drains else 1.0

    def aiming(self, aim: Iterable[int]) -> 'PartsWorld':
        """The same world, in which plans are to meet these clauses and not to finish the task."""
        world = copy(self)
        world.aim = tuple(aim)
        return world

    def heeding(self, doubts: Collection[Doubt]) -> 'PartsWorld':
        """The same world, with these doubts taken for conditions."""
        world, more = copy(self), defaultdict(list)
        for rule, clause in sorted(doubts, key=itemgetter(1)):
            more[rule].append(clause)
        world.finish_with = tuple(more[None])
        world.useful = [
            each._replace(needs=(*each.needs, *more[key])) if key in more else each
            for each in self.useful
            for key in [(each.rule.action, each.sets)]
        ]
        return world

    def clause(self, condition: Condition) -> int:
        """The facts of which one must hold for a condition to be met."""
        return condition.needs | self.facts.around(condition.when) & ~condition.when

    def clauses(
        self, conditions: Iterable[Condition]
    ) -> tuple[tuple[int, ...], tuple[tuple[int, float], ...]]:
        """The sets of facts that are needed, and those that may be, with their beliefs."""
        needs, doubts = [], []
        for each in conditions:
            if each.chosen and (each.belief > SURE or not self.bold):
                needs.append(self.clause(each))
            else:
                doubts.append((self.clause(each), each.belief))
        return tuple(sorted(needs, key=int.bit_count)), tuple(doubts)

    def _effects(self, rule: ActionRule) -> Iterator[Effect]:
        def cost(seconds: float | None) -> float:
            return (1.0 if seconds is None else _LEAST_COST + seconds / self._unit) / rule.chance

        needs, doubts = self.clauses(rule.conditions)
        costs = {facts: cost(seconds) for facts, seconds in rule.seconds_from}
        keeps = ~self.facts.around(rule.sets)
        for twin in self.facts.twins(*rule.same) if rule.same else [0]:
            both = (twin & -twin, twin & twin - 1) if twin else ()
            yield Effect(both + needs, rule.sets, keeps, cost(rule.seconds), costs, doubts, rule)

    def place(self, observation: Observation, state: int) -> PlanState:
        """Where an agent is."""
        parts, gauge = parts_of(observation), self.reading.gauge
        level = parts[gauge] if self.full and gauge is not None and gauge < len(parts) else 0
        return PlanState(
            self.facts.read(observation) & self.kept,
            state if self.model.goal is None else 0,
            level if isinstance(level, int) else 0,
        )

    def label(self, facts: int) -> Label:
        """The propositions that hold with these facts, of those that matter."""
        if not (facts := facts & self._signed):
            return EMPTY
        if facts not in self._labels:
            self._labels[facts] = frozenset(n for n, sign in self.signs.items() if sign & facts)
        return self._labels[facts]

    def danger(self, facts: int, action: int) -> float:
        """The chance that an action ends the episode badly; infinite if it could break `never`."""
        chance = 0.0
        for effect in possible(self.risky.get(action, ()), facts):
            if self.never and self.never.holds(self.label(facts & effect.keeps | effect.sets)):
                return math.inf
            chance += effect.rule.chance * (effect.sets & FAILED)
        return chance

    def at_goal(self, facts: int) -> bool:
        """Whether the parts say that the task is done."""
        for clause in self.goal:
            if not facts & clause:
                return False
        return self.model.goal is not None

    def follow(self, place: PlanState, effect: Effect) -> tuple[float, PlanState, bool] | None:
        """The cost of an effect, where it leads, and whether it wins. None if it is ruled out.

        The effect must be `possible`.
        """
        facts, state, level = place
        rule, then = effect.rule, facts & effect.keeps | effect.sets
        cost = effect.costs_from.get(facts & ~effect.keeps, effect.cost)
        cost += _PRIZE_WORTH * rule.penalty
        if self.caution:
            cost += self._doubt(facts, effect.doubts)
        if rule.action in self.risky:
            cost += _FAILURE_COST * self.danger(facts, rule.action)
        if self.full:
            level = round(level - rule.drain / rule.chance, 1)
            cost += _FAILURE_COST * math.exp(min(2.0, -(level + 0.5) / self.spread))
            level = rule.refill or level
        if self.model.goal is None:
            state, reward, ends = self.machine.outcome(state, self.label(then))
            won = 0 < reward > 0.6 * self.prize
            fine = _PRIZE_WORTH * max(0, -reward) / (self.prize or 1)
            cost += math.inf if ends and not won else fine
        elif won := self.at_goal(then):
            cost += self._doubt(then, self.goal_doubts)
        if cost == math.inf or (won and not (self.aim is None and meets(then, self.finish_with))):
            return None
        won = won if self.aim is None else meets(then, self.aim)
        return cost, PlanState(then & ~self.events, state, level), won

    def _doubt(self, facts: int, doubts: tuple[tuple[int, float], ...]) -> float:
        total, facts = 0.0, facts | self.excused
        for clause, belief in doubts if self.caution else ():
            if not facts & clause:
                total += belief
        if self.bold:
            return self.caution * total / (1 - total) if total < SURE else math.inf
        return self.caution * total
