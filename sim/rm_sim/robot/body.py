"""A differential-drive base in a room. It has no ROS in it."""

import math
from dataclasses import dataclass
from random import Random

from rm_learning.machine import Edge, Guard, RewardMachine

Pose = tuple[float, float, float]

HALF_WIDTH, HALF_DEPTH = 3.0, 2.8
RADIUS = 0.2
STATIONS = {
    'dock': (-2.0, 0.0),
    'kitchen': (-0.6, 1.9),
    'shelf': (1.6, 1.2),
    'lab': (1.6, -1.2),
    'desk': (-0.6, -1.9),
}
TASK = RewardMachine(
    3,
    [
        Edge(0, Guard.parse('at_shelf'), 1),
        Edge(1, Guard.parse('at_desk'), 2),
        *(Edge(state, Guard.parse('at_dock'), 0, state == 2, ends=True) for state in range(3)),
    ],
)
"""Pick a parcel up at the shelf, deliver it to the desk, then dock. Docking ends the job."""

_TIME_STEP = 0.05
_TOP_SPEED, _TOP_TURN = 0.5, 1.5
_GOAL_TOLERANCE = _YAW_TOLERANCE = 0.25  # Nav2's defaults
_PASSING_REACH, _STANDING_REACH = 0.3, 0.55
_SECONDS_TO_EMPTY, _SECONDS_TO_FULL = 40_000, 600


@dataclass
class Errand:
    """A goal under way. It aborts at `give_up` metres short of its pose."""

    pose: Pose
    give_up: float = -1.0
    arrived: bool = False


class Body:
    """Follows its `errand` if it has one, and else holds its last velocity, as many bases do."""

    def __init__(self, seed: int = 0, failures: float = 0.0) -> None:
        (self.x, self.y), self.yaw = STATIONS['dock'], 0.0
        self.linear = self.angular = self.time = 0.0
        self.charge = 0.9
        self.errand: Errand | None = None
        self.station: str | None = 'dock'
        self.stage = TASK.initial
        self.rewards: list[float] = []
        self._chance, self._failures = Random(seed), failures

    def command(self, linear: float, angular: float) -> None:
        if math.isfinite(linear + angular):
            self.linear = max(-_TOP_SPEED, min(linear, _TOP_SPEED))
            self.angular = max(-_TOP_TURN, min(angular, _TOP_TURN))

    def go(self, pose: Pose) -> None:
        """Set out for a pose. One outside the room aborts at once; others may, half way."""
        self.errand, distance = Errand(pose), math.dist(pose[:2], (self.x, self.y))
        if not (abs(pose[0]) < HALF_WIDTH - RADIUS and abs(pose[1]) < HALF_DEPTH - RADIUS):
            self.errand.give_up = math.inf
        elif distance > 1 and self._chance.random() < self._failures:
            self.errand.give_up = distance / 2

    def put_on_dock(self) -> None:
        self.halt()
        (self.x, self.y), self.yaw = STATIONS['dock'], 0.0
        self.station, self.stage = 'dock', TASK.initial

    def roam(self) -> None:
        """Set out for some other station."""
        name = self._chance.choice([name for name in STATIONS if name != self.station])
        self.go((*STATIONS[name], 0.0))

    def halt(self) -> None:
        self.errand = None
        self.command(0.0, 0.0)

    def advance(self, seconds: float) -> None:
        steps = math.ceil(seconds / _TIME_STEP - 1e-9)
        for _ in range(steps):
            if self.errand:
                self._steer(self.errand)
            self._move(seconds / steps)
        self.time += seconds
        docked = self.station == 'dock'
        change = seconds / _SECONDS_TO_FULL if docked else -seconds / _SECONDS_TO_EMPTY
        self.charge = max(0.0, min(self.charge + change, 1.0))

    def _steer(self, errand: Errand) -> None:
        x, y, yaw = errand.pose
        distance = math.hypot(x - self.x, y - self.y)
        if not distance > errand.give_up:
            self.halt()
        elif distance > _GOAL_TOLERANCE:
            turn = math.remainder(math.atan2(y - self.y, x - self.x) - self.yaw, math.tau)
            self.command(2 * distance * (abs(turn) < 0.2), 4 * turn)
        elif abs(turn := math.remainder(yaw - self.yaw, math.tau)) > _YAW_TOLERANCE:
            self.command(0.0, 4 * turn)
        else:
            errand.arrived = True
            self.halt()

    def _move(self, seconds: float) -> None:
        self.yaw = math.remainder(self.yaw + self.angular * seconds, math.tau)
        x = self.x + self.linear * seconds * math.cos(self.yaw)
        y = self.y + self.linear * seconds * math.sin(self.yaw)
        if abs(x) < HALF_WIDTH - RADIUS and abs(y) < HALF_DEPTH - RADIUS:
            self.x, self.y = x, y
        if self.station and math.dist(STATIONS[self.station], (x, y)) < _STANDING_REACH:
            return
        reach = _PASSING_REACH if self.linear else _STANDING_REACH
        near = (name for name, at in STATIONS.items() if math.dist(at, (x, y)) < reach)
        if station := next(near, None):
            self.stage, reward = TASK.step(self.stage, [f'at_{station}'])
            self.rewards += [reward] * bool(reward)
        self.station = station
