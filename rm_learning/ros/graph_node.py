"""What all our nodes share: protocol topics, diagnostics, and noticing that a peer has gone."""

import re
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name
from std_msgs.msg import String

from rm_learning.errors import InputError
from rm_learning.robot.ordering import WINDOW
from rm_learning.robot.protocol import Message, decode

if TYPE_CHECKING:
    from rm_learning.ros.io.recorder import Recorder

# Latched, so nodes may start in any order; deep enough for the furthest a node can fall behind.
STEPS = QoSProfile(
    depth=WINDOW,
    reliability=ReliabilityPolicy.RELIABLE,
    durability=DurabilityPolicy.TRANSIENT_LOCAL,
)
LATEST = QoSProfile(
    depth=4, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL
)
HEARTBEAT_SECONDS = 0.1
STOPPED = 'the run was stopped'
NO_CLOCK = 'use_sim_time is set, but nothing publishes /clock'

_QOS = {
    'state': STEPS, 'labels': STEPS, 'hypothesis': LATEST, 'action': LATEST, 'health': LATEST,
    'request': QoSProfile(depth=WINDOW),
}  # fmt: skip
_PUBLISHED_BY = {
    'state': 'simulator', 'labels': 'labeler', 'hypothesis': 'inference', 'action': 'policy',
    'health': 'monitor', 'request': 'actuator',
}  # fmt: skip
_GRACE_SECONDS = 3
_FLUSH_SECONDS = 4  # Fast DDS repairs a lost message every 3 s.
_REMINDER_SECONDS = 5
_REPEAT_SECONDS = 60

_M = TypeVar('_M', bound=Message)


class PeerLostError(InputError):
    """A node that this one depends on has gone."""


class Result(NamedTuple):
    """How a graph's work went, for people and for programs."""

    text: str
    summary: dict[str, Any]


def resolve(node: Node, topic: str) -> str:
    """The full name of a topic that the user has named."""
    try:
        validate_topic_name(topic)
        return str(node.resolve_topic_name(topic))
    except (NameValidationException, RuntimeError) as error:
        raise InputError(f'{topic!r} cannot name a topic: {error}') from error


class GraphNode(Node):
    """Sets `done` when its part in the run is over. `close` is called however the run ends."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.done = False
        self.result: Result | None = None
        self.recorder: Recorder | None = None
        self.dropped = 0
        self._outputs: list[Any] = []
        self._heard: set[str] = set()
        self._excused: set[str] = set()
        self._absences: dict[str, int] = {}
        self._age, self._warned = 0, ''
        self._diagnostics = self.create_publisher(DiagnosticArray, '/diagnostics', 10)
        self.every(1.0, self._every_second)

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        """Leave QoS warnings to subscribers: each event handler slows the executor."""
        options.setdefault('event_callbacks', PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(*arguments, **options)

    def every(self, seconds: float, call: Callable[[], None]) -> None:
        """Call something regularly until the node is done, whatever ROS time does."""
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(seconds, lambda: None if self.done else call(), clock=steady)

    def record(self) -> None:
        """Get a `recorder`."""
        from rm_learning.ros.io.recorder import Recorder

        self.recorder = Recorder(self)

    def announce_folder(self, folder: Path) -> None:
        """Say where the run is kept."""
        self._outputs.append(publisher := self.create_publisher(String, 'run_folder', LATEST))
        publisher.publish(String(data=str(folder.absolute())))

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
                self._absences[topic] = 0
                if not self.done:
                    handle(message)

        self._absences[topic] = 0
        self.create_subscription(String, topic, receive, _QOS[topic])

    def excuse(self, *topics: str) -> None:
        """The publishers of these topics have said their last, and may go."""
        self._excused.update(topics)

    def drop(self, reason: object) -> None:
        """Count a message that cannot be used."""
        self.dropped += 1
        self.get_logger().warning(f'dropped a message: {reason}', throttle_duration_sec=5.0)

    def status(self) -> dict[str, object]:
        """This node's own figures for `/diagnostics`."""
        return {}

    def problems(self) -> list[str]:
        """What the user should know is wrong, for `/diagnostics` and the log."""
        return []

    def request_stop(self) -> None:
        """The user has asked to stop. The node is spun a little longer, until it is `done`."""

    def close(self) -> None:
        """Finish up, and see that the last messages have arrived."""
        if self.recorder:
            self.recorder.close()
        deadline = monotonic() + _FLUSH_SECONDS
        for publisher in self._outputs if self.done else ():
            left = max(deadline - monotonic(), 0)
            publisher.wait_for_all_acked(Duration(nanoseconds=round(left * 1e9)))

    def _every_second(self) -> None:
        self._age += 1
        problems = [*map(self._missing_peer, self._absences), *self.problems()]
        now = self.get_clock().now()
        if now.nanoseconds == 0:
            problems.append(NO_CLOCK)
        problem = '; '.join(filter(None, dict.fromkeys(problems)))
        if self._age % _REMINDER_SECONDS == 0:
            gist = re.sub(r'[\d.]+ s\b', '', problem)
            if problem and (gist != self._warned or self._age % _REPEAT_SECONDS == 0):
                self.get_logger().warning(problem)
            self._warned = gist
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
        name, peer = self.resolve_topic_name(topic), _PUBLISHED_BY[topic]
        if peer == 'simulator' and self.get_parameter('graph').value != 'simulation':
            peer = 'labeler'
        if topic in self._excused or self.count_publishers(name):
            self._heard.add(topic)
            self._absences[topic] = 0
            return ''
        self._absences[topic] += topic in self._heard
        if self._absences[topic] >= _GRACE_SECONDS:
            raise PeerLostError(f'the {peer} node has gone ({name}), so the run stops')
        return f'waiting for the {peer} node on {name}'
