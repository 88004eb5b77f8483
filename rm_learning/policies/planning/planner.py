"""Incremental value iteration over (machine state x observation), on a `WorldModel`.

Observations whose values may be out of date wait in a queue, which `plan` works off. The values
hold no bonus for exploration: an untried action is worth the least that any action could be.
"""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs, allocating_kernel, kernel
from rm_learning.machine import EMPTY, Label, Mask, RewardMachine
from rm_learning.machine.tabulation import tabulate
from rm_learning.policies.contract import Saved
from rm_learning.policies.model.world_model import (
    ENDED,
    EVENT,
    FIRST_IN,
    FIRST_OUT,
    JUDGED,
    NEXT_IN,
    NEXT_OUT,
    NONE,
    SOURCE,
    TARGET,
    ModelTables,
    WorldModel,
    wide,
)
from rm_learning.policies.numbering import grown
from rm_learning.policies.planning.belief import BARRED_VALUE

ENDS = -1
"""What `PlanTables.targets` holds for an edge that ends the episode."""

_ACCURACY = 1e-3
_NEGLIGIBLE, _ROUNDING = 1e-100, 1e-14
_MOST_SWEEPS = 3000


class Scale(NamedTuple):
    """`worst` is the least value, and `idle` that of waiting for ever with nothing happening.

    Tolerances are relative to the distance from `idle`, because a far reward changes a value very
    little and must still guide.
    """

    gamma: float
    worst: float
    idle: float
    step_reward: float

    @classmethod
    def of(cls, machine: RewardMachine, gamma: float, step_reward: float, least: float) -> 'Scale':
        """For a world that pays `step_reward` on most moves, and at `least` that much on any."""
        least += min([0.0, *(edge.reward for edge in machine.edges)])
        waiting = min(0.0, machine.outcome(machine.initial, EMPTY).reward + step_reward)
        return cls(gamma, min(0.0, least) / (1 - gamma), waiting / (1 - gamma), step_reward)


class PlanTables(NamedTuple):
    """The machine and the values as kernels read them."""

    targets: Ints  # [event, state]
    rewards: Floats  # [event, state]
    explained: Bools  # [event]: whether some state ends the episode on it
    own: Floats  # [outcome, action]: what the world pays beyond the step reward
    values: Floats  # [observation, state]
    queued: Bools  # [observation]
    queue: Ints  # A ring of observations.
    span: Longs  # How many have ever left the queue, and how many have entered it.


class Planner:
    """One q-function for each machine state, kept up with the model. Call `adopt` first."""

    def __init__(self, model: WorldModel, gamma: float) -> None:
        self.model, self._gamma = model, float(gamma)

    def adopt(
        self,
        machine: RewardMachine,
        step_reward: float = 0.0,
        move_rewards: Mapping[tuple[int, int, int], float] | None = None,
    ) -> None:
        """Plan from nothing, for another machine or other rewards of the world's own."""
        outcomes, paid = self.model.tables.outcomes, move_rewards or {}
        least = min([step_reward, *paid.values()])
        self.machine, self.scale = machine, Scale.of(machine, self._gamma, step_reward, least)
        own, states = np.zeros_like(self.model.tables.chances), len(machine)
        rows: dict[tuple[int, int], dict[int, float]] = {}
        for (source, action, target), reward in paid.items():
            rows.setdefault((source, target), {})[action] = reward - step_reward
        for outcome, (source, target) in enumerate(
            outcomes[1:, :EVENT].tolist() if paid else (), 1
        ):
            if row := rows.get((source, target)):  # A slip pays as the same move usually does.
                own[outcome] = [row.get(a, fmean(row.values())) for a in range(own.shape[1])]
        self.tables = PlanTables(
            np.zeros((0, states), np.int32),
            np.zeros((0, states)),
            np.zeros(0, np.bool_),
            own,
            np.zeros((0, states)),
            np.zeros(0, np.bool_),
            np.zeros(0, np.int32),
            np.zeros(2, np.int64),
        )
        self.grow()
        _enqueue(self.tables, 0, len(self.model.observations))

    def record(
        self, source: int, action: int, target: int, event: int, ended: bool | None
    ) -> None:
        """Count a step in the model, and queue what that puts out of date."""
        self.grow()
        if self.model.tables.heads[source, FIRST_OUT] == NONE:
            self.tables.values[source] = self.scale.worst  # What its predecessors have assumed.
        moved = self.model.record(source, action, target, event, ended)
        if len(self.tables.own) < len(self.model.tables.outcomes):
            self.tables = self.tables._replace(
                own=grown(self.tables.own, 2 * len(self.tables.own))
            )
        if moved:
            first = source if moved == 1 else 0
            _enqueue(self.tables, first, first + moved)

    def allow(self, observation: int, allowed: Mask) -> None:
        """Plan with only these actions at an observation, unless there are none."""
        row, barred = self.model.tables.barred[observation], [int(not flag) for flag in allowed]
        if any(allowed) and row.tolist() != barred:
            row[:] = barred
            self.grow()
            _enqueue(self.tables, observation, observation + 1)

    def plan(self, work: int) -> int:
        """Update about `work` values at most, and say how many it did."""
        span = self.tables.span
        return _sweep(self.model.tables, self.tables, self.scale, work) if span[0] < span[1] else 0

    def q_values(self, state: int, observation: int) -> Floats:
        """The value of each action, by the values as they stand."""
        self.grow()
        model = self.model.tables
        q = np.empty((self.tables.values.shape[1], len(model.slips)))
        _back_up(model, self.tables, self.scale, observation, q)
        values: Floats = q[state]
        return values

    def final_values(self) -> Floats:
        """Values by [state, observation, action], planned to the end on a copy."""
        self.grow()
        model, plan = self.model.tables, PlanTables._make(table.copy() for table in self.tables)
        _sweep(model, plan, self.scale, _MOST_SWEEPS * plan.values.size)
        q = np.zeros((len(self.model.observations), len(self.machine), len(model.slips)))
        _back_up_all(model, plan, self.scale, q)
        return q.swapaxes(0, 1)

    def save(self) -> Saved:
        """The planner and its model."""
        tables = {name: table.copy() for name, table in self.tables._asdict().items()}
        return {'model': self.model.save(), 'tables': tables, 'scale': list(self.scale)}

    def restore(self, saved: Saved, machine: RewardMachine) -> None:
        """In place of the first `adopt`. It restores the model too."""
        self.model.restore(saved['model'])
        self.machine, self.scale = machine, Scale(*saved['scale'])
        self.tables = PlanTables(**{name: table.copy() for name, table in saved['tables'].items()})

    def grow(self) -> None:
        """Make room for the observations and events that the model has met since."""
        plan, rows = self.tables, len(self.model.tables.heads)
        if len(plan.values) < rows:
            waiting = plan.queue.take(np.arange(*plan.span), mode='wrap')
            values = grown(plan.values, rows)
            values[len(plan.values) :] = self.scale.idle
            self.tables = plan._replace(
                values=values,
                queued=grown(plan.queued, rows),
                queue=grown(waiting, rows),
                span=np.array([0, len(waiting)], np.int64),
            )
        if len(plan.targets) < len(self.model.events):
            targets, rewards = by_event(self.machine, self.model.events.items_seen)
            explained = np.asarray((targets == ENDS).any(axis=1))
            self.tables = self.tables._replace(
                targets=targets, rewards=rewards, explained=explained
            )


