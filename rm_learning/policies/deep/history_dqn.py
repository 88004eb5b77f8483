"""The DDQN baseline: one network that sees the recent past, and no machine."""

from collections.abc import Callable

from rm_learning.machine import Label, Mask, Observation
from rm_learning.policies.contract import Agent, ChoosingAgent, Hypothesis, Policy, Saved, Task
from rm_learning.policies.deep.dqn import DoubleDqn
from rm_learning.policies.deep.inputs import LabelWindow, Memory, ObservationWindow
from rm_learning.policies.deep.networks import Networks
from rm_learning.policies.deep.options import HistoryDqnOptions
from rm_learning.policies.history import History


class HistoryDqn(DoubleDqn):
    """Double DQN on a window of labels (the JIRP paper) or of observations (the LRM paper)."""

    options: HistoryDqnOptions

    def __init__(self, task: Task, history: History, options: HistoryDqnOptions) -> None:
        super().__init__(task, history, options)
        self._labels: list[Label] = []

    def new_memory(self) -> Memory:
        return self._window(self._labels)

    def _window(self, labels: list[Label]) -> Memory:
        if self.options.memory == 'labels':
            return LabelWindow(self.encoder, self.options.window, labels)
        return ObservationWindow(self.encoder, self.options.window)

    def policy(self) -> Policy:
        labels = list(self._labels)
        return _WindowPolicy(self.q.online.copy(), lambda: self._window(list(labels)))

    def save(self) -> Saved:
        return super().save() | {'labels': [sorted(label) for label in self._labels]}

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._labels = list(map(frozenset, saved['labels']))
        super().restore(saved, hypothesis)


class _WindowPolicy(Policy):
    def __init__(self, networks: Networks, new_memory: Callable[[], Memory]) -> None:
        self._networks, self._new_memory = networks, new_memory

    def agent(self) -> Agent:
        return _WindowAgent(self._networks, self._new_memory())


class _WindowAgent(ChoosingAgent):
    def __init__(self, networks: Networks, memory: Memory) -> None:
        self._networks, self._memory = networks, memory

    def reset(self, observation: Observation, label: Label) -> None:
        self._inputs = self._memory.reset(observation, label)

    def choose(self, allowed: Mask | None) -> int:
        return int(self._networks.greedy([self._inputs], allowed))

    def observe(self, observation: Observation, label: Label) -> None:
        self._inputs = self._memory.observe(observation, label)
