"""QRM under partial observability: Section 5 of the LRM paper, with tables."""

from pydantic import Field

from rm_learning.compiled import Floats, below, random_stream
from rm_learning.machine import EMPTY, Label, Observation
from rm_learning.policies.contract import Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.history import History
from rm_learning.policies.predictions import Predictions
from rm_learning.policies.qrm import TRAINS, QTable, epsilon_greedy, label_effects, qrm_update
from rm_learning.schema import Schema


class PartialQrmOptions(Schema):
    """Settings of tabular QRM under partial observability."""

    alpha: float = Field(0.1, gt=0, le=1, description='Step size of the update.')
    epsilon: float = Field(0.1, ge=0, le=1, description='Share of random actions.')
    initial_value: float = Field(0.0, description='What every q-value starts at.')
    counterfactual: bool = Field(
        True, description='Train every machine state in which a step is possible.'
    )


class PartialQrmActor(Actor):
    """Acts at random until there is a machine, and starts afresh when its transitions change."""

    def __init__(self, task: Task, history: History, options: PartialQrmOptions) -> None:
        self._task, self._history, self._options = task, history, options
        self._table = QTable(task.actions, options.initial_value)
        self._stream = random_stream(task.seed)
        self._predictions = Predictions(Hypothesis())
        self._effects: dict[tuple[Label, Label], Floats] = {}
        self._row, self._state, self._label = 0, 0, EMPTY

    def adopt(self, hypothesis: Hypothesis) -> None:
        old, states = self._predictions.generation, self._table.q.shape[1]
        self._follow(hypothesis)
        if (self._predictions.generation, len(hypothesis.machine)) != (old, states):
            self._table.renew(len(hypothesis.machine), {})

    def _follow(self, hypothesis: Hypothesis) -> None:
        labels = self._history.labels
        self._predictions, self._effects = Predictions(hypothesis), {}
        self._state = hypothesis.machine.state_after(labels)
        self._label = labels[-1] if labels else self._history.initial_label

    def begin(self, observation: Observation, label: Label) -> None:
        self._row, self._label = self._table.row(observation), label
        self._state = self._predictions.machine.initial

    def act(self) -> int:
        if not self._predictions.generation:
            return below(self._stream, self._task.actions)
        epsilon = self._options.epsilon
        return epsilon_greedy(self._table.q, self._row, self._state, epsilon, self._stream)

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        row, self._row = self._row, self._table.row(observation)
        before, self._label = self._label, label
        if not self._predictions.generation:
            return
        effects = self._effects.get((before, label))
        if effects is None:
            effects = self._effects[before, label] = self._effects_of(before, label)
        self._state = qrm_update(
            self._table.q, effects, row, action, self._row, self._state, reward, terminated,
            self._options.alpha, self._task.gamma,
        )  # fmt: skip

    def _effects_of(self, before: Label, label: Label) -> Floats:
        predictions = self._predictions
        effects = label_effects(predictions.machine, label, self._options.counterfactual)
        for state, effect in enumerate(effects):
            effect[TRAINS] *= predictions.possible(state, before, label)
        return effects

    def policy(self) -> TablePolicy:
        return self._table.greedy(self._predictions.machine)

    def save(self) -> Saved:
        return {**self._table.save(), 'row': self._row, 'stream': self._stream.copy()}

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._table.restore(saved)
        self._row, self._stream = saved['row'], saved['stream']
        self._follow(hypothesis)
