"""What all our nodes share: protocol topics, diagnostics, and noticing that a peer has gone."""

import re
from collections import deque
from collections.abc import Callable
from functools import partial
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
from rm_learning.robot.peers import Peers
from rm_learning.robot.protocol import Message, Presence, decode
from rm_learning.ros.graphs import PEER_TIMEOUT
from rm_learning.ros.io.presence import Beacon
from rm_learning.ros.io.taps import DEPTH, Tap
from rm_learning.ros.signals import give_up, hang_limit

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
NO_CLOCK = 'use_sim_time is set, but nothing publishes /clock'

_QOS = {
    'state': STEPS, 'labels': STEPS, 'hypothesis': LATEST, 'action': LATEST, 'health': LATEST,
    'request': QoSProfile(depth=WINDOW),
}  # fmt: skip
_PUBLISHED_BY = {
    'labels': 'labeler', 'hypothesis': 'inference', 'action': 'policy',
    'health': 'monitor', 'request': 'actuator',
}  # fmt: skip
_NEVER_IDLE = ('simulation', 'replay')
_START_SECONDS = 20
_FLUSH_SECONDS = 3.5  # By default, Fast DDS repairs a lost message every 3 s.
_REMINDER_SECONDS = 5
_REPEAT_SECONDS = 60

_M = TypeVar('_M', bound=Message)


class GraphResult(NamedTuple):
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


def set_period(timer: Any, seconds: float) -> None:
    """Change how often a timer fires, from now on."""
    if timer.timer_period_ns != (period := round(seconds * 1e9)):
        timer.timer_period_ns = period
        timer.reset()


