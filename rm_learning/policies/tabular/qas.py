"""Plain Q-learning, and Q-learning in an augmented state space (QAS)."""

import numpy as np
from pydantic import Field

from rm_learning.compiled import random_stream
from rm_learning.machine import EMPTY, Label, Observation, Outcome, RewardMachine, from_table
from rm_learning.machine.automaton import MAX_STATES
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import UNKNOWN, Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.history import History
from rm_learning.policies.numbering import Numbering
from rm_learning.policies.tabular.qrm import (
    QTable,
    best_actions,
    epsilon_greedy,
    label_effects,
    qrm_update,
)
from rm_learning.schema import Schema

NO_MACHINE = label_effects(RewardMachine(), EMPTY)
"""With these effects, `qrm_update` is the update of plain Q-learning."""


class TableOptions(Schema):
    """Settings of `q` and `qas`."""

    alpha: float = Field(0.1, gt=0, le=1, description='Step size of the update.')
    epsilon: float = Field(0.3, ge=0, le=1, description='Share of random actions.')
    initial_value: float = Field(0.0, description='What every q-value starts at.')


class QasActor(Actor):
    """Q-learning on the observation and the set of propositions seen so far in the episode.

    The table has a row for each pair met. Past `MAX_STATES` sets, a new one is ignored.
    """

    remembers = True

    def __init__(self, task: Task, history: History, options: TableOptions) -> None:
        self._alpha, self._gamma, self._epsilon = options.alpha, task.gamma, options.epsilon
        self._history = history
        self._table = QTable(task.actions, options.initial_value)
        self._stream = random_stream(task.seed)
        self._observations, self._sets = Numbering(), Numbering([EMPTY])
        self._labels: set[Label] = set()
        self._machine: RewardMachine | None = None
        self._row = self._seen = 0

    def adopt(self, hypothesis: Hypothesis) -> None:
        pass

    def begin(self, observation: Observation, label: Label) -> None:
        self._seen = 0
        self._arrive(observation)

    def _arrive(self, observation: Observation) -> None:
        key = self._observations[observation] * MAX_STATES + self._seen
        table, allowed = self._table, self._history.allowed
        known = None if allowed else table.rows.get(key)
        self._row = table.row(key, allowed.get(observation)) if known is None else known

    def act(self) -> int:
        return epsilon_greedy(self._table.q, self._row, 0, self._epsilon, self._stream)

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        if label and self.remembers:
            self._note(label)
        row = self._row
        self._arrive(observation)
        qrm_update(
            self._table.q, NO_MACHINE, row, action, self._row, 0, reward, terminated,
            self._alpha, self._gamma,
        )  # fmt: skip

    def _note(self, label: Label) -> None:
        sets = self._sets
        seen = sets.items_seen[self._seen] | label
        if seen not in sets or label not in self._labels:
            self._labels.add(label)
            self._machine = None
        if seen in sets or len(sets) < MAX_STATES:
            self._seen = sets[seen]

    def policy(self) -> TablePolicy:
        sets, rows, labels = self._sets, self._table.rows, sorted(self._labels, key=sorted)
        self._machine = self._machine or from_table(
            [
                {label: Outcome(sets.get(seen | label, state)) for label in labels}
                for state, seen in enumerate(sets.items_seen)
            ]
        )
        observations, states = np.divmod(np.array(list(rows), np.int64), MAX_STATES)
        table = np.full((len(sets), len(self._observations)), UNKNOWN, np.int32)
        table[states, observations] = best_actions(self._table.q[: len(rows), 0])
        return TablePolicy(self._machine, self._observations, table)

    def save(self) -> Saved:
        return {
            'table': self._table.save(),
            'observations': list(self._observations),
            'sets': list(map(sorted, self._sets.items_seen)),
            'labels': sorted(map(sorted, self._labels)),
            'place': [self._row, self._seen],
            'stream': self._stream.copy(),
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._table.restore(saved['table'])
        self._observations = Numbering(map(as_observation, saved['observations']))
        self._sets = Numbering(map(frozenset, saved['sets']))
        self._labels = set(map(frozenset, saved['labels']))
        (self._row, self._seen), self._stream = saved['place'], saved['stream']


class QActor(QasActor):
    """Q-learning on the observation alone."""

    remembers = False
