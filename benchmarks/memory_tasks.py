"""Two standard tests of memory, besides the LRM paper's worlds."""

import random

import gymnasium

from rm_learning.experiments.run import Run


class TMaze(gymnasium.Env):
    """A sign at the start says which way to turn at the far end. The cells between look alike.

    The actions are up, right, down and left. The right turn pays 4; a wrong one or a wall, -0.1.
    """

    observation_space = action_space = gymnasium.spaces.Discrete(4)

    def __init__(self, length: int) -> None:
        self.length = length

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        self.sign, self.cell, self.age = random.Random(seed).randrange(2), 0, 0
        return self.sign, {}

    def step(self, action: int) -> tuple:
        self.age += 1
        if self.cell == self.length and action % 2 == 0:
            return 3, 4.0 if action == 2 * self.sign else -0.1, True, False, {}
        before, self.cell = self.cell, min(self.length, max(0, self.cell + (0, 1, 0, -1)[action]))
        seen = {0: self.sign, self.length: 3}.get(self.cell, 2)
        return seen, -0.1 * (self.cell == before), False, self.age >= 10 * self.length, {}

    def labeler(self, observation: int, action: int, next_observation: int, info: dict) -> set:
        if observation < 2 or next_observation < 2:
            return {('go_up', 'go_down')[min(observation, next_observation)]}
        return {'junction'} if next_observation == 3 else set()


class Echo(gymnasium.Env):
    """Name the suit that was shown `lag` cards ago, 50 times. Each answer pays 1 or -1."""

    observation_space = action_space = gymnasium.spaces.Discrete(4)

    def __init__(self, lag: int) -> None:
        self.lag = lag

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        self.suits, self.shown = random.Random(seed).choices(range(4), k=52 + self.lag), 0
        return self.suits[0], {}

    def step(self, action: int) -> tuple:
        asked, self.shown = self.shown - self.lag, self.shown + 1
        reward = 0.0 if asked < 1 else 1.0 if action == self.suits[asked] else -1.0
        return self.suits[self.shown], reward, asked == 50, False, {}

    def labeler(self, observation: int, action: int, next_observation: int, info: dict) -> set:
        return {f'suit_{next_observation}'}


def prizes(env: TMaze | Echo, run: Run, episodes: int = 40) -> float:
    """The steps of a fresh episode on which the greedy policy is paid, on average."""
    agent, paid = run.agent(), 0
    for seed in range(episodes):
        observation, over = env.reset(seed=1_000_000 + seed)[0], False
        agent.reset(observation)
        while not over:
            before, action = observation, agent.act()
            observation, reward, terminated, truncated, info = env.step(action)
            agent.observe(observation, env.labeler(before, action, observation, info))
            paid, over = paid + (reward > 0), terminated or truncated
    return paid / episodes
