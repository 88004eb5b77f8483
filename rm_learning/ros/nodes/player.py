"""The labeler of `replay`: it takes its messages from bags, and waits for its listeners."""

from collections.abc import Iterator
from itertools import chain
from time import monotonic

from rm_learning.errors import InputError
from rm_learning.labeling import label_bags
from rm_learning.labeling.bags.files import BagFiles, find_bags
from rm_learning.labeling.bags.offline import BagLabeler, find_topic
from rm_learning.labeling.bags.reading import Bag
from rm_learning.labeling.detector_file import SECOND, DetectorFile, load_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.recording import own_topics
from rm_learning.labeling.steps import Start, Step
from rm_learning.machine import Trace
from rm_learning.robot.protocol import HypothesisMessage, Interface
from rm_learning.ros.nodes.live_labeler import LiveLabeler, watching

_SLICE_SECONDS = 0.02

Playing = Iterator[float]
"""Publishes as it is iterated. Each value is the bag time, in seconds, of what comes next."""


class PlayerNode(LiveLabeler):
    """The robot's topics are not published again, so a replay cannot disturb a robot.

    It never runs further ahead of the inference and monitor nodes than their queues reach.
    """

    def __init__(self) -> None:
        super().__init__(followers=('inference', 'monitor'))
        if not self.graph.bag:
            raise InputError('name the bag to replay, with bag:=PATH or --bag PATH')
        self._bags = list(find_bags([self.graph.bag]))
        self._began: float | None = None
        self._next = 0.0
        self._playing = self._choose()
        self.listen('hypothesis', HypothesisMessage, self._on_hypothesis)
        self.every(_SLICE_SECONDS / 4, self._play)

    def _choose(self) -> Playing:
        path = self.graph.detector_path() if self.graph.detectors else None
        file = load_detectors(path) if path else None
        seconds, topics = _survey(self._bags)
        if file and not file.reward.file:
            found = [name for name in Labeler(file).topics if find_topic(name, topics)]
            if found and not (file.step.every == 'action' and own_topics(topics)):
                self.open(watching(file, not file.reward.topic or file.reward.topic in found))
                return chain.from_iterable(self._messages(bag, file) for bag in self._bags)
        # A run's own steps, or rewards from a file of outcomes, are known only from a whole bag.
        labelled = label_bags([self.graph.bag or ''], path)
        if not (traces := [trace for trace in labelled.traces if trace.labels]):
            raise InputError('; '.join(labelled.problems) or f'{self.graph.bag}: it has no steps')
        for problem in labelled.problems:
            self.get_logger().warning(problem)
        self.open(_interface(traces))
        return self._traces(traces, seconds / sum(map(len, traces)))

    def _on_hypothesis(self, message: HypothesisMessage) -> None:
        self.outbox.acknowledge('inference', message.sequence)

    def _play(self) -> None:
        pause_at, rate = monotonic() + _SLICE_SECONDS, self.graph.rate
        while not self.outbox and self.latest.kind != 'finish':
            now, self.active = monotonic(), True
            self._began = self._began or now
            if now > pause_at or (rate and self._next > (now - self._began) * rate):
                break
            if (due := next(self._playing, None)) is None:
                self.publish('finish')
                break
            self._next = due

    def _traces(self, traces: list[Trace], period: float) -> Playing:
        for trace in traces:
            seen = trace.observations or [None] * (len(trace) + 1)
            self.publish_start(Start(0, trace.initial_label, seen[0]))
            for index, label in enumerate(trace.labels):
                yield (self.steps + 1) * period
                last, reward = (
                    index == len(trace) - 1,
                    trace.rewards[index] if trace.rewards else 0,
                )
                ends = last and trace.terminated, last and not trace.terminated
                step = Step(0, label, float(reward), seen[index + 1], *ends)
                self.publish_step(step, action=trace.actions[index] if trace.actions else 0)

    def _messages(self, files: BagFiles, file: DetectorFile) -> Playing:
        bag, played = Bag(files, [file.beside(folder) for folder in file.messages]), self._next
        replay = BagLabeler(bag, file)
        self.labeler = replay.labeler
        for event in chain(chain.from_iterable(map(replay.play, bag.parts())), replay.play_out()):
            yield played + (event.time - replay.preview.start) / SECOND
            self.publish_events([event])
            self.show(replay.labeler)
        replay.finish(None)
        if not replay.sound:
            raise InputError('\n'.join(bag.problems))
        for problem in bag.problems:
            self.get_logger().warning(problem)

    def request_stop(self) -> None:
        self.publish('finish')


def _survey(bags: list[BagFiles]) -> tuple[float, set[str]]:
    """How long the bags last, in seconds, and their topics."""
    spans = [(max(p.end - p.start, 0), p.channels) for files in bags for p in Bag(files).parts()]
    return sum(span for span, _ in spans) / SECOND, {name for _, each in spans for name in each}


def _interface(traces: list[Trace]) -> Interface:
    kinds = ('actions', 'observations', 'rewards')
    absent = tuple(kind for kind in kinds if not all(getattr(trace, kind) for trace in traces))
    actions = 1 + max(max(trace.actions, default=0) for trace in traces)
    return Interface.model_validate({'actions': actions, 'live': True, 'absent': absent})
