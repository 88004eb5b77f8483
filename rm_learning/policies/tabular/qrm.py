"""Q-learning for reward machines (QRM): Algorithms 1 and 4 of the JIRP paper."""

import numpy as np
from pydantic import Field

from rm_learning.compiled import Floats, Ints, Stream, below, kernel, random_stream, uniform
from rm_learning.machine import Label, Mask, Observation, RewardMachine, equivalent_states
from rm_learning.machine.tabulation import tabulate
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import UNKNOWN, Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.history import History
from rm_learning.schema import Schema

TARGET, REWARD, ENDS, TRAINS = range(4)
"""The columns of `effects`, which has a row for each machine state: what one label does there."""


@kernel
def epsilon_greedy(q: Floats, row: int, state: int, epsilon: float, stream: Stream) -> int:
    """A random action with probability `epsilon`, else a best one; ties fall at random.

    An action whose value is minus infinity is not allowed.
    """
    values = q[row, state]
    if uniform(stream) < epsilon:
        for _ in range(100 * len(values)):
            drawn = below(stream, len(values))
            if values[drawn] > -np.inf:
                return drawn
    best, ties = 0, 1
    for action in range(1, len(values)):
        if values[action] > values[best]:
            best, ties = action, 1
        elif values[action] == values[best]:
            ties += 1
            if below(stream, ties) == 0:
                best = action
    return best


@kernel
def qrm_update(
    q: Floats,
    effects: Floats,
    row: int,
    action: int,
    next_row: int,
    state: int,
    reward: float,
    terminated: bool,
    alpha: float,
    gamma: float,
) -> int:
    """Lines 9-13 of Algorithm 1; returns the next machine state.

    `state` learns from the observed reward and ending, and every other state that `TRAINS` from
    what its own edge says. With `state` -1, all of them learn from their edges. An ending that
    the edge of `state` does not explain belongs to the world, so it holds for all states.
    """
    world_ended = terminated and (state < 0 or effects[state, ENDS] == 0)
    for trained in range(len(effects)):
        if trained == state:
            target, ended = reward, terminated
        elif effects[trained, TRAINS]:
            target, ended = effects[trained, REWARD], world_ended or effects[trained, ENDS] != 0
        else:
            continue
        if not ended:
            following = q[next_row, int(effects[trained, TARGET])]
            best = following[0]
            for value in following:
                best = max(best, value)
            target += gamma * best
        if q[row, trained, action] > -np.inf:
            q[row, trained, action] += alpha * (target - q[row, trained, action])
    return int(effects[state, TARGET])


@kernel
def _update_and_choose(
    q: Floats,
    effects: Floats,
    row: int,
    action: int,
    next_row: int,
    state: int,
    reward: float,
    terminated: bool,
    rates: tuple[float, float, float],
    stream: Stream,
) -> tuple[int, int]:
    """The next machine state and action. Calling a kernel costs more than either's work."""
    alpha, gamma, epsilon = rates
    state = qrm_update(q, effects, row, action, next_row, state, reward, terminated, alpha, gamma)
    return state, epsilon_greedy(q, next_row, state, epsilon, stream)


def label_effects(machine: RewardMachine, label: Label, trains: bool = True) -> Floats:
    """What `label` does in each state of `machine`, as `qrm_update` reads it."""
    columns = tabulate(machine, [label])[1:]
    return np.column_stack([*columns, np.full(len(machine), trains)])


def best_actions(q: Floats) -> Ints:
    """The best of the last axis, or `UNKNOWN` where there are several actions, all as good."""
    best = q.argmax(axis=-1)
    return np.where(best == q.argmin(axis=-1), UNKNOWN, best) if q.shape[-1] > 1 else best


