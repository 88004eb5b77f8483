"""Exploring with skills: `jirp`'s probes of event sequences, and the search for what is new."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, random_stream
from rm_learning.machine import Action, Label, Mask, Observation, RewardMachine, Step
from rm_learning.machine.interpretation import Interpretation, move_standing_for
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import Saved, choices
from rm_learning.policies.deep.skills.goals import NO_GOAL, NOVELTY, WON
from rm_learning.policies.deep.skills.networks import SkillTrainer
from rm_learning.policies.deep.skills.policy import SkillPolicy
from rm_learning.policies.deep.skills.replay import SkillReplay
from rm_learning.policies.deep.skills.steering import Contest
from rm_learning.policies.exploration.explorer import Explorer
from rm_learning.policies.exploration.guide import Guide, shape_of
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.probes import Frontier, Probe
from rm_learning.policies.exploration.routes import BARRED, GOAL, RouteQuery
from rm_learning.policies.planning.planner import by_event

_LEG = 100  # The steps after which one goal is given up.
_ALLOWANCE = 1000  # Steps for each unit of `exploration`.
_PRACTISED = 30  # The successes until which a skill that the machine needs counts as new.
_SELDOM = 8  # Successes.
_UNDERDOG = 5  # One episode in so many is led by whichever of steering and the network is behind.
_DIRECT = 3  # One route in so many does without what has always come first, to test the need.
_RUN = 15  # The mean length of a run of one random action, unless it is blocked.
_RUNS, _RUNS_WHEN_CURIOUS, _RUNS_WHEN_BACK = 0.005, 0.1, 0.2  # The chances that one begins.
_UNTRIED, _LEAST_TRIED = 1, 2


class SkillGuide(Guide):
    """Brings events about by their skills. A route is a set of goals, for a limited time."""

    def __init__(
        self, replay: SkillReplay, policy: SkillPolicy, trainer: SkillTrainer, seed: int
    ) -> None:
        super().__init__(random_stream(seed))
        self._replay, self._events, self._trainer = replay, replay.events, trainer
        self.agent = policy.agent()
        self.random = np.random.default_rng([seed, 1])
        self.allowed: Mask | None = None
        self.curious = False  # Whether the last action was for the sake of something new.
        self.contested: Sequence[int] = ()  # Its goals, if steering could also have led to them.
        self.route: dict[str, Any] = {}

    def take_on(self, policy: SkillPolicy) -> None:
        self.agent.policy = policy
        self._edges = by_event(policy.machine, self.labels)
        self.survey()

    @property
    def labels(self) -> list[Label]:
        return self._events.numbers.items_seen

    @property
    def machine(self) -> RewardMachine:
        return self.agent.policy.machine

    @property
    def edges(self) -> tuple[Ints, Floats]:
        return self._edges

    @property
    def places(self) -> int:
        return len(self.labels) * _LEG

    def patience(self, legs: int) -> int:
        return legs * _LEG

    def random_action(self) -> Action:
        return self._trainer.random_action(self.random)

    def drop_route(self) -> None:
        self.route = {}

    def follow(self, state: int = 0) -> Action | None:
        route = self.route
        if not route or route['state'] != state or not route['left']:
            return None
        route['left'] -= 1
        return self.seek(route['goals'], route['direct'])

    def seek(self, goals: Sequence[int], direct: bool = False) -> Action:
        """A step to the nearest of `goals`. Unless `direct`, what they lack is sought first.

        A skill that has seldom succeeded knows few ways, so where it sees none, novelty leads.
        """
        agent = self.agent
        goals = goals if direct else agent.first_steps(goals)
        self.curious = max(map(agent.policy.goals.wins, goals)) < _SELDOM
        self.contested = goals if agent.policy.targets_of(goals) else ()
        if not self.curious:
            return agent.towards(goals, self.allowed)
        return agent.towards([NOVELTY, *goals], self.allowed, self._replay.tries(agent.record)[0])

    def search(self, query: RouteQuery, state: int = 0) -> Action | None:
        given_up = bool(self.route) and not self.route['left']
        goals = self.agent.policy.goals.bringing(
            _on_the_way(query.targets, state), len(self._events.propositions)
        )
        self.drop_route()
        if given_up or not goals:
            return None
        self.agent.tried.clear()
        direct = not self.below(_DIRECT)
        self.route = {'state': state, 'goals': goals, 'left': _LEG, 'direct': direct}
        return self.follow(state)

    def towards_untried(self, level: int, lead: int) -> Action:
        """New things mostly lie beyond known events, so those that are safe come first."""
        agent, (targets, tolls) = self.agent, self.hazards()
        won = agent.policy.goals.outcomes[1 : 1 + len(self._events.propositions)] == WON
        safe = ~(won @ ((targets[:, 0] == BARRED) | (tolls[:, 0] > 0)))
        missing = [1 + int(bit) for bit in np.flatnonzero(safe) if not agent.held >> int(bit) & 1]
        return self.seek(missing if missing and level == _UNTRIED else [NOVELTY])


def _on_the_way(targets: Ints, state: int) -> Bools:
    """The events that begin a shortest way from `state` over a goal of `targets`."""
    leads = targets == GOAL
    reached = leads.any(axis=0)
    while not reached[state]:
        leads = (targets >= 0) & reached[np.maximum(targets, 0)]
        if not (leads.any(axis=0) > reached).any():
            break
        reached |= leads.any(axis=0)
    return np.asarray(leads[:, state])


class SkillExplorer(Explorer):
    """No table ever runs out of untried pairs here, so the frontier gets a share of the rounds."""

    def __init__(self, guide: SkillGuide, journal: Journal, exploration: float) -> None:
        super().__init__(guide, journal)
        self._skills, self._exploration = guide, exploration

    def _frontier(self) -> Probe | None:
        guide = self._skills
        goals = guide.agent.policy.goals
        wins = [goals.wins(goal) for goal in goals.of_state if goal != NO_GOAL]
        if guide.below(8 if min(wins, default=0) >= _PRACTISED else 2):
            return None
        return Frontier(guide.patience(1), _UNTRIED if guide.below(4) else _LEAST_TRIED, 0)

    def _recount(self) -> Probe:
        return Frontier(self._skills.patience(1), _LEAST_TRIED, 0)

    def _wait(self, to_the_end: bool) -> Action:
        return self._skills.random_action()

    def _allowance(self) -> float:
        return self._exploration * _ALLOWANCE

    def _greedy(self) -> Action | None:
        guide = self._skills
        stuck = self._visit(guide.state) > guide.patience(1)
        goal = guide.agent.policy.goals.of_state[guide.state]
        return None if stuck or goal == NO_GOAL else guide.seek([goal])


class Practice:
    """Chooses the actions of one environment's episodes."""

    def __init__(
        self,
        replay: SkillReplay,
        policy: SkillPolicy,
        trainer: SkillTrainer,
        contest: Contest,
        exploration: float,
        seed: int,
    ) -> None:
        self._events, self._trainer, self._journal = replay.events, trainer, Journal()
        self._guide = SkillGuide(replay, policy, trainer, seed)
        self._explorer = SkillExplorer(self._guide, self._journal, exploration)
        self._labels: list[Label] = []
        self._world, self._owed = Interpretation(), 0
        self._run: Action | None = None
        self._contest = contest
        self._guide.take_on(policy)

    def take_on(
        self, policy: SkillPolicy, world: Interpretation, rivals: Sequence[RewardMachine]
    ) -> None:
        """Act on new goals, and maybe a new hypothesis."""
        guide, before = self._guide, self._guide.machine
        guide.take_on(policy)
        self._world = world
        self._explorer.adopt(rivals, world.delay)
        if policy.machine is not before:
            guide.state = guide.agent.state = policy.machine.state_after(self._labels)
            if shape_of(policy.machine) != shape_of(before):
                self._explorer.renew()

    def begin(self, observation: Observation, label: Label) -> None:
        guide, self._labels, self._owed = self._guide, [], 0
        guide.agent.reset(observation, label)
        guide.state = guide.agent.state
        if guide.agent.policy.targets:
            guide.agent.steers = self._contest.steering_leads != (not guide.below(_UNDERDOG))
        self._journal.begin()
        self._explorer.begin()

    def act(self, allowed: Mask | None) -> Action:
        """The explorer's action, or now and then a run of one at random, until that is blocked."""
        guide, trainer = self._guide, self._trainer
        guide.allowed, guide.curious, back = allowed, False, guide.agent.has_been_here
        guide.contested = ()
        action = self._explorer.act(self._owed > 0)
        if self._run is None or back or not guide.below(_RUN):
            chance = _RUNS_WHEN_BACK if back else _RUNS_WHEN_CURIOUS if guide.curious else _RUNS
            self._run = guide.random_action() if guide.random.random() < chance else None
        action = trainer.perturb(action, guide.random) if self._run is None else self._run
        return (
            action
            if not allowed or allowed[action]
            else int(guide.random.choice(choices(allowed)))
        )

    def observe(self, step: Step) -> None:
        action, observation, label, reward, ended = step[:5]
        prize = self._world.prize(move_standing_for(label), reward, step.success)
        guide, agent, before = self._guide, self._guide.agent, self._guide.state
        paid = guide.machine.outcome(before, label).reward
        agent.taken = action
        agent.observe(observation, label)
        guide.state, event = agent.state, self._events.numbers.get(label, 0)
        if guide.contested and event < (outcomes := agent.policy.goals.outcomes).shape[1]:
            self._contest.note(agent.steers, WON in outcomes[list(guide.contested), event])
        if prize or (event and (ended or [label] != self._labels[-1:])):
            self._journal.record(event, prize, ended)
        self._labels.append(label)
        self._owed = 0 if prize else self._world.delay if paid > 0 else max(0, self._owed - 1)
        self._explorer.observe(before, event, prize)

    def save(self) -> Saved:
        guide = self._guide
        return {
            'agent': guide.agent.save(),
            'route': dict(guide.route),
            'stream': guide.stream.copy(),
            'random': guide.random.bit_generator.state,
            'explorer': self._explorer.save(),
            'journal': [list(episode) for episode in self._journal.episodes],
            'owed': self._owed,
            'run': self._run,
        }

    def restore(
        self, saved: Saved, observations: Sequence[Observation], labels: Sequence[Label]
    ) -> None:
        """`labels` are those of the episode under way, the one before its first step included."""
        guide = self._guide
        guide.agent.restore(saved['agent'])
        guide.state, guide.route = guide.agent.state, dict(saved['route'])
        guide.stream[:], guide.random.bit_generator.state = saved['stream'], saved['random']
        self._explorer.restore(deepcopy(saved['explorer']))
        self._journal.episodes = [list(episode) for episode in saved['journal']]
        self._owed, self._labels = saved['owed'], list(labels[1:])
        self._run = as_observation(saved['run'])
        if observations:
            guide.agent.see(observations[-1], labels[-1])
