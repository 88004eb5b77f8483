"""Velocity commands, as Twist or TwistStamped, on the safest topic that something listens to."""

from time import monotonic
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.node import Node

from rm_learning.robot.skills import Actions, TimedTwist
from rm_learning.ros.graph_node import resolve

NAV2_CHAIN = ('cmd_vel_nav', 'cmd_vel_smoothed', 'cmd_vel')
"""The inputs of Nav2's velocity smoother, of its collision monitor and of the base."""

_KINDS = {'geometry_msgs/msg/Twist': Twist, 'geometry_msgs/msg/TwistStamped': TwistStamped}
_DISCOVERY_SECONDS = 0.2
_ZEROS = 3  # A best-effort base may miss one.


class _Outlet:
    """One topic. `problem` says why no command would arrive."""

    def __init__(self, node: Node, topic: str, actions: Actions) -> None:
        self._node, self._name, self._actions = node, topic, actions
        self.topic = resolve(node, topic)
        self.problem = f'nothing subscribes to {self.topic}'
        self.ever_heard = False
        self.publisher: Any = None

    def send(self, command: Twist) -> None:
        if not self.publisher:
            return
        if self.publisher.msg_type is TwistStamped:
            command = TwistStamped(twist=command)
            command.header.stamp = self._node.get_clock().now().to_msg()
            command.header.frame_id = self._actions.base_frame
        self.publisher.publish(command)

    def connect(self) -> str:
        listeners = self._node.get_subscriptions_info_by_topic(self._name)
        heard = sorted({listener.topic_type for listener in listeners})
        stamped = self._actions.stamped
        allowed = list(_KINDS) if stamped == 'auto' else [list(_KINDS)[stamped]]
        fitting = [kind for kind in allowed if kind in heard]
        self.ever_heard |= bool(heard)
        if not heard:
            return f'nothing subscribes to {self.topic}'
        if len(fitting) != 1:
            return (
                f'{self.topic} is read as {" and ".join(heard)}, and actions.stamped is '
                f'{str(stamped).lower()}: set it to true for TwistStamped or false for Twist'
            )
        kind = _KINDS[fitting[0]]
        if not (self.publisher and self.publisher.msg_type is kind):
            if self.publisher:
                self._node.destroy_publisher(self.publisher)
            self.publisher = self._node.create_publisher(kind, self._name, 10)
        if self.publisher.get_subscription_count():
            return ''
        return f'the subscriber of {self.topic} has not connected; does it ask for latching?'


class Velocity:
    """Publishes only while it moves the robot or stops it, so teleoperation works in between.

    Call `poll` on every tick. Commands enter Nav2's chain as early as anything has ever listened,
    so a collision monitor that dies is a fault, and is not bypassed.
    """

    def __init__(self, node: Node, actions: Actions) -> None:
        chain = [actions.cmd_vel] if actions.cmd_vel else NAV2_CHAIN
        self._outlets = [_Outlet(node, topic, actions) for topic in chain]
        self._command: Twist | None = None
        self._held: _Outlet | None = None
        self._zeros: dict[_Outlet, int] = {}
        self._next_discovery = self._zeros_until = 0.0

    @property
    def topics(self) -> list[str]:
        return [outlet.topic for outlet in self._outlets]

    @property
    def problem(self) -> str:
        return self._entry.problem

    @property
    def held_topic(self) -> str:
        """Where a twist of ours may still be in force, if anywhere."""
        return self._held.topic if self._held else ''

    @property
    def busy(self) -> bool:
        return bool(self._held or self._zeros)

    @property
    def _entry(self) -> _Outlet:
        return next((each for each in self._outlets if each.ever_heard), self._outlets[-1])

    def start(self, twist: TimedTwist) -> None:
        """Each `repeat` from now on sends this command."""
        self._command = command = Twist()
        command.linear.x, command.linear.y = twist.linear, twist.lateral
        command.angular.z = twist.angular
        self._held, self._zeros = self._entry, {}

    def take_over(self, topic: str, seconds: float) -> None:
        """Another process may have left a twist in force on `topic`. Zeros last `seconds`."""
        self._zeros_until = monotonic() + seconds
        self._held = next((each for each in self._outlets if each.topic == topic), None)

    def stop(self, at_once: bool) -> None:
        """Send zero, now and on the next ticks. `at_once` also tells the base, unsmoothed."""
        self._command = None
        outlets = self._outlets if at_once else [self._held or self._entry]
        self._zeros = dict.fromkeys(outlets, _ZEROS)
        self._send_zeros()

    def poll(self) -> None:
        if monotonic() >= self._next_discovery:
            self._next_discovery = monotonic() + _DISCOVERY_SECONDS
            for outlet in self._outlets:
                outlet.problem = outlet.connect()
        self._send_zeros()

    def repeat(self) -> None:
        if self._command and self._held:
            self._held.send(self._command)

    def flush(self) -> None:
        for outlet in self._outlets:
            if outlet.publisher:
                outlet.publisher.wait_for_all_acked(Duration(nanoseconds=300_000_000))

    def _send_zeros(self) -> None:
        """A twist is over only once zeros have gone to a listener, at its topic or beyond it."""
        for outlet in list(self._zeros):
            outlet.send(Twist())
            unheard = outlet.problem and outlet is self._held
            self._zeros[outlet] -= not unheard and monotonic() >= self._zeros_until
            if not self._zeros[outlet]:
                del self._zeros[outlet]
                if not outlet.problem and self._held and self._reaches(outlet, self._held):
                    self._held = None

    def _reaches(self, outlet: _Outlet, held: _Outlet) -> bool:
        return outlet is held or (outlet is self._outlets[-1] and bool(held.problem))
