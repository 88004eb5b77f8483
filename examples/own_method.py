"""A method of your own: the JIRP paper's inference, under Q-learning that seeks out the untried.

Run `rm-learning train vehicle --method examples/own_method.py:COUNT_BONUS`, or name it in a sweep.
"""

import numpy as np
from pydantic import Field

import rm_learning
from rm_learning.machine import Label, Observation
from rm_learning.machine.trace_files import as_observation
from rm_learning.methods.jirp_paper import BatchInferrer, BatchOptions
from rm_learning.policies.contract import Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.history import History


class Options(BatchOptions):
    """Each field is a setting that `--set` and sweep files take."""

    alpha: float = Field(0.5, gt=0, le=1, description='Step size of the update.')
    bonus: float = Field(0.1, ge=0, description='What an untried action is worth.')


class CountBonus(Actor):
    """Takes the action with the best q-value plus a bonus that fades with its tries."""

    def __init__(self, task: Task, history: History, options: Options) -> None:
        self.task, self.history, self.options = task, history, options
        self.machine = None

    def adopt(self, hypothesis: Hypothesis) -> None:
        if hypothesis.machine != self.machine:
            self.machine, self.tables = hypothesis.machine, {}
        self.state = self.machine.state_after(self.history.labels)

    def table(self, observation: Observation) -> np.ndarray:
        """The q-values and the tries of an observation, each by machine state and action."""
        if observation not in self.tables:
            self.tables[observation] = np.zeros((2, len(self.machine), self.task.actions))
        return self.tables[observation]

    def begin(self, observation: Observation, label: Label) -> None:
        self.state = self.machine.initial

    def act(self) -> int:
        q, tries = self.table(self.history.observations[-1])[:, self.state]
        # Seeded by the step, so a resumed run needs no stored generator.
        noise = np.random.default_rng([self.task.seed, self.history.steps]).random(len(q))
        return int(np.argmax(q + noise * self.options.bonus / np.sqrt(1 + tries)))

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        q, tries = self.table(self.history.observations[-2])[:, self.state]
        self.state, _ = self.machine.step(self.state, label)
        future = 0 if terminated else self.table(observation)[0, self.state].max()
        q[action] += self.options.alpha * (reward + self.task.gamma * future - q[action])
        tries[action] += 1

    def policy(self) -> TablePolicy:
        rows = {observation: row for row, observation in enumerate(self.tables)}
        best = np.array([q.argmax(axis=1) for q, _ in self.tables.values()])
        return TablePolicy(self.machine, rows, best.reshape(-1, len(self.machine)).T)

    def save(self) -> Saved:
        return {'tables': [[key, table.copy()] for key, table in self.tables.items()]}

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self.adopt(hypothesis)
        self.tables = {as_observation(key): table for key, table in saved['tables']}


COUNT_BONUS = rm_learning.Method(Options, CountBonus, BatchInferrer)