class QTable:
    """`q[row, machine state, action]`, with a row for each observation met so far."""

    def __init__(self, actions: int, initial_value: float = 0.0) -> None:
        self.rows: dict[Observation, int] = {}
        self.q: Floats = np.full((64, 1, actions), initial_value)
        self._initial_value = initial_value

    def row(self, observation: Observation, allowed: Mask | None = None) -> int:
        """The row of `observation`, kept to what is `allowed`. A new one may replace `q`."""
        row = self.rows.get(observation)
        if row is None:
            row = self.rows[observation] = len(self.rows)
            if row == len(self.q):
                fresh = np.full((row + 1, *self.q.shape[1:]), self._initial_value)
                self.q = np.concatenate([self.q, fresh])
        if allowed and any(allowed):
            values = np.nan_to_num(self.q[row], neginf=self._initial_value)
            self.q[row] = np.where(allowed, values, -np.inf)
        return row

    def renew(self, states: int, transfers: dict[int, int]) -> None:
        """Start again with `states` q-functions; each `new: old` of `transfers` is copied."""
        old = self.q
        self.q = np.full((len(old), states, old.shape[2]), self._initial_value)
        self.q += np.where(np.isinf(old[:, :1]), -np.inf, 0)
        self.q[:, list(transfers)] = old[:, list(transfers.values())]

    def greedy(self, machine: RewardMachine) -> TablePolicy:
        return TablePolicy(machine, self.rows, best_actions(self.q[: len(self.rows)]).T)

    def save(self) -> Saved:
        return {'observations': list(self.rows), 'q': self.q[: len(self.rows)].copy()}

    def restore(self, saved: Saved) -> None:
        self.rows = {as_observation(key): row for row, key in enumerate(saved['observations'])}
        self.q = np.array(saved['q'], np.float64)


class QrmOptions(Schema):
    """Settings of tabular QRM.

    `alpha` is low enough that one slip does not overturn a good action. `initial_value` is far
    below the value of any real route, so that the first reward outweighs it. These suit rewards
    of about 1 with no penalties on the way.
    """

    alpha: float = Field(0.2, gt=0, le=1, description='Step size of the update.')
    epsilon: float = Field(0.3, ge=0, le=1, description='Share of random actions.')
    initial_value: float = Field(
        1e-6, description='What every q-value starts at. Above 0, untried actions come first.'
    )
    counterfactual: bool = Field(True, description='Train every machine state on each step.')
    transfer: bool = Field(True, description='Keep the q-functions of equivalent states.')


class QrmActor(Actor):
    """Epsilon-greedy on one q-function for each state of the hypothesis."""

    def __init__(self, task: Task, history: History, options: QrmOptions) -> None:
        self._history = history
        self._options = options
        self._rates = options.alpha, task.gamma, options.epsilon
        self._table = QTable(task.actions, options.initial_value)
        self._stream = random_stream(task.seed)
        self._machine = RewardMachine()
        self._effects: dict[Label, Floats] = {}
        self._row = self._state = self._chosen = 0

    def adopt(self, hypothesis: Hypothesis) -> None:
        old, new = self._machine, hypothesis.machine
        if new != old:
            transfers = equivalent_states(old, new) if self._options.transfer else {}
            self._table.renew(len(new), transfers)
        self._follow(new)
        self._choose()

    def _follow(self, machine: RewardMachine) -> None:
        self._machine, self._effects = machine, {}
        self._state = machine.state_after(self._history.labels)

    def begin(self, observation: Observation, label: Label) -> None:
        self._row = self._table.row(observation, self._history.allowed.get(observation))
        self._state = self._machine.initial
        self._choose()

    def _choose(self) -> None:
        epsilon = self._options.epsilon
        self._chosen = epsilon_greedy(self._table.q, self._row, self._state, epsilon, self._stream)

    def act(self) -> int:
        return self._chosen

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        effects = self._effects.get(label)
        if effects is None:
            effects = label_effects(self._machine, label, self._options.counterfactual)
            self._effects[label] = effects
        table, allowed, row = self._table, self._history.allowed, self._row
        known = None if allowed else table.rows.get(observation)
        self._row = table.row(observation, allowed.get(observation)) if known is None else known
        self._state, self._chosen = _update_and_choose(
            table.q, effects, row, action, self._row, self._state, reward, terminated,
            self._rates, self._stream,
        )  # fmt: skip

    def policy(self) -> TablePolicy:
        return self._table.greedy(self._machine)

    def save(self) -> Saved:
        place = {'row': self._row, 'chosen': self._chosen, 'stream': self._stream.copy()}
        return {**self._table.save(), **place}

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._table.restore(saved)
        self._row, self._chosen, self._stream = saved['row'], saved['chosen'], saved['stream']
        self._follow(hypothesis.machine)
