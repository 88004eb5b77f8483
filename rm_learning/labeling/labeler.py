"""Messages and clock ticks in, episodes and steps out. It does no I/O, live or on a bag."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import NEVER, SECOND, DetectorFile, Region, nanoseconds
from rm_learning.labeling.detectors import Area, Detector
from rm_learning.labeling.fields import FieldPath, elements
from rm_learning.labeling.frames import Frames, NoTransformError
from rm_learning.labeling.observation import Gauge
from rm_learning.labeling.propositions import Propositions
from rm_learning.labeling.steps import Event, Signal, Stepper
from rm_learning.labeling.topics import Reader, Source
from rm_learning.machine import Guard, Label, Observation
from rm_learning.machine.guard import quote

CLOCK_JITTER = SECOND // 10
START_UP = 2 * SECOND
MAX_IDLE_STEPS = 100_000

Keys = tuple[object, ...]


class Status(NamedTuple):
    """How a proposition's detector is doing. `age` is in seconds, and None before any message."""

    name: str
    topic: str
    holds: bool | None
    age: float | None
    stale: str


class Labeler:
    """Labels one stream of messages by a detector file. Times are receive times in nanoseconds.

    Subscribe to `topics`, tell `advertise` of each publisher, `feed` every message, and `tick`
    often. Each call returns the `Start`, `Step` and `End` events that it completes. Episodes start
    by themselves, except under `step: {every: action}`: there, call `begin`, then after each
    action `action_finished`, and tick until its `Step` comes.

    A message that does not fit the file raises nothing: the cause goes into `faults`.
    """

    def __init__(self, file: DetectorFile, keep_history: bool = False) -> None:
        self.file = file
        self.faults: dict[Keys, str] = {}
        self.jumps: list[str] = []
        self.sources: dict[str, Source] = {}
        self._frames = Frames()
        self.propositions = Propositions(file, self._frames, keep_history)
        self._unplaced: dict[Keys, tuple[Detector | Reader, Any]] = {}
        self._features: list[str | Gauge] = []
        self._triggers = self._read_triggers()
        self._triggered = [False] * len(self._triggers)
        self._connect()
        self.stepper = Stepper(file, self._window(), self._observe)
        self._events = self.stepper.events
        self._since = self.now = self._due = -NEVER
        self._eventful = self._ended = False

    @property
    def topics(self) -> list[str]:
        """The topics to feed, spelt as in the file."""
        return list(self.sources)

    @property
    def regions(self) -> dict[str, Region]:
        """Each proposition's region, with its frame filled in once a message has named it."""
        return {
            name: region.model_copy(update={'frame': detector.locator.frame})
            for name, region in self.file.regions.items()
            if isinstance(detector := self.propositions.detectors[name], Area)
        }

    @property
    def label(self) -> Label:
        """What holds now."""
        return self.propositions.held - self.propositions.hidden

    @property
    def ready(self) -> bool:
        """Whether the observation is complete and nothing is stale."""
        gauges = [each for each in self._features if isinstance(each, Gauge)]
        waiting = [
            each for each in self.sources.values() if each.silence(NEVER, 0) and not each.heard
        ]
        return not (waiting or self.stale() or any(None in gauge.values for gauge in gauges))

    def stale(self) -> list[str]:
        """Why labels cannot be trusted now, as of the last call: silent topics, and faults."""
        silences = [source.silence(self.now, self._since) for source in self.sources.values()]
        return [*filter(None, silences), *self.faults.values()]

    def status(self) -> list[Status]:
        """The state of each proposition that reads a topic."""
        return [
            Status(
                detector.name,
                source.topic,
                detector.holds,
                (self.now - source.last) / SECOND if source.heard else None,
                self.faults.get(('propositions', detector.name))
                or source.silence(self.now, self._since),
            )
            for source in self.sources.values()
            for detector in source.detectors
        ]

    def advertise(self, topic: str, kind: str, latched: bool = False) -> None:
        """Say that `topic` has a publisher of a type such as `std_msgs/msg/Bool`."""
        source = self.sources[topic]
        source.kind, source.latched = kind, source.latched or latched
        self._presume_false(source)

    def feed(self, topic: str, message: Any, time: int) -> Sequence[Event]:
        """Take a message of one of `topics`."""
        if self.now <= time < self._due:
            self.now = time
        else:
            time = self._advance(time)
        source = self.sources[topic]
        first = False
        if time - source.last > source.patience:
            first = not source.heard
            source.arrive(message, time)
        source.last = time
        changed = self._read(source, message) if source.readers else False
        for detector in source.detectors:
            try:
                matches = detector.test(message)
            except Exception as error:  # noqa: BLE001
                self._fail(('propositions', detector.name), source, detector, message, error)
                continue
            if matches is not detector.matches:
                self.propositions.take(detector, matches, time)
                changed = True
        if changed:
            self._relabel(time, first and self._is_starting_state(source))
        return self._drain() if self._events else ()

    def tick(self, time: int) -> Sequence[Event]:
        """Let the clock reach `time`."""
        self._advance(time)
        return self._drain()

    def action_finished(self, time: int) -> Sequence[Event]:
        """Close the step. It comes out once `step.settle` and any wait for rewards have passed."""
        self.stepper.action_finished(self._advance(time))
        return self.tick(time)

    def begin(self, time: int) -> Sequence[Event]:
        """Start an episode now, truncating any that is running."""
        time = self._advance(time)
        self._restart(time, 'a new episode began')
        self.stepper.begin(time)
        return self.tick(time)

    def cut(self, time: int, cause: str = 'the recording ended') -> Sequence[Event]:
        """Send out the steps that are waiting, and truncate the episode."""
        self._restart(self._advance(time), cause)
        return self.tick(time)

    def _restart(self, time: int, cause: str) -> None:
        self.stepper.stop(time, cause)
        self.stepper.resume(time, self.label)

    def _drain(self) -> Sequence[Event]:
        events = self._events.copy()
        self._events.clear()
        return events

    def _advance(self, time: int) -> int:
        stepper, propositions = self.stepper, self.propositions
        if self.now == -NEVER:
            self._since = self.now = time
            stepper.resume(time, self.label)
        elif not -CLOCK_JITTER <= time - self.now <= (stepper.period * MAX_IDLE_STEPS or NEVER):
            self._jump(time)
        time = self.now = max(time, self.now)
        while (due := propositions.due) <= time:
            stepper.advance(due)
            propositions.expire(due)
            self._relabel(due, False)
        if stepper.due <= time:
            stepper.advance(time)
        self._due = min(propositions.due, stepper.due)
        return time

    def _jump(self, time: int) -> None:
        seconds = (time - self.now) / SECOND
        cause = f'the clock jumped {"back" if seconds < 0 else "ahead"} by {abs(seconds):.1f} s'
        self.jumps.append(cause)
        self.stepper.stop(self.now, cause)
        self.propositions.forget(self.now)
        self._frames.forget_moving()
        self._since = self.now = time
        self._triggered = [False] * len(self._triggers)
        self._eventful = self.stepper.resting = False
        for feature in self._features:
            if isinstance(feature, Gauge):
                feature.clear()
        for source in self.sources.values():
            source.clear()
            self._presume_false(source)
        self.stepper.resume(time, self.label)

    def _presume_false(self, source: Source) -> None:
        if source.speaks_in_events and not source.heard:
            for detector in source.detectors:
                self.propositions.presume_false(detector)

    def _is_starting_state(self, source: Source) -> bool:
        """Whether a topic's first message tells how things stood, rather than what happened."""
        return self.now - self._since < START_UP and not (
            source.speaks_in_events and self._eventful
        )

    def _relabel(self, time: int, starting: bool) -> None:
        propositions, stepper = self.propositions, self.stepper
        risen, pulses = propositions.settle(time)
        signals = []
        resting = False
        for index, (guard, signal) in enumerate(self._triggers):
            holds = propositions.verdict(guard, propositions.held) is True
            fires = holds or (pulses and propositions.verdict(guard, propositions.held | pulses))
            if fires and not self._triggered[index]:
                signals.append(signal._replace(time=time))
            self._triggered[index] = holds
            resting |= holds and signal.terminated
        if starting and resting and signals and not pulses:
            # A robot that starts on its dock has not just finished an episode.
            stepper.resting = True
            stepper.absorb(self.label)
        else:
            stepper.change(time, self.label, risen - propositions.hidden)
            stepper.resting = resting
            for signal in signals:
                stepper.signal(signal)
        if risen:
            self._eventful, self._ended = True, False
        self._due = min(propositions.due, stepper.due)

    def _observe(self, label: Label) -> Observation:
        if not self._features:
            return None
        values: list[Any] = []
        for feature in self._features:
            if isinstance(feature, Gauge):
                values += feature.values
            else:
                values.append(int(feature in label or feature in self.propositions.held))
        return tuple(values)

    def _read(self, source: Source, message: Any) -> bool:
        changed = False
        for reader in source.readers:
            try:
                changed |= bool(reader.read(message))
            except Exception as error:  # noqa: BLE001
                self._fail(reader.keys, source, reader, message, error)
        return changed

    def _fail(
        self, keys: Keys, source: Source, user: Detector | Reader, message: Any, error: Exception
    ) -> None:
        cause = str(error)
        if isinstance(error, NoTransformError):
            self._unplaced[keys] = user, message
        elif keys in self.faults:
            return
        elif not isinstance(error, InputError):
            cause = user.path.explain(message) or f'{type(error).__name__}: {error}'
        self.faults[keys] = f'{self.file.where(*keys)}: {source.topic}: {cause}'

    def _read_transforms(self, static: bool, message: Any) -> bool:
        """Take transforms, and try again the poses that were waiting for them."""
        self._frames.add(message, static)
        placed = False
        for keys, (user, pose) in list(self._unplaced.items()):
            try:
                if isinstance(user, Reader):
                    user.read(pose)
                elif (matches := user.test(pose)) is not user.matches:
                    self.propositions.take(user, matches, self.now)
                    placed = True
            except NoTransformError:
                continue
            del self._unplaced[keys], self.faults[keys]
        return placed

    def _read_reward(self, path: FieldPath, message: Any) -> None:
        for value in elements(path.get(message)):
            if not isinstance(value, int | float) or not math.isfinite(value):
                raise InputError(f'a reward must be a finite number, found {value!r:.40}')
            if value:
                self._signal(Signal(self.now, _shortest(value)))

    def _read_ending(self, message: Any) -> None:
        ends = getattr(message, 'data', True) is not False
        if ends and not self._ended:
            self._signal(Signal(self.now, terminated=True))
        self._ended = ends and hasattr(message, 'data')

    def _read_names(self, pulse: bool, message: Any) -> bool:
        self.propositions.take_names(message.data, pulse)
        return True

    def _signal(self, signal: Signal) -> None:
        self.stepper.signal(signal)
        self._due = min(self._due, self.stepper.due)

    def _read_triggers(self) -> list[tuple[Guard, Signal]]:
        file = self.file
        triggers = [
            (file.guard(text, 'reward', 'proposition'), Signal(0, reward))
            for text, reward in file.reward.proposition.items()
        ]
        if text := file.episode.ends_on:
            triggers.append((file.guard(text, 'episode', 'ends_on'), Signal(0, terminated=True)))
        if text := file.episode.cut_on:
            triggers.append((file.guard(text, 'episode', 'cut_on'), Signal(0, truncated=True)))
        return triggers

    def _window(self) -> int:
        """How far a signal may be from its event. One that is in the label needs no search."""
        file, hidden = self.file, self.propositions.hidden
        unseen = any(guard.propositions & hidden for guard, _ in self._triggers)
        if not (file.reward.topic or file.episode.topic or unseen):
            return 0
        debounce = max((rule.debounce for rule in file.propositions.values()), default=0)
        return nanoseconds(file.reward.window + debounce)

    def _connect(self) -> None:
        """Give each topic its detectors and other readers."""
        file, data = self.file, FieldPath('data')
        if any(each.frame for each in [*file.regions.values(), *file.observation]):
            for topic in file.transforms:
                read = partial(self._read_transforms, topic.endswith('static'))
                self._listen(topic, ('transforms',), read, FieldPath('transforms'))
        for name, rule in file.propositions.items():
            if rule.when is None:
                source = self._source(rule.topic)
                source.detectors.append(self.propositions.detectors[name])
                source.optional &= bool(rule.pulse) and rule.stale_after is None
                if rule.stale_after is not None:
                    limit = nanoseconds(rule.stale_after)
                    source.stale_after = min(limit, source.stale_after or NEVER)
        for index, feature in enumerate(file.observation):
            if feature.proposition:
                file.guard(quote(feature.proposition), 'observation', index)
                self._features.append(feature.proposition)
            else:
                self._features.append(gauge := Gauge(feature, self._frames))
                self._listen(feature.topic, ('observation', index), gauge.read, gauge.path)
                self._source(feature.topic).optional = False
        if names := file.names:
            self._listen(names.topic, ('names',), partial(self._read_names, names.pulse), data)
        if file.reward.topic:
            path = FieldPath(file.reward.field)
            self._listen(file.reward.topic, ('reward',), partial(self._read_reward, path), path)
        if file.episode.topic:
            self._listen(file.episode.topic, ('episode',), self._read_ending, data)

    def _source(self, topic: str | None) -> Source:
        topic = topic or self.file.transforms[0]  # A `link` is read from the transforms.
        return self.sources.setdefault(topic, Source(topic))

    def _listen(
        self, topic: str | None, keys: Keys, read: Callable[[Any], Any], path: FieldPath
    ) -> None:
        self._source(topic).readers.append(Reader(keys, read, path))


def _shortest(value: float) -> float:
    """0.1 for the float32 nearest to it, so that a Float32 reward reads as it was written."""
    with np.errstate(over='ignore'):
        single = np.float32(value)
    return float(str(single) if float(single) == value and value % 1 else value)
