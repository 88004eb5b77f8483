"""Label bags: drive the labeler from a recording, and collect its episodes as traces."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import FiniteFloat, RootModel

from rm_learning.errors import suggest
from rm_learning.files import PathLike, composed, read_yaml
from rm_learning.labeling.bags.files import find_bags
from rm_learning.labeling.bags.preview import Preview
from rm_learning.labeling.bags.reading import HOLE, Bag, BagPart
from rm_learning.labeling.detector_file import SECOND, DetectorFile, load_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.recording import RecordedRuns
from rm_learning.labeling.steps import Event, Start, Step
from rm_learning.machine import Label, Trace
from rm_learning.schema import Name, validate


@dataclass
class Labelled:
    """What came of some bags. Each problem names its bag, and says what was lost."""

    traces: list[Trace] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    previews: list[Preview] = field(default_factory=list)


class _Outcomes(RootModel[dict[Name, FiniteFloat | list[FiniteFloat]]]):
    """The file of `reward: {file: ...}`: a bag's name, and the reward of each of its episodes."""


def label_bags(paths: Iterable[PathLike], detectors: PathLike | None = None) -> Labelled:
    """The `traces` in bags, and the `problems` met. One bad bag does not stop the rest.

    A recording of rm_learning's own topics needs no detector file.
    """
    file = None if detectors is None else load_detectors(detectors)
    folders = [file.beside(folder) for folder in file.messages] if file else []
    outcomes = None
    if file and file.reward.file:
        path = file.beside(file.reward.file)
        outcomes = validate(_Outcomes, read_yaml(path), path).root
    result = Labelled()
    sources: list[BagLabeler | list[Trace]] = []
    for files in find_bags([paths] if isinstance(paths, str | Path) else paths):
        bag = Bag(files, folders)
        recording, labelling = RecordedRuns(bag), file and BagLabeler(bag, file)
        for part in bag.parts():
            recording.read(part)
            if labelling:
                labelling.read(part)
        if recording and not (labelling and labelling.suits):
            sources.append(list(recording.traces()))
        elif labelling and bag.channels:
            labelling.finish(outcomes)
            sources.append(labelling)
            result.previews.append(labelling.preview)
        elif bag.channels:
            bag.report(
                "it has no `state` and `labels` topics of rm_learning's, so it needs a detector "
                'file (--detectors); `rm-learning label BAG` lists its topics and fields'
            )
        elif not bag.problems:
            bag.report('it holds no messages')
        result.problems += bag.problems
    rewarded = any(source.rewarded for source in sources if isinstance(source, BagLabeler))
    for source in sources:
        if isinstance(source, BagLabeler):
            result.traces += (t if rewarded else replace(t, rewards=()) for t in source.traces)
        else:
            result.traces += source
    return result


def find_topic(name: str, topics: Collection[str]) -> str | None:
    """The recorded topic that `name` means. A relative name may be in any one namespace."""
    bare = name.lstrip('/')
    exact = [topic for topic in (name, f'/{bare}', bare) if topic in topics]
    nested = [topic for topic in topics if name == bare and topic.endswith(f'/{bare}')]
    return exact[0] if exact else nested[0] if len(nested) == 1 else None


