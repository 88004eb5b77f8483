"""Messages and clock ticks in, episodes and steps out. It does no I/O, live or on a bag."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import NEVER, SECOND, DetectorFile, Region, nanoseconds
from rm_learning.labeling.detectors.areas import Area, AreaWatch
from rm_learning.labeling.detectors.contract import Detector
from rm_learning.labeling.detectors.frames import Frames, NoTransformError
from rm_learning.labeling.detectors.sectors import SectorWatch
from rm_learning.labeling.fields import FieldPath, elements, type_name
from rm_learning.labeling.navigation import is_gps
from rm_learning.labeling.observation import ObservationMaker
from rm_learning.labeling.propositions import Propositions
from rm_learning.labeling.signals import Signals
from rm_learning.labeling.steps import Event, Signal, Stepper
from rm_learning.labeling.topics import Reading, Source, TopicUse
from rm_learning.machine import Label
from rm_learning.machine.verdict_words import spoken_verdict
from rm_learning.schema import Point

CLOCK_JITTER = SECOND // 10
START_UP = 2 * SECOND
MAX_IDLE_STEPS = 100_000
MAX_NOTES = 100

Keys = tuple[object, ...]


class DetectorStatus(NamedTuple):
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

    A message that does not fit the file raises nothing: the cause goes into `faults`. Trouble
    that has passed, such as a jump of the clock, is appended to `notes`.
    """

    def __init__(self, file: DetectorFile, keep_history: bool = False) -> None:
        self.file = file
        self.faults: dict[Keys, str] = {}
        self.notes: list[str] = []
        self.sources: dict[str, Source] = {}
        self.on_change: Callable[[Label], None] = lambda pulses: None
        self.on_signal: Callable[[Signal], None] = lambda signal: None
        self.on_verdict: Callable[[bool], None] = lambda success: None
        self._frames = Frames()
        self.propositions = Propositions(file, self._frames, keep_history)
        self._unplaced: dict[Keys, tuple[Detector | TopicUse, Any, int]] = {}
        self._observer = ObservationMaker(file, self.propositions, self._frames)
        self._signals = Signals(file, self.propositions, self._signal)
        self._connect()
        self.stepper = Stepper(
            file, self._signals.window, self._observer.observe, self.propositions.close_step
        )
        self._events = self.stepper.events
        period = self.stepper.period
        self._longest_gap = max(period * MAX_IDLE_STEPS, 3600 * SECOND) if period else NEVER
        self._since = self.now = self._due = -NEVER
        self._turnover = NEVER
        self._eventful = False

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
        awaited = any(source.is_expected and not source.heard for source in self._watched())
        return self._observer.complete and not awaited and not self.stale()

    def unknowns(self) -> list[str]:
        """The topics that have not been heard yet, or else the observation's missing entries."""
        unheard = [s.topic for s in self.sources.values() if not (s.heard or s.optional)]
        awaited = [s.topic for s in self._watched() if s.is_expected and not s.heard]
        return unheard or self._observer.gaps() or awaited

    def stale(self) -> list[str]:
        """Why labels cannot be trusted now, as of the last call: silent topics, and faults."""
        silences = [self._silence(source, source.readings) for source in self.sources.values()]
        return [*filter(None, silences), *self.stale_transforms(), *self.faults.values()]

    def _watched(self) -> list[Source]:
        return [each for source in self.sources.values() for each in (source, *source.readings)]

    def _silence(self, source: Source, readings: list[Reading]) -> str:
        causes = (each.silence(self.now, self._since) for each in (source, *readings))
        return next(filter(None, causes), '')

    def stale_transforms(self) -> list[str]:
        """The silent links on which a region or an observation depends."""
        users = [d for d in self.propositions.detectors.values() if isinstance(d, Area)]
        needs = [(area.locator, area.rule.stale_after) for area in users]
        needs += [(gauge.locator, None) for gauge in self._observer.gauges.values()]
        silences = (
            self._frames.silence(route, self.now, None if limit is None else nanoseconds(limit))
            for route, limit in dict.fromkeys((each.route, limit) for each, limit in needs)
            if route
        )
        return list(dict.fromkeys(filter(None, silences)))

    def status(self) -> list[DetectorStatus]:
        """The state of each proposition that reads a topic."""
        return [
            DetectorStatus(
                detector.name,
                source.topic,
                detector.holds,
                (self.now - source.last) / SECOND if source.heard else None,
                self.faults.get(('propositions', detector.name))
                or self._silence(source, [r for r in source.readings if r.user is detector]),
            )
            for source in self.sources.values()
            for detector in source.detectors
        ]

    def advertise(self, topic: str, kind: str, latched: bool = False) -> None:
        """Say that `topic` has a publisher of a type such as `std_msgs/msg/Bool`."""
        source = self.sources[topic]
        source.kind, source.latched = kind, source.latched or latched
        self._presume_false(source)
        if self.now != -NEVER:
            self._relabel(self.now, starting=True, eventful=False)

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
            if first and not source.readings:
                self._watch_readings(source, message)
        source.last = time
        changed = self._read(source, message) if source.readers else False
        for detector in source.survey.select(message) if source.survey else source.detectors:
            try:
                matches = detector.test(message)
            except Exception as error:  # noqa: BLE001
                self._fail(('propositions', detector.name), source, detector, message, error)
                continue
            if matches is not detector.matches:
                self.propositions.take(detector, matches, time)
                changed = True
        if source.readings:
            for reading in source.readings:
                reading.follow(message, time)
        if changed:
            starting = first and self._is_starting_state(source)
            self._relabel(time, starting, eventful=not starting or source.speaks_in_events)
        return self._drain() if self._events else ()

    def tick(self, time: int) -> Sequence[Event]:
        """Let the clock reach `time`."""
        self._advance(time)
        return self._drain()

    def action_finished(self, time: int, may_rest: bool = True) -> Sequence[Event]:
        """Close the step. It comes out once `step.settle` and any wait for rewards have passed."""
        self.stepper.action_finished(self._advance(time), may_rest)
        return self.tick(time)

    def contains(self, name: str, point: Point | None, frame: str | None) -> bool:
        """Whether a region on the ground is known to hold this point."""
        area = self.propositions.detectors[name]
        if not (point and isinstance(area, Area) and area.locator.axes == 2):
            return False
        return area.locator.frame in (None, (frame or '').lstrip('/')) and area.measure(point)[0]

    def arrive(self, name: str, point: Point) -> None:
        """The robot is known to be at `point`. That outweighs a pose that seldom comes."""
        area = self.propositions.detectors[name]
        source = next(each for each in self.sources.values() if area in each.detectors)
        if (
            isinstance(area, Area)
            and area.locator.axes == 2
            and not (source.is_stream or area.matches)
        ):
            if source.survey:
                source.survey.clear()
            if area.measure(point)[0]:
                self.propositions.take(area, True, self.now)
                self._relabel(self.now, starting=False)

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
        if self.propositions.remembers:
            self._turn_over(time)
        self.stepper.resume(time, self.label)

    def _turn_over(self, time: int) -> None:
        """Forget what happened in the last episode. That is neither a step nor a signal."""
        self.propositions.end_episode(time)
        self._signals.triggered(time, *self.propositions.settle(time))
        self.stepper.absorb(self.label, self._signals.resting)
        self._turnover = NEVER

    def _schedule(self, time: int) -> None:
        self._turnover = self.stepper.turnover(time) if self.propositions.remembers else NEVER
        self._due = min(self.propositions.due, self.stepper.due, self._turnover)

    def _drain(self) -> Sequence[Event]:
        events = self._events.copy()
        self._events.clear()
        return events

    def _advance(self, time: int) -> int:
        stepper, propositions = self.stepper, self.propositions
        if self.now == -NEVER:
            self._listen_from(time)
        elif not -CLOCK_JITTER <= time - self.now <= self._longest_gap:
            self._jump(time)
        time = self.now = max(time, self.now)
        while (due := min(propositions.due, self._turnover)) <= time:
            stepper.advance(due)
            if due == self._turnover:
                self._turn_over(due)
            since = propositions.expire(due)
            self._relabel(due, starting=since - self._since < START_UP and not self._eventful)
        if stepper.due <= time:
            stepper.advance(time)
        self._schedule(time)
        return time

    def _jump(self, time: int) -> None:
        seconds = (time - self.now) / SECOND
        cause = f'the clock jumped {"back" if seconds < 0 else "ahead"} by {abs(seconds):.1f} s'
        self.notes.append(f'{cause}; the episode was cut there')
        self.stepper.stop(self.now, cause)
        self.propositions.forget(self.now)
        self._turnover = NEVER
        self._frames.forget_moving()
        self._signals.clear()
        self._observer.clear()
        for source in self.sources.values():
            source.clear()
            self._presume_false(source)
        self._listen_from(time)

    def _listen_from(self, time: int) -> None:
        """Start afresh. Combinations of what is presumed false hold from the outset."""
        self._since = self.now = time
        self._eventful = False
        self._signals.triggered(time, *self.propositions.settle(time))
        self.stepper.resting = self._signals.resting
        self.stepper.resume(time, self.label)

    def _watch_readings(self, source: Source, message: Any) -> None:
        """Watch each user of the topic to which a message may say nothing."""
        gps = is_gps(message)
        for detector in source.detectors:
            rule, path = detector.rule, detector.path
            expected = rule.stale_after is not None or not (rule.pulse or path.comes_and_goes)
            if expected and (gps or rule.function or path.may_be_absent):
                name = 'the fix' if gps else rule.function or path.text
                source.readings.append(reading := Reading(name, source, detector))
                reading.detectors.append(detector)
                if rule.stale_after is not None:
                    reading.stale_after = nanoseconds(rule.stale_after)
        for index, gauge in self._observer.gauges.items():
            path, own = gauge.path, self.file.observation[index].topic == source.topic
            if own and (gps or path.may_be_absent) and not path.comes_and_goes:
                name = 'the fix' if gps else path.text
                source.readings.append(reading := Reading(name, source, gauge))
                reading.stale_after = source.stale_after

    def _presume_false(self, source: Source) -> None:
        if source.speaks_in_events and not source.heard:
            for detector in source.detectors:
                self.propositions.presume_false(detector)

    def _is_starting_state(self, source: Source) -> bool:
        """Whether a topic's first message tells how things stood, rather than what happened."""
        early = self.now - self._since < START_UP
        return early and not (source.speaks_in_events and self._eventful)

    def _relabel(self, time: int, starting: bool, eventful: bool = True) -> None:
        propositions, stepper = self.propositions, self.stepper
        risen, pulses = propositions.settle(time)
        signals = self._signals.triggered(time, risen, pulses)
        self.on_change(pulses)
        if starting and signals and self._signals.resting and not pulses:
            # A robot that starts on its dock has not just finished an episode.
            stepper.absorb(self.label)
        else:
            hidden, doubtful = propositions.hidden, frozenset(propositions.doubtful)
            stepper.change(time, self.label, risen - hidden, doubtful - hidden)
            stepper.resting = self._signals.resting
            for signal in signals:
                stepper.signal(signal)
            self._eventful |= eventful and bool(risen)
        propositions.doubtful.clear()
        self._schedule(time)

    def _read(self, source: Source, message: Any) -> bool:
        changed = False
        for reader in source.readers:
            try:
                changed |= bool(reader.read(message))
            except Exception as error:  # noqa: BLE001
                self._fail(reader.keys, source, reader, message, error)
        return changed

    def _fail(
        self, keys: Keys, source: Source, user: Detector | TopicUse, message: Any, error: Exception
    ) -> None:
        cause = str(error)
        if isinstance(error, NoTransformError):
            since = self._unplaced[keys][2] if keys in self._unplaced else self.now
            self._unplaced[keys] = user, message, since
        elif keys in self.faults:
            return
        elif not isinstance(error, InputError):
            cause = user.path.explain(message) or f'{type(error).__name__}: {error}'
        self.faults[keys] = f'{self.file.where(*keys)}: {source.topic}: {cause}'

    def _read_transforms(self, static: bool, message: Any) -> bool:
        """Take transforms, and try again the poses that were waiting for them."""
        self._frames.add(message, static, self.now)
        placed = False
        for keys, (user, pose, since) in list(self._unplaced.items()):
            try:
                if isinstance(user, TopicUse):
                    user.read(pose)
                elif (matches := user.test(pose)) is not user.matches:
                    self.propositions.take(user, matches, self.now)
                    placed = True
            except NoTransformError:
                continue
            if (waited := self.now - since) > START_UP:
                self.notes.append(f'{self.faults[keys]} (for {waited / SECOND:.1f} s)')
            del self._unplaced[keys], self.faults[keys]
        return placed

    def _read_names(self, pulse: bool, message: Any) -> bool:
        self.propositions.take_names(message.data, pulse)
        return True

    def _signal(self, signal: Signal) -> None:
        self.stepper.signal(signal := signal._replace(time=self.now))
        self.on_signal(signal)
        self._schedule(self.now)

    def _read_verdict(self, path: FieldPath, message: Any) -> None:
        values = [True] if type_name(message).endswith('/Empty') else elements(path.get(message))
        for value in values:
            if (verdict := spoken_verdict(value)) is not None:
                self.on_verdict(verdict)
            elif value and len(self.notes) < MAX_NOTES:
                self.notes.append(f'{value!r:.40} is no verdict; say success or failure')

    def _connect(self) -> None:
        """Give each topic its detectors and other readers."""
        file, signals, data = self.file, self._signals, FieldPath('data')
        frames = [region.frame for region in file.regions.values()]
        if any(frames) or any(feature.frame for feature in file.observation):
            for topic in file.transforms:
                read = partial(self._read_transforms, topic.endswith('static'))
                self._listen(topic, ('transforms',), read, FieldPath('transforms'))
        for name, rule in file.propositions.items():
            if rule.guard is None:
                source = self._source(rule.topic or file.transforms[0])
                source.detectors.append(self.propositions.detectors[name])
                source.optional &= bool(rule.pulse) and rule.stale_after is None
                if rule.stale_after is not None:
                    limit = nanoseconds(rule.stale_after)
                    source.stale_after = min(limit, source.stale_after or NEVER)
        for source in self.sources.values():
            if (survey := AreaWatch(source.detectors)).areas:
                source.survey = survey
            elif (watch := SectorWatch(source.detectors)).sectors:
                source.survey = watch
        for index, gauge in self._observer.gauges.items():
            topic = file.observation[index].topic or file.transforms[0]
            self._listen(topic, ('observation', index), gauge.read, gauge.path)
            self.sources[topic].optional = False
        if names := file.names:
            self._listen(names.topic, ('names',), partial(self._read_names, names.pulse), data)
        if file.reward.topic:
            self._listen(file.reward.topic, ('reward',), signals.read_reward, signals.reward_path)
        if (verdict := file.verdict) and verdict.topic:
            path = FieldPath(verdict.field)
            self._listen(verdict.topic, ('verdict',), partial(self._read_verdict, path), path)
        if file.episode.topic:
            self._listen(file.episode.topic, ('episode',), signals.read_ending, data)

    def _source(self, topic: str) -> Source:
        return self.sources.setdefault(topic, Source(topic))

    def _listen(self, topic: str, keys: Keys, read: Callable[[Any], Any], path: FieldPath) -> None:
        self._source(topic).readers.append(TopicUse(keys, read, path))
