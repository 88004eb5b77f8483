"""Recordings of rm_learning's own topics: write a standard bag, and read its episodes back."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError

from rm_learning.errors import InputError
from rm_learning.files import PathLike
from rm_learning.labeling.bags.episodes import TimedEpisode
from rm_learning.labeling.bags.reading import HOLE, Bag, BagPart
from rm_learning.labeling.message_types import releases, standard_types
from rm_learning.machine import Label, Observation, Trace, as_confidences, as_label
from rm_learning.machine.trace import SURE, Confidences
from rm_learning.robot.protocol import Interface, LabelsMessage, StateMessage, decode

STRING = 'std_msgs/msg/String'

_MARKS = ('end', 'discard', 'finish')
_UNLIMITED = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _UNLIMITED,
    _UNLIMITED,
    QosLiveliness.AUTOMATIC,
    _UNLIMITED,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """Writes a new mcap bag. Close it, or use it in a `with` block."""

    def __init__(self, path: PathLike) -> None:
        self._connections: dict[str, Any] = {}
        try:
            folder = Path(path).expanduser()
            self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
            self._writer.open()
        except (WriterError, OSError) as error:
            raise InputError(f'cannot record to {path}: {error}') from error
        self._open = True

    def write(
        self,
        topic: str,
        kind: str,
        data: bytes,
        time: int,
        latched: bool = False,
        definition: str = '',
    ) -> None:
        """Add a serialised message of a type such as `std_msgs/msg/String`, at nanoseconds.

        With no `definition`, a standard type gets that of a release which fits its first message.
        """
        if topic not in self._connections:
            standard, digest = _standard_definition(kind, data)
            self._connections[topic] = self._writer.add_connection(
                topic,
                kind,
                msgdef=definition or standard,
                rihs01=digest,
                offered_qos_profiles=[_LATCHED] * latched,
            )
        self._writer.write(self._connections[topic], time, data)

    def close(self) -> None:
        if self._open:
            self._open = False
            self._writer.close()

    def __enter__(self) -> 'BagWriter':
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _standard_definition(kind: str, data: bytes) -> tuple[str, str]:
    """The definition and its hash."""
    for store in map(standard_types, releases()):
        with suppress(Exception):
            store.deserialize_cdr(data, kind)
            return store.generate_msgdef(kind, ros_version=2)[0], store.hash_rihs01(kind)
    return '', 'unknown'


class _State(NamedTuple):
    episode: int
    step: int
    kind: str
    observation: Observation
    action: int
    reward: float
    terminated: bool
    truncated: bool
    success: bool | None
    time: int
    duration: float | None
    mask: list[bool] | None


class RecordedRun:
    """The states and labels of one run, by sequence number, and when each state was recorded.

    That stands in for the time of a state that does not tell its own.
    """

    def __init__(self, bag: Bag) -> None:
        self.bag, self.prefix = bag, ''
        self.states: dict[int, _State] = {}
        self.labels: dict[int, Label] = {}
        self.confidences: dict[int, Confidences] = {}
        self.arrivals: dict[int, int] = {}
        self.disputed: set[int] = set()
        self.interface = Interface(actions=1)

    def keep(self, table: dict[int, Any], sequence: int, value: Any) -> None:
        if table.setdefault(sequence, value) != value:
            self.disputed.add(sequence)

    def episodes(self) -> list[TimedEpisode]:
        """Those that have all their steps. The others are reported to the bag."""
        if not self.states:
            self.bag.report(f'{self.prefix}labels were recorded without their states')
        return list(_episodes(self))


class RecordedRuns:
    """Collects the `state` and `labels` documents of a bag, in any namespaces and any order."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._runs: dict[tuple[str, str], RecordedRun] = defaultdict(lambda: RecordedRun(bag))
        self._labels: dict[Label, Label] = {}
        self._malformed: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._runs)

    def read(self, part: BagPart) -> None:
        strings = {
            topic for topic, channel in self._bag.channels.items() if channel.kind == STRING
        }
        for topic, message, time in part.messages(own_topics(strings)):
            if topic != HOLE:
                try:
                    self._take(*topic.rpartition('/')[::2], message.data, time)
                except InputError as error:
                    self._malformed.setdefault(topic, str(error))

    def _take(self, namespace: str, name: str, text: str, time: int) -> None:
        if name == 'state':
            state = decode(StateMessage, text)
            run = self._runs[namespace, state.run]
            run.interface = state.interface or run.interface
            fields = _State(*(getattr(state, field) for field in _State._fields))
            run.keep(run.states, state.sequence, fields)
            run.arrivals.setdefault(state.sequence, time)
        else:
            labels = decode(LabelsMessage, text)
            run, label = self._runs[namespace, labels.run], as_label(labels.label)
            run.keep(run.labels, labels.sequence, self._labels.setdefault(label, label))
            if labels.confidences:
                run.keep(run.confidences, labels.sequence, as_confidences(labels.confidences))

    def episodes(self) -> list[TimedEpisode]:
        return [episode for run in self._named() for episode in run.episodes()]

    def driven(self) -> list[RecordedRun]:
        """The runs in which the learner's actions were taken."""
        return [run for run in self._named() if 'actions' not in run.interface.absent]

    def _named(self) -> list[RecordedRun]:
        for topic, cause in self._malformed.items():
            self._bag.report(f'{topic}: skipped at least one {cause}')
        for (namespace, name), run in self._runs.items():
            run.prefix = f'{namespace} run {name}, '.lstrip() if len(self._runs) > 1 else ''
        return list(self._runs.values())


