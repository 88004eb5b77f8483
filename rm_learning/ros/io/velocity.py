"""Velocity commands, as Twist or TwistStamped: whichever the base listens to."""

from collections.abc import Callable, Generator
from time import monotonic
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.node import Node

from rm_learning.robot.skills import Actions, TimedTwist
from rm_learning.ros.graph_node import resolve

_KINDS = {'geometry_msgs/msg/Twist': Twist, 'geometry_msgs/msg/TwistStamped': TwistStamped}
_DISCOVERY_SECONDS = 0.2
_ZEROS = 3  # A best-effort base may miss one.


class Base:
    """Publishes only while it moves the robot or stops it, so teleoperation works in between.

    Call `poll` on every tick. `problem` says why no command would arrive.
    """

    def __init__(self, node: Node, actions: Actions) -> None:
        self._node, self._actions = node, actions
        self.topic = resolve(node, actions.cmd_vel)
        self.problem = f'nothing subscribes to {self.topic}'
        self.moving = False
        self._publisher: Any = None
        self._zeros = 0
        self._next_discovery = 0.0

    @property
    def busy(self) -> bool:
        return self.moving or self._zeros > 0

    def poll(self) -> None:
        if self._zeros:
            self._zeros -= 1
            self._send(Twist())
        if monotonic() >= self._next_discovery:
            self._next_discovery = monotonic() + _DISCOVERY_SECONDS
            self.problem = self._connect()

    def hold(self, twist: TimedTwist, clock: Callable[[], float]) -> Generator[None, None, None]:
        """Repeat the command each time that it is resumed, until its time is up, then stop."""
        command = Twist()
        command.linear.x, command.linear.y = twist.linear, twist.lateral
        command.angular.z = twist.angular
        end = clock() + twist.seconds
        while clock() < end:
            self.moving, self._zeros = True, 0
            self._send(command)
            yield
        self.stop()

    def stop(self) -> None:
        """Send zero, now and on the next few ticks."""
        self.moving, self._zeros = False, _ZEROS - 1
        self._send(Twist())

    def flush(self) -> None:
        if self._publisher:
            self._publisher.wait_for_all_acked(Duration(nanoseconds=500_000_000))

    def _send(self, command: Twist) -> None:
        if not self._publisher:
            return
        if self._publisher.msg_type is TwistStamped:
            command = TwistStamped(twist=command)
            command.header.stamp = self._node.get_clock().now().to_msg()
            command.header.frame_id = self._actions.base_frame
        self._publisher.publish(command)

    def _connect(self) -> str:
        listeners = self._node.get_subscriptions_info_by_topic(self._actions.cmd_vel)
        heard = sorted({listener.topic_type for listener in listeners})
        stamped = self._actions.stamped
        allowed = list(_KINDS) if stamped == 'auto' else [list(_KINDS)[stamped]]
        fitting = [kind for kind in allowed if kind in heard]
        if not heard:
            return f'nothing subscribes to {self.topic}'
        if len(fitting) != 1:
            return (
                f'{self.topic} is read as {" and ".join(heard)}, and actions.stamped is '
                f'{str(stamped).lower()}: set it to true for TwistStamped or false for Twist'
            )
        kind = _KINDS[fitting[0]]
        if not (self._publisher and self._publisher.msg_type is kind) and not self.busy:
            if self._publisher:
                self._node.destroy_publisher(self._publisher)
            self._publisher = self._node.create_publisher(kind, self._actions.cmd_vel, 10)
        if self._publisher and self._publisher.get_subscription_count():
            return ''
        return f'the subscriber of {self.topic} has not connected; does it ask for latching?'
