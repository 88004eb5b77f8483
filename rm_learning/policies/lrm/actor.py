"""The actor of `lrm`: it keeps every step, and counts them again for each new memory."""

import math
from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import Field

from rm_learning.compiled import Ints, random_stream
from rm_learning.machine import Label, Observation, RewardMachine, Trace
from rm_learning.machine.tabulation import tabulate
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.history import History
from rm_learning.policies.lrm.counts import (
    NEXT,
    Counts,
    blank_model,
    greedy,
    recount,
    settle,
    with_outcome,
)
from rm_learning.policies.lrm.explorer import EXPLORING, PATIENCE, STATE, WASTED, advance
from rm_learning.policies.numbering import Numbering
from rm_learning.schema import Schema

_START = object()
"""Observation 0 and letter 0, which come before every episode."""

_GROWTH_PATIENCE = 8
"""A memory that has just grown is likely to grow again, so patience is this many times longer."""


class MemoryActorOptions(Schema):
    """Settings of planning on counts under partial observability."""

    epsilon: float = Field(0.1, ge=0, le=1, description='Share of random actions.')
    patience: int = Field(
        500,
        ge=0,
        le=1 << 40,
        description='Steps without a discovery that end exploring, or a reward that restart it.',
    )


class MemoryActor(Actor):
    """Plans on counts by (observation, memory state), and explores anew if the memory changes."""

    def __init__(self, task: Task, history: History, options: MemoryActorOptions) -> None:
        self._history, self._gamma, self._epsilon = history, float(task.gamma), options.epsilon
        self._stream = random_stream(task.seed)
        self._machine = RewardMachine()
        self._observations, self._labels = Numbering([_START]), Numbering([_START])
        self._outcomes = Numbering([None])
        self._log = array('d')  # Outcome, reward and ending of each step.
        outcomes, heads = (
            np.zeros((64, NEXT + 1), np.int32),
            np.zeros((64, task.actions), np.int32),
        )
        self._model = blank_model(outcomes, heads, self._targets())
        self._status = np.zeros(WASTED + 1, np.int64)
        self._status[[PATIENCE, EXPLORING]] = options.patience, _GROWTH_PATIENCE * options.patience
        self._source = self._action = 0

    def _targets(self) -> Ints:
        moves = tabulate(self._machine, self._labels.items_seen[1:]).targets.T
        return np.insert(moves, 0, self._machine.initial, axis=0).copy(order='C')

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._machine = hypothesis.machine
        old, new = self._model.targets, self._targets()
        if not np.array_equal(old, new):
            patience = self._status[PATIENCE] * (_GROWTH_PATIENCE if new.size > old.size else 1)
            self._status[EXPLORING] = max(self._status[EXPLORING], patience)
            self._recount(new)

    def _recount(self, targets: Ints) -> None:
        self._model = blank_model(self._model.outcomes, self._model.heads, targets)
        self._status[STATE] = recount(self._model, np.array(self._log).reshape(-1, 3))
        self._bar(self._model, self._history.allowed)
        settle(self._model, self._gamma)
        self._advance(0, 0.0, False)

    def _bar(self, model: Counts, observations: Iterable[Observation]) -> None:
        for observation in observations:
            if row := self._observations.get(observation):
                model.barred[row] = np.logical_not(self._history.allowed[observation])

    def prime(self, traces: Sequence[Trace]) -> None:
        same_task = set(map(id, self._history.episodes))
        for trace in traces:
            judged = id(trace) in same_task
            self._note(0, 0, trace.observations[0], _START, 0.0, False)
            for step, (action, label) in enumerate(zip(trace.actions, trace.labels, strict=True)):
                reward = trace.rewards[step] if judged else math.nan
                ended = judged and trace.terminated and step == len(trace) - 1
                self._note(
                    self._source, action, trace.observations[step + 1], label, reward, ended
                )
        self._recount(self._model.targets)

    def _note(
        self,
        source: int,
        action: int,
        observation: Observation,
        label: Label | object,
        reward: float,
        ended: bool,
    ) -> int:
        """Log a step, and give its outcome."""
        self._source = self._observations[observation]
        letter = self._labels[label]
        key = source, action, self._source, letter
        outcome = self._outcomes.get(key)
        if outcome is None:
            outcome = self._outcomes[key]
            self._model = with_outcome(self._model, outcome, key)
            if letter == len(self._model.targets):
                self._model = self._model._replace(targets=self._targets())
        if observation in self._history.allowed:
            self._bar(self._model, [observation])
        self._log.extend((outcome, reward, ended))
        return outcome

    def _advance(self, outcome: int, reward: float, ended: bool) -> None:
        self._action = advance(
            self._model, self._status, self._stream, outcome, reward, ended, self._gamma,
            self._epsilon,
        )  # fmt: skip

    def begin(self, observation: Observation, label: Label) -> None:
        self._advance(self._note(0, 0, observation, _START, 0.0, False), 0.0, False)

    def act(self) -> int:
        return self._action

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        outcome = self._note(self._source, action, observation, label, reward, terminated)
        self._advance(outcome, reward, terminated)

    def policy(self) -> TablePolicy:
        model = self._model._replace(barred=self._model.barred.copy())
        self._bar(model, self._history.allowed)
        actions = greedy(model, self._gamma, len(self._observations))
        return TablePolicy(self._machine, self._observations, actions)

    def save(self) -> Saved:
        return {
            'observations': self._observations.items_seen[1:],
            'labels': [sorted(label) for label in self._labels.items_seen[1:]],
            'outcomes': len(self._outcomes),
            'log': np.array(self._log),
            'model': {name: table.copy() for name, table in self._model._asdict().items()},
            'status': self._status.copy(),
            'stream': self._stream.copy(),
            'source': self._source,
            'action': self._action,
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._machine = hypothesis.machine
        self._model = Counts(**{name: table.copy() for name, table in saved['model'].items()})
        self._observations = Numbering([_START, *map(as_observation, saved['observations'])])
        self._labels = Numbering([_START, *map(frozenset, saved['labels'])])
        keys = self._model.outcomes[1 : saved['outcomes'], :NEXT].tolist()
        self._outcomes = Numbering([None, *map(tuple, keys)])
        self._log = array('d', saved['log'].tobytes())
        self._status, self._stream = saved['status'].copy(), saved['stream'].copy()
        self._source, self._action = saved['source'], saved['action']
