"""Recordings of rm_learning's own topics: write a standard bag, and read its episodes back."""

from collections import defaultdict
from collections.abc import Collection, Iterator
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
from rm_learning.labeling.bags.reading import HOLE, Bag, BagPart
from rm_learning.labeling.message_types import standard_types
from rm_learning.machine import Label, Observation, Trace, as_label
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

    def write(self, topic: str, kind: str, data: bytes, time: int, latched: bool = False) -> None:
        """Add a serialised message of a type such as `std_msgs/msg/String`, at nanoseconds."""
        if topic not in self._connections:
            known = kind in standard_types().fielddefs
            about: dict[str, Any] = (
                {'typestore': standard_types()} if known else {'msgdef': '', 'rihs01': 'unknown'}
            )
            self._connections[topic] = self._writer.add_connection(
                topic, kind, offered_qos_profiles=[_LATCHED] * latched, **about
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


class _State(NamedTuple):
    episode: int
    step: int
    kind: str
    observation: Observation
    action: int
    reward: float
    terminated: bool
    truncated: bool


class _Run:
    """The states and labels of one run, by sequence number."""

    def __init__(self) -> None:
        self.states: dict[int, _State] = {}
        self.labels: dict[int, Label] = {}
        self.disputed: set[int] = set()
        self.interface = Interface(actions=1)

    def keep(self, table: dict[int, Any], sequence: int, value: Any) -> None:
        if table.setdefault(sequence, value) != value:
            self.disputed.add(sequence)


class RecordedRuns:
    """Collects the `state` and `labels` documents of a bag, in any namespaces and any order."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._runs: dict[tuple[str, str], _Run] = defaultdict(_Run)
        self._labels: dict[Label, Label] = {}
        self._malformed: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._runs)

    def read(self, part: BagPart) -> None:
        strings = {
            topic for topic, channel in self._bag.channels.items() if channel.kind == STRING
        }
        for topic, message, _ in part.messages(own_topics(strings)):
            if topic != HOLE:
                try:
                    self._take(*topic.rpartition('/')[::2], message.data)
                except InputError as error:
                    self._malformed.setdefault(topic, str(error))

    def _take(self, namespace: str, name: str, text: str) -> None:
        if name == 'state':
            state = decode(StateMessage, text)
            run = self._runs[namespace, state.run]
            run.interface = state.interface or run.interface
            fields = _State(*(getattr(state, field) for field in _State._fields))
            run.keep(run.states, state.sequence, fields)
        else:
            labels = decode(LabelsMessage, text)
            run, label = self._runs[namespace, labels.run], as_label(labels.label)
            run.keep(run.labels, labels.sequence, self._labels.setdefault(label, label))

    def traces(self) -> Iterator[Trace]:
        """The episodes that have all their steps. The others are reported to the bag."""
        for topic, cause in self._malformed.items():
            self._bag.report(f'{topic}: skipped at least one {cause}')
        for (namespace, name), run in self._runs.items():
            prefix = f'{namespace} run {name}, '.lstrip() if len(self._runs) > 1 else ''
            if not run.states:
                self._bag.report(f'{prefix}labels were recorded without their states')
            yield from self._episodes(run, prefix)

    def _episodes(self, run: _Run, prefix: str) -> Iterator[Trace]:
        sequences = sorted(key for key, state in run.states.items() if state.kind not in _MARKS)
        discarded = {state.episode for state in run.states.values() if state.kind == 'discard'}
        last = max([*run.states, *run.labels])
        for earlier, later in pairwise(sequences):
            first, after = run.states[earlier].episode + 1, run.states[later].episode
            if first < after and later > earlier + 1:
                span = f'{first}' if after == first + 1 else f'{first} to {after - 1}'
                self._bag.report(f'{prefix}episode {span} is missing from the recording')
        for episode, group in groupby(sequences, lambda sequence: run.states[sequence].episode):
            if episode in discarded:
                continue
            members = list(group)
            name = f'{prefix}episode {episode}'
            final = run.states[members[-1]]
            if not (final.terminated or final.truncated):
                if members[-1] == last and last not in run.labels:
                    self._bag.report(
                        f'{name}: the recording ends before step {final.step} has labels'
                    )
                    members.pop()
                elif members[-1] < last and members[-1] + 1 not in run.states:
                    members.append(members[-1] + 1)
            if fault := _fault(run, members):
                self._bag.report(f'{name} is left out: {fault}')
            elif len(members) > 1:
                yield _trace(run, members, f'{self._bag.name}: {name}')


def own_topics(topics: Collection[str]) -> list[str]:
    """The pairs of `state` and `labels` among `topics`."""
    spaces = [topic.removesuffix('state') for topic in topics if f'/{topic}'.endswith('/state')]
    pairs = [(f'{space}state', f'{space}labels') for space in spaces]
    return [topic for pair in pairs if pair[1] in topics for topic in pair]


def _fault(run: _Run, members: list[int]) -> str | None:
    for step, sequence in enumerate(members):
        if sequence not in run.states or run.states[sequence].step != step:
            return f'step {step} is missing'
        if sequence not in run.labels:
            return f'the labels of step {step} are missing'
        if sequence in run.disputed:
            return f'step {step} was recorded twice, differently'
    return None


def _trace(run: _Run, members: list[int], source: str) -> Trace:
    start, *steps = (run.states[sequence] for sequence in members)
    initial, *labels = (run.labels[sequence] for sequence in members)
    after = run.states.get(members[-1] + 1)
    trace = Trace(
        tuple(labels),
        tuple(step.reward for step in steps),
        steps[-1].terminated or bool(after and after.kind == 'end' and after.terminated),
        initial,
        (start.observation, *(step.observation for step in steps)),
        tuple(step.action for step in steps),
        source,
    )
    return run.interface.trim(trace)
