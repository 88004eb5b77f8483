"""The policy of a model of parts: a list of decisions, made from plans. It learns nothing."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from pydantic import TypeAdapter

from rm_learning.machine import Guard, Label, Mask, Observation, RewardMachine
from rm_learning.machine.formats.json_format import to_document
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import Agent, ChoosingAgent, Policy, Saved
from rm_learning.policies.listing import Decision, LabelMemory, Listing, first_match
from rm_learning.policies.parts.coverage import covering_rules, rules_from
from rm_learning.policies.parts.facts import Facts
from rm_learning.policies.parts.model import Model
from rm_learning.policies.parts.planner import Planner, Route
from rm_learning.policies.parts.regression import PlanRule, as_decision, tests_of
from rm_learning.policies.parts.search import Barred, nothing
from rm_learning.policies.parts.world import Effect, PartsWorld, PlanState

_GIVE_UP = 1e-6  # A run of failures that is less likely than this is no chance.
_BEST_CHANCE = 0.6  # A skill that has seldom failed may just have been lucky.
_MOST_PLANS = 10_000


class PartsPolicy(Policy):
    """Takes the first decision that applies, and plans afresh only where none does.

    The list grows as it is needed, always in the same order, so an export acts as an agent does.

    Attributes:
        starts: The observations with which episodes have begun.
        routes: What some episodes that succeeded did.
    """

    kind = 'parts'

    def __init__(
        self,
        world: PartsWorld,
        starts: Sequence[Observation],
        routes: Sequence[Route],
        rules: Sequence[PlanRule] | None = None,
    ) -> None:
        self.world, self.model, self.starts, self.routes = world, world.model, starts, routes
        self._rules, self._complete = list(rules or ()), rules is not None
        self._decisions = [as_decision(world, rule) for rule in self._rules]
        self._fresh: dict[PlanState, list[Decision]] = {}
        chance = min([_BEST_CHANCE, *(effect.rule.chance for effect in world.useful)])
        self.patience = math.ceil(math.log(_GIVE_UP) / math.log(1 - chance))
        self.machine = world.machine if self.model.goal is None else RewardMachine()

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.world, self.routes)

    @cached_property
    def _more(self) -> Iterator[list[PlanRule]]:
        starts = [self.world.place(start, self.machine.initial) for start in self.starts]
        return covering_rules(self._planner, starts)

    def _grow(self) -> list[Decision]:
        rules = next(self._more, None)
        self._complete = rules is None
        self._rules += rules or ()
        self._decisions += (more := [as_decision(self.world, rule) for rule in rules or ()])
        return more

    def prepare(self) -> None:
        while not self._complete:
            self._grow()

    def decide(self, state: int, observation: Observation) -> Decision | None:
        """The first decision of the list that applies, unless the task seems done."""
        if self.world.at_goal(self.world.place(observation, state).facts):
            return None
        decisions = self._decisions
        while (found := first_match(decisions, state, observation)) is None and not self._complete:
            decisions = self._grow()
        return None if found is None else decisions[found]

    def plan(self, place: PlanState, barred: Barred = nothing) -> list[Decision]:
        """Decisions that finish from a situation which the list does not provide for."""
        if barred is not nothing or place not in self._fresh:
            made = [as_decision(self.world, r) for r in rules_from(self._planner, place, barred)]
            if barred is not nothing or len(self._fresh) > _MOST_PLANS:
                return made
            self._fresh[place] = made
        return self._fresh[place]

    def agent(self) -> Agent:
        return _DecidingAgent(self)

    def action_in(self, machine: RewardMachine, state: int, observation: Observation) -> int:
        agent = _DecidingAgent(self)
        agent.state, agent.observation = state if self.model.goal is None else 0, observation
        return agent.act()

    def listing(self) -> Listing:
        self.prepare()
        world = self.world
        return Listing(
            (LabelMemory('task', self.machine),),
            decisions=tuple(self._decisions),
            patience=self.patience,
            goal=tuple(tests_of(world, clause, clause) for clause in world.goal),
        )

    def save(self) -> Saved:
        world, rules = self.world, TypeAdapter(list[PlanRule])
        return {
            'facts': list(world.facts.listed),
            'model': self.model.model_dump(mode='json'),
            'machine': to_document(world.machine),
            'never': world.never and str(world.never),
            'starts': list(self.starts),
            'routes': TypeAdapter(list[Route]).dump_python(list(self.routes), mode='json'),
            'rules': rules.dump_python(self._rules, mode='json') if self._complete else None,
        }

    @classmethod
    def load(cls, saved: Saved) -> 'PartsPolicy':
        facts = Facts((int(part), as_observation(value)) for part, value in saved['facts'])
        model, never = Model(**saved['model']), saved['never'] and Guard.parse(saved['never'])
        if any(rule.sets >> len(facts.listed) for rule in model.rules):
            raise ValueError('a rule has a fact that is not listed')
        return cls(
            PartsWorld(facts, model, RewardMachine.from_document(saved['machine']), never),
            list(map(as_observation, saved['starts'])),
            TypeAdapter(list[Route]).validate_python(saved['routes']),
            TypeAdapter(list[PlanRule] | None).validate_python(saved['rules']),
        )


class _DecidingAgent(ChoosingAgent):
    """Follows the policy's list. Off that, or if a mask bars the way, it has a plan of its own."""

    def __init__(self, policy: PartsPolicy) -> None:
        self._policy = policy
        self.reset(None, frozenset())

    def reset(self, observation: Observation, label: Label) -> None:
        self.state, self.observation = self._policy.machine.initial, observation
        self._own: list[Decision] = []
        self._masks: dict[int, Mask] = {}
        self._chosen: Decision | None = None
        self._last: Decision | None = None
        self._repeats = self._left = 0

    def _barred(self, place: PlanState, effect: Effect) -> bool:
        return not _allows(self._masks.get(place.facts), effect.rule.action)

    def _own_decision(self) -> Decision | None:
        found = first_match(self._own, self.state, self.observation)
        return None if found is None else self._own[found]

    def choose(self, allowed: Mask | None) -> int | None:
        policy, place = self._policy, self._policy.world.place(self.observation, self.state)
        if allowed:
            self._masks[place.facts] = allowed
        if self._own and self._last is self._own[0] and self._left != place.facts:
            self._own = []  # That plan is through.
        decision = self._own_decision() or policy.decide(self.state, self.observation)
        if not decision or not _allows(allowed, decision.action):
            self._own = policy.plan(place, self._barred if self._masks else nothing)
            decision = self._own_decision()
        self._chosen, self._left = decision, place.facts
        if not decision or (decision is self._last and self._repeats >= policy.patience):
            return None
        return decision.action

    def observe(self, observation: Observation, label: Label) -> None:
        self._repeats = 1 + self._repeats * (self._chosen is self._last)
        self._last, self._chosen = self._chosen, None
        self.state = self._policy.machine.outcome(self.state, label).target
        self.observation = observation


def _allows(mask: Mask | None, action: int | None) -> bool:
    return not mask or (action is not None and action < len(mask) and mask[action])
