"""Drive the labeler from one bag, collect its episodes, and say what went wrong."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence

from rm_learning.errors import suggest
from rm_learning.labeling.bags.episodes import TimedEpisode
from rm_learning.labeling.bags.judging import VerdictLog
from rm_learning.labeling.bags.preview import Preview
from rm_learning.labeling.bags.reading import HOLE, Bag, BagPart, Delivery
from rm_learning.labeling.detector_file import SECOND, DetectorFile
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.steps import Event, Signal, Start, Step
from rm_learning.machine import Label, Trace


def find_topic(name: str, topics: Collection[str]) -> str | None:
    """The recorded topic that `name` means. A relative name may be in any one namespace."""
    bare = name.lstrip('/')
    exact = [topic for topic in (name, f'/{bare}', bare) if topic in topics]
    nested = [topic for topic in topics if name == bare and topic.endswith(f'/{bare}')]
    return exact[0] if exact else nested[0] if len(nested) == 1 else None


class BagLabeler:
    """One bag going through a labeler. `found` maps the file's topics to the bag's."""

    def __init__(self, bag: Bag, file: DetectorFile, cued: bool = False) -> None:
        self.bag, self.file, self._cued = bag, file, cued
        self.labeler = Labeler(file if cued else file.stepping_on_change(), keep_history=True)
        self.labeler.on_signal = self._note_signal
        self.verdicts = VerdictLog(self.labeler)
        self.found: dict[str, str] = {}
        self.episodes: list[TimedEpisode] = []
        self.preview = Preview(bag.name, self.labeler)
        self._labels: dict[Label, Label] = {}
        self._start: Start | None = None
        self._steps: list[Step] = []
        self._headless = False
        self._now: int | None = None

    @property
    def rewarded(self) -> bool:
        reward = self.file.reward
        return bool(reward.proposition or reward.file or reward.topic in self.found)

    def read(self, part: BagPart) -> None:
        deque(self.play(part), 0)

    def play(self, part: BagPart) -> Iterator[Event]:
        """Read a part as this is iterated, yielding the events of the episodes that are kept."""
        labeler = self.labeler
        names: dict[str, list[str]] = {}
        for name in labeler.topics:
            if topic := find_topic(name, part.channels):
                self.found[name] = topic
                names.setdefault(topic, []).append(name)
                channel = part.channels[topic]
                labeler.advertise(name, channel.kind, channel.latched)
        if part.start > part.end:
            return
        if self._now is None:
            self.preview.start = self.verdicts.start = part.start
            labeler.tick(part.start)
        feed = labeler.feed
        for topic, message, time in self._deliveries(part, names):
            if topic == HOLE:
                # What follows lost messages belongs to an episode whose past is unknown.
                yield from self._collect(labeler.cut(labeler.now))
                self._headless = not self._cued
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

    def finish(self) -> bool:
        """Close the last episode, report any doubts, and say whether the labels can be trusted."""
        labeler, bag = self.labeler, self.bag
        deque(self.play_out(), 0)
        for problem in self._doubts():
            bag.report(problem)
        used = self.found.values()
        unread = [topic for topic in used if bag.undecoded[topic] and topic not in bag.decoded]
        if labeler.faults or unread or not used:
            self.episodes.clear()
            bag.report('no traces are taken from it, since their labels would be wrong')
            return False
        heard = any(source.heard for source in labeler.sources.values())
        if heard and not self.preview.endings:
            idle = Trace((), initial_label=labeler.label, source=bag.name)
            self.episodes.append(TimedEpisode(idle, self.preview.start, (), self.preview.end))
        elif not (heard or bag.problems):
            bag.report('the topics in use have no messages')
        return True

    def _deliveries(self, part: BagPart, topics: Collection[str]) -> Iterable[Delivery]:
        return part.messages(topics)

    def _note_signal(self, signal: Signal) -> None:
        if signal.reward:
            self.preview.arrivals.append(signal.time)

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
            self._close(event.terminated, event.time)

    def _close(self, terminated: bool, time: int) -> None:
        start, steps, self._steps = self._start, self._steps, []
        assert start
        if self._headless:
            self._headless = False
            self.bag.report(f'{len(steps):,} steps after the loss are left out: no episode start')
            return
        observations = (start.observation, *(step.observation for step in steps))
        confidences = tuple(step.confidences for step in steps)
        trace = Trace(
            tuple(step.label for step in steps),
            tuple(step.reward for step in steps),
            terminated,
            start.label,
            observations if self.file.observation else (),
            source=f'{self.bag.name}: episode {len(self.episodes)}',
            confidences=confidences if any(confidences) else (),
        )
        self.episodes.append(TimedEpisode(trace, start.time, tuple(s.time for s in steps), time))

    def _doubts(self) -> Iterator[str]:
        labeler, file = self.labeler, self.file
        if file.step.every == 'action' and not self._cued:
            yield 'a bag does not say when actions finish, so each change is a step'
        for name, source in labeler.sources.items():
            needed = name not in file.transforms or source.detectors
            if file.verdict and name == file.verdict.topic and not source.detectors:
                continue  # Judging tells of episodes that have no verdict.
            if name not in self.found and needed:
                effect = ', so it pays no reward' if name == file.reward.topic else ''
                yield f'no topic {name}{effect}; {suggest(name, self.bag.channels)}'
            elif needed and not (
                source.heard or source.optional or self.bag.undecoded[self.found[name]]
            ):
                yield f'{name} has no messages'
            readings = [each for each in source.readings if each.user.passed_over]
            for each in source, *readings:
                each.note_silence(labeler.now)
                if each.outages:
                    yield (
                        f'{each.topic} went silent {each.outages} time(s), for up to '
                        f'{each.longest_outage / SECOND:.1f} s; its propositions kept their last '
                        'values while stale (if it speaks only of events, set '
                        '`stale_after: never`)'
                    )
        for name, detector in labeler.propositions.detectors.items():
            if doubt := detector.doubt():
                yield f'{name}: {doubt}'
        yield from labeler.faults.values()
        yield from labeler.stale_transforms()
        yield from labeler.notes

    def reward_causes(self) -> list[tuple[float, str]]:
        """For each reward: the seconds since the last event before it, and that event."""
        history = self.labeler.propositions.history or {}
        hidden = self.labeler.propositions.hidden
        rises = sorted(
            (t, name) for name, times in history.items() if name not in hidden for t in times[::2]
        )
        places = ((bisect_left(rises, (time + 1,)), time) for time in self.preview.arrivals)
        return [
            ((time - rises[place - 1][0]) / SECOND, rises[place - 1][1])
            if place
            else (math.inf, '')
            for place, time in places
        ]


def describe_strays(labelers: Sequence[BagLabeler]) -> list[str]:
    """The rewards that found no event, with one cure that serves every bag."""
    late = [each for each in labelers if each.labeler.stepper.strays]
    if not late:
        return []
    delay = max((delay for each in late for delay, _ in each.reward_causes()), default=math.inf)
    cure = 'add the proposition that earns them'
    if delay < math.inf:
        cure = (
            f'if they are late, add `window: {math.floor(delay * 10 + 1) / 10}, look: back` to '
            '`reward`; if they judge whole episodes, name their topic under `verdict`; or else '
            'add the missing proposition'
        )
    where = late[0].bag.name + f' and {len(late) - 1:,} more' * (len(late) > 1)
    count, window = sum(each.labeler.stepper.strays for each in late), late[0].file.reward.window
    problem = f'{count:,} reward(s) came with no change of label within {window} s'
    return [f'{where}: {problem} and got a step of their own; {cure}']
