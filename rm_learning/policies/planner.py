"""Incremental value iteration over (machine state x observation), on a `WorldModel`.

    model = WorldModel(actions, pooled=False)
    planner = Planner(model, gamma)
    planner.adopt(len(machine), machine.outcome, unknown=0.0)   # again for each new machine
    source, target = model.number(observation), model.number(next_observation)
    planner.record(source, action, target, model.events[label], terminated)
    planner.plan(work)
    planner.q_values(state, target)

The machine is given as a *rule*: `rule(state, event)` is an `Outcome`, or None if that event
cannot happen in that state. Counts are shared by all machine states; each state leaves out the
outcomes whose events it rules out, and scales up the chances of the rest. An action with no
outcome left, as when it is untried, is worth `unknown`: high for optimism, low for caution.
To filter on more than the label, make the event a tuple, such as (last label, label).

Observations whose values may be out of date wait in a queue, which `plan` works off.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs, kernel
from rm_learning.machine import Outcome
from rm_learning.policies.contract import Saved
from rm_learning.policies.world_model import (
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
    Tables,
    WorldModel,
    grown,
)

Rule = Callable[[int, Any], Outcome | None]

ENDS, RULED_OUT = -1, -2
"""What `Plan.targets` holds in place of a machine state."""

_TOLERANCE = 1e-6  # Relative, because a far reward is worth very little and must still guide.
_NEGLIGIBLE = 1e-100
_MOST_SWEEPS = 3000


class Plan(NamedTuple):
    """The rule and the values as kernels read them."""

    targets: Ints  # [event, state]
    rewards: Floats  # [event, state]
    explained: Bools  # [event]: whether some state ends the episode on it
    values: Floats  # [observation, state]
    queued: Bools  # [observation]
    queue: Ints  # A ring of observations.
    span: Longs  # How many have ever left the queue, and how many have entered it.


class Planner:
    """One q-function for each machine state, kept up with the model. Call `adopt` first."""

    def __init__(self, model: WorldModel, gamma: float) -> None:
        self.model = model
        self.gamma = float(gamma)

    def adopt(self, states: int, rule: Rule, unknown: float) -> None:
        """Plan for another machine, from nothing."""
        self._rule, self.unknown = rule, float(unknown)
        self.tables = Plan(
            np.zeros((0, states), np.int32),
            np.zeros((0, states)),
            np.zeros(0, np.bool_),
            np.zeros((0, states)),
            np.zeros(0, np.bool_),
            np.zeros(0, np.int32),
            np.zeros(2, np.int64),
        )
        self.refresh()

    def refresh(self, unknown: float | None = None) -> None:
        """Keep the values but ask the rule again: its rewards or its filter have changed."""
        self.unknown = self.unknown if unknown is None else float(unknown)
        self._read_rule(0)
        self._grow()
        _enqueue(self.tables, 0, len(self.model.observations))

    def record(
        self, source: int, action: int, target: int, event: int, ended: bool | None
    ) -> None:
        """Count a step in the model, and queue what that puts out of date."""
        self._grow()
        if self.model.tables.heads[source, FIRST_OUT] == NONE:
            self.tables.values[source] = self.unknown  # What its predecessors have assumed.
        moved = self.model.record(source, action, target, event, ended)
        if moved:
            first = source if moved == 1 else 0
            _enqueue(self.tables, first, first + moved)

    def plan(self, work: int) -> bool:
        """Update about `work` values at most, and say whether all are now up to date."""
        span = self.tables.span
        if span[0] < span[1]:
            _sweep(self.model.tables, self.tables, self.gamma, self.unknown, work)
        return bool(span[0] == span[1])

    def q_values(self, state: int, observation: int) -> Floats:
        """The value of each action, by the values as they stand."""
        self._grow()
        model = self.model.tables
        q = np.empty((self.tables.values.shape[1], len(model.slips)))
        _back_up(model, self.tables, self.gamma, self.unknown, observation, q)
        values: Floats = q[state]
        return values

    def greedy(self, unknown: float | None = None) -> Ints:
        """The best actions by [state, observation], planned to the end on a copy of the values.

        `unknown` replaces the planner's own, to leave optimism out.
        """
        self._grow()
        model, known = self.model.tables, len(self.model.observations)
        plan = Plan(*(table.copy() for table in self.tables))  # type: ignore[arg-type]
        if unknown is not None and unknown != self.unknown:
            plan.values[:] = 0
            _enqueue(plan, 0, known)
        unknown = self.unknown if unknown is None else float(unknown)
        _sweep(model, plan, self.gamma, unknown, _MOST_SWEEPS * plan.values.size)
        actions = np.zeros((plan.values.shape[1], known), np.int32)
        _choose_all(model, plan, self.gamma, unknown, actions)
        return actions

    def save(self) -> Saved:
        """The planner and its model."""
        tables = {name: table.copy() for name, table in self.tables._asdict().items()}
        return {'model': self.model.save(), 'unknown': self.unknown, 'tables': tables}

    def restore(self, saved: Saved, rule: Rule) -> None:
        """In place of the first `adopt`. It restores the model too."""
        self.model.restore(saved['model'])
        self._rule, self.unknown = rule, saved['unknown']
        self.tables = Plan(**{name: table.copy() for name, table in saved['tables'].items()})

    def _grow(self) -> None:
        """Make room for the observations and events that the model has met since."""
        plan, rows = self.tables, len(self.model.tables.heads)
        if len(plan.values) < rows:
            waiting = plan.queue.take(np.arange(*plan.span), mode='wrap')
            self.tables = plan._replace(
                values=grown(plan.values, rows),
                queued=grown(plan.queued, rows),
                queue=grown(waiting, rows),
                span=np.array([0, len(waiting)], np.int64),
            )
        if len(plan.targets) < len(self.model.events):
            self._read_rule(len(plan.targets))

    def _read_rule(self, first: int) -> None:
        events, plan = self.model.events.items_seen, self.tables
        targets, rewards = grown(plan.targets, len(events)), grown(plan.rewards, len(events))
        for event in range(first, len(events)):
            for state in range(targets.shape[1]):
                target, reward, ends = self._rule(state, events[event]) or (RULED_OUT, 0, False)
                targets[event, state], rewards[event, state] = ENDS if ends else target, reward
        explained = np.asarray((targets == ENDS).any(axis=1))
        self.tables = plan._replace(targets=targets, rewards=rewards, explained=explained)


@kernel
def unexplained_ending(outcomes: Ints, heads: Ints, explained: Bools, outcome: int) -> float:
    """The chance that an outcome ends the episode though the machine's edge does not say so."""
    if outcomes[outcome, ENDED] == 0:
        return 0.0
    if explained[outcomes[outcome, EVENT]] and heads[outcomes[outcome, TARGET], FIRST_OUT] != NONE:
        return 0.0
    return float(outcomes[outcome, ENDED] / outcomes[outcome, JUDGED])


