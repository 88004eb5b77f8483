"""Small environments with the habits that users' environments have."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces


class Treadmill(gymnasium.Env):
    """One state and one action, which pays 1. It never ends by itself."""

    action_space = spaces.Discrete(1)
    observation_space = spaces.MultiDiscrete([1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.int64), {}

    def step(self, action):
        return np.zeros(1, np.int64), 1, False, False, {}


def array_labeler(observation, action, next_observation, info):
    return [next_observation.dtype.name]


class Corridor(gymnasium.Env):
    """Fetch the key in cell 0, then reach cell 4. Actions are -1 (left), 0 and 1 (right)."""

    action_space = spaces.Discrete(3, start=-1)
    observation_space = spaces.Discrete(5)

    def __init__(self):
        self.steps, self.seeds = 0, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeds.append(seed)
        self.cell, self.has_key, self.age = self.start(), False, 0
        return self.cell, {}

    def start(self):
        return 2

    def pay(self):
        return 1

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        self.age += 1
        self.cell = min(4, max(0, self.cell + int(action)))
        self.has_key |= self.cell == 0
        done = self.has_key and self.cell == 4
        return self.cell, self.pay() if done else 0, done, self.age >= 40, {}


def corridor_labeler(observation, action, next_observation, info):
    return {0: {'key'}, 4: {'door'}}.get(next_observation, set())


class Unseeded(Corridor):
    def start(self):
        return random.SystemRandom().choice([1, 2, 3])


class Shrinking(Corridor):
    def pay(self):
        return 1 - 0.9 * self.age / 40


class ResetsItself(Corridor):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        if terminated or truncated:
            info = {'final_obs': observation}
            observation, _ = self.reset()
        return observation, reward, terminated, truncated, info
