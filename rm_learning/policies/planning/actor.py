"""The actor of `jirp`: it learns the world once, and plans anew for each hypothesis."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import product

from rm_learning.compiled import random_stream
from rm_learning.machine import Label, Mask, Observation, RewardMachine, Trace
from rm_learning.machine.interpretation import Interpretation, Move, moves_of
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import Actor, Hypothesis, Policy, Saved, TablePolicy, Task
from rm_learning.policies.exploration.explorer import ExplorationOptions
from rm_learning.policies.exploration.guide import shape_of
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.table_explorer import TableExplorer
from rm_learning.policies.history import History
from rm_learning.policies.model.tally import Tally
from rm_learning.policies.model.world_model import WorldModel
from rm_learning.policies.planning.belief import BeliefPolicy, planned_actions
from rm_learning.policies.planning.planner import Planner

_FIRST_PLAN = 200_000  # Values updated at once for a new machine; the rest follow step by step.
_NOW = 1 << 62  # A time after every change.


class ModelBasedActor(Actor):
    """Plans on counts of true labels. Its values hold no bonus: exploring is the `Explorer`'s job.

    The hypothesis's details may hold an `interpretation`, and `rivals` as machine documents.
    """

    def __init__(self, task: Task, history: History, options: ExplorationOptions) -> None:
        self._history, self._model = history, WorldModel(task.actions)
        self._planner = Planner(self._model, task.gamma)
        self._navigator = Navigator(self._planner, random_stream(task.seed))
        self._journal = Journal()
        self._explorer = TableExplorer(self._navigator, self._journal, options)
        self._machine, self._world = RewardMachine(), Interpretation()
        self._planner.adopt(self._machine)
        self._tally = Tally(self._planner, self._world)
        self._elsewhere: list[list[tuple[Move, Label]]] = []  # Episodes outside the history.
        self._owed = 0  # For how many more steps a prize may be on its way.
        self._allowed: dict[Observation, Mask] = {}  # What the planner has been told.

    def adopt(self, hypothesis: Hypothesis) -> None:
        machine, before = self._machine, self._world
        self._hold(hypothesis)
        world, navigator, labels = self._world, self._navigator, self._history.labels
        if recount := _way_of_counting(before) != _way_of_counting(world):
            self._count_again()
        repaid = (before.step_reward, before.move_rewards) != (
            world.step_reward,
            world.move_rewards,
        )
        if recount or repaid or machine != self._machine:
            self._plan()
        if world.corrected:
            labels = list(map(world.label, moves_of(self._history.current()), labels))
        navigator.state = self._machine.state_after(labels)
        navigator.survey()
        for observation, *action in world.unsure:
            for place in self._tally.places(observation):
                navigator.want(place, *action)
        if shape_of(machine) != shape_of(self._machine) or before.flags != world.flags:
            self._explorer.renew()

    def _hold(self, hypothesis: Hypothesis) -> None:
        self._machine, details = hypothesis.machine, hypothesis.details
        self._world = Interpretation(**details.get('interpretation', {}))
        self._read = self._machine.propositions
        rivals = [RewardMachine.from_document(rival) for rival in details.get('rivals', ())]
        self._explorer.adopt(rivals, self._world.delay)

    def _plan(self) -> None:
        """Small gains of moving count for nothing beside a prize, or circling would beat it."""
        world, places, own = self._world, self._tally.places, {}
        small = world.reach * any(edge.reward > 0 for edge in self._machine.edges)
        for (source, action, target), reward in world.move_rewards:
            for one, other in product(places(source), places(target)):
                own[one, action, other] = 0.0 if 0 < reward <= small else reward
        usual = 0.0 if 0 < world.step_reward <= small else world.step_reward
        self._planner.adopt(self._machine, usual, own)
        self._planner.plan(_FIRST_PLAN)

    def _count_again(self) -> None:
        """Count all experience, as the present interpretation has it."""
        world, history, time = self._world, self._history, 0
        self._model.clear()
        self._planner.adopt(self._machine)
        self._tally = tally = Tally(self._planner, world)
        for steps in self._elsewhere:
            tally.memory = 0
            for move, reported in steps:
                tally.count(move, world.label(move, reported), reported, self._read, None, -1)
        for episode, trace in enumerate((*history.episodes, history.current())):
            if episode <= world.since:
                self._journal.clear()
            self._start()
            rewards = trace.rewards or [0.0] * len(trace)
            for number, step in enumerate(
                zip(moves_of(trace), trace.labels, rewards, strict=False)
            ):
                last = number == len(trace) - 1
                self._take(*step, trace.terminated and last, last and trace.success, time + number)
            time += len(trace.rewards)
        if history.observations:
            place = history.observations[-1], tally.memory
            self._navigator.observation = self._model.number(place)
        self._allowed = {}
        self._restrict()
        self._explorer.lose_track()

    def _restrict(self) -> None:
        """Tell the planner of the masks that have changed."""
        if (allowed := self._history.allowed) != self._allowed:
            for observation, mask in allowed.items():
                if mask != self._allowed.get(observation):
                    for place in self._tally.places(observation):
                        self._planner.allow(place, mask)
            self._allowed = dict(allowed)

    def prime(self, traces: Sequence[Trace]) -> None:
        own = set(map(id, self._history.episodes))
        others = (trace for trace in traces if id(trace) not in own)
        self._elsewhere += [list(zip(moves_of(t), t.labels, strict=False)) for t in others]
        self._count_again()
        self._plan()
        self._navigator.survey()

    def _start(self) -> None:
        self._navigator.state, self._tally.memory, self._owed = self._machine.initial, 0, 0
        self._journal.begin()

    def begin(self, observation: Observation, label: Label) -> None:
        self._start()
        self._navigator.observation = self._model.number((observation, 0))
        self._restrict()
        self._explorer.begin()

    def act(self) -> int:
        return self._explorer.act(self._owed > 0)

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        navigator, history = self._navigator, self._history
        move, before = (history.observations[-2], action, observation), navigator.state
        event, prize = self._take(move, label, reward, terminated, history.success, _NOW)
        navigator.arrive(action, self._tally.place)
        if history.allowed:
            self._restrict()
        self._explorer.observe(before, event, prize)

    def _take(
        self, move: Move, reported: Label, reward: float, ended: bool, won: bool | None, time: int
    ) -> tuple[int, float]:
        """Follow a step. Gives its event, and any prize for the task."""
        world, navigator = self._world, self._navigator
        label = world.label(move, reported)
        prize = world.prize(move, reward, won) if reward or won else 0.0
        navigator.state, paid, _ = self._machine.outcome(navigator.state, label)
        late = world.delay and (prize or self._owed)  # Then an ending is not this move's doing.
        event = self._tally.count(move, label, reported, self._read, None if late else ended, time)
        if world.delay:
            self._owed = 0 if prize else world.delay if paid > 0 else max(0, self._owed - 1)
        if event or prize:
            self._journal.record(event, prize, ended)
        return event, prize

    def policy(self) -> Policy:
        machine, world, places = self._machine, self._world, self._model.observations
        q = self._planner.final_values()
        if world.flags or not self._read.isdisjoint(world.usual):
            return BeliefPolicy(machine, world, places, q)
        rows = {observation: row for row, (observation, _) in enumerate(places.items_seen)}
        return TablePolicy(machine, rows, planned_actions(q))

    def save(self) -> Saved:
        return {
            'planner': self._planner.save(),
            'tally': self._tally.save(),
            'navigator': self._navigator.save(),
            'explorer': self._explorer.save(),
            'journal': [list(episode) for episode in self._journal.episodes],
            'elsewhere': [[[m, sorted(label)] for m, label in steps] for steps in self._elsewhere],
            'owed': self._owed,
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._hold(hypothesis)
        self._planner.restore(saved['planner'], hypothesis.machine)
        self._tally = Tally(self._planner, self._world)
        self._tally.restore(saved['tally'])
        self._navigator.restore(saved['navigator'])
        self._explorer.restore(deepcopy(saved['explorer']))
        self._journal.episodes = [list(episode) for episode in saved['journal']]
        self._owed, self._elsewhere = saved['owed'], [
            [
                ((as_observation(source), action, as_observation(target)), frozenset(names))
                for (source, action, target), names in steps
            ]
            for steps in saved['elsewhere']
        ]  # fmt: skip


def _way_of_counting(world: Interpretation) -> object:
    """All that the model's counts and the journal depend on."""
    usual = {name: set(world.usual[name]) for name in world.corrected}
    return usual, world.flags, world.changes, world.delay, world.since, world.reach > 0
