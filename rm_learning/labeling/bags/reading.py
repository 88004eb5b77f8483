"""Stream the messages of a bag, part by part, and say what could not be read."""

from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.labeling.bags.files import BagFiles
from rm_learning.labeling.bags.parts import MAX_OVERLAP
from rm_learning.labeling.bags.storage.chunks import zstd
from rm_learning.labeling.bags.storage.contract import RecordedTopic, Storage
from rm_learning.labeling.bags.storage.opening import ZSTD, open_storage
from rm_learning.labeling.message_types import Decoder, decoders

HOLE = ''
"""In place of a topic: messages are lost at this point."""

Delivery = tuple[str, Any, int]


class Bag:
    """A recording being read. `channels` and `problems` grow as its parts are opened.

    `undecoded` counts, per topic, the messages that were skipped, and `decoded` are the topics
    of which any was not.
    """

    def __init__(self, files: BagFiles, message_folders: Sequence[Path] = ()) -> None:
        self.name = str(files.path)
        self.files = files
        self.message_folders = message_folders
        self.problems = [f'{self.name}: {problem}' for problem in files.problems]
        self.channels: dict[str, RecordedTopic] = {}
        self.decoded: set[str] = set()
        self.undecoded: Counter[str] = Counter()
        self.start = 0
        self._causes: dict[str, str] = {}

    def report(self, problem: str) -> None:
        if (problem := f'{self.name}: {problem}') not in self.problems:
            self.problems.append(problem)

    def skip(self, topic: str, cause: str) -> None:
        self.undecoded[topic] += 1
        self._causes.setdefault(topic, cause)

    def parts(self) -> Iterator['BagPart']:
        """Each part in order, open until the next is asked for."""
        lost, end, total = False, 0, 0
        self.undecoded.clear()
        for file in self.files.files:
            with ExitStack() as stack:
                try:
                    storage = open_storage(file, stack)
                except Exception as error:  # noqa: BLE001  Readers raise anything on bad bytes.
                    cause = getattr(error, 'strerror', None) or str(error) or type(error).__name__
                    self.report(f'cannot read {file.name}: {cause}')
                    lost = True
                    continue
                part = BagPart(self, file.name, storage, lost, end)
                if not total:
                    self.start = part.start
                self.channels.update(part.channels)
                total += storage.total
                if not storage.whole:
                    self.report(
                        f'{file.name} is cut short or damaged: its first {storage.total:,} '
                        'messages were read, and any after them are lost'
                    )
                yield part
                lost, end = not storage.whole or (lost and part.start > part.end), part.end
        for topic, count in sorted(self.undecoded.items()):
            self.report(f'{topic}: {count:,} messages do not decode: {self._causes[topic]}')
        if total < sum(self.files.declared.values()):
            self._report_shortfall()

    def _report_shortfall(self) -> None:
        declared, counts = self.files.declared, Counter[str]()
        for file in self.files.files:
            with suppress(Exception), ExitStack() as stack:  # Any fault has been reported.
                counts.update(_by_topic(open_storage(file, stack)))
        short = [topic for topic in sorted(declared) if counts[topic] < declared[topic]]
        losses = (f'{topic} has {counts[topic]:,} of {declared[topic]:,}' for topic in short)
        self.report(f'fewer messages than metadata.yaml declares: {", ".join(losses)}')


class BagPart:
    """One storage file. `after` is when the part before it ended."""

    def __init__(
        self, bag: Bag, name: str, storage: Storage, follows_hole: bool, after: int
    ) -> None:
        self._bag, self._name, self._storage = bag, name, storage
        self._follows_hole = follows_hole
        self.start, self.end = storage.start, storage.end
        # Messages that queued while the recorder changed files are no jump of the clock.
        self._floor = after if 0 < after - self.start <= MAX_OVERLAP and after < self.end else 0
        ranked = sorted(storage.channels.values(), key=lambda each: (each.readable, each.latched))
        self.channels = {channel.topic: channel for channel in ranked}

    def counts(self) -> Counter[str]:
        """The messages of each topic."""
        return _by_topic(self._storage)

    def messages(self, topics: Collection[str]) -> Iterator[Delivery]:
        """(topic, message, receive time) in order of time. No other topic is decoded."""
        if self._follows_hole:
            yield HOLE, None, 0
        storage, bag = self._storage, self._bag
        slots = {
            number: _Slot(channel, bag)
            for number, channel in storage.channels.items()
            if channel.topic in topics and channel.topic != HOLE
        }
        count = 0
        for batch in storage.batches(slots) if slots else ():
            if isinstance(batch, Exception):
                fault = 'cannot be read' if isinstance(batch, InputError) else 'is damaged'
                bag.report(f'{self._name} {fault}: {batch}')
                yield HOLE, None, 0
                continue
            count += len(batch)
            if batch and batch[0][0] < self._floor:
                batch[:] = [(max(time, self._floor), *rest) for time, *rest in batch]  # type: ignore[misc]
            for time, number, data in batch:
                slot = slots[number]
                if data != slot.data:  # Flags and modes mostly repeat themselves.
                    try:
                        slot.message = slot.decode(data)
                    except Exception:  # noqa: BLE001
                        if not slot.decode_otherwise(data):
                            continue
                    slot.data = data
                yield slot.topic, slot.message, time
        if count < (declared := sum(storage.counts[number] for number in slots)):
            bag.report(
                f'{self._name} gave {count:,} of the {declared:,} messages that it declares '
                'on the topics in use'
            )

    def sample(self, topic: str) -> Generator[Any, None, None]:
        """The messages of a topic, for a reader who stops early."""
        return (message for name, message, _ in self.messages([topic]) if name != HOLE)


class _Slot:
    """A channel's decoder and its last message."""

    def __init__(self, channel: RecordedTopic, bag: Bag) -> None:
        self.topic, self._channel, self._bag = channel.topic, channel, bag
        self.decode: Any = None
        self.data: object = self
        self.message: Any = None
        self._tried: list[Decoder | InputError] = []
        ros1 = channel.encoding == 'ros1'
        self._untried = decoders(channel.kind, channel.definition, ros1, bag.message_folders)

    def decode_otherwise(self, data: bytes) -> bool:
        """Find a decoder that fits `data`, and keep it for the channel's next messages."""
        channel, causes = self._channel, []
        if not channel.readable:
            self._bag.skip(
                self.topic, f'they are in {channel.encoding}; only CDR and ROS 1 are read'
            )
            return False
        for decode in chain(self._tried.copy(), self._fresh()):
            if isinstance(decode, InputError):
                causes.append(str(decode))
                continue
            try:
                self.decode = _unpacking(decode) if data[:4] == ZSTD else decode
                self.message = self.decode(data)
                self._bag.decoded.add(self.topic)
                return True
            except InputError as error:
                causes.append(str(error))
            except Exception as error:  # noqa: BLE001
                causes.append(f'they do not fit the definition of {channel.kind} ({error})')
        self._bag.skip(self.topic, causes[0])
        return False

    def _fresh(self) -> Iterator[Decoder | InputError]:
        for decode in self._untried:
            self._tried.append(decode)
            yield decode


def _by_topic(storage: Storage) -> Counter[str]:
    counts, tally = Counter[str](), storage.tally()
    for number, channel in storage.channels.items():
        counts[channel.topic] += tally[number]
    return counts


def _unpacking(decode: Decoder) -> Decoder:
    return lambda data: decode(zstd.decompress(data))