class GraphNode(Node):
    """Sets `done` when its part in the run is over. `close` is called however the run ends.

    Attributes:
        run: The id of the run that it takes part in. Messages of any other are dropped.
        each_second: What else to call as it reports to `/diagnostics`.
        active: Whether it has got anywhere in this second.
        failure: Why the process should end with a failing status, though its work was done.
        longest_call: How many times `peer_timeout` it may spend on one message.
    """

    longest_call = 24

    def __init__(self, name: str) -> None:
        with hang_limit(_START_SECONDS):
            super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.done = self.active = False
        self.run = self.failure = ''
        self.graph_kind, self.peer_timeout = '', PEER_TIMEOUT
        self.result: GraphResult | None = None
        self.recorder: Recorder | None = None
        self.dropped = 0
        self.role, self._leads = name, False
        self.each_second: list[Callable[[], None]] = []
        self._outputs: list[Any] = []
        self._needed: set[str] = set()
        self._early: deque[Callable[[], None]] = deque(maxlen=DEPTH)
        self._peers = Peers()
        self._age, self._warned, self._drop_logged = 0, '', 0.0
        self._call_seconds: int | None = None
        self._busy = self._was_active = True
        self._diagnostics = self.create_publisher(DiagnosticArray, '/diagnostics', 10)
        self._presences = Tap(self, String, 'presence', latched=True)
        self._beacon = Beacon(self, self._describe)
        self._joining = self.every(0.02, self.read_presence)
        self.every(1.0, self._every_second)

    def declare_parameters(self, namespace: str, parameters: Any, *more: Any, **named: Any) -> Any:
        """ROS gives an empty list no type, and then fails without naming the parameter."""
        for name, *rest in parameters:
            if rest and rest[0] is None:
                raise InputError(f'parameter: {name}: ROS takes no empty list; leave the key out')
        return super().declare_parameters(namespace, parameters, *more, **named)

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        """Leave QoS warnings to subscribers: each event handler slows the executor."""
        options.setdefault('event_callbacks', PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(*arguments, **options)

    def every(self, seconds: float, call: Callable[[], object]) -> Any:
        """Call something regularly until the node is done, whatever ROS time does."""
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        return self.create_timer(seconds, lambda: None if self.done else call(), clock=steady)

    def lead(self, run: str) -> None:
        """Say that this node publishes the states of `run`."""
        self._leads = True
        self._join(run)
        self._beacon.send(Presence(node=self.role, run=run, active=True))

    def read_presence(self) -> None:
        """Hear from the other nodes."""
        for text, _ in self._presences.drain():
            try:
                presence = decode(Presence, text.data)
            except InputError as error:
                self.drop(f'presence: {error}')
                continue
            self._peers.hear(presence)
            if presence.signal:
                self.on_peer_signal(f'the {presence.node} node got {presence.signal}')
            if presence.run and not self.run:
                self._join(presence.run)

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

        def deliver(message: _M) -> None:
            if not self.run:
                self._early.append(partial(deliver, message))
            elif message.run != self.run:
                self.drop(f'{topic}: it is of another run; does one share this namespace?')
            elif not self.done:
                self.active, self._call_seconds = True, 0
                handle(message)
                self._call_seconds = None

        def receive(text: String) -> None:
            try:
                message = decode(kind, text.data)
            except InputError as error:
                self.drop(f'{topic}: {error}')
            else:
                deliver(message)

        self._needed.add(topic)
        # However many stray messages come, none may push one of ours out of the queue.
        roomy = QoSProfile(depth=DEPTH, durability=_QOS[topic].durability)
        self.create_subscription(String, topic, receive, roomy)

    def excuse(self, *topics: str) -> None:
        """The publishers of these topics have said their last, and may go."""
        self._needed.difference_update(topics)

    def drop(self, reason: object) -> None:
        """Count a message that cannot be used."""
        self.dropped += 1
        if monotonic() - self._drop_logged > _REMINDER_SECONDS:
            self._drop_logged = monotonic()
            self.get_logger().warning(f'dropped a message: {reason}')

    def status(self) -> dict[str, object]:
        """This node's own figures for `/diagnostics`."""
        return {}

    def awaited(self) -> str:
        """The message that would let this node go on, if it knows."""
        return ''

    def problems(self) -> list[str]:
        """What the user should know is wrong, for `/diagnostics` and the log."""
        return []

    def on_signal(self, name: str) -> None:
        """Called in another thread, before the process ends or is suspended."""
        for signal in name, '':  # The second keeps the first from those who join later.
            self._beacon.send(Presence(node=self.role, run=self.run * self._leads, signal=signal))

    def on_peer_signal(self, cause: str) -> None:
        """Another node is about to end or be suspended."""

    def has_backlog(self) -> bool:
        """Whether ending now would lose data, so that a stop should wait."""
        return False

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

    def destroy_node(self) -> None:
        self._beacon.close()
        super().destroy_node()

    def _join(self, run: str) -> None:
        self.run = run
        self._joining.cancel()
        while self._early:
            self._early.popleft()()

    def _describe(self) -> Presence:
        """Called each second by the beacon's thread."""
        if (seconds := self._call_seconds) is not None:
            self._call_seconds = seconds + 1
            if seconds > self.longest_call * self.peer_timeout:
                give_up(f'the {self.role} node has spent {seconds} s on one message')
        active, self._busy = self._was_active or (self._busy and not self.done), True
        self._was_active = False
        return Presence(node=self.role, run=self.run * self._leads, active=active)

    def _every_second(self) -> None:
        self._age += 1
        for call in self.each_second:
            call()
        self.read_presence()
        problems = [*self._check_peers(), *self.problems()]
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

    def _check_peers(self) -> list[str]:
        """The peers that are awaited. Raises if the run cannot go on."""
        source = 'simulator' if self.graph_kind == 'simulation' else 'labeler'
        peers = {_PUBLISHED_BY.get(topic, source): topic for topic in sorted(self._needed)}
        names = {peer: self.resolve_topic_name(topic) for peer, topic in peers.items()}
        publishing = {peer: bool(self.count_publishers(name)) for peer, name in names.items()}
        active, self.active, self._busy = self.active, False, False
        self._was_active |= active
        if lost := self._peers.pass_second(publishing, active, self.peer_timeout):
            raise InputError(f'{lost}, so the run stops')
        stuck = self.graph_kind in _NEVER_IDLE and self._peers.idle > self.peer_timeout + 1
        if stuck and (awaited := self.awaited() or ' or '.join(names.values())):
            raise InputError(
                f'the run has stood still for {self._peers.idle} s: the {self.role} node waits '
                f'for {awaited}, and has dropped {self.dropped} messages'
            )
        return [f'waiting for the {p} node on {names[p]}' for p in names if not publishing[p]]
