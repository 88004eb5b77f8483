"""A node's sign of life, sent from a thread so that a busy node does not look dead."""

import threading
from collections.abc import Callable
from contextlib import suppress

from rclpy.exceptions import InvalidHandle
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from rm_learning.robot.protocol import Presence

_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Beacon:
    """Publishes `describe()` on `presence` each second, until it is closed or ROS is."""

    def __init__(self, node: Node, describe: Callable[[], Presence]) -> None:
        self._describe = describe
        self._publisher = node.create_publisher(String, 'presence', _QOS)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def send(self, presence: Presence) -> None:
        self._publisher.publish(String(data=presence.model_dump_json()))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _beat(self) -> None:
        with suppress(RuntimeError, InvalidHandle):  # A node that failed to start is not closed.
            while not self._closing.wait(1.0):
                self.send(self._describe())
