"""Subscriptions that are read on demand, with the time at which each message arrived."""

from collections.abc import Iterator
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

DEPTH = 50_000
SENSOR_DEPTH = 2000
"""The queue for scans, images and the like, which are large."""


class _NeverRun(CallbackGroup):
    """Keeps the executor away from its subscriptions."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        pass


class Tap:
    """Messages queue in the middleware until `drain`.

    An executor hands over one message of each topic in turn and hides when it came, so a node that
    has fallen behind would see events in the wrong order, and a watchdog would bark before it had
    read its mail. Draining is also several times cheaper.
    """

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        *,
        reliable: bool = True,
        latched: bool = False,
        raw: bool = False,
        depth: int = DEPTH,
    ) -> None:
        self.depth, self.reliable = depth, reliable
        qos = QoSProfile(
            depth=depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self._group = _NeverRun()
        self._kind, self._raw = kind, raw
        self._handle = node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=self._group, raw=raw
        ).handle

    def drain(self) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Each waiting message, with its `source_timestamp` and `received_timestamp`."""
        for _ in range(self.depth):
            with self._handle:
                taken = self._handle.take_message(self._kind, self._raw)
            if taken is None:
                return
            yield taken
