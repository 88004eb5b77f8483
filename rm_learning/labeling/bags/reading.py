"""Stream the messages of a bag, part by part, and say what could not be read.

rosbags' front door refuses a bag with faulty metadata, so its readers of single files are used.
They are not public, which is why setup.py bounds its version.
"""

import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

from rm_learning.errors import InputError
from rm_learning.labeling.bags import salvage
from rm_learning.labeling.bags.files import BagFiles
from rm_learning.labeling.bags.ros1_reader import Ros1Reader
from rm_learning.labeling.bags.salvage import RecordedTopic, zstd
from rm_learning.labeling.message_types import Decoder, decoders

_ZSTD, _MCAP, _SQLITE, _ROS1 = b'\x28\xb5\x2f\xfd', b'\x89MCA', b'SQLi', b'#ROS'

HOLE = ''
"""In place of a topic: messages are lost at this point."""

Delivery = tuple[str, Any, int]


class Bag:
    """A recording being read. `channels`, `counts` and `problems` grow as its parts are opened.

    `undecoded` counts, per topic, the messages that were skipped.
    """

    def __init__(self, files: BagFiles, message_folders: Sequence[Path] = ()) -> None:
        self.name = str(files.path)
        self.files = files
        self.message_folders = message_folders
        self.problems = [f'{self.name}: {problem}' for problem in files.problems]
        self.channels: dict[str, RecordedTopic] = {}
        self.counts: Counter[str] = Counter()
        self.undecoded: Counter[str] = Counter()
        self._causes: dict[str, str] = {}

    def report(self, problem: str) -> None:
        if (problem := f'{self.name}: {problem}') not in self.problems:
            self.problems.append(problem)

    def skip(self, topic: str, error: Exception) -> None:
        self.undecoded[topic] += 1
        self._causes.setdefault(topic, str(error))

    def parts(self) -> Iterator['BagPart']:
        """Each part in order, open until the next is asked for."""
        lost = False
        for file in self.files.files:
            with ExitStack() as stack:
                try:
                    part = BagPart(self, file, stack, follows_hole=lost)
                except Exception as error:  # noqa: BLE001  Readers raise anything on bad bytes.
                    cause = getattr(error, 'strerror', None) or str(error) or type(error).__name__
                    self.report(f'cannot read {file.name}: {cause}')
                    lost = True
                    continue
                self.channels.update(part.channels)
                self.counts.update(part.counts)
                yield part
                lost = not part.whole or (lost and part.start > part.end)
        for topic, count in sorted(self.undecoded.items()):
            self.report(f'{topic}: {count:,} messages do not decode: {self._causes[topic]}')
        declared = self.files.declared
        if short := [topic for topic in sorted(declared) if self.counts[topic] < declared[topic]]:
            losses = (f'{each} has {self.counts[each]:,} of {declared[each]:,}' for each in short)
            self.report(f'fewer messages than metadata.yaml declares: {", ".join(losses)}')


