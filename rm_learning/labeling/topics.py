"""What is known of each topic: when it last spoke, and whether its silence means anything."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from rm_learning.labeling.detector_file import MAX_SECONDS, NEVER, SECOND
from rm_learning.labeling.detectors.areas import AreaWatch
from rm_learning.labeling.detectors.contract import Detector
from rm_learning.labeling.detectors.sectors import SectorWatch
from rm_learning.labeling.fields import FieldPath, type_name

FIRST_MESSAGE_WAIT = 3 * SECOND
MIN_PATIENCE = 2 * SECOND
MISSED_MESSAGES = 5
SENSOR_MESSAGES = 3
STEADY_MESSAGES = 10

_SENSORS = ('sensor_msgs/', 'nav_msgs/msg/Odometry')
_QUIET_AT_REST = ('geometry_msgs/msg/PoseWithCovarianceStamped',)  # AMCL and SLAM estimates


class TopicUse(NamedTuple):
    """A use of a topic other than a detector. `keys` is its place in the detector file.

    `read` returns true if propositions may have changed.
    """

    keys: tuple[object, ...]
    read: Callable[[Any], bool | None]
    path: FieldPath


class Selective(Protocol):
    """A user of a topic that counts the messages which told it nothing."""

    passed_over: int


class Source:
    """One topic. It is a stream, and can go stale, once it has shown that it repeats itself.

    `patience` is the longest silence that is no news; it is negative until the topic is known to
    be a stream or known not to be. An `optional` topic may have no publisher at all.
    """

    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.detectors: list[Detector] = []
        self.readers: list[TopicUse] = []
        self.readings: list[Reading] = []
        self.survey: AreaWatch | SectorWatch | None = None
        self.optional = True
        self.stale_after: int | None = None
        self.kind = ''
        self.latched = False
        self.outages = 0
        self.longest_outage = 0
        self.clear()

    def clear(self) -> None:
        self.heard = False
        self.last = -NEVER
        self.patience = -1
        self._times: list[int] = []
        if self.survey:
            self.survey.clear()
        for reading in self.readings:
            reading.clear()

    @property
    def is_sensor(self) -> bool:
        return self.kind.startswith(_SENSORS)

    @property
    def is_stream(self) -> bool:
        """Whether it repeats itself, so that its latest message is never old or the only one."""
        steady = 0 <= self.patience < MAX_SECONDS * SECOND
        return steady or self.is_sensor or self.kind.startswith('tf2_msgs/')

    @property
    def speaks_in_events(self) -> bool:
        """Whether having said nothing so far means that nothing has happened."""
        return self.kind.startswith('std_msgs/') and not (self.latched or self.is_expected)

    @property
    def is_expected(self) -> bool:
        """Whether it is bad news if this topic has sent nothing."""
        if self.stale_after is not None:
            return self.stale_after < MAX_SECONDS * SECOND
        return (self.is_sensor or not self.kind) and not self.optional

    def arrive(self, message: Any, time: int) -> None:
        """Note a message that comes later than `patience` after the last."""
        if self.patience >= 0:
            self.note_silence(time)
            return
        if not self.heard:
            self.heard, self.kind = True, type_name(message)
        if self.stale_after is not None:
            self.patience = self.stale_after
        elif self.optional or self.kind in _QUIET_AT_REST or (self.latched and not self.is_sensor):
            self.patience = NEVER
        elif not self.is_sensor and any(each.matches or each.pulse for each in self.detectors):
            self._times.clear()  # Many detectors publish only while they see something.
        else:
            self._learn_rate(time)

    def _learn_rate(self, time: int) -> None:
        times = self._times
        if times and time - times[-1] < SECOND // STEADY_MESSAGES:
            return  # A burst is not a stream: sample a fast topic over a second or so.
        times.append(time)
        if len(times) >= (SENSOR_MESSAGES if self.is_sensor else STEADY_MESSAGES):
            gaps = [later - earlier for earlier, later in pairwise(times)]
            if max(gaps) <= 2 * min(gaps) + SECOND // STEADY_MESSAGES:
                self.patience = max(MIN_PATIENCE, MISSED_MESSAGES * max(gaps))
            del times[0]

    def note_silence(self, time: int) -> None:
        if 0 <= self.patience < time - self.last:
            self.outages += 1
            self.longest_outage = max(self.longest_outage, time - self.last)

    def silence(self, now: int, since: int) -> str:
        """Why the topic is stale at `now`, when listening began at `since`; else ''."""
        if self.heard:
            unproven = FIRST_MESSAGE_WAIT * MISSED_MESSAGES if self.is_sensor else NEVER
            if now - self.last > (self.patience if self.patience >= 0 else unproven):
                return f'{self.topic} has been silent for {(now - self.last) / SECOND:.1f} s'
        elif self.is_expected and now - since > max(self.stale_after or 0, FIRST_MESSAGE_WAIT):
            cause = 'has sent nothing' if self.kind else 'has no publisher'
            return f'{self.topic} {cause} after {(now - since) / SECOND:.1f} s'
        return ''


class Reading(Source):
    """What only some messages of a topic tell, such as one joint or a GPS fix.

    It goes stale as a topic would that carried nothing else.
    """

    def __init__(self, name: str, source: Source, user: Selective) -> None:
        super().__init__(f'{name} on {source.topic}')
        self.kind, self.latched, self.optional = source.kind, source.latched, False
        self.user, self._passed_over, self._last_without = user, 0, -NEVER

    def follow(self, message: Any, time: int) -> None:
        """Note a message that the user has just been given."""
        if self.user.passed_over != self._passed_over:
            self._passed_over, self._last_without = self.user.passed_over, time
            return
        if time - self.last > self.patience:
            self.arrive(message, time)
        self.last = time

    def excuse(self) -> None:
        """Let it pass that the latest messages did not tell it."""
        self._last_without = -NEVER

    def silence(self, now: int, since: int) -> str:
        cause = super().silence(now, since) if self._last_without > self.last else ''
        return cause and f'{cause}, though the topic has sent other messages'
