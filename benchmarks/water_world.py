"""WaterWorld, with the sizes of Toro Icarte et al. (2022): touch a red ball, then a green one."""

from typing import Any

import gymnasium
import numpy as np

COLOURS = 'red', 'green', 'blue', 'yellow', 'cyan', 'magenta'
SIDE, RADIUS, SPEED, TICK, LIMIT = 400.0, 15.0, 30.0, 0.1, 150
PUSHES = SPEED * np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (0, 0)])


class WaterWorld(gymnasium.Env):
    """Ball 0 is the agent, and there are two of each colour. All bounce off the walls.

    Each episode begins in another way, and is cut so soon that random actions finish one in five.
    """

    def __init__(self) -> None:
        self.action_space = gymnasium.spaces.Discrete(len(PUSHES))
        self.observation_space = gymnasium.spaces.Box(-2, 2, (52,), np.float64)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        random = self.np_random
        while True:
            places = random.uniform(2 * RADIUS, SIDE - RADIUS, (13, 2))
            if np.linalg.norm(places[1:] - places[0], axis=1).min() > 4 * RADIUS:
                break
        angles = random.uniform(0, 2 * np.pi, 13)
        self._places = places
        self._speeds = SPEED * np.column_stack([np.sin(angles), np.cos(angles)])
        self._speeds[0] = 0
        self._touching, self._red, self._steps = np.zeros(12, bool), False, 0
        return self._observation(), {}

    def step(self, action: int) -> tuple:
        places, speeds = self._places, self._speeds
        speeds[0] += PUSHES[action]
        speeds[0] *= min(1, 3 * SPEED / (np.linalg.norm(speeds[0]) or 1))
        places += TICK * speeds
        speeds[(places < RADIUS) | (places > SIDE - RADIUS)] *= -1
        places.clip(RADIUS, SIDE - RADIUS, places)
        before = self._touching
        self._touching = np.linalg.norm(places[1:] - places[0], axis=1) <= 2 * RADIUS
        met = {COLOURS[ball // 2] for ball in np.flatnonzero(self._touching & ~before)}
        won, self._red = self._red and 'green' in met, self._red or 'red' in met
        self._steps += 1
        return self._observation(), float(won), won, self._steps >= LIMIT, {'met': met}

    def labeler(self, observation: Any, action: int, next_observation: Any, info: dict) -> set:
        return info['met']

    def _observation(self) -> np.ndarray:
        places, speeds = self._places / SIDE, self._speeds / (4 * SPEED)
        others = np.hstack([places[1:] - places[0], speeds[1:] - speeds[0]])
        return np.concatenate([places[0], speeds[0] * 4 / 3, others.ravel()])
