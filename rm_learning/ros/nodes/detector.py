"""Labels a robot's live topics by a detector file."""

from collections.abc import Iterable

from rm_learning.labeling.detector_file import DetectorFile, load_detectors
from rm_learning.labeling.detectors.readout import readout
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.steps import Event, Step
from rm_learning.robot.glance import DetectorGlance, Glance
from rm_learning.robot.outbox import MAX_WAITING
from rm_learning.robot.protocol import STOPPED, Interface
from rm_learning.ros.io.glances import Glances
from rm_learning.ros.io.senses import Feed, Senses
from rm_learning.ros.nodes.live_labeler import LiveLabeler, watching

POLL_SECONDS = 0.02


class DetectorNode(LiveLabeler):
    """Watches, and cuts steps and episodes as it would on a bag of the same topics."""

    labeler: Labeler

    def __init__(self, followers: Iterable[str] = ('monitor',)) -> None:
        super().__init__(followers)
        self._lost = 0
        self._shedding = False
        file, interface = self.load()
        self.labeler = Labeler(file)
        if file.verdict or file.reward.file:
            self.labeler.notes.append(
                'verdicts and outcomes are for bags: run with record:=true, and label its bag'
            )
        topics = [topic for topic in self.labeler.topics if self.is_topic(topic)]
        self.senses = Senses(self, topics, self._advertise)
        self.last_read: dict[str, object] = {}
        self.glances = Glances(self, self._glance)
        self.open(interface)
        self.timer = self.every(POLL_SECONDS, self.poll)

    def load(self) -> tuple[DetectorFile, Interface]:
        file = load_detectors(self.graph.detector_path()).stepping_on_change()
        return file, watching(file)

    def is_topic(self, source: str) -> bool:
        return True

    def poll(self) -> None:
        """Label all that has arrived."""
        labeler = self.labeler
        arrived = list(self.senses.poll())
        self._check_losses()
        for feed, data, time in arrived:
            if self.recorder:
                self.recorder.write(feed.topic, feed.kind, data, time, feed.latched)
            try:
                message = feed.decode(data)
            except RuntimeError:
                self.drop(f'{feed.topic}: it does not decode as the {feed.kind} installed here')
                continue
            self.last_read[feed.name] = message
            if events := labeler.feed(feed.name, message, time):
                self.publish_events(events)
        if self.senses.now is not None:
            self.publish_events(labeler.tick(self.senses.now))
            self.show(labeler)
        if self.has_finished():
            self.publish('finish')

    def publish_events(self, events: Iterable[Event]) -> None:
        """If the monitor is too far behind, count the steps lost, and go on with a new episode."""
        for event in events:
            if len(self.outbox) >= MAX_WAITING and not self._shedding:
                self._shedding = True
                if self.running:
                    self.publish('end', info='the monitor fell too far behind')
            if not self._shedding:
                super().publish_events([event])
            elif isinstance(event, Step):
                self._lost += 1

    def _check_losses(self) -> None:
        """A stream may miss a reading. Elsewhere, what follows a gap belongs to a new episode."""
        for feed in self.senses.feeds:
            matters = feed.skipped and not self.labeler.sources[feed.name].is_stream
            if feed.overflowed or matters:
                count = f'{feed.skipped:,}' if feed.skipped else 'some'
                self._lose(feed.skipped or 1, f'{count} messages of {feed.topic} were lost')
            feed.skipped, feed.overflowed = 0, False
        if self._shedding and len(self.outbox) < MAX_WAITING // 2:
            self._lose(0, 'the monitor fell too far behind, and steps were lost')
            self._shedding = False

    def _lose(self, count: int, cause: str) -> None:
        self.get_logger().error(f'{cause}; the episode was cut there')
        self.publish_events(
            self.labeler.cut(self.labeler.now, cause) if self.labeler.now >= 0 else ()
        )
        self._lost += count

    def status(self) -> dict[str, object]:
        return {**super().status(), 'lost events': self._lost}

    def _glance(self) -> Glance:
        values = {
            detector.name: readout(detector, self.last_read[topic])
            for topic, source in self.labeler.sources.items()
            if topic in self.last_read
            for detector in source.detectors
        }
        detectors = [
            DetectorGlance(
                name=name, topic=topic, holds=holds, value=values.get(name, ''), problem=stale,
                age=age and round(max(age, 0), 1),
            )
            for name, topic, holds, age, stale in self.labeler.status()
        ]  # fmt: skip
        problems = [*filter(None, dict.fromkeys(self.problems()))]
        return Glance(detectors=detectors, problems=problems)

    def close(self) -> None:
        super().close()
        if lost := self._lost + self.outbox.steps:
            self.failure = f'at least {lost:,} events were lost, and their episodes were cut there'

    def has_finished(self) -> bool:
        return bool(self.settings.steps and self.steps >= self.settings.steps)

    def cut(self, cause: str) -> None:
        """Send out the steps that are waiting, and end the episode."""
        if self.senses.now is not None:
            self.publish_events(self.labeler.cut(self.senses.now, cause))

    def distrust(self) -> str:
        """Why the labels cannot be trusted now, if they cannot."""
        if problem := self.senses.clock_problem(self.graph.watchdog):
            return problem
        transforms = self.labeler.file.transforms
        faults = [feed.fault for feed in self.senses.feeds if feed.name not in transforms]
        return '; '.join(filter(None, faults)) or '; '.join(self.labeler.stale())

    def problems(self) -> list[str]:
        file, feeds = self.labeler.file, self.senses.feeds
        needed = (file.reward.topic, file.episode.topic)
        unheard = [feed.topic for feed in feeds if feed.name in needed and not feed.kind]
        notes = [self.distrust(), *(f'{topic} has had no publisher yet' for topic in unheard)]
        if self.labeler.faults:
            notes += [feed.fault for feed in feeds]
        if self.senses.now and feeds and not any(feed.published for feed in feeds):
            notes.append('no topic is in sight: check namespace, discovery and ROS_DOMAIN_ID')
        return notes

    def request_stop(self) -> None:
        self.poll()
        self.cut(STOPPED)
        self.publish('finish')

    def _advertise(self, feed: Feed) -> None:
        self.labeler.advertise(feed.name, feed.kind, feed.latched)
