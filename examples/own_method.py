"""A method of your own: the JIRP paper's inference, with q-values replayed from old episodes.

Run `rm-learning train vehicle --method examples/own_method.py:REPLAY`, or name it in a sweep.
"""

import random
from collections import defaultdict
from itertools import accumulate

import numpy as np
from pydantic import Field

import rm_learning
from rm_learning.machine.trace_files import as_observation
from rm_learning.methods.jirp_paper import BatchInferrer, BatchOptions
from rm_learning.policies.contract import Actor, TablePolicy


class Options(BatchOptions):
    """Each field is a setting that `--set` and sweep files take."""

    alpha: float = Field(0.5, gt=0, le=1, description='Step size of the update.')
    epsilon: float = Field(0.3, ge=0, le=1, description='Share of random actions.')


class ReplayActor(Actor):
    """Learns from each episode backwards, and from all of them again under a new machine."""

    def __init__(self, task, history, options):
        self.task, self.history, self.options = task, history, options
        self.machine = None
        self.q = defaultdict(lambda: np.zeros((len(self.machine), task.actions)))

    def adopt(self, hypothesis):
        if hypothesis.machine != self.machine:
            self.machine = hypothesis.machine
            self.q.clear()
            for trace in self.history.episodes:
                self.replay(trace)
        self.state = self.machine.state_after(self.history.labels)

    def replay(self, trace):
        step, start = self.machine.step, self.machine.initial
        states = list(accumulate(trace.labels, lambda u, label: step(u, label)[0], initial=start))
        rows = [self.q[o][u] for o, u in zip(trace.observations, states, strict=True)]
        for t in reversed(range(len(trace))):
            ended = trace.terminated and t == len(trace) - 1
            target = trace.rewards[t] + (0 if ended else self.task.gamma * rows[t + 1].max())
            rows[t][trace.actions[t]] += self.options.alpha * (target - rows[t][trace.actions[t]])

    def begin(self, observation, label):
        self.state = self.machine.initial
        for trace in self.history.episodes[-1:]:
            self.replay(trace)

    def act(self):
        # Seeded by the step, so a resumed run needs no stored generator.
        chance = random.Random(self.task.seed << 40 | self.history.steps)
        values = self.q[self.history.observations[-1]][self.state]
        if chance.random() < self.options.epsilon or not values.any():
            return chance.randrange(self.task.actions)
        return int(values.argmax())

    def observe(self, action, observation, label, reward, terminated):
        self.state, _ = self.machine.step(self.state, label)

    def policy(self):
        rows = {observation: row for row, observation in enumerate(self.q)}
        best = np.array([values.argmax(axis=1) for values in self.q.values()])
        return TablePolicy(self.machine, rows, best.reshape(-1, len(self.machine)).T)

    def save(self):
        return {'q': [[observation, values.copy()] for observation, values in self.q.items()]}

    def restore(self, saved, hypothesis):
        self.machine = hypothesis.machine
        self.q.update({as_observation(key): values for key, values in saved['q']})
        self.adopt(hypothesis)


REPLAY = rm_learning.Method(Options, ReplayActor, BatchInferrer)