class BagLabeler:
    """One bag going through a labeler. `sound` is false if `finish` distrusts its labels."""

    def __init__(self, bag: Bag, file: DetectorFile) -> None:
        self._bag, self._file = bag, file
        self.labeler = Labeler(file.stepping_on_change(), keep_history=True)
        self._found: dict[str, str] = {}
        self._labels: dict[Label, Label] = {}
        self._start: Start | None = None
        self._steps: list[Step] = []
        self._headless = False
        self.sound = True
        self._now: int | None = None
        self.traces: list[Trace] = []
        self.preview = Preview(bag.name, self.labeler)

    @property
    def suits(self) -> bool:
        """Whether to label by the file even if the bag holds a run's own steps."""
        return bool(self._found) and self._file.step.every != 'action'

    @property
    def rewarded(self) -> bool:
        reward = self._file.reward
        return bool(reward.proposition or reward.file or reward.topic in self._found)

    def read(self, part: BagPart) -> None:
        deque(self.play(part), 0)

    def play(self, part: BagPart) -> Iterator[Event]:
        """Read a part as this is iterated, yielding the events of the episodes that are kept."""
        labeler = self.labeler
        names: dict[str, list[str]] = {}
        for name in labeler.topics:
            if topic := find_topic(name, part.channels):
                self._found[name] = topic
                names.setdefault(topic, []).append(name)
                labeler.advertise(name, part.channels[topic].kind, part.channels[topic].latched)
        if part.start > part.end:
            return
        if self._now is None:
            self.preview.start = part.start
            labeler.tick(part.start)
        feed = labeler.feed
        for topic, message, time in part.messages(names):
            if topic == HOLE:
                # What follows lost messages belongs to an episode whose past is unknown.
                yield from self._collect(labeler.cut(labeler.now))
                self._headless = True
                continue
            for name in names[topic]:
                if events := feed(name, message, time):
                    yield from self._collect(events)
        self._now = self.preview.end = part.end

    def play_out(self) -> Iterator[Event]:
        """The events that the end of the bag completes."""
        if self._now is not None:
            yield from self._collect(self.labeler.cut(self._now))
            self._now = None

    def _collect(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if not self._headless:
                yield event
            if isinstance(event, Start):
                self._start = event
                continue
            if isinstance(event, Step):
                label = self._labels.setdefault(event.label, event.label)
                self._steps.append(event._replace(label=label))
                if event.reward:
                    self.preview.rewards.append((event.time, event.reward))
                if not (event.terminated or event.truncated):
                    continue
            self.preview.endings.append(event.time)
            self._close(event.terminated)

    def _close(self, terminated: bool) -> None:
        start, steps, self._steps = self._start, self._steps, []
        assert start
        if self._headless:
            self._headless = False
            self._bag.report(f'{len(steps):,} steps after the loss are left out: no episode start')
            return
        observations = [start.observation, *(step.observation for step in steps)]
        self.traces.append(
            Trace(
                tuple(step.label for step in steps),
                tuple(step.reward for step in steps),
                terminated,
                start.label,
                tuple(observations) if self._file.observation else (),
                source=f'{self._bag.name}: episode {len(self.traces)}',
            )
        )

    def finish(self, outcomes: dict[str, float | list[float]] | None) -> None:
        """Close the last episode, and report what went wrong on the way."""
        labeler, bag = self.labeler, self._bag
        deque(self.play_out(), 0)
        for problem in self._doubts():
            bag.report(problem)
        used = self._found.values()
        unread = [topic for topic in used if 0 < bag.counts[topic] == bag.undecoded[topic]]
        if labeler.faults or unread or not used:
            self.traces.clear()
            self.sound = False
            bag.report('no traces are taken from it, since their labels would be wrong')
            return
        heard = any(source.heard for source in labeler.sources.values())
        if heard and not self.preview.endings:
            self.traces.append(Trace((), initial_label=labeler.label, source=bag.name))
        if outcomes is not None:
            self._pay(outcomes)

    def _doubts(self) -> Iterator[str]:
        labeler, file = self.labeler, self._file
        if file.step.every == 'action':
            yield 'a bag does not say when actions finish, so each change is a step'
        for name, source in labeler.sources.items():
            source.note_silence(labeler.now)
            needed = name not in file.transforms or source.detectors
            if name not in self._found and needed:
                effect = ', so it pays no reward' if name == file.reward.topic else ''
                yield f'no topic {name}{effect}; {suggest(name, self._bag.channels)}'
            elif needed and not source.heard and not source.optional:
                yield f'{name} has no messages'
            if source.outages:
                yield (
                    f'{name} went silent {source.outages} time(s), for up to '
                    f'{source.longest_outage / SECOND:.1f} s; its propositions kept their last '
                    'values while stale (if it speaks only of events, set `stale_after: never`)'
                )
        yield from labeler.faults.values()
        yield from labeler.stale_transforms()
        yield from labeler.notes
        if strays := labeler.stepper.strays:
            yield (
                f'{strays:,} reward(s) came with no change of label within {file.reward.window} s '
                'and got a step of their own; raise reward.window, or add the missing proposition'
            )

    def _pay(self, outcomes: dict[str, float | list[float]]) -> None:
        path = self._bag.files.path
        bare = composed(path.resolve().name)
        names = [composed(str(path)), bare, bare.rpartition('.')[0]]
        listed = next((outcomes[name] for name in names if name in outcomes), None)
        rewards = listed if isinstance(listed, list) else [listed]
        if listed is None:
            cause = f'it is not in {self._file.reward.file}; {suggest(names[1], outcomes)}'
        elif len(rewards) != len(self.traces):
            cause = f'it has {len(self.traces)} episodes and {len(rewards)} outcome(s)'
        elif any(reward and not trace for trace, reward in zip(self.traces, rewards, strict=True)):
            cause = 'it has an outcome, but no step to pay it on'
        else:
            self.traces = list(map(_with_outcome, self.traces, rewards))
            return
        self.traces.clear()
        self._bag.report(f'left out: {cause}')


def _with_outcome(trace: Trace, outcome: float | None) -> Trace:
    """Pay `outcome` on the last step at which something became true."""
    if not outcome:
        return trace
    labels = (trace.initial_label, *trace.labels)
    events = [step for step in range(len(trace)) if labels[step + 1] - labels[step]]
    rewards = list(trace.rewards)
    rewards[events[-1] if events else -1] += outcome
    return replace(trace, rewards=tuple(rewards))
