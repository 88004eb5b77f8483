"""The robot's own topics, heard in order of arrival, whatever their types and QoS."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from time import monotonic, time_ns
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock

from rm_learning.labeling.detector_file import SECOND
from rm_learning.ros.graph_node import NO_CLOCK, resolve
from rm_learning.ros.io.taps import DEPTH, Tap

_DISCOVERY_SECONDS = 0.1


class Feed:
    """One topic. It has a subscription for each kind of publisher, since none suits them all.

    `name` is spelt as in the detector file. `fault` says why the topic cannot be heard.
    """

    def __init__(self, node: Node, name: str) -> None:
        self.name, self.topic = name, resolve(node, name)
        self.kind = self.fault = ''
        self.latched = self.published = False
        self._node = node
        self._type: Any = None
        self._taps: dict[tuple[bool, bool], Tap] = {}
        self._recent: dict[tuple[int, int], None] = {}
        self._decoded: tuple[bytes | None, Any] = None, None

    def discover(self) -> bool:
        """Subscribe to suit the present publishers, and say whether that took anything new."""
        publishers = self._node.get_publishers_info_by_topic(self.name)
        self.published = bool(publishers)
        kinds = {publisher.topic_type for publisher in publishers} | {self.kind} - {''}
        if len(kinds) > 1:
            self.fault = f'{self.topic} is published as {" and ".join(sorted(kinds))}'
            return False
        if not (publishers and self._load(kinds.pop())):
            return False
        before = len(self._taps)
        for qos in (publisher.qos_profile for publisher in publishers):
            reliable = qos.reliability == ReliabilityPolicy.RELIABLE
            latched = qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
            self.latched |= latched
            if (reliable, latched) not in self._taps:
                self._taps[reliable, latched] = Tap(
                    self._node, self._type, self.name, reliable=reliable, latched=latched, raw=True
                )
        return len(self._taps) > before

    def _load(self, kind: str) -> bool:
        if not self.kind:
            module, _, name = kind.replace('/', '.').rpartition('.')
            try:
                self._type = getattr(importlib.import_module(module), name)
            except (ImportError, AttributeError):
                self.fault = f'{self.topic} is a {kind}; source the workspace that has this type'
                return False
        self.kind, self.fault = kind, ''
        return True

    def drain(self) -> Iterator[tuple[int, bytes]]:
        """(time of arrival, serialised message), once each even if two subscriptions hear it."""
        recent = self._recent
        for tap in self._taps.values():
            for arrival, sent, data in _arrivals(tap):
                if sent:
                    if (key := (sent, hash(data))) in recent:
                        continue
                    recent[key] = None
                yield arrival, data
        if len(recent) > 4 * DEPTH:
            self._recent = dict.fromkeys(list(recent)[-2 * DEPTH :])

    def decode(self, data: bytes) -> Any:
        if data != self._decoded[0]:
            self._decoded = data, deserialize_message(data, self._type)
        return self._decoded[1]


class Senses:
    """Gives each message the node's time at its arrival, however late the node gets to it.

    `now` is that time as of the last `poll`: None while a simulated clock has not been heard.
    """

    def __init__(self, node: Node, topics: Iterable[str], found: Callable[[Feed], None]) -> None:
        self.feeds = [Feed(node, topic) for topic in topics]
        self.now: int | None = None
        self._found = found
        self._simulated = bool(node.get_parameter('use_sim_time').value)
        self._clock = Tap(node, Clock, '/clock', reliable=False) if self._simulated else None
        self._ticked = self._next_discovery = 0.0
        self._early: list[tuple[int, Feed | None, Any]] = []

    def poll(self) -> Iterator[tuple[Feed, bytes, int]]:
        """What has arrived since the last call, in order."""
        self._discover()
        cutoff = time_ns()
        floor = self.now if self.now is not None and self.now <= cutoff else 0
        for arrival, feed, message in self._arrived_by(cutoff):
            if feed is None:
                self._tick(message.clock.sec * SECOND + message.clock.nanosec)
            elif self._simulated:
                yield feed, message, self.now or 0
            else:  # Messages that were held back keep their order, a nanosecond apart.
                floor = min(max(arrival, floor + 1), cutoff)
                yield feed, message, floor
        if not self._simulated:
            self.now = cutoff

    def clock_problem(self, patience: float) -> str:
        """Why time cannot be trusted, if a simulated clock has stood for `patience` seconds."""
        if self.now is None:
            return NO_CLOCK if self._simulated else 'starting'
        still = monotonic() - self._ticked
        return f'/clock has stood still for {still:.1f} s' * (self._simulated and still > patience)

    def _tick(self, now: int) -> None:
        if now != self.now:
            self.now, self._ticked = now, monotonic()

    def _discover(self) -> None:
        # Until there is a time to give them, latched messages are best left with their publishers.
        if monotonic() >= self._next_discovery and not (self._simulated and self.now is None):
            self._next_discovery = monotonic() + _DISCOVERY_SECONDS
            for feed in self.feeds:
                if feed.discover():
                    self._found(feed)

    def _arrived_by(self, cutoff: int) -> list[tuple[int, Feed | None, Any]]:
        """What arrives while the topics are being drained waits for the next call."""
        fresh: list[tuple[int, Feed | None, Any]] = []
        if self._clock:
            fresh += [(time, None, tick) for time, _, tick in _arrivals(self._clock)]
        waiting = {feed: time for time, feed, _ in self._early}
        for feed in self.feeds:
            fresh += [(max(time, waiting.get(feed, 0)), feed, data) for time, data in feed.drain()]
        due = self._early + [each for each in fresh if each[0] <= cutoff]
        self._early = [each for each in fresh if each[0] > cutoff]
        return sorted(due, key=itemgetter(0))


def _arrivals(tap: Tap) -> list[tuple[int, int, Any]]:
    """The waiting messages in the order sent, each after its times of arrival and of sending.

    One that was lost and sent again arrives after its successor. It gets the time at which it
    should have come, or else an old value would replace a newer one.
    """
    taken: list[tuple[int, int, Any]] = []
    for message, times in reversed(list(tap.drain())):
        sent = times['source_timestamp']
        arrival = times['received_timestamp'] or sent  # Cyclone DDS gives 0.
        if taken and arrival > taken[-1][0]:
            next_arrival, next_sent, _ = taken[-1]
            arrival = next_arrival - max(next_sent - sent, 0)
        taken.append((arrival, sent, message))
    return taken[::-1]
