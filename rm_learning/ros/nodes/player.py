"""The labeler of `replay`: it takes its messages from bags, and waits for its listeners."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from time import monotonic

from rm_learning.errors import InputError
from rm_learning.labeling import label_bags
from rm_learning.labeling.bags.bag_labeler import BagLabeler
from rm_learning.labeling.bags.files import BagFiles, find_bags
from rm_learning.labeling.bags.reading import Bag
from rm_learning.labeling.detector_file import SECOND, DetectorFile, load_detectors
from rm_learning.labeling.outcomes import saved_marks
from rm_learning.labeling.steps import Start, Step
from rm_learning.machine import Trace
from rm_learning.machine.trace import SURE
from rm_learning.robot.protocol import HypothesisMessage, Interface
from rm_learning.ros.nodes.live_labeler import LiveLabeler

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
        self._began: float | None = None
        self._next = 0.0
        self._playing = self._choose()
        self.listen('hypothesis', HypothesisMessage, self._on_hypothesis)
        self.every(_SLICE_SECONDS / 4, self._play)

    def _choose(self) -> Playing:
        """Verdicts, losses and a run's own steps are known only from whole bags."""
        path = self.graph.detector_path() if self.graph.detectors else None
        bag = [Path(self.graph.bag or '')]
        labelled = label_bags(bag, path, outcomes=saved_marks(bag, path, self.get_logger().info))
        if not (traces := [trace for trace in labelled.traces if trace.labels]):
            raise InputError('; '.join(labelled.problems) or f'{self.graph.bag}: it has no steps')
        for problem in labelled.problems:
            self.get_logger().warning(problem)
        self.open(_interface(traces))
        file = load_detectors(path) if path else None
        plain = all(trace.success is None and not trace.actions for trace in traces)
        if file and plain and not (file.reward.file or labelled.problems):
            # Labelling them again as they play shows the detectors' states and the regions.
            bags = find_bags(bag, file.loose_files)
            return chain.from_iterable(self._messages(each, file) for each in bags)
        return self._traces(zip(labelled.traces, labelled.times, strict=True))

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

    def _traces(self, traces: Iterable[tuple[Trace, Sequence[float]]]) -> Playing:
        latest = 0.0
        for trace, times in traces:
            seen = trace.observations or [None] * (len(trace) + 1)
            masks = [list(mask) if mask else None for mask in trace.masks] or [None] * len(seen)
            for index, (label, time) in enumerate(zip(trace.labels, times, strict=True)):
                yield self._next + (time - latest if time >= latest else time)
                latest, last = time, index == len(trace) - 1
                if not index:
                    self.publish_start(Start(0, trace.initial_label, seen[0]), mask=masks[0])
                reward = float(trace.rewards[index]) if trace.rewards else 0.0
                ends = last and trace.terminated, last and not trace.terminated
                doubts = trace.confidences[index] if trace.confidences else SURE
                self.publish_step(
                    Step(0, label, reward, seen[index + 1], *ends, doubts),
                    action=trace.actions[index] if trace.actions else 0,
                    success=trace.success if last else None,
                    duration=trace.durations[index] if trace.durations else None,
                    mask=masks[index + 1],
                )

    def _messages(self, files: BagFiles, file: DetectorFile) -> Playing:
        bag, played = Bag(files, file.message_folders()), self._next
        replay = BagLabeler(bag, file)
        self.labeler = replay.labeler
        for event in chain(chain.from_iterable(map(replay.play, bag.parts())), replay.play_out()):
            yield played + (event.time - replay.preview.start) / SECOND
            self.publish_events([event])
            self.show(replay.labeler)

    def request_stop(self) -> None:
        self.publish('finish')


def _interface(traces: list[Trace]) -> Interface:
    kinds = ('actions', 'observations', 'rewards')
    absent = tuple(kind for kind in kinds if not all(getattr(trace, kind) for trace in traces))
    actions = 1 + max(max(trace.actions, default=0) for trace in traces)
    return Interface.model_validate({'actions': actions, 'live': True, 'absent': absent})
