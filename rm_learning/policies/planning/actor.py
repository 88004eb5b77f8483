"""The actor of `jirp`: it learns the world once, and plans anew for each hypothesis."""

from collections.abc import Sequence
from copy import deepcopy

from rm_learning.compiled import random_stream
from rm_learning.machine import Label, Observation, RewardMachine, Trace
from rm_learning.policies.contract import Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.exploration.explorer import ExplorationOptions, Explorer
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.history import History
from rm_learning.policies.model.reversal import Reversal
from rm_learning.policies.model.world_model import WorldModel
from rm_learning.policies.planning.planner import Planner

_FIRST_PLAN = 200_000  # Values updated at once for a new machine; the rest follow step by step.


class ModelBasedActor(Actor):
    """Plans on counts. Its values hold no bonus: exploring is the `Explorer`'s business.

    The hypothesis's details may hold `rivals`, a list of machine documents.
    """

    def __init__(self, task: Task, history: History, options: ExplorationOptions) -> None:
        self._history = history
        self._model = WorldModel(task.actions)
        self._planner = Planner(self._model, task.gamma)
        self._reversal = Reversal(self._planner)
        self._navigator = Navigator(self._planner, random_stream(task.seed))
        self._explorer = Explorer(self._navigator, history, options)
        self._machine: RewardMachine | None = None

    def adopt(self, hypothesis: Hypothesis) -> None:
        machine = hypothesis.machine
        new = machine != self._machine
        if new:
            self._planner.adopt(machine)
            self._planner.plan(_FIRST_PLAN)
            self._navigator.survey()
            self._navigator.state = machine.state_after(self._history.labels)
        self._hold(hypothesis, new)

    def _hold(self, hypothesis: Hypothesis, new: bool) -> None:
        self._machine = hypothesis.machine
        self._read = hypothesis.machine.propositions
        self._initial, self._outcome = hypothesis.machine.initial, hypothesis.machine.outcome
        rivals = [RewardMachine.from_document(r) for r in hypothesis.details.get('rivals', ())]
        self._explorer.adopt(hypothesis.machine, rivals, new)

    def prime(self, traces: Sequence[Trace]) -> None:
        model = self._model
        for trace in traces:
            places = [model.number(observation) for observation in trace.observations]
            steps = zip(places, trace.actions, places[1:], trace.labels, strict=False)
            for source, action, target, label in steps:
                event = model.event(source, target, label, self._read)
                self._reversal.record(source, action, target, event, None)
        self._planner.plan(_FIRST_PLAN)
        self._navigator.survey()

    def begin(self, observation: Observation, label: Label) -> None:
        self._navigator.state = self._initial
        self._navigator.observation = self._model.number(observation)
        self._explorer.begin()

    def act(self) -> int:
        return self._explorer.act()

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        navigator, model = self._navigator, self._model
        source, target, before = navigator.observation, model.number(observation), navigator.state
        event = model.event(source, target, label, self._read)
        self._reversal.record(source, action, target, event, terminated)
        if event == len(navigator.targets):
            navigator.survey()
        navigator.observation, navigator.state = target, self._outcome(before, label).target
        self._explorer.observe(before, event, reward, terminated)

    def policy(self) -> TablePolicy:
        machine = self._machine or RewardMachine()
        return TablePolicy(machine, self._model.observations, self._planner.greedy())

    def save(self) -> Saved:
        return {
            'planner': self._planner.save(),
            'reversal': self._reversal.save(),
            'navigator': self._navigator.save(),
            'explorer': self._explorer.save(),
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._planner.restore(saved['planner'], hypothesis.machine)
        self._reversal.restore(saved['reversal'])
        self._navigator.restore(saved['navigator'])
        self._explorer.restore(deepcopy(saved['explorer']))
        self._hold(hypothesis, new=False)