def by_event(machine: RewardMachine, events: list[Label]) -> tuple[Ints, Floats]:
    """The machine's targets and rewards, as `PlanTables` holds them."""
    _, targets, rewards, ends = tabulate(machine, events)
    return np.where(ends, ENDS, targets).T.copy(), rewards.T.copy()


@kernel
def unexplained_ending(outcomes: Ints, heads: Ints, explained: Bools, outcome: int) -> float:
    """The chance that an outcome ends the episode though the machine's edge does not say so."""
    if outcomes[outcome, ENDED] == 0:
        return 0.0
    if explained[outcomes[outcome, EVENT]] and heads[outcomes[outcome, TARGET], FIRST_OUT] != NONE:
        return 0.0
    return float(outcomes[outcome, ENDED] / outcomes[outcome, JUDGED])


@kernel
def _back_up(model: ModelTables, plan: PlanTables, scale: Scale, source: int, q: Floats) -> None:
    """Write one observation's q-values to `q[state, action]`."""
    outcomes, chances, heads = model.outcomes, model.chances, model.heads
    for state in range(q.shape[0]):
        for action in range(q.shape[1]):
            q[state, action] = 0.0 if model.tries[source, action] else scale.worst
            if model.barred[source, action]:
                q[state, action] = BARRED_VALUE
    outcome = wide(heads[source, FIRST_OUT])
    while outcome != NONE:
        event, target = outcomes[outcome, EVENT], outcomes[outcome, TARGET]
        discount, left = scale.gamma, heads[target, FIRST_OUT] != NONE
        if outcomes[outcome, ENDED]:
            discount *= 1 - unexplained_ending(outcomes, heads, plan.explained, outcome)
        for state in range(q.shape[0]):
            following = plan.targets[event, state]
            worth = plan.rewards[event, state] + scale.step_reward
            if following != ENDS:
                worth += discount * (plan.values[target, following] if left else scale.worst)
            for action in range(q.shape[1]):
                q[state, action] += chances[outcome, action] * (worth + plan.own[outcome, action])
        outcome = wide(outcomes[outcome, NEXT_OUT])


@kernel
def _best(q: Floats, state: int) -> int:
    best = 0
    for action in range(q.shape[1]):
        if q[state, action] > q[state, best]:
            best = action
    return best


@kernel
def _enqueue(plan: PlanTables, first: int, stop: int) -> None:
    for observation in range(first, stop):
        if not plan.queued[observation]:
            plan.queued[observation] = True
            plan.queue[plan.span[1] % len(plan.queue)] = observation
            plan.span[1] += 1


@allocating_kernel
def _sweep(model: ModelTables, plan: PlanTables, scale: Scale, work: int) -> int:
    values, span, done = plan.values, plan.span, 0
    tolerance, floor = _ACCURACY * (1 - scale.gamma), _NEGLIGIBLE - _ROUNDING * scale.idle
    q = np.empty((values.shape[1], len(model.slips)))
    while done < work and span[0] < span[1]:
        source = wide(plan.queue[span[0] % len(plan.queue)])
        span[0] += 1
        plan.queued[source] = False
        done += values.shape[1]
        _back_up(model, plan, scale, source, q)
        moved = False
        for state in range(values.shape[1]):
            value = q[state, _best(q, state)]
            if abs(value - values[source, state]) > tolerance * abs(value - scale.idle) + floor:
                values[source, state], moved = value, True
        outcome = model.heads[source, FIRST_IN] if moved else NONE
        while outcome != NONE:
            before = wide(model.outcomes[outcome, SOURCE])
            if not plan.queued[before]:
                _enqueue(plan, before, before + 1)
            outcome = model.outcomes[outcome, NEXT_IN]
    return done


@kernel
def _back_up_all(model: ModelTables, plan: PlanTables, scale: Scale, q: Floats) -> None:
    for source in range(len(q)):
        _back_up(model, plan, scale, source, q[source])