class BagPart:
    """One storage file, of whichever format its first bytes say."""

    def __init__(self, bag: Bag, file: Path, stack: ExitStack, follows_hole: bool) -> None:
        self._bag, self._name, self._stack = bag, file.name, stack
        self._follows_hole = follows_hole
        self._salvaged: dict[str, RecordedTopic] = {}
        self.whole = True
        self._ros1 = False
        self._reader = reader = self._open(file)
        self._channels = {each.id: self._channel(each) for each in reader.connections}
        self.channels = {channel.topic: channel for channel in self._channels.values()}
        self.counts: Counter[str] = Counter()
        for connection in reader.connections:
            self.counts[connection.topic] += connection.msgcount
        times = reader if isinstance(reader, Ros1Reader) else reader.metadata
        self.start: int = times.start_time
        self.end: int = times.end_time - 1

    def messages(self, topics: Collection[str]) -> Iterator[Delivery]:
        """(topic, message, receive time) in order of time. No other topic is decoded."""
        if self._follows_hole:
            yield HOLE, None, 0
        wanted = [each for each in self._reader.connections if each.topic in topics]
        slots = {each.id: _Slot(self._channels[each.id]) for each in wanted}
        count, time, resume = 0, -1, None
        while wanted:
            try:
                for connection, time, data in self._reader.messages(wanted, resume):
                    count += 1
                    slot = slots[connection.id]
                    if data != slot.data:  # Flags and modes mostly repeat themselves.
                        try:
                            slot.message = slot.decode(data, slot.kind)
                        except Exception:  # noqa: BLE001
                            if not self._decode_otherwise(slot, data):
                                continue
                        slot.data = data
                    yield slot.topic, slot.message, time
                break
            except Exception as error:  # noqa: BLE001
                self._bag.report(f'{self._name} is damaged: {error}')
                yield HOLE, None, 0
                starts = [each.message_start_time for each in self._chunks()]
                later = [start for start in starts if start > max(time, resume or -1)]
                if not later:
                    break
                resume = min(later)
        if count < (declared := sum(each.msgcount for each in wanted)):
            self._bag.report(
                f'{self._name} gave {count:,} of the {declared:,} messages that it declares '
                'on the topics in use'
            )

    def sample(self, topic: str) -> Generator[Any, None, None]:
        """The messages of a topic, for a reader who stops early."""
        return (message for name, message, _ in self.messages([topic]) if name != HOLE)

    def _decode_otherwise(self, slot: '_Slot', data: bytes) -> bool:
        """Find a decoder that fits `data`, and keep it for the topic's next messages."""
        failure: Exception = InputError('no decoder')
        channel, bag = slot.channel, self._bag
        try:
            for decode in decoders(slot.kind, channel.definition, self._ros1, bag.message_folders):
                packed = not self._ros1 and data[:4] == _ZSTD
                try:
                    slot.decode = _unpacking(decode) if packed else decode
                    slot.message = slot.decode(data, slot.kind)
                    return True
                except Exception as error:  # noqa: BLE001
                    failure = error
        except Exception as error:  # noqa: BLE001
            failure = error
        bag.skip(slot.topic, failure)
        return False

    def _chunks(self) -> Sequence[Any]:
        return self._reader.chunks if isinstance(self._reader, McapReader) else ()

    def _channel(self, connection: Any) -> RecordedTopic:
        about = connection.ext
        latched = getattr(about, 'latching', None) or salvage.is_latched(
            getattr(about, 'offered_qos_profiles', ())
        )
        return self._salvaged.get(connection.topic) or RecordedTopic(
            connection.topic, connection.msgtype, connection.msgdef.data, bool(latched)
        )

    def _scratch(self, name: str) -> Path:
        return Path(self._stack.enter_context(TemporaryDirectory(prefix='rm_learning-')), name)

    def _open(self, file: Path) -> Any:
        if file.exists() and not file.is_file():
            raise InputError('not a plain file')
        with file.open('rb') as stream:
            magic = stream.read(4)
        if magic == _ZSTD:
            return self._open(self._unpack(file))
        if magic == _SQLITE:
            return self._open_database(file)
        if magic not in (_MCAP, _ROS1):
            raise InputError('not an mcap, sqlite3 or ROS 1 bag file' if magic else 'it is empty')
        self._ros1 = magic == _ROS1
        with suppress(Exception):
            reader = self._opened(Ros1Reader(file) if self._ros1 else McapReader(file))
            if self._ros1 or _is_indexed(reader):
                return reader
        return self._opened(McapReader(self._reindex(file)))

    def _opened(self, reader: Any) -> Any:
        reader.open()
        self._stack.callback(reader.close)
        return reader

    def _unpack(self, file: Path) -> Path:
        plain = self._scratch('unpacked')
        with zstd.open(file) as packed, plain.open('wb') as out:
            try:
                while block := packed.read1(1 << 20):
                    out.write(block)
            except (EOFError, zstd.ZstdError):
                self.whole = False
                self._bag.report(f'{self._name} is cut short, and unpacks only in part')
        return plain

    def _open_database(self, file: Path) -> Any:
        log = Path(f'{file}-wal')
        if not (log.exists() and log.stat().st_size):  # rosbags would ignore the log.
            link = file
            if re.search('[?#%]', str(file)):  # rosbags opens it as a URI.
                (link := self._scratch('link.db3')).symlink_to(file.resolve())
            with suppress(Exception):
                return self._opened(Sqlite3Reader(link))
        whole = salvage.mend_database(file, mended := self._scratch('mended.db3'))
        reader = self._opened(Sqlite3Reader(mended))
        if not whole:
            self._report_cut(reader.metadata.message_count)
        return reader

    def _reindex(self, file: Path) -> Path:
        """Copy what is readable into a sound mcap file, which puts it in order of time."""
        folder = self._scratch('bag')
        scan = salvage.ros1_messages if self._ros1 else salvage.mcap_messages
        connections, count = {}, 0
        writer = Writer(folder, version=9, storage_plugin=StoragePlugin.MCAP)
        with file.open('rb') as stream, writer:
            try:
                for channel, time, data in scan(stream):
                    if (topic := channel.topic) not in connections:
                        self._salvaged[topic] = channel
                        connections[topic] = writer.add_connection(
                            topic, channel.kind, msgdef='', rihs01='-'
                        )
                    writer.write(connections[topic], time, data)
                    count += 1
            except Exception as error:
                if isinstance(error, OSError) and error.errno:
                    raise
                self._report_cut(count)
        return folder / 'bag.mcap'

    def _report_cut(self, count: int) -> None:
        self.whole = False
        self._bag.report(
            f'{self._name} is cut short or damaged: its first {count:,} messages were read, '
            'and any after them are lost'
        )


class _Slot:
    """A connection's decoder and its last message."""

    def __init__(self, channel: RecordedTopic) -> None:
        self.channel, self.topic, self.kind = channel, channel.topic, channel.kind
        self.decode: Any = None
        self.data: bytes | None = None
        self.message: Any = None


def _unpacking(decode: Decoder) -> Decoder:
    return lambda data, kind: decode(zstd.decompress(data), kind)


def _is_indexed(reader: McapReader) -> bool:
    """Whether the index lists every message. rosbags passes over chunks that it does not list."""
    indexed = sum(sum(chunk.channel_count.values()) for chunk in reader.chunks)
    return indexed >= max(reader.metadata.message_count, bool(reader.chunks))
