"""Tiny tasks that need a memory."""

import random

import gymnasium
from gymnasium import spaces

from rm_learning.machine import Trace


class CueCorridor(gymnasium.Env):
    """Cell 0 shows a cue. In cell 4, action 2 or 3 ends the episode, and should match the cue.

    With `honesty` below 1, the reward is sometimes the other one.
    """

    action_space = spaces.Discrete(4)
    observation_space = spaces.Discrete(5)

    def __init__(self, honesty=1.0, noise=0.0):
        self.honesty, self.noise = honesty, noise

    def reset(self, *, seed=None, options=None):
        self.random = random.Random(seed)
        self.cell, self.cue, self.age = 2, self.random.randrange(2), 0
        return self.cell, {}

    def step(self, action):
        self.age += 1
        if self.cell == 4 and action >= 2:
            right = (action - 2 == self.cue) == (self.random.random() < self.honesty)
            reward = (1 if right else -1) + self.noise * self.random.random()
            return 4, reward, True, False, {'label': [f'door_{action - 2}']}
        self.cell = min(4, max(0, self.cell + (-1, 1, 0, 0)[action]))
        label = [f'cue_{self.cue}'] if self.cell == 0 else []
        return self.cell, 0, False, self.age >= 50, {'label': label}

    def labeler(self, observation, action, next_observation, info):
        return info['label']


class LeverCorridor(CueCorridor):
    """A door between cells 3 and 4 opens once cell 0 is visited. No label tells of passing it."""

    def step(self, action):
        self.age += 1
        self.pulled = self.age > 1 and (self.pulled or self.cell == 0)
        self.cell = min(4 if self.pulled else 3, max(0, self.cell + (-1, 1, 0, 0)[action]))
        return self.cell, 0, False, self.age >= 30, {'label': ['lever'] * (self.cell == 0)}


def play(env, choose, seed):
    """One episode, in which `choose` is an agent or a function of nothing."""
    observation, _ = env.reset(seed=seed)
    agent = None if callable(choose) else choose
    if agent:
        agent.reset(observation)
    observations, steps, over = [observation], [], False
    while not over:
        action = agent.act() if agent else choose()
        observation, reward, terminated, truncated, info = env.step(action)
        if agent:
            agent.observe(observation, info['label'])
        observations.append(observation)
        steps.append((frozenset(info['label']), float(reward), action))
        over = terminated or truncated
    labels, rewards, actions = zip(*steps, strict=True)
    return Trace(labels, rewards, terminated, frozenset(), tuple(observations), actions)


def random_traces(env, episodes, seed=0):
    choices = random.Random(seed)
    return [play(env, lambda: choices.randrange(4), episode) for episode in range(episodes)]


def mean_return(env, run, episodes=50):
    returns = [sum(play(env, run.agent(), 10_000 + seed).rewards) for seed in range(episodes)]
    return sum(returns) / episodes
