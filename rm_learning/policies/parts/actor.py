"""Learns the model of parts, and practises: it does the task, with experiments on the way."""

import math
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from itertools import islice
from random import Random

from rm_learning.machine import Label, Mask, Observation, RewardMachine, Step, Trace
from rm_learning.machine.step import start_of, steps_of
from rm_learning.machine.trace_files import format_trace, parse_traces
from rm_learning.policies.contract import Actor, Hypothesis, Saved, Task
from rm_learning.policies.history import History
from rm_learning.policies.parts.aims import Aim, GoalGuesser, upset
from rm_learning.policies.parts.curiosity import Curiosity
from rm_learning.policies.parts.experience import FactLog, FactMove, survey
from rm_learning.policies.parts.facts import Facts
from rm_learning.policies.parts.first_tries import is_early
from rm_learning.policies.parts.model import ActionRule, Model
from rm_learning.policies.parts.policy import PartsPolicy
from rm_learning.policies.parts.search import Barred, PlannedSteps, Search
from rm_learning.policies.parts.world import Effect, PartsWorld, PlanState, meets, possible

_GROWTH = 1.15  # Of the steps, or of an action's tries, until they are looked at again.
_WORTHWHILE = 0.002
_MOST_STARTS = 1000
_SPREAD = 60  # Steps of experiments in an episode, at most.
_DRY = 20  # Steps with no new effect, after which goals are guessed.
_GUESSES = 3
_EAGER = 600  # Steps for which every episode has experiments.
_REHEARSALS = 0.25  # The share of episodes that only do the task, from a start that they upset.
_JAMMED, _RECALL = 6, 100  # Tries that changed nothing, within so many steps.
_NEWS = 0.05  # A failure tells against a rule that was at least so likely to apply.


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
        aim: What it is bringing about instead of the task.
        upsets: Whether it has yet to change what the rest of the task may depend on.
        unreached: The guesses at the goal for which it has found no plan since the last survey.
        discovered: The steps at the last new effect.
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
    aim: Aim = field(default_factory=list)
    upsets: bool = False
    unreached: list[Aim] = field(default_factory=list)
    discovered: int = 0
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
        self._guesser = GoalGuesser(self.experience)
        self._policy: tuple[object, PartsPolicy] | None = None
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
        self._curiosity.record(move)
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
        now.unreached = []
        actions = range(self._task.actions)
        rules = [
            rule
            for a in actions
            for rule in experience.rules(a, reading, now.failures, self.model.rules)
        ]
        self.model = Model(reading=reading, rules=rules, goal=goal)

    def _refit(self, action: int, only: list[int] | None = None) -> None:
        """Find an action's rules anew, or `only` those with these effects."""
        model, now = self.model, self._now
        if not only:
            now.fitted[action] = len(self.experience.by_action[action])
        rules = [r for r in model.rules if r.action != action or (only and r.sets not in only)]
        rules += self.experience.rules(action, model.reading, now.failures, model.rules, only)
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
        return (
            PartsWorld(facts, self.model, self._machine, never, bold=True)
            if bold
            else PartsWorld(facts, self.model, self._machine, never, caution=0)
        )

    def _random(self) -> Random:
        return Random(self.experience.steps << 32 | self._task.seed)

    def begin(self, observation: Observation, label: Label) -> None:
        self._schedule()
        self._state = self._machine.initial
        self.experience.begin(observation, self._history.last.mask)

    def _schedule(self) -> None:
        """Choose when the experiments come, and how many. Ever more episodes have none."""
        experience, now, random = self.experience, self._now, self._random()
        latest = [each.moves for each in experience.episodes[-30:] if each.moves]
        length = min((len(m) for m in latest if experience.won(m[-1].step)), default=0)
        chance = _EAGER / (1 + self._history.steps) if experience.successes else 1
        now.upsets = self._history.steps > 0 and random.random() < chance
        now.before = random.randrange(length or (1 if experience.successes else _SPREAD))
        now.budget = now.upsets * random.randrange(_SPREAD // 3, _SPREAD)
        if experience.successes and random.random() < _REHEARSALS:
            now.before = now.budget = 0
        now.route, now.lost, now.aim = [], 0, []

    def act(self) -> int:
        now, world = self._now, self._search.world
        place = world.place(self._history.observations[-1], self._state)
        allowed = self._worth_trying(self._history.allowed.get(self._history.observations[-1]))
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

    def _worth_trying(self, allowed: Mask | None) -> Mask | None:
        """Those allowed actions that have not, in this episode, failed here time after time."""
        observations, actions = self._history.observations[-_RECALL - 1 :], self._history.actions
        moves = zip(observations, actions[-_RECALL:], observations[1:], strict=False)
        idle = Counter(a for old, a, new in moves if old == new == observations[-1])
        if max(idle.values(), default=0) < _JAMMED:
            return allowed
        mask = allowed or (True,) * self._task.actions
        fewer = tuple(open_ and idle[action] < _JAMMED for action, open_ in enumerate(mask))
        return fewer if any(fewer) else allowed

    def _decide(self, world: PartsWorld, place: PlanState, allowed: Mask | None) -> None:
        now, experience = self._now, self.experience
        seen, kept = experience.seen, world.kept
        known = {seen.get(at, 0) & kept: mask for at, mask in self._history.allowed.items()}
        masks = (known | {place.facts: allowed}).get

        def barred(place: PlanState, effect: Effect) -> bool:
            mask = masks(place.facts)
            return bool(mask and not mask[effect.rule.action])

        def experiment(least: float) -> bool:
            used = {(action, sets) for action, sets in now.used}
            found = self._curiosity.design(
                world, experience, place, masks, used, now.failures, self._random()
            )
            if found and found.worth > least:
                now.route, now.testing = list(map(list, found.steps)), True
                now.level = [place.level - 1] * len(now.route)
            return bool(now.route)

        if now.budget > 0 >= now.before and not experiment(
            _WORTHWHILE * bool(experience.successes)
        ):
            now.budget = 0
        if not (now.route or now.lost):
            plan = self._plan(world, place, barred)
            now.route = [[at.facts, effect.rule.action] for at, effect in plan]
            now.level, now.testing, now.lost = [at.level for at, _ in plan], False, 3 * (not plan)
        if not now.route:
            experiment(0.0)

    def _plan(self, world: PartsWorld, place: PlanState, barred: Barred) -> PlannedSteps:
        """A way to the present aim, to the goal, or else to what the goal might be."""
        now = self._now

        def pursue(aim: Aim) -> PlannedSteps:
            due = not meets(place.facts, aim)
            way = Search(world.aiming(aim)).quick_plan(place, barred) if due else []
            now.aim = aim if way else []
            return way

        if way := pursue(now.aim):
            return way
        if world.at_goal(place.facts):
            return []
        plan = self._search.plan(place, barred)
        if plan or (world.model.goal is not None or world.prize):
            plan = plan or Search(self._world(bold=True)).plan(place, barred) or []
            rules = ([effect.rule.action, effect.sets] for _, effect in plan)
            now.used += [rule for rule in rules if rule not in now.used]
        if plan and now.upsets and now.before <= 0:
            now.upsets = False
            return pursue(upset(world, plan, self._random())) or plan
        dry = self.experience.steps > now.discovered + _DRY
        if dry and not (self.experience.successes or is_early(self.experience)):
            guesses = self._guesser.guesses(world, now.unreached, self._random())
            for guess in islice(guesses, 0 if plan else _GUESSES):
                if way := pursue(guess):
                    return way
                now.unreached.append(guess)
        return plan or []

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        experience, now, world = self.experience, self._now, self._search.world
        varying = experience.varying
        move, model = self._record(self._history.last), self.model
        self._state = self._machine.outcome(self._state, label).target
        before, effect = move.before & world.kept, experience.effect(move, model.reading)
        foreseen = {
            e.sets & ~before for e in possible(world.effects, before) if e.rule.action == action
        }
        won, tries = experience.won(move.step), len(experience.by_action[action])
        surprise = effect not in foreseen if effect else bool(foreseen)
        tested = now.testing and len(now.route) == 1
        rules = [rule for rule in model.rules if rule.action == action]
        if new := effect and all(rule.sets != effect for rule in rules):
            now.discovered = experience.steps
        feared = self._task.never and self._task.never.holds(label)
        if (
            feared
            or experience.varying != varying
            or experience.steps >= _GROWTH * now.surveyed + 5
        ):
            self._survey()
        else:
            if new or tries >= _GROWTH * now.fitted[action]:
                self._refit(action)
            elif stale := [rule.sets for rule in rules if _tells(world, rule, before, effect)]:
                self._refit(action, stale)
            if won and model.goal is None:
                self._survey()
            elif model.goal is not None and _tells_of_goal(world, move.after, won):
                self.model = self.model.model_copy(update={'goal': experience.goal(model.reading)})
                if self.model.goal is None:
                    self._survey()
        now.budget -= now.testing
        now.before -= not now.testing
        now.lost = max(0, now.lost - 1)
        if effect or tested or not self._still_expects(before, action):
            moved = effect and not surprise
            now.route, now.level = (now.route[1:], now.level[1:]) if moved else ([], [])
        if now.aim and meets(move.after | effect, now.aim):
            now.aim = []
        if not experience.successes and now.before < -_SPREAD:  # Episodes may be long.
            self._schedule()

    def _still_expects(self, facts: int, action: int) -> bool:
        """Whether an action that did nothing is worth another try."""
        effects = possible(self._search.world.useful, facts)
        return any(effect.rule.action == action for effect in effects)

    def policy(self) -> PartsPolicy:
        experience, key = self.experience, (self.model, self._machine, self.experience.steps)
        if not self._policy or self._policy[0] != key:
            begun = (each.start for each in experience.episodes if each.moves)
            facts, routes = Facts(experience.facts.listed), experience.routes(self.model.reading)
            world = PartsWorld(facts, self.model, self._machine, self._task.never)
            self._policy = key, PartsPolicy(world, [*dict.fromkeys(begun)][:_MOST_STARTS], routes)
        return self._policy[1]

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


def _tells(world: PartsWorld, rule: ActionRule, before: int, effect: int) -> bool:
    """Whether a try could change a rule: it worked against a condition, or failed despite them."""
    if not (expected := rule.sets & ~before):
        return False
    broken = [each.belief for each in rule.conditions if not world.clause(each) & before]
    if rule.same and not any(twin & before == twin for twin in world.facts.twins(*rule.same)):
        broken.append(1.0)
    return bool(broken) if effect == expected else math.prod(1 - b for b in broken) > _NEWS


def _tells_of_goal(world: PartsWorld, facts: int, won: bool) -> bool:
    if won:
        return not meets(facts, [*world.goal, *(clause for clause, _ in world.goal_doubts)])
    return world.at_goal(facts)
