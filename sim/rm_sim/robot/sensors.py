"""The mock robot's readings as ROS messages, with noise and a real scanner's bad returns."""

import math
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import BatteryState, LaserScan
from std_msgs.msg import Float32

from rm_learning.compiled import Floats
from rm_sim.robot.body import HALF_DEPTH, HALF_WIDTH, Body

FRAME = 'odom'
BEAMS = np.linspace(-math.pi, math.pi, 90, endpoint=False)
RANGE_MIN, RANGE_MAX = 0.12, 5.0
_AMCL_METRES, _AMCL_RADIANS = 0.25, 0.2  # AMCL's defaults: it is silent until the robot has moved.


class SensorTopic(NamedTuple):
    """A topic's message type, its period in seconds (0 for events), and its QoS."""

    kind: Any
    period: float
    reliable: bool = True
    latched: bool = False


CHANNELS = {
    'odom': SensorTopic(Odometry, 0.05),
    'scan': SensorTopic(LaserScan, 0.2, reliable=False),
    'battery_state': SensorTopic(BatteryState, 1.0),
    'amcl_pose': SensorTopic(PoseWithCovarianceStamped, 0, latched=True),
    'reward': SensorTopic(Float32, 0),
}


def stamp_of(seconds: float) -> Time:
    whole, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return Time(sec=whole, nanosec=nanoseconds)


def _place(pose: Any, x: float, y: float, yaw: float) -> None:
    pose.position.x, pose.position.y = x, y
    pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)


class Sensors:
    """Each message is valid until the next of its topic, which reuses it."""

    def __init__(self, body: Body, seed: int) -> None:
        self._body, self._noise = body, np.random.default_rng(seed)
        self._due = dict.fromkeys(('odom', 'scan', 'battery_state'), 0.0)
        self._odometry = Odometry(child_frame_id='base_link')
        self._odometry.header.frame_id = FRAME
        self._scan = LaserScan(
            angle_min=BEAMS[0].item(),
            angle_max=BEAMS[-1].item(),
            angle_increment=math.tau / len(BEAMS),
            range_min=RANGE_MIN,
            range_max=RANGE_MAX,
        )
        self._scan.header.frame_id = 'base_link'
        self._battery = BatteryState(present=True)
        self._localised = math.inf, math.inf, 0.0

    def read(self, time: float, stamp: Time) -> Iterator[tuple[str, Any]]:
        """The topics that are due at `time`, each with its message."""
        body = self._body
        for topic, due in self._due.items():
            if time >= due:
                self._due[topic] = time + CHANNELS[topic].period * 0.99
                message = getattr(self, f'_read_{topic}')()
                message.header.stamp = stamp
                yield topic, message
        x, y, yaw = self._localised
        turned = abs(math.remainder(body.yaw - yaw, math.tau))
        if math.dist((x, y), (body.x, body.y)) > _AMCL_METRES or turned > _AMCL_RADIANS:
            self._localised = body.x, body.y, body.yaw
            estimate = PoseWithCovarianceStamped()
            estimate.header.frame_id, estimate.header.stamp = 'map', stamp
            _place(estimate.pose.pose, *self._localised)
            yield 'amcl_pose', estimate
        while body.rewards:
            yield 'reward', Float32(data=body.rewards.pop(0))

    def ranges(self) -> Floats:
        """The distance to the wall along each beam."""
        body = self._body
        along, across = np.cos(BEAMS + body.yaw) + 1e-12, np.sin(BEAMS + body.yaw) + 1e-12
        to_end = (np.copysign(HALF_WIDTH, along) - body.x) / along
        to_side = (np.copysign(HALF_DEPTH, across) - body.y) / across
        ranges: Floats = np.minimum(to_end, to_side) + self._noise.normal(0, 0.01, len(BEAMS))
        ranges[ranges > RANGE_MAX] = math.inf
        ranges[self._noise.integers(len(BEAMS), size=2)] = 0.0, math.nan
        return ranges

    def _read_odom(self) -> Odometry:
        body, pose, twist = self._body, self._odometry.pose.pose, self._odometry.twist.twist
        _place(pose, *self._noise.normal((body.x, body.y, body.yaw), 0.01).tolist())
        twist.linear.x, twist.angular.z = body.linear, body.angular
        return self._odometry

    def _read_scan(self) -> LaserScan:
        self._scan.ranges = array('f', self.ranges().tolist())
        return self._scan

    def _read_battery_state(self) -> BatteryState:
        share = self._body.charge + self._noise.normal(0, 0.002)
        self._battery.percentage = max(0.0, min(share, 1.0))
        self._battery.voltage = 10.5 + 2.1 * self._battery.percentage
        return self._battery
