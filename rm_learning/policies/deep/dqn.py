"""The double DQN actor that every q-network method is built on."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rm_learning.machine import Label, Observation, Trace
from rm_learning.policies.contract import Actor, Hypothesis, Saved, Task
from rm_learning.policies.deep.device import open_device
from rm_learning.policies.deep.inputs import Encoder, Memory
from rm_learning.policies.deep.networks import DoubleQ, Networks
from rm_learning.policies.deep.options import DqnOptions
from rm_learning.policies.deep.replay import Lesson, ReplayBuffer
from rm_learning.policies.history import History


class DoubleDqn(Actor):
    """Epsilon-greedy double DQN on whatever a subclass remembers of the episode.

    The replay buffer is always the end of the history, read under the present hypothesis. So a
    new hypothesis learns from old experience, and a checkpoint need not hold the buffer.
    """

    def __init__(self, task: Task, history: History, options: DqnOptions) -> None:
        self.task, self.history, self.options = task, history, options
        self.encoder = Encoder(task.features)
        self.device = open_device(options.device)
        self.random = np.random.default_rng(task.seed)
        self.learning = False  # Until then it acts at random.
        self._age = 0

    @abstractmethod
    def new_memory(self) -> Memory:
        """The memory that the networks read."""

    def lesson(
        self, network: int, previous: Label, label: Label, reward: float, terminated: bool
    ) -> Lesson:
        """What a step from `previous` to `label`, taken by `network`, teaches each network."""
        return np.array([[0, reward, 0 if terminated else self.task.gamma, 1]], np.float32)

    def adopt(self, hypothesis: Hypothesis) -> None:
        self.learning = True
        self.renew(self.new_networks())
        self.reread()

    def new_networks(self) -> Networks:
        """Untrained networks of the size that the memory needs."""
        memory, options = self.new_memory(), self.options
        sizes = [memory.width, *[options.units] * options.layers, self.task.actions]
        networks = Networks(memory.networks, sizes, self.device)
        networks.randomise(self.random)
        return networks

    def renew(self, networks: Networks) -> None:
        """Train `networks` from now on."""
        self.q = DoubleQ(networks, self.options.learning_rate, self.options.target_every)
        self._age = 0

    def reread(self) -> None:
        """Fill a new replay buffer from the history, and find the memory's present state."""
        self._memory = self.new_memory()
        self._replay = ReplayBuffer(
            self.options.replay, self._memory, self.task.actions, self.device
        )
        self._lesson = lru_cache(maxsize=4096)(self.lesson)
        self._read = 0
        history = self.history
        for trace in (*_last(history.episodes, self.options.replay), history.current()):
            if trace.observations:
                self._start(trace.observations[0], trace.initial_label)
            steps = zip(trace.actions, trace.observations[1:], trace.rewards, strict=False)
            for t, (action, observation, reward) in enumerate(steps):
                ended = trace.terminated and t + 1 == len(trace)
                self._store(action, observation, trace.labels[t], reward, ended)
        self._episode = len(history.episodes)

    def begin(self, observation: Observation, label: Label) -> None:
        if self._read and self._episode == len(self.history.episodes):
            self.reread()  # The last episode was discarded.
        self._episode = len(self.history.episodes)
        self._start(observation, label)

    def act(self) -> int:
        untrained = not self.learning or self._age < self.options.random_steps
        if untrained or self.random.random() < self.options.epsilon:
            return int(self.random.random() * self.task.actions)
        allowed = self.history.allowed.get(self.history.observations[-1])
        return int(self.q.online.greedy([self._inputs], allowed)[self._memory.network])

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        self._store(action, observation, label, reward, terminated)
        self._age += self.learning
        options = self.options
        if self._age > options.random_steps and self._age % options.train_every == 0:
            self.q.update(self._replay.sample(options.minibatch, self.random))

    def _start(self, observation: Observation, label: Label) -> None:
        self._inputs, self._label = self._memory.reset(observation, label), label
        self._read = 0

    def _store(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        lesson = self._lesson(self._memory.network, self._label, label, reward, terminated)
        after = self._memory.observe(observation, label)
        self._replay.add(self._inputs, action, after, lesson)
        self._inputs, self._label = after, label
        self._read += 1

    def save(self) -> Saved:
        return {'q': self.q.save(), 'age': self._age, 'random': self.random.bit_generator.state}

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self.adopt(hypothesis)
        self.q.restore(saved['q'])
        self._age, self.random.bit_generator.state = saved['age'], saved['random']


def _last(episodes: Sequence[Trace], steps: int) -> Sequence[Trace]:
    """The fewest last episodes that hold `steps` steps, or else all."""
    first = len(episodes)
    while first and steps > 0:
        first -= 1
        steps -= len(episodes[first].actions)
    return episodes[first:]
