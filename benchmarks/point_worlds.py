"""Point worlds whose conventions differ from those of `rm_sim.points`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import gymnasium
import numpy as np
from gymnasium import spaces

NAMES = 'red', 'green', 'blue'


@dataclass
class Hall(gymnasium.Env):
    """Pays 1 and ends after the three discs in order, among boxes that block or deflect moves.

    Lengths are shares of the `width`; the observation is in its units, from `corner`.

    Attributes:
        moves: How many directions there are. With a `heading`, how many turns make a circle.
        heading: The least angle that is observed, or 'waves' for its sine and cosine.
        arcs: Whether turning also moves forward.
        slip: The chance that a random action is taken instead.
        noise: The deviation of a move along each axis, as a share of its length.
        walls: What a move into a box does: nothing, `slide` along it, or `stop` at it.
        lasting: Whether a disc's label holds all the while, or only on entering.
        lamp: Whether the observation is a Dict that also says if the first disc has been met.
    """

    layout: int = 0
    width: float = 10.0
    depth: float = 1.0
    corner: tuple[float, float] = (0.0, 0.0)
    moves: float = 4
    stride: float = 0.05
    heading: float | Literal['waves'] | None = None
    arcs: bool = False
    slip: float = 0.0
    noise: float = 0.0
    walls: Literal['block', 'slide', 'stop'] = 'block'
    thickness: float = 0.06
    radius: float = 0.07
    random_starts: bool = False
    lasting: bool = True
    lamp: bool = False
    step_cost: float = 0.0
    limit: int = 250
    dtype: type = np.float64

    def __post_init__(self) -> None:
        random, half, depth = np.random.default_rng(self.layout), self.thickness / 2, self.depth
        x, y, reach = random.uniform((0.35, 0.35, 0.55), (0.5, 0.65, 0.75))
        self._boxes = [(x - half, -1, x + half, reach * depth)]
        self._boxes += [(0.72, y * depth - half, 2, y * depth + half)]
        self._spots = []
        while len(self._spots) < 4:
            spot = self._anywhere(random, 0.07)
            apart = all(math.dist(spot, other) > 0.3 * depth for other in self._spots)
            self._spots += [spot] * apart
        size = 2 + (self.heading is not None) + (self.heading == 'waves')
        pose = spaces.Box(-np.inf, np.inf, (size,), self.dtype)
        both = spaces.Dict(lamp=spaces.Discrete(2), pose=pose)
        self.observation_space = both if self.lamp else pose
        self.action_space = spaces.Discrete(self.moves if self.heading is None else 3)

    def _is_free(self, x: float, y: float, margin: float = 0.0) -> bool:
        inside = margin <= x <= 1 - margin and margin <= y <= self.depth - margin
        return inside and not any(
            left - margin < x < right + margin and low - margin < y < high + margin
            for left, low, right, high in self._boxes
        )

    def _anywhere(self, random: np.random.Generator, margin: float) -> Sequence[float]:
        while not self._is_free(*(spot := random.uniform(0, (1, self.depth)).tolist()), margin):
            pass
        return spot

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        self._at, self._angle, self._done, self._steps = self._spots[3], 0.0, 0, 0
        if self.random_starts:
            self._at = self._anywhere(self.np_random, 0.01)
            self._angle = self.np_random.uniform(0, math.tau)
        self._discs = set()
        return self._observation(), {}

    def step(self, action: int) -> tuple:
        if self.np_random.random() < self.slip:
            action = self.np_random.integers(self.action_space.n)
        angle, length = math.tau * action / self.moves, self.stride
        if self.heading is not None:
            self._angle = angle = self._angle + (action - 1) * math.tau / self.moves
            length *= action == 1 or self.arcs
        east, north = (
            self.np_random.normal((math.cos(angle), math.sin(angle)), self.noise) * length
        )
        for shift in [(east, 0), (0, north)] if self.walls == 'slide' else [(east, north)]:
            self._move(*shift)
        near = (math.dist(self._at, spot) < self.radius for spot in self._spots)
        before, self._discs = self._discs, {name for name in NAMES if next(near)}
        label = self._discs if self.lasting else self._discs - before
        self._done += NAMES[self._done] in label
        self._steps += 1
        won, cut = self._done == 3, self._steps >= self.limit
        return self._observation(), won - self.step_cost, won, cut and not won, {'label': label}

    def _move(self, east: float, north: float) -> None:
        start = x, y = self._at
        for share in range(1, 11):
            if not self._is_free(*(spot := (x + east * share / 10, y + north * share / 10))):
                self._at = self._at if self.walls == 'stop' else start
                return
            self._at = spot

    def _observation(self) -> object:
        pose = [low + self.width * at for low, at in zip(self.corner, self._at, strict=True)]
        if self.heading == 'waves':
            pose += [math.sin(self._angle), math.cos(self._angle)]
        elif self.heading is not None:
            pose += [(self._angle - self.heading) % math.tau + self.heading]
        pose = np.array(pose, self.dtype)
        return {'lamp': int(self._done > 0), 'pose': pose} if self.lamp else pose

    def labeler(self, before: object, action: int, after: object, info: dict) -> set[str]:
        return info['label']


class MountainCar(gymnasium.Wrapper):
    """Gymnasium's own, with its costs, and with the flag declared a success."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make('MountainCar-v0'))

    def step(self, action: int) -> tuple:
        observation, reward, ended, cut, info = self.env.step(action)
        return observation, reward, ended, cut, {'is_success': ended} if ended or cut else info

    @staticmethod
    def labeler(before: object, action: int, after: Sequence[float], info: dict) -> set[str]:
        return {'flag'} if after[0] >= 0.5 else set()
