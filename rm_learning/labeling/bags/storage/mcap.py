"""MCAP files of any profile, as https://mcap.dev/spec lays them out."""

import re
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import IO

from rm_learning.labeling.bags.storage.chunks import (
    BAD_BYTES,
    Chunk,
    ChunkedFile,
    damage,
    unpacked,
)
from rm_learning.labeling.bags.storage.contract import (
    RecordedTopic,
    Row,
    as_text,
    in_ros2_style,
    is_latched,
)

MAGIC = b'\x89MCAP0\r\n'

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 2, 3, 4, 5, 6
_CHUNK_INDEX, _STATISTICS, _METADATA, _METADATA_INDEX, _DATA_END = 8, 11, 12, 13, 15
_HEAD, _MESSAGE_HEAD = struct.Struct('<BQ'), struct.Struct('<BQH4xQ8x')
_LOOSE_BYTES = 1 << 20


class McapFile(ChunkedFile):
    """Records outside chunks are taken a megabyte at a time, as if they were in one."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._schemas = {0: ('', '')}
        super().__init__(stream)

    def read_index(self) -> None:
        operation, _, offset, magic = struct.unpack('<BQQ12x8s', self.read(self.size - 37, 37))
        if operation != _FOOTER or magic != MAGIC or not offset:
            raise ValueError('no summary')
        data, at, indexed, total = self.read(offset, self.size - 37 - offset), 0, 0, None
        records = []
        while at < len(data):
            operation, size = _HEAD.unpack_from(data, at)
            records.append((operation, data[at + 9 : (at := at + 9 + size)]))
        for operation, body in sorted(records, key=lambda record: record[0]):
            self._define(operation, body)
            if operation == _CHUNK_INDEX:
                start, _, offset, size = struct.unpack_from('<4Q', body)
                (pairs,), at = _strings(body, 32, 1)
                channels = dict(struct.iter_unpack('<HQ', pairs))
                indexed += (struct.unpack_from('<Q', body, at)[0] - 15 * len(channels)) // 16
                self.chunks.append(Chunk(start, offset, size, channels))
            elif operation == _METADATA_INDEX:
                self._note_metadata(*struct.unpack_from('<2Q', body))
            elif operation == _STATISTICS:
                total, self.start, self.end = struct.unpack_from('<Q18xQQ', body)
                self.counts.update(dict(struct.iter_unpack('<HQ', _strings(body, 42, 1)[0][0])))
        if not 0 < indexed == total == sum(self.counts[each] for each in self.channels):
            raise ValueError('the summary leaves messages out')

    def scan(self) -> None:
        loose = at = len(MAGIC)
        while True:
            operation, size = _HEAD.unpack(self.read(at, 9).ljust(9, b'\0'))
            if not operation and at > loose:
                found = self._message_start().search(self.read(at, _LOOSE_BYTES))
                at += found.start() if found else 1  # Reading these records will meet the zeros.
                if found:
                    continue
            elif operation in (_SCHEMA, _CHANNEL):
                with suppress(*BAD_BYTES):  # `note` meets it again, after the sound messages.
                    self._define(operation, self.read(at + 9, size))
            last = operation in (0, _DATA_END, _FOOTER)
            small = operation in (_SCHEMA, _CHANNEL, _MESSAGE)
            if last or not small or at - loose > _LOOSE_BYTES:
                self.note(loose, min(at, self.size) - loose)
                loose = at if small else at + 9 + size
            if not operation:
                raise EOFError
            if last:
                return
            if operation == _CHUNK:
                self.note(at, 9 + size)
            elif operation == _METADATA:
                self._note_metadata(at, 9 + size)
            at += 9 + size

    def rows(self, chunk: Chunk, channels: Collection[int] | None) -> Iterator[Row]:
        data, length = self._records(chunk)
        at, stop, head = chunk.skip, len(data), _MESSAGE_HEAD.unpack_from
        while at < length:
            if data[at] == _MESSAGE:
                _, size, number, time = head(data, at)
                end = at + 9 + size
                # Zeros that follow a message may have begun inside it.
                if size < 22 or (end != stop and (end > stop or not data[end])):
                    raise damage(chunk, data, at, self._message_start())
                if channels is None or number in channels:
                    yield time, number, data[at + 31 : end]
            else:
                operation, size = _HEAD.unpack_from(data, at)
                if (end := at + 9 + size) > stop or not operation:
                    raise damage(chunk, data, at, self._message_start())
                if channels is None:
                    self._define(operation, data[at + 9 : end])
            at = end

    def _message_start(self) -> re.Pattern[bytes]:
        """A record of under 4 GB on a known channel that has a time."""
        numbers = b'|'.join(re.escape(struct.pack('<H', number)) for number in self.channels)
        return re.compile(rb'\x05(?!\0{4}).{4}\0{4}(?:%b).{4}(?!\0{8})' % numbers, re.DOTALL)

    def _note_metadata(self, offset: int, size: int) -> None:
        (name, pairs), _ = _strings(self.read(offset, size), 9, 2)
        if name == b'rosbag2' and pairs:
            self.metadata = as_text(_strings(pairs, 0, 2)[0][1])

    def _records(self, chunk: Chunk) -> tuple[bytes, int]:
        """A chunk's records, and how many bytes they should take."""
        head = self.read(chunk.offset, min(chunk.size, 256))
        if head[:1] != bytes([_CHUNK]):
            return self.read(chunk.offset, chunk.size), chunk.size
        length, checksum = struct.unpack_from('<QI', head, 25)
        (compression,), at = _strings(head, 37, 1)
        (size,) = struct.unpack_from('<Q', head, at)
        if cut := chunk.offset + at + 8 + size > self.size:
            length = 1 << 64  # A writer that seeks back had not yet filled it in.
        data = unpacked(self.read(chunk.offset + at + 8, size), as_text(compression))
        if checksum and not cut and zlib.crc32(data) != checksum:
            raise ValueError('a chunk fails its checksum')
        return data, length

    def _define(self, operation: int, body: bytes) -> None:
        if operation == _SCHEMA:
            (kind, _, definition), _ = _strings(body, 2, 3)
            self._schemas[int.from_bytes(body[:2], 'little')] = (
                in_ros2_style(as_text(kind)),
                as_text(definition),
            )
        elif operation == _CHANNEL:
            number, schema = struct.unpack_from('<HH', body)
            topic, encoding, metadata = _strings(body, 4, 3)[0]
            latched = is_latched(as_text(metadata)) or b'latching\x01\0\0\x001' in metadata
            self.channels[number] = RecordedTopic(
                as_text(topic), *self._schemas[schema], latched, as_text(encoding).lower() or 'cdr'
            )


def _strings(data: bytes, at: int, count: int) -> tuple[list[bytes], int]:
    """`count` values that each follow their length, and where they end."""
    found = []
    for _ in range(count):
        (size,) = struct.unpack_from('<I', data, at)
        found.append(data[at + 4 : (at := at + 4 + size)])
    return found, at
