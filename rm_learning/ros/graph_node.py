"""What all our nodes share: protocol topics, diagnostics, and noticing that a peer has gone."""

from collections.abc import Callable
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from rm_learning.errors import InputError
from rm_learning.experiments.run import Run
from rm_learning.labeling.protocol import Message, decode
from rm_learning.ros.ordering import WINDOW

# Latched, so nodes may start in any order; deep enough for the furthest a node can fall behind.
STEPS = QoSProfile(
    depth=WINDOW,
    reliability=ReliabilityPolicy.RELIABLE,
    durability=DurabilityPolicy.TRANSIENT_LOCAL,
)
LATEST = QoSProfile(
    depth=4, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL
)
_QOS = {'state': STEPS, 'labels': STEPS, 'hypothesis': LATEST, 'action': LATEST}
_PUBLISHED_BY = {
    'state': 'simulator', 'labels': 'labeler', 'hypothesis': 'inference', 'action': 'policy',
}  # fmt: skip
_GRACE_SECONDS = 3
_REMINDER_SECONDS = 5

_M = TypeVar('_M', bound=Message)


class PeerLostError(InputError):
    """A node that this one depends on has gone."""


class GraphNode(Node):
    """Sets `done` when its part in the run is over. `close` is called however the run ends."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.done = False
        self.run: Run | None = None
        self.dropped = 0
        self._outputs: list[Any] = []
        self._heard: set[str] = set()
        self._absences: dict[str, int] = {}
        self._age = 0
        self._diagnostics = self.create_publisher(DiagnosticArray, '/diagnostics', 10)
        self.create_timer(1.0, self._every_second, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def output(self, topic: str) -> Callable[[Message], None]:
        """A function that publishes documents on a protocol topic."""
        publisher = self.create_publisher(String, topic, _QOS[topic])
        self._outputs.append(publisher)
        return lambda message: publisher.publish(String(data=message.encode()))

    def listen(self, topic: str, kind: type[_M], handle: Callable[[_M], None]) -> None:
        """Pass each document on a protocol topic to `handle`; count and drop malformed ones."""

        def receive(text: String) -> None:
            try:
                message = decode(kind, text.data)
            except InputError as error:
                self.drop(f'{topic}: {error}')
            else:
                self._heard.add(topic)
                if not self.done:
                    handle(message)

        self._absences[topic] = 0
        self.create_subscription(String, topic, receive, _QOS[topic])

    def drop(self, reason: object) -> None:
        """Count a message that cannot be used."""
        self.dropped += 1
        self.get_logger().warning(f'dropped a message: {reason}', throttle_duration_sec=5.0)

    def status(self) -> dict[str, object]:
        """This node's own figures for `/diagnostics`."""
        return {}

    def request_stop(self) -> None:
        """The user has asked to stop. The node is spun a little longer, until it is `done`."""

    def close(self) -> None:
        """Finish up, and see that the last messages have arrived."""
        for publisher in self._outputs if self.done else ():
            publisher.wait_for_all_acked(Duration(seconds=2))

    def _every_second(self) -> None:
        if self.done:
            return
        self._age += 1
        problems = [self._missing_peer(topic) for topic in self._absences]
        now = self.get_clock().now()
        if now.nanoseconds == 0:
            problems.append('use_sim_time is set, but nothing publishes /clock')
        problem = '; '.join(filter(None, problems))
        if problem and self._age % _REMINDER_SECONDS == 0:
            self.get_logger().warning(problem)
        figures = {**self.status(), 'dropped messages': self.dropped}
        report = DiagnosticArray()
        report.header.stamp = now.to_msg()
        report.status = [
            DiagnosticStatus(
                level=DiagnosticStatus.WARN if problem else DiagnosticStatus.OK,
                name=self.get_fully_qualified_name(),
                message=problem or 'running',
                hardware_id='rm_learning',
                values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
            )
        ]
        self._diagnostics.publish(report)

    def _missing_peer(self, topic: str) -> str:
        name = self.resolve_topic_name(topic)
        if self.count_publishers(name):
            self._heard.add(topic)
            self._absences[topic] = 0
            return ''
        self._absences[topic] += topic in self._heard
        if self._absences[topic] >= _GRACE_SECONDS:
            raise PeerLostError(
                f'the {_PUBLISHED_BY[topic]} node has gone ({name}), so the run stops'
            )
        return f'waiting for the {_PUBLISHED_BY[topic]} node on {name}'