def _episodes(run: RecordedRun) -> Iterator[TimedEpisode]:
    prefix = run.prefix
    sequences = sorted(key for key, state in run.states.items() if state.kind not in _MARKS)
    discarded = {state.episode for state in run.states.values() if state.kind == 'discard'}
    last = max([*run.states, *run.labels])
    for earlier, later in pairwise(sequences):
        first, after = run.states[earlier].episode + 1, run.states[later].episode
        if first < after and later > earlier + 1:
            span = f'{first}' if after == first + 1 else f'{first} to {after - 1}'
            run.bag.report(f'{prefix}episode {span} is missing from the recording')
    for episode, group in groupby(sequences, lambda sequence: run.states[sequence].episode):
        if episode in discarded:
            continue
        members = list(group)
        name = f'{prefix}episode {episode}'
        final = run.states[members[-1]]
        if not (final.terminated or final.truncated):
            if members[-1] == last and last not in run.labels:
                run.bag.report(f'{name}: the recording ends before step {final.step} has labels')
                members.pop()
            elif members[-1] < last and members[-1] + 1 not in run.states:
                members.append(members[-1] + 1)
        if fault := _fault(run, members):
            run.bag.report(f'{name} is left out: {fault}')
        elif len(members) > 1:
            yield _episode(run, members, f'{run.bag.name}: {name}')


def own_topics(topics: Collection[str]) -> list[str]:
    """The pairs of `state` and `labels` among `topics`."""
    spaces = [topic.removesuffix('state') for topic in topics if f'/{topic}'.endswith('/state')]
    pairs = [(f'{space}state', f'{space}labels') for space in spaces]
    return [topic for pair in pairs if pair[1] in topics for topic in pair]


def _fault(run: RecordedRun, members: list[int]) -> str | None:
    for step, sequence in enumerate(members):
        if sequence not in run.states or run.states[sequence].step != step:
            return f'step {step} is missing'
        if sequence not in run.labels:
            return f'the labels of step {step} are missing'
        if sequence in run.disputed:
            return f'step {step} was recorded twice, differently'
    return None


def _episode(run: RecordedRun, members: list[int], source: str) -> TimedEpisode:
    start, *steps = (run.states[sequence] for sequence in members)
    initial, *labels = (run.labels[sequence] for sequence in members)
    after = run.states.get(members[-1] + 1)
    last = after if after and after.kind == 'end' else steps[-1]
    confidences = tuple(run.confidences.get(sequence, SURE) for sequence in members[1:])
    durations = tuple(step.duration for step in steps)
    masks = tuple(tuple(state.mask) if state.mask else None for state in (start, *steps))
    trace = Trace(
        tuple(labels),
        tuple(step.reward for step in steps),
        steps[-1].terminated or last.terminated,
        initial,
        (start.observation, *(step.observation for step in steps)),
        tuple(step.action for step in steps),
        source,
        success=steps[-1].success if last.success is None else last.success,
        confidences=confidences if any(confidences) else (),
        durations=durations if any(each is not None for each in durations) else (),
        masks=masks if any(masks) else (),
    )
    begun, *times = (run.states[each].time or run.arrivals[each] for each in members)
    return TimedEpisode(run.interface.trim(trace), begun, tuple(times), times[-1])
