"""The actor of `jirp` for observations that hold real numbers."""

from collections.abc import Sequence
from copy import deepcopy
from math import nan

import numpy as np

from rm_learning.machine import Label, Mask, Observation, RewardMachine, Trace
from rm_learning.machine.interpretation import Interpretation, move_standing_for
from rm_learning.machine.step import steps_of
from rm_learning.policies.contract import Actor, Hypothesis, Policy, Saved, TablePolicy, Task
from rm_learning.policies.exploration.explorer import ExplorationOptions, Explorer
from rm_learning.policies.exploration.guide import shape_of
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.probes import Frontier, Probe
from rm_learning.policies.history import History
from rm_learning.policies.parts.facts import parts_of
from rm_learning.policies.points.log import PointLog
from rm_learning.policies.points.pilot import Pilot

_FIRST_TRIES = 6  # Random steps for each action, before there is anything to steer by.
_MOST_VISITS = 6
_SEARCH_FOR_A_PRIZE = 5000  # Steps. Until then, merely saving costs is not worth the while.
_BARREN = 1.3  # By this factor the steps must have grown since the last new event.


class _PointExplorer(Explorer):
    def __init__(self, pilot: Pilot, journal: Journal, options: ExplorationOptions) -> None:
        super().__init__(pilot, journal)
        self._pilot, self._exploration = pilot, options.exploration
        self.allowed: Mask | None = None

    def _frontier(self) -> Probe | None:
        """There is always a finer cover, so one that finds no new event mostly yields its turn."""
        pilot, log = self._pilot, self._pilot.log
        found = int(log.entries.events.argmax())
        barren = len(log.events) > 2 and log.size > _BARREN * found
        return None if barren and pilot.below(3) else Frontier(pilot.patience(1), 1, 0)

    def _recount(self) -> Probe:
        return Frontier(self._pilot.patience(1) // 2, 2, 0)

    def _wait(self, to_the_end: bool) -> int:
        return self._pilot.random_action()

    def _allowance(self) -> float:
        return self._exploration * 4 * self._pilot.places

    def _greedy(self) -> int | None:
        pilot = self._pilot
        given_up = not pilot.hopeful and pilot.log.size > _SEARCH_FOR_A_PRIZE
        if not (pilot.chart and pilot.spot and (pilot.live[pilot.state] or given_up)):
            return None
        if not self._visits:
            pilot.made.clear()
        visits = self._visit(pilot.chart.lattice.node(*pilot.spot) * len(pilot.live) + pilot.state)
        return None if visits > _MOST_VISITS else pilot.greedy(self.allowed, stuck=visits > 2)


class PointActor(Actor):
    """Explores as on a table, but by a `Pilot`. Labels count as they are reported."""

    def __init__(self, task: Task, history: History, options: ExplorationOptions) -> None:
        self._history, self._log, self._journal = history, PointLog(task.actions), Journal()
        self._pilot = Pilot(task, self._log)
        self._explorer = _PointExplorer(self._pilot, self._journal, options)
        self._machine, self._world = RewardMachine(), Interpretation()
        self._pilot.adopt(self._machine, self._world)
        self._event = 0

    def adopt(self, hypothesis: Hypothesis) -> None:
        machine, before = self._machine, self._world
        self._hold(hypothesis)
        world = self._world
        if machine != self._machine or _costs(before) != _costs(world):
            self._pilot.adopt(self._machine, world)
        if (before.since, before.reach > 0) != (world.since, world.reach > 0):
            self._read_again()
        self._pilot.state = self._machine.state_after(self._history.labels)
        if shape_of(machine) != shape_of(self._machine):
            self._explorer.renew()

    def _hold(self, hypothesis: Hypothesis) -> None:
        self._machine, details = hypothesis.machine, hypothesis.details
        self._world = Interpretation(**details.get('interpretation', {}))
        rivals = [RewardMachine.from_document(rival) for rival in details.get('rivals', ())]
        self._explorer.adopt(rivals, self._world.delay)

    def prime(self, traces: Sequence[Trace]) -> None:
        history, log = self._history, self._log
        own = {id(trace) for trace in history.episodes}
        traces = [*traces, current := history.current()] if history.observations else traces
        own.add(id(current) if history.observations else 0)
        for trace in traces:
            self._add_start(trace.observations[0], trace.masks[0] if trace.masks else None)
            for step in steps_of(trace):
                paid = (step.reward, step.terminated) if id(trace) in own else (nan, False)
                log.add(step.observation, step.mask, (step.action, step.label, *paid))
        self._pilot.adopt(self._machine, self._world)
        self._pilot.draw(log.size)
        self._read_again()

    def _read_again(self) -> None:
        """Write the journal anew, as the present interpretation has it."""
        history = self._history
        self._journal.clear()
        for trace in (*history.episodes, history.current())[self._world.since :]:
            self._journal.begin()
            self._event = 0
            for step in steps_of(trace):
                prize = self._world.prize(move_standing_for(step.label), step.reward, step.success)
                self._enter(self._log.events[step.label], prize, step.terminated, False)

    def _add_start(self, observation: Observation, mask: Mask | None) -> None:
        self._log.add(observation, mask)
        self._note_floats(observation)

    def _note_floats(self, observation: Observation) -> None:
        real = np.array([type(part) is float for part in parts_of(observation)])
        self._pilot.real = real | self._pilot.real if len(self._pilot.real) else real

    def begin(self, observation: Observation, label: Label) -> None:
        self._add_start(observation, self._history.last.mask)
        self._pilot.state, self._event = self._machine.initial, 0
        self._pilot.arrive()
        self._journal.begin()
        self._explorer.begin()

    def act(self) -> int:
        pilot = self._pilot
        self._explorer.allowed = allowed = self._history.last.mask
        warm = pilot.spot and self._log.size > _FIRST_TRIES * self._log.actions
        return pilot.safest(self._explorer.act(False) if warm else pilot.random_action(), allowed)

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        pilot, history = self._pilot, self._history
        event = self._log.add(observation, history.last.mask, (action, label, reward, terminated))
        before, pilot.state = pilot.state, self._machine.outcome(pilot.state, label).target
        prize = self._world.prize(move_standing_for(label), reward, history.success)
        counts = event in pilot.sought or before != pilot.state
        event = self._enter(event, prize, terminated, counts)
        pilot.arrive()
        self._explorer.observe(before, event, prize)

    def _enter(self, event: int, prize: float, ended: bool, counts: bool) -> int:
        """Write a step in the journal, and give its event. Lingering in a region is none."""
        lingers, self._event = event == self._event and not (counts or prize or ended), event
        if (event and not lingers) or prize:
            self._journal.record(event, prize, ended)
        return 0 if lingers else event

    def policy(self) -> Policy:
        found = self._pilot.policy(self._log.size) if self._log.size else None
        return found or TablePolicy(self._machine, {}, np.zeros((len(self._machine), 0), np.int32))

    def save(self) -> Saved:
        return {
            'log': self._log.save(),
            'pilot': self._pilot.save(),
            'explorer': self._explorer.save(),
            'journal': [list(episode) for episode in self._journal.episodes],
            'event': self._event,
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._hold(hypothesis)
        self._log.restore(saved['log'])
        self._pilot.adopt(self._machine, self._world)
        self._pilot.restore(saved['pilot'])
        self._explorer.restore(deepcopy(saved['explorer']))
        self._journal.episodes = [list(episode) for episode in saved['journal']]
        self._event = saved['event']


def _costs(world: Interpretation) -> object:
    return world.step_reward, world.move_rewards, world.reach
