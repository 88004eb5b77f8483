"""A point in a walled room, which observes its pose as real numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Point = tuple[float, float]
Wall = tuple[Point, Point]
Pose = NDArray[np.float32]

PLACES = 'a', 'b', 'c', 'd'
"""The first three are to be visited in order. The last does not matter."""

WALLS: dict[str, Sequence[Wall]] = {
    'none': [],
    'screen': [((0.5, 0.0), (0.5, 0.65))],
    'door': [((0.5, 0.0), (0.5, 0.4)), ((0.5, 0.6), (0.5, 1.0))],
    'zigzag': [((0.33, 0.0), (0.33, 0.7)), ((0.67, 0.3), (0.67, 1.0))],
}
"""Inner walls, which have no thickness, in a room of side 1."""

_SIDES = [((0, 0), (1, 0)), ((1, 0), (1, 1)), ((1, 1), (0, 1)), ((0, 1), (0, 0))]
_APART = 0.3  # The least distance between the start and the places' centres.


@dataclass
class PointRoom(gymnasium.Env[Pose, Any]):
    """Pays 1 and ends on reaching `c` after `b` after `a`. A move into a wall goes nowhere.

    Lengths are shares of the room's side.

    Attributes:
        layout: The seed that puts the places and the start.
        walls: A key of `WALLS`.
        heading: Whether the point faces one way, and how it observes that. Its actions are then
            forward, left and right; without one, they are steps in so many `directions`.
        box_actions: Whether an action is two numbers in [-1, 1]: a step, or a speed and a turn.
        noise: The deviation of a step or a turn, as a share of its size.
        radius: Of the places.
        scale: The room's side in the units of the observation, which begin at `offset`.
        limit: The step at which an episode is cut.
    """

    layout: int = 0
    walls: str = 'door'
    heading: Literal['angle', 'cos-sin'] | None = None
    box_actions: bool = False
    directions: int = 4
    stride: float = 0.06
    turn: float = math.pi / 6
    noise: float = 0.1
    radius: float = 0.08
    random_starts: bool = False
    scale: float = 1.0
    offset: float = 0.0
    limit: int = 300

    def __post_init__(self) -> None:
        self._walls = [*_SIDES, *WALLS[self.walls]]
        self.start, *centres = self._spots(np.random.default_rng(self.layout))
        self.places = dict(zip(PLACES, centres, strict=True))
        bounds = {None: [], 'angle': [math.pi], 'cos-sin': [1.0, 1.0]}[self.heading]
        self.observation_space = spaces.Box(
            np.array([self.offset] * 2 + [-bound for bound in bounds], np.float32),
            np.array([self.offset + self.scale] * 2 + bounds, np.float32),
        )
        self.action_space = (
            spaces.Box(-1, 1, (2,))
            if self.box_actions
            else spaces.Discrete(3 if self.heading else self.directions)
        )

    def _spots(self, random: np.random.Generator) -> list[Point]:
        """The start and the places: apart, and clear of the inner walls."""
        while True:
            spots = [(x, y) for x, y in random.uniform(0.1, 0.9, (1 + len(PLACES), 2)).tolist()]
            apart = all(math.dist(p, q) > _APART for i, p in enumerate(spots) for q in spots[:i])
            inner = WALLS[self.walls]
            if apart and all(abs(x - wall[0][0]) > 0.08 for x, _ in spots for wall in inner):
                return spots

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Pose, dict[str, Any]]:
        super().reset(seed=seed)
        self.position, self._angle, self._done, self._steps = self.start, 0.0, 0, 0
        if self.random_starts:
            x, y, turns = self.np_random.uniform(0.02, 0.98, 3).tolist()
            self.position, self._angle = (x, y), math.tau * (turns - 0.5)
        return self._pose(), {}

    def step(self, action: Any) -> tuple[Pose, float, bool, bool, dict[str, Any]]:
        east, north, turn = self._motion(action)
        slip = (self.noise * self.np_random.standard_normal(3)).tolist()
        (x, y), length = self.position, math.hypot(east, north)
        target = x + east + length * slip[0], y + north + length * slip[1]
        if not any(_crosses(self.position, target, *wall) for wall in self._walls):
            self.position = target
        self._angle = math.remainder(self._angle + turn * (1 + slip[2]), math.tau)
        self._steps += 1
        self._done += self._done < 3 and PLACES[self._done] in self._places_here()
        won = self._done == 3
        return self._pose(), float(won), won, not won and self._steps >= self.limit, {}

    def labeler(self, observation: Any, action: Any, pose: Any, info: Any) -> frozenset[str]:
        """The places in which the last step ended."""
        return self._places_here()

    def _places_here(self) -> frozenset[str]:
        here = self.position
        return frozenset(n for n, at in self.places.items() if math.dist(here, at) < self.radius)

    def _motion(self, action: Any) -> tuple[float, float, float]:
        """The step east and north, and the turn, that an action asks for."""
        if self.box_actions:
            first, second = np.clip(action, -1, 1).tolist()
            if not self.heading:
                return self.stride * first, self.stride * second, 0.0
        elif self.heading:
            first, second = ((1, 0), (0, 1), (0, -1))[action]
        else:
            first, second = 1, 0
        angle = self._angle if self.heading else math.tau * action / self.directions
        length = self.stride * first
        return length * math.cos(angle), length * math.sin(angle), self.turn * second

    def _pose(self) -> Pose:
        angle = self._angle
        facing = {None: [], 'angle': [angle], 'cos-sin': [math.cos(angle), math.sin(angle)]}
        position = [self.offset + self.scale * each for each in self.position]
        return np.array(position + facing[self.heading], np.float32)


def _crosses(start: Point, end: Point, one: Point, other: Point) -> bool:
    return (
        _side(one, other, start) * _side(one, other, end) <= 0
        and _side(start, end, one) * _side(start, end, other) <= 0
        and start != end
    )


def _side(start: Point, end: Point, point: Point) -> float:
    """Positive if `point` lies to the left of the line from `start` to `end`."""
    (x, y), (u, v) = start, end
    return (u - x) * (point[1] - y) - (v - y) * (point[0] - x)
