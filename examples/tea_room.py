"""LRM on an environment of your own: a tea room whose waiter has to remember.

A guest orders one of three teas, and says so only while the waiter is at the table. The waiter
must switch the kettle on, fetch that tea and bring it back. It sees its cell and what is in the
pot, but neither the order nor whether the kettle is on. A wrong or cold tea costs 1, and the
right one pays 1.

    m . . . g        g, b, m: green, black and mint tea
    . # . # .        K: the kettle
    . . S . K        T: the table
    . # . # .        S: the start
    T . . . b
"""

import gymnasium

import rm_learning
from rm_learning.experiments.run import Run

PLACES = {(0, 0): 'mint', (0, 4): 'green', (4, 4): 'black', (2, 4): 'kettle', (4, 0): 'table'}
PILLARS = {(1, 1), (1, 3), (3, 1), (3, 3)}
TEAS = {'green': 1, 'black': 2, 'mint': 3}
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class TeaRoom(gymnasium.Env):
    """The observation is the row, the column and the tea in the pot. One move in ten fails."""

    observation_space = gymnasium.spaces.MultiDiscrete([5, 5, 4])
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self.cell, self.hot, self.pot = (2, 2), False, 0
        self.order = list(TEAS)[self.np_random.integers(len(TEAS))]
        return (*self.cell, self.pot), {}

    def step(self, action: int) -> tuple:
        cell = self.cell[0] + MOVES[action][0], self.cell[1] + MOVES[action][1]
        free = min(cell) >= 0 and max(cell) < 5 and cell not in PILLARS
        if free and self.np_random.random() >= 0.1:
            self.cell = cell
        place = PLACES.get(self.cell)
        self.hot |= place == 'kettle'
        self.pot = TEAS.get(place, self.pot)
        observation = *self.cell, self.pot
        if place != 'table':
            return observation, 0.0, False, False, {}
        if not self.pot:
            return observation, 0.0, False, False, {'heard': self.order}
        right = self.hot and self.pot == TEAS[self.order]
        return observation, 1.0 if right else -1.0, True, False, {}


def labeler(observation: tuple, action: int, next_observation: tuple, info: dict) -> set[str]:
    if 'heard' in info:
        return {f'order_{info["heard"]}'}
    place = PLACES.get(tuple(next_observation[:2]))
    return {place} if place else set()


def make() -> gymnasium.Env:
    return gymnasium.wrappers.TimeLimit(TeaRoom(), 100)


def served(run: Run, episodes: int = 200) -> float:
    """The share of fresh episodes in which the greedy policy brings the right tea."""
    env, agent, right = make(), run.agent(), 0
    for seed in range(episodes):
        observation, _ = env.reset(seed=1_000_000 + seed)
        agent.reset(observation)
        over = False
        while not over:
            action, before = agent.act(), observation
            observation, reward, terminated, truncated, info = env.step(action)
            agent.observe(observation, labeler(before, action, observation, info))
            over = terminated or truncated
        right += reward > 0
    return right / episodes


if __name__ == '__main__':
    run = rm_learning.train(make(), labeler, method='lrm', steps=50_000)
    print(run.machine)
    print(f'the right tea in {served(run):.0%} of episodes')
