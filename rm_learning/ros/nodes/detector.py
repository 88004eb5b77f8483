"""Labels a robot's live topics by a detector file."""

from rm_learning.labeling.detector_file import DetectorFile, load_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.robot.protocol import Interface
from rm_learning.ros.graph_node import STOPPED
from rm_learning.ros.io.senses import Feed, Senses
from rm_learning.ros.nodes.live_labeler import LiveLabeler, watching

_POLL_SECONDS = 0.02


class DetectorNode(LiveLabeler):
    """Watches, and cuts steps and episodes as it would on a bag of the same topics."""

    labeler: Labeler

    def __init__(self) -> None:
        super().__init__()
        file, interface = self.load()
        self.labeler = Labeler(file)
        self.senses = Senses(self, self.labeler.topics, self._advertise)
        self.open(interface)
        self.every(_POLL_SECONDS, self.poll)

    def load(self) -> tuple[DetectorFile, Interface]:
        file = load_detectors(self.graph.detector_path()).stepping_on_change()
        return file, watching(file)

    def poll(self) -> None:
        """Label all that has arrived."""
        labeler = self.labeler
        for feed, data, time in self.senses.poll():
            if self.recorder:
                self.recorder.write(feed.topic, feed.kind, data, time, feed.latched)
            try:
                message = feed.decode(data)
            except RuntimeError:
                self.drop(f'{feed.topic}: it does not decode as the {feed.kind} installed here')
                continue
            if events := labeler.feed(feed.name, message, time):
                self.publish_events(events)
        if self.senses.now is not None:
            self.publish_events(labeler.tick(self.senses.now))
            self.show(labeler)
        if self.has_finished():
            self.publish('finish')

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
        if self.senses.now and not any(feed.published for feed in feeds):
            notes.append('no topic is in sight: check namespace, discovery and ROS_DOMAIN_ID')
        return notes

    def request_stop(self) -> None:
        self.poll()
        self.cut(STOPPED)
        self.publish('finish')

    def _advertise(self, feed: Feed) -> None:
        self.labeler.advertise(feed.name, feed.kind, feed.latched)
