"""The robot's own topics, heard in order of arrival, whatever their types and QoS."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from time import monotonic, time_ns
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock

from rm_learning.labeling.detector_file import SECOND
from rm_learning.robot.arrivals import clock_offsets, in_order_sent
from rm_learning.ros.graph_node import NO_CLOCK, resolve
from rm_learning.ros.io.taps import DEPTH, SENSOR_DEPTH, Tap

_DISCOVERY_SECONDS = 0.1
_BULKY = ('sensor_msgs/', 'nav_msgs/')


class _Taken(NamedTuple):
    """`arrival` is 0 where the middleware does not know it. `read` is when it was taken."""

    message: Any
    sent: int
    arrival: int
    read: int


class Feed:
    """One topic. It has a subscription for each kind of publisher, since none suits them all.

    `name` is spelt as in the detector file. `fault` says why the topic cannot be heard.
    `skipped` counts the messages that a reliable publisher sent and that never came, and
    `overflowed` says that a queue has been full, so that some may have been pushed out.
    """

    def __init__(self, node: Node, name: str) -> None:
        self.name, self.topic = name, resolve(node, name)
        self.kind = self.fault = ''
        self.latched = self.published = False
        self.skipped, self.overflowed = 0, False
        self._node = node
        self._publishers: set[bytes] = set()
        self._numbers: dict[tuple[Tap, bytes], int] = {}
        self._type: Any = None
        self._taps: dict[tuple[bool, bool], Tap] = {}
        self._recent: dict[tuple[int, int], None] = {}
        self._decoded: tuple[bytes | None, Any] = None, None

    def discover(self) -> bool:
        """Subscribe to suit the present publishers, and say whether that took anything new."""
        publishers = self._node.get_publishers_info_by_topic(self.name)
        self.published = bool(publishers)
        if (present := {bytes(each.endpoint_gid) for each in publishers}) != self._publishers:
            self._publishers, self._numbers = present, {}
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
                depth = SENSOR_DEPTH if self.kind.startswith(_BULKY) else DEPTH
                options = {'reliable': reliable, 'latched': latched, 'raw': True}
                tap = Tap(self._node, self._type, self.name, depth=depth, **options)
                self._taps[reliable, latched] = tap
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

    def drain(self) -> Iterator[list[_Taken]]:
        """What waits at each subscription. A message comes once, even if two of them hear it."""
        for tap in self._taps.values():
            started, waiting = time_ns(), list(tap.drain())
            self.overflowed |= len(waiting) == tap.depth
            if tap.reliable:
                self._count_gaps(tap, waiting)
            taken = _timed(waiting, started)
            yield list(filter(self._is_new, taken)) if len(self._taps) > 1 else taken

    def _is_new(self, taken: _Taken) -> bool:
        if (key := (taken.sent, hash(taken.message))) in self._recent:
            return not taken.sent
        self._recent[key] = None
        if len(self._recent) > 4 * DEPTH:
            self._recent = dict.fromkeys(list(self._recent)[-2 * DEPTH :])
        return True

    def _count_gaps(self, tap: Tap, waiting: list[tuple[Any, dict[str, Any]]]) -> None:
        """Humble numbers no messages, and Jazzy does not say whose they are."""
        for _, facts in waiting:
            number, sender = facts.get('publication_sequence_number'), facts.get('publisher_gid')
            if number and (sender or len(self._publishers) == 1):
                key = tap, sender['data'] if sender else b''
                self.skipped += max(number - self._numbers.get(key, number) - 1, 0)
                self._numbers[key] = number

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
        self._drained = time_ns()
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
        batches: list[tuple[Feed | None, list[_Taken]]] = []
        if self._clock:
            started = time_ns()
            batches.append((None, _timed(self._clock.drain(), started)))
        batches += [(feed, batch) for feed in self.feeds for batch in feed.drain() if batch]
        delays = [each.read - each.sent for _, b in batches for each in b if not each.arrival]
        offsets, self._drained = clock_offsets(delays, time_ns() - self._drained), cutoff
        waiting = {feed: time for time, feed, _ in self._early}
        fresh: list[tuple[int, Feed | None, Any]] = []
        for feed, batch in batches:
            arrivals = [t.arrival or t.sent + offsets[t.read - t.sent] for t in batch]
            times = in_order_sent(arrivals, [taken.sent for taken in batch])
            floor = waiting.get(feed, 0)
            fresh += [
                (max(time, floor), feed, t.message) for time, t in zip(times, batch, strict=True)
            ]
        due = self._early + [each for each in fresh if each[0] <= cutoff]
        self._early = [each for each in fresh if each[0] > cutoff]
        return sorted(due, key=itemgetter(0))


def _timed(waiting: Iterable[tuple[Any, dict[str, Any]]], started: int) -> list[_Taken]:
    """Cyclone DDS gives 0 as the time of arrival, or else the time of this very reading."""
    messages, read = list(waiting), time_ns()
    return [
        _Taken(message, facts['source_timestamp'], arrival * (arrival < started), read)
        for message, facts in messages
        for arrival in [facts['received_timestamp']]
    ]
