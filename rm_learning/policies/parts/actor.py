"""Learns the model of parts, and practises: it does the task, with experiments on the way."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from random import Random

from rm_learning.machine import Label, Mask, Observation, RewardMachine, Step, Trace
from rm_learning.machine.step import start_of, steps_of
from rm_learning.machine.trace_files import format_trace, parse_traces
from rm_learning.policies.contract import Actor, Hypothesis, Saved, Task
from rm_learning.policies.history import History
from rm_learning.policies.parts.curiosity import Curiosity
from rm_learning.policies.parts.experience import FactLog, FactMove, survey
from rm_learning.policies.parts.facts import Facts
from rm_learning.policies.parts.model import Model
from rm_learning.policies.parts.policy import PartsPolicy
from rm_learning.policies.parts.search import Search
from rm_learning.policies.parts.world import Effect, PartsWorld, PlanState, possible

_GROWTH = 1.15  # Of the steps, or of an action's tries, until they are looked at again.
_WORTHWHILE = 0.002
_MOST_STARTS = 1000
_SPREAD = 60  # Steps of experiments in an episode, at most.


@dataclass
class _Practice:
    """What the actor is about.

    Attributes:
        route: The facts and the action of each step of the plan or experiment under way.
        level: The least level of the gauge at which each of these steps was planned.
        testing: Whether the route is an experiment.
        before: The steps of the task that come before this episode's experiments.
        budget: The steps left for them.
        fitted: How many tries each action had when its rules were found.
        surveyed: The steps at the last survey.
        lost: The steps for which no plan is to be looked for, since none was found.
    """

    route: list[list[int]] = field(default_factory=list)
    level: list[float] = field(default_factory=list)
    testing: bool = False
    before: int = 0
    budget: int = 0
    fitted: list[int] = field(default_factory=list)
    surveyed: int = 0
    failures: float = 0.0
    lost: int = 0
    demonstrations: int = 0
    used: list[list[int]] = field(default_factory=list)


class PartsActor(Actor):
    """The goal is read from the parts where they tell it, and else from the hypothesis."""

    def __init__(self, task: Task, history: History) -> None:
        self._task, self._history = task, history
        self.experience, self._curiosity = FactLog(task.actions), Curiosity(task.actions)
        self.model, self._machine = Model(), RewardMachine()
        self._now = _Practice(fitted=[0] * task.actions)
        self.elsewhere: list[Trace] = []
        self._built: tuple[object, Search] | None = None
        self._state = 0

    def adopt(self, hypothesis: Hypothesis) -> None:
        changed, self._machine = hypothesis.machine != self._machine, hypothesis.machine
        self._state = self._machine.state_after(self._history.labels)
        if changed and self.model.goal is None:
            self._survey()

    def prime(self, traces: Sequence[Trace]) -> None:
        own = set(map(id, self._history.episodes))
        self.elsewhere = [trace for trace in traces if id(trace) not in own]
        self._now.demonstrations = len(self._history.episodes)
        self._read(self._history.episodes)
        self._survey()

    def _read(self, episodes: Sequence[Trace]) -> None:
        for number, trace in enumerate((*self.elsewhere, *episodes), -len(self.elsewhere)):
            if trace.observations:
                observation, _, mask = start_of(trace)
                shown = number < self._now.demonstrations and trace.success is not None
                self.experience.begin(observation, mask, number >= 0, shown)
                for step in steps_of(trace):
                    self._record(step)

    def _record(self, step: Step) -> FactMove:
        move = self.experience.record(step)
        self._curiosity.record(move.before, step.action)
        return move

    def _survey(self) -> None:
        """Find everything anew."""
        experience, now, never = self.experience, self._now, self._task.never
        feared = never.propositions if never else frozenset()
        reading = survey(experience, feared)
        if (goal := experience.goal(reading)) is None and self._machine.propositions:
            reading = survey(experience, feared | self._machine.propositions)
        now.surveyed, now.failures = experience.steps, experience.failures(reading)
        now.fitted, now.route, now.lost = list(map(len, experience.by_action)), [], 0
        actions = range(self._task.actions)
        rules = [
            rule
            for a in actions
            for rule in experience.rules(a, reading, now.failures, self.model.rules)
        ]
        self.model = Model(reading=reading, rules=rules, goal=goal)

    def _refit(self, action: int) -> None:
        model, now = self.model, self._now
        now.fitted[action] = len(self.experience.by_action[action])
        rules = [rule for rule in model.rules if rule.action != action]
        rules += self.experience.rules(action, model.reading, now.failures, model.rules)
        self.model = model.model_copy(update={'rules': rules})

    @property
    def _search(self) -> Search:
        """Practice heeds no doubts, so that it puts them to the test."""
        key = self.model, self._machine, len(self.experience.facts.listed)
        if not self._built or self._built[0] != key:
            self._built = key, Search(self._world(bold=False))
        return self._built[1]

    def _world(self, bold: bool) -> PartsWorld:
        facts, never = self.experience.facts, self._task.never
        return PartsWorld(facts, self.model, self._machine, never, caution=bold, bold=bold)

    def _random(self) -> Random:
        return Random(self.experience.steps << 32 | self._task.seed)

    def begin(self, observation: Observation, label: Label) -> None:
        experience, now, random = self.experience, self._now, self._random()
        wins = [
            e.moves for e in experience.episodes if e.moves and experience.won(e.moves[-1].step)
        ]
        length = min(map(len, wins[-10:]), default=1)
        # The first episode, and every few after it, keep to the task.
        trying = self._history.steps > 0 and random.random() < 800 / (1000 + self._history.steps)
        now.before, now.budget = random.randrange(length), trying * random.randrange(_SPREAD)
        now.route, now.lost, self._state = [], 0, self._machine.initial
        experience.begin(observation, self._history.last.mask)

    def act(self) -> int:
        now, world = self._now, self._search.world
        place = world.place(self._history.observations[-1], self._state)
        allowed = self._history.allowed.get(self._history.observations[-1])
        if now.route and (
            now.route[0][0] != place.facts
            or place.level <= now.level[0] - 1
            or (allowed and not allowed[now.route[0][1]])
            or (not now.testing and now.budget > 0 >= now.before)
        ):
            now.route = []
        if not now.route:
            self._decide(world, place, allowed)
        return now.route[0][1] if now.route else self._random().randrange(self._task.actions)

    def _decide(self, world: PartsWorld, place: PlanState, allowed: Mask | None) -> None:
        now, seen = self._now, self.experience.seen
        known = {seen.get(at, 0) & world.kept: mask for at, mask in self._history.allowed.items()}
        masks = (known | {place.facts: allowed}).get

        def barred(place: PlanState, effect: Effect) -> bool:
            mask = masks(place.facts)
            return bool(mask and not mask[effect.rule.action])

        def experiment(least: float) -> bool:
            used = {(action, sets) for action, sets in now.used}
            found = self._curiosity.design(
                world, self.experience, place, masks, used, now.failures, self._random()
            )
            if found and found.worth > least:
                now.route, now.testing = list(map(list, found.steps)), True
                now.level = [place.level - 1] * len(now.route)
            return bool(now.route)

        if now.budget > 0 >= now.before and not experiment(_WORTHWHILE):
            now.budget = 0
        if not (now.route or now.lost or world.at_goal(place.facts)):
            plan = self._search.plan(place, barred)
            plan = plan or Search(self._world(bold=True)).plan(place, barred) or []
            now.route = [[at.facts, effect.rule.action] for at, effect in plan]
            now.level, now.testing, now.lost = [at.level for at, _ in plan], False, 3 * (not plan)
            rules = ([effect.rule.action, effect.sets] for _, effect in plan)
            now.used += [rule for rule in rules if rule not in now.used]
        if not now.route:
            experiment(0.0)

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        experience, now, world = self.experience, self._now, self._search.world
        move, model = self._record(self._history.last), self.model
        self._state = self._machine.outcome(self._state, label).target
        before, effect = move.before & world.kept, experience.effect(move, model.reading)
        foreseen = {
            e.sets & ~before for e in possible(world.effects, before) if e.rule.action == action
        }
        won, tries = experience.won(move.step), len(experience.by_action[action])
        surprise = effect not in foreseen if effect else bool(foreseen)
        tested = now.testing and len(now.route) == 1
        feared = self._task.never and self._task.never.holds(label)
        if feared or experience.steps >= _GROWTH * now.surveyed + 5:
            self._survey()
        else:
            if surprise or tested or len(foreseen) > 1 or tries >= _GROWTH * now.fitted[action]:
                self._refit(action)
            if won and model.goal is None:
                self._survey()
            elif model.goal is not None and (won or world.at_goal(move.after)):
                self.model = self.model.model_copy(update={'goal': experience.goal(model.reading)})
                if self.model.goal is None:
                    self._survey()
        now.budget -= now.testing
        now.before -= not now.testing
        now.lost = max(0, now.lost - 1)
        if effect or tested or not self._still_expects(before, action):
            moved = effect and not surprise
            now.route, now.level = (now.route[1:], now.level[1:]) if moved else ([], [])

    def _still_expects(self, facts: int, action: int) -> bool:
        """Whether an action that did nothing is worth another try."""
        effects = possible(self._search.world.useful, facts)
        return any(effect.rule.action == action for effect in effects)

    def policy(self) -> PartsPolicy:
        experience = self.experience
        starts = list(dict.fromkeys(each.start for each in experience.episodes))[:_MOST_STARTS]
        facts = Facts(experience.facts.listed)
        return PartsPolicy(facts, self.model, self._machine, self._task.never, starts)

    def save(self) -> Saved:
        return {
            'model': self.model.model_dump(mode='json'),
            'practice': asdict(self._now),
            'elsewhere': list(map(format_trace, self.elsewhere)),
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self.elsewhere = list(parse_traces(saved['elsewhere'], 'the checkpoint', limits=False))
        self._now = _Practice(**deepcopy(saved['practice']))
        self._read([*self._history.episodes, self._history.current()])
        self.model, self._machine = Model(**saved['model']), hypothesis.machine
        self._state = self._machine.state_after(self._history.labels)
