"""QRM under partial observability: Section 5 of the LRM paper, with tables for networks."""

import numpy as np
from pydantic import Field

from rm_learning.compiled import Floats, Stream, below, kernel, random_stream
from rm_learning.machine import EMPTY, Label, Observation
from rm_learning.policies.contract import Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.history import History
from rm_learning.policies.lrm.predictions import Predictions
from rm_learning.policies.numbering import Numbering, grown
from rm_learning.policies.tabular.qrm import (
    TRAINS,
    QTable,
    epsilon_greedy,
    label_effects,
    qrm_update,
)
from rm_learning.schema import Schema

# Columns of the replay buffer. PAIR numbers (label, next label); STATE is -1 once it is outdated.
_ROW, _ACTION, _NEXT_ROW, _PAIR, _STATE, _REWARD, _TERMINATED = range(7)


class PartialQrmOptions(Schema):
    """Settings of tabular QRM under partial observability."""

    alpha: float = Field(0.03, gt=0, le=1, description='Step size of the update.')
    epsilon: float = Field(0.1, ge=0, le=1, description='Share of random actions.')
    random_steps: int = Field(50_000, ge=0, description='Random steps after each new machine.')
    batch: int = Field(16, ge=0, le=10_000, description='Stored steps replayed after each step.')
    buffer: int = Field(100_000, ge=1, le=10_000_000, description='Steps kept for replay.')


@kernel
def _replay(
    q: Floats,
    effects: Floats,
    buffer: Floats,
    stored: int,
    batch: int,
    rates: tuple[float, float, float],
    stream: Stream,
) -> tuple[int, int]:
    """Learn from `batch` stored steps and then the newest. Gives the next state and action."""
    alpha, gamma, epsilon = rates
    state = next_row = 0
    for left in range(batch, -1, -1):
        at = below(stream, min(stored, len(buffer))) if left else (stored - 1) % len(buffer)
        next_row = int(buffer[at, _NEXT_ROW])
        state = qrm_update(
            q, effects[int(buffer[at, _PAIR])], int(buffer[at, _ROW]), int(buffer[at, _ACTION]),
            next_row, int(buffer[at, _STATE]), buffer[at, _REWARD], buffer[at, _TERMINATED] > 0,
            alpha, gamma,
        )  # fmt: skip
    return state, epsilon_greedy(q, next_row, state, epsilon, stream)


class PartialQrmActor(Actor):
    """A step trains its own machine state, and each other one in which it is possible.

    The actor is random until there is a machine, and for a while after its transitions change.
    The q-functions then start again, from the same buffer.
    """

    def __init__(self, task: Task, history: History, options: PartialQrmOptions) -> None:
        self._history, self._batch = history, options.batch
        self._rates = options.alpha, float(task.gamma), options.epsilon
        self._random_steps, self._random_until = options.random_steps, 0
        self._table = QTable(task.actions)
        self._stream = random_stream(task.seed)
        self._buffer = np.zeros((options.buffer, _TERMINATED + 1))
        self._pairs = Numbering()
        self._predictions = Predictions(Hypothesis())
        self._effects = np.zeros((0, 1, TRAINS + 1))
        self._stored = self._row = self._state = self._action = 0
        self._label = EMPTY

    def adopt(self, hypothesis: Hypothesis) -> None:
        old, states = self._predictions.generation, self._table.q.shape[1]
        self._follow(hypothesis)
        if (self._predictions.generation, len(hypothesis.machine)) != (old, states):
            self._table.renew(len(hypothesis.machine), {})
            self._buffer[: self._stored, _STATE] = -1
            self._random_until = self._stored + self._random_steps
        self._choose()

    def _follow(self, hypothesis: Hypothesis) -> None:
        labels = self._history.labels
        self._predictions = Predictions(hypothesis)
        self._effects = np.zeros((len(self._pairs) + 1, len(hypothesis.machine), TRAINS + 1))
        for pair in range(len(self._pairs)):
            self._read(pair)
        self._state = hypothesis.machine.state_after(labels)
        self._label = labels[-1] if labels else self._history.initial_label

    def _read(self, pair: int) -> None:
        """Note what a pair of labels does in each state, and in which states it is possible."""
        before, label = self._pairs.items_seen[pair]
        if pair == len(self._effects):
            self._effects = grown(self._effects, 2 * pair + 1)
        self._effects[pair] = label_effects(self._predictions.machine, label)
        for state, effect in enumerate(self._effects[pair]):
            effect[TRAINS] = self._predictions.possible(state, before, label)

    def begin(self, observation: Observation, label: Label) -> None:
        self._row, self._label = (
            self._table.row(observation, self._history.allowed.get(observation)),
            label,
        )
        self._state = self._predictions.machine.initial
        self._choose()

    def _choose(self) -> None:
        greedy = self._predictions.generation and self._stored >= self._random_until
        epsilon = self._rates[2] if greedy else 1.0
        self._action = epsilon_greedy(self._table.q, self._row, self._state, epsilon, self._stream)

    def act(self) -> int:
        return self._action

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        row, self._row = (
            self._row,
            self._table.row(observation, self._history.allowed.get(observation)),
        )
        if (pair := self._pairs.get((self._label, label))) is None:
            self._read(pair := self._pairs[self._label, label])
        self._label = label
        step = row, action, self._row, pair, self._state, reward, terminated
        self._buffer[self._stored % len(self._buffer)] = step
        self._stored += 1
        if self._predictions.generation:
            self._state, self._action = _replay(
                self._table.q, self._effects, self._buffer, self._stored, self._batch,
                self._rates, self._stream,
            )  # fmt: skip
        if not self._predictions.generation or self._stored < self._random_until:
            self._choose()

    def policy(self) -> TablePolicy:
        return self._table.greedy(self._predictions.machine)

    def save(self) -> Saved:
        return {
            **self._table.save(),
            'buffer': self._buffer[: self._stored].copy(),
            'pairs': [[sorted(label) for label in pair] for pair in self._pairs.items_seen],
            'place': [self._stored, self._random_until, self._row, self._action],
            'stream': self._stream.copy(),
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._table.restore(saved)
        self._stored, self._random_until, self._row, self._action = saved['place']
        self._buffer[: self._stored] = saved['buffer']
        self._pairs = Numbering(tuple(map(frozenset, pair)) for pair in saved['pairs'])
        self._stream = saved['stream'].copy()
        self._follow(hypothesis)