@kernel
def _back_up(
    model: Tables, plan: Plan, gamma: float, unknown: float, source: int, q: Floats
) -> None:
    """Write one observation's q-values to `q[state, action]`."""
    outcomes, chances, heads = model.outcomes, model.chances, model.heads
    targets, rewards, values = plan.targets, plan.rewards, plan.values
    for state in range(q.shape[0]):
        for action in range(q.shape[1]):
            total = mass = 0.0
            outcome = heads[source, FIRST_OUT]
            while outcome != NONE:
                chance, event = chances[outcome, action], outcomes[outcome, EVENT]
                if chance > 0 and targets[event, state] != RULED_OUT:
                    total, mass = total + chance * rewards[event, state], mass + chance
                    target, following = outcomes[outcome, TARGET], targets[event, state]
                    if following != ENDS:
                        if outcomes[outcome, ENDED]:
                            chance *= 1 - unexplained_ending(
                                outcomes, heads, plan.explained, outcome
                            )
                        left = heads[target, FIRST_OUT] != NONE
                        total += chance * gamma * (values[target, following] if left else unknown)
                outcome = outcomes[outcome, NEXT_OUT]
            q[state, action] = total / mass if mass > 0 else unknown


@kernel
def _best(q: Floats, state: int) -> int:
    best = 0
    for action in range(q.shape[1]):
        if q[state, action] > q[state, best]:
            best = action
    return best


@kernel
def _enqueue(plan: Plan, first: int, stop: int) -> None:
    for observation in range(first, stop):
        if not plan.queued[observation]:
            plan.queued[observation] = True
            plan.queue[plan.span[1] % len(plan.queue)] = observation
            plan.span[1] += 1


@kernel
def _sweep(model: Tables, plan: Plan, gamma: float, unknown: float, work: int) -> None:
    values, span = plan.values, plan.span
    q = np.empty((values.shape[1], len(model.slips)))
    while work > 0 and span[0] < span[1]:
        source = np.int64(plan.queue[span[0] % len(plan.queue)])
        span[0] += 1
        plan.queued[source] = False
        work -= values.shape[1]
        _back_up(model, plan, gamma, unknown, source, q)
        moved = False
        for state in range(values.shape[1]):
            value = q[state, _best(q, state)]
            if abs(value - values[source, state]) > _TOLERANCE * abs(value) + _NEGLIGIBLE:
                values[source, state], moved = value, True
        outcome = model.heads[source, FIRST_IN] if moved else NONE
        while outcome != NONE:
            before = np.int64(model.outcomes[outcome, SOURCE])
            if not plan.queued[before]:
                _enqueue(plan, before, before + 1)
            outcome = model.outcomes[outcome, NEXT_IN]


@kernel
def _choose_all(model: Tables, plan: Plan, gamma: float, unknown: float, actions: Ints) -> None:
    q = np.empty((actions.shape[0], len(model.slips)))
    for source in range(actions.shape[1]):
        _back_up(model, plan, gamma, unknown, source, q)
        for state in range(actions.shape[0]):
            actions[state, source] = _best(q, state)
