"""The policy of a model of parts. It plans in plain Python, and learns nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, product

from rm_learning.machine import Guard, Label, Mask, Observation, RewardMachine
from rm_learning.machine.formats.json_format import to_document
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import Agent, ChoosingAgent, Policy, Saved
from rm_learning.policies.listing import LabelMemory, Listing, PolicySituation, require_listable
from rm_learning.policies.parts.facts import Facts, bits_of, parts_of
from rm_learning.policies.parts.model import Model
from rm_learning.policies.parts.search import Barred, PlannedSteps, Search
from rm_learning.policies.parts.world import Effect, PartsWorld, PlanState

_SUSPECT = 0.25  # The odds of chance against a doubt, below which the doubt is heeded.
_TRY_ELSEWHERE = 0.01  # After a run of failures this unlikely, something unknown may be amiss.
_GIVE_UP = 1e-4  # A run of failures that is less likely than this is no chance.
_MOST_ELSEWHERE = 5
_MOST_PLANS = 10_000
_MOST_MIXTURES = 1000


def _nothing(place: PlanState, effect: Effect) -> bool:
    return False


class PartsPolicy(Policy):
    """Follows the quickest plan that keeps to what is known, or else one that takes a chance.

    `starts` are the observations with which episodes have begun.
    """

    kind = 'parts'

    def __init__(
        self,
        facts: Facts,
        model: Model,
        machine: RewardMachine,
        never: Guard | None,
        starts: Sequence[Observation],
    ) -> None:
        self.facts, self.model, self.machine = facts, model, machine
        self.never, self.starts = never, starts
        self._plans: dict[PlanState, PlannedSteps | None] = {}

    @cached_property
    def world(self) -> PartsWorld:
        return PartsWorld(self.facts, self.model, self.machine, self.never)

    @cached_property
    def _searches(self) -> tuple[Search, Search]:
        bold = PartsWorld(self.facts, self.model, self.machine, self.never, bold=True)
        return Search(self.world), Search(bold)

    @cached_property
    def _stricter(self) -> 'PartsPolicy':
        """The same, with the likeliest doubt about the goal taken for a condition."""
        goal = sorted(self.model.goal or (), key=lambda each: (each.chosen, -each.belief))
        goal[0] = goal[0]._replace(chosen=True, belief=1.0)
        model = self.model.model_copy(update={'goal': goal})
        return PartsPolicy(self.facts, model, self.machine, self.never, ())

    def plan(self, place: PlanState, barred: Barred = _nothing) -> PlannedSteps | None:
        """A way to finish. Where the task seems done, it meets a doubt about the goal too."""
        if self.world.at_goal(place.facts):
            return self._stricter.plan(place, barred) if self.world.goal_doubts else None
        if place not in self._plans:
            if len(self._plans) > _MOST_PLANS:
                self._plans.clear()
            self._plans[place] = self._search(place, _nothing)
        plan = self._plans[place]
        return self._search(place, barred) if plan and any(barred(*s) for s in plan) else plan

    def _search(self, place: PlanState, barred: Barred) -> PlannedSteps | None:
        return next(filter(None, (search.plan(place, barred) for search in self._searches)), None)

    def agent(self) -> Agent:
        return _PlanningAgent(self)

    def action_in(self, machine: RewardMachine, state: int, observation: Observation) -> int:
        plan = self.plan(self.world.place(observation, state))
        return plan[0][1].rule.action if plan else 0

    def listing(self) -> Listing:
        """Its plans from known starts and mixtures of them, at any level of drifting parts."""
        world = self.world
        actions: dict[PolicySituation, int] = {}
        drifting = [
            [
                1 << bit
                for bit in bits_of(self.facts.of_part[part])
                if self.facts.listed[bit][0] >= 0
            ]
            for part in self.model.reading.ignored
        ]
        starts = dict.fromkeys([*self.starts, *islice(self._mixed_starts(), _MOST_MIXTURES)])
        waiting = [(world.place(start, self.machine.initial), start) for start in starts]
        goals: set[Observation] = set()
        routes: dict[PlanState, Effect] = {}
        met: set[tuple[int, int]] = set()
        for place, shape in waiting:
            if place[:2] in met:
                continue
            met.add(place[:2])
            for drift in product(*drifting):
                observation = self.facts.write(place.facts | sum(drift), shape)
                if world.at_goal((here := world.place(observation, place.state)).facts):
                    goals.add(observation)
                elif here not in routes:
                    routes = dict(self.plan(here) or ()) | routes
                if (effect := routes.get(here)) and (step := world.follow(here, effect)):
                    states = [place.state] if self.model.goal is None else range(len(self.machine))
                    actions |= {((state,), observation): effect.rule.action for state in states}
                    waiting += [(step[1], shape)] * (not step[2] or world.at_goal(step[1].facts))
            require_listable(len(actions))
        return Listing((LabelMemory('task', self.machine),), actions, frozenset(goals))

    def _mixed_starts(self) -> Iterator[Observation]:
        """Those in which each part is as it was at some start."""
        for shape in self.starts[:1]:
            parts = enumerate(zip(*map(parts_of, self.starts), strict=False))
            options = [
                dict.fromkeys(self.facts.get(at, v) for v in values) for at, values in parts
            ]
            for mixture in product(*options):
                yield self.facts.write(sum(mixture), shape)

    def save(self) -> Saved:
        return {
            'facts': list(self.facts.listed),
            'model': self.model.model_dump(mode='json'),
            'machine': to_document(self.machine),
            'never': self.never and str(self.never),
            'starts': list(self.starts),
        }

    @classmethod
    def load(cls, saved: Saved) -> 'PartsPolicy':
        facts = Facts((int(part), as_observation(value)) for part, value in saved['facts'])
        model, never = Model(**saved['model']), saved['never'] and Guard.parse(saved['never'])
        if any(rule.sets >> len(facts.listed) for rule in model.rules):
            raise ValueError('a rule has a fact that is not listed')
        starts = list(map(as_observation, saved['starts']))
        return cls(facts, model, RewardMachine.from_document(saved['machine']), never, starts)


def rest_of(plan: PlannedSteps | None, place: PlanState) -> PlannedSteps | None:
    """What is left of a plan at `place`, unless that is off it, or its gauge is too low."""
    for number, (expected, _) in reversed(list(enumerate(plan or ()))):
        if plan and expected[:2] == place[:2]:
            return plan[number:] if place.level > expected.level - 1 else None
    return None


class _PlanningAgent(ChoosingAgent):
    """Keeps to its plan. An effect that keeps failing is tried elsewhere, then given up."""

    def __init__(self, policy: PartsPolicy) -> None:
        self._policy, self._world = policy, policy.world
        self.reset(None, frozenset())

    def reset(self, observation: Observation, label: Label) -> None:
        self._state = self._policy.machine.initial
        self._place = self._world.place(observation, self._state)
        self._plan: PlannedSteps | None = None
        self._tried: Effect | None = None
        self._lost: tuple[PlanState, Mask | None] | None = None
        self._failures: Counter[tuple[int, int, int]] = Counter()
        self._masks: dict[int, Mask] = {}
        self._suspected: dict[tuple[int, int], list[int]] = {}
        self._failed_at: set[tuple[int, int, int]] = set()
        self._hopeless: set[tuple[int, int]] = set()

    def _barred(self, place: PlanState, effect: Effect) -> bool:
        action, mask = effect.rule.action, self._masks.get(place.facts)
        if mask and (action >= len(mask) or not mask[action]):
            return True
        key = action, effect.sets
        suspected = self._suspected.get(key, ())
        if key in self._hopeless or (*key, place.facts) in self._failed_at:
            return True
        return not all(clause & place.facts for clause in suspected)

    def choose(self, allowed: Mask | None) -> int | None:
        place = self._place
        if allowed:
            self._masks[place.facts] = allowed
        plan = rest_of(self._plan, place)
        if self._lost == (place, allowed):
            return None
        if not plan or self._barred(place, plan[0][1]):
            plan = self._policy.plan(place, self._barred)
        if not plan and (self._suspected or self._failed_at):
            self._suspected.clear()
            self._failed_at.clear()
            plan = self._policy.plan(place, self._barred)
        self._lost = None if plan else (place, allowed)
        self._plan, self._tried = plan, plan[0][1] if plan else None
        return self._tried.rule.action if self._tried else None

    def observe(self, observation: Observation, label: Label) -> None:
        before, tried = self._place.facts, self._tried
        self._state = self._policy.machine.outcome(self._state, label).target
        self._place, self._tried = self._world.place(observation, self._state), None
        if not tried:
            return
        key = tried.rule.action, tried.sets
        here = *key, before
        happened = self._world.label(tried.sets & self._world.events) <= label
        if self._place.facts != before or (happened and tried.sets & self._world.events):
            del self._failures[here]
            return
        self._failures[here] += 1
        chance = max(0.2, 1 - tried.rule.chance) ** self._failures[here]
        broken = [(belief, clause) for clause, belief in tried.doubts if not clause & before]
        if chance < _SUSPECT * sum(belief for belief, _ in broken):
            self._suspected.setdefault(key, []).append(max(broken)[1])
        if chance < _TRY_ELSEWHERE:
            self._failed_at.add(here)
        places = sum(each[:2] == key for each in self._failed_at)
        if places >= _MOST_ELSEWHERE or chance < _GIVE_UP ** (1 + bool(broken)):
            self._hopeless.add(key)
