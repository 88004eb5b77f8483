"""ROS 1 bags, of format 2.0."""

import re
import struct
from collections.abc import Collection, Iterator

from rm_learning.errors import InputError
from rm_learning.labeling.bags.storage.chunks import Chunk, ChunkedFile, damage, unpacked
from rm_learning.labeling.bags.storage.contract import RecordedTopic, Row, as_text, in_ros2_style

MAGIC = b'#ROSBAG V2.0\n'

_MESSAGE, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = b'\x02', b'\x04', b'\x05', b'\x06', b'\x07'
_CONNECTION_FIELD = b'\x09\0\0\0conn='
_MESSAGE_START = re.compile(rb'&\0\0\0(?:\x04\0\0\0op=\x02|\x09\0\0\0conn=)')
_SIZE, _TIME = struct.Struct('<I'), struct.Struct('<II')

_Fields = dict[bytes, bytes]


class Ros1File(ChunkedFile):
    """The index of each chunk's messages is not used: it is large, and early bags garble it."""

    def read_index(self) -> None:
        about, _, _ = self._record(len(MAGIC))
        if about.get(b'encryptor', b'') not in (b'', b'rosbag/NoEncryptor'):
            raise InputError('it is encrypted; run `rosbag decrypt` on it')
        if not (at := _number(about[b'index_pos'])):
            raise ValueError('no index')
        for _ in range(_number(about[b'conn_count']) + _number(about[b'chunk_count'])):
            fields, begin, at = self._record(at)
            if at > self.size:
                raise EOFError
            data = self.read(begin, at - begin)
            if fields[b'op'] == _CONNECTION:
                self._define(fields, data)
            elif counts := dict(struct.iter_unpack('<II', data[: 8 * _number(fields[b'count'])])):
                start, end = _time(fields[b'start_time']), _time(fields[b'end_time'])
                self.start, self.end = min(self.start, start), max(self.end, end)
                self.chunks.append(Chunk(start, _number(fields[b'chunk_pos']), 0, counts))
                self.counts.update(counts)

    def scan(self) -> None:
        at = len(MAGIC)
        while True:
            fields, begin, end = self._record(at)
            if fields[b'op'] == _CHUNK_INFO:
                return
            if fields[b'op'] == _CHUNK:
                self.note(at, 0)
                if end == begin:
                    raise EOFError
            at = begin + 12 * _number(fields[b'count']) if fields[b'op'] == _INDEX else end

    def rows(self, chunk: Chunk, channels: Collection[int] | None) -> Iterator[Row]:
        about, begin, end = self._record(chunk.offset)
        size = end - begin or self.size  # The chunk that was open has no size yet.
        data = unpacked(self.read(begin, size), as_text(about[b'compression']))
        at, length = chunk.skip, max(len(data), _number(about[b'size']))
        while at < length:
            middle = at + 4 + _SIZE.unpack_from(data, at)[0]
            end = middle + 4 + _SIZE.unpack_from(data, middle)[0]
            # Zeros that follow a record may have begun inside it.
            if middle == at + 4 or end > len(data) or data.startswith(bytes(4), end):
                raise damage(chunk, data, at, _MESSAGE_START)
            (number,) = _SIZE.unpack_from(data, data.index(_CONNECTION_FIELD, at, middle) + 9)
            if channels is None or number in channels:
                fields = _fields(data[at + 4 : middle])
                if fields[b'op'] == _MESSAGE:
                    yield _time(fields[b'time']), number, data[middle + 4 : end]
                elif channels is None:
                    self._define(fields, data[middle + 4 : end])
            at = end

    def _record(self, at: int) -> tuple[_Fields, int, int]:
        """The header of the record at `at`, and where its data begin and end."""
        (size,) = _SIZE.unpack(self.read(at, 4))
        header, begin = self.read(at + 4, size + 4), at + size + 8
        return _fields(header[:-4]), begin, begin + _SIZE.unpack_from(header, size)[0]

    def _define(self, fields: _Fields, data: bytes) -> None:
        about = _fields(data)
        self.channels[_number(fields[b'conn'])] = RecordedTopic(
            as_text(fields[b'topic']).replace('//', '/'),
            in_ros2_style(as_text(about[b'type'])),
            as_text(about.get(b'message_definition')),
            about.get(b'latching') == b'1',
            'ros1',
        )


def _fields(data: bytes) -> _Fields:
    at, fields = 0, {}
    while at < len(data):
        end = at + 4 + _SIZE.unpack_from(data, at)[0]
        name, _, value = data[at + 4 : end].partition(b'=')
        fields[name], at = value, end
    return fields


def _number(data: bytes) -> int:
    return int.from_bytes(data, 'little')


def _time(data: bytes) -> int:
    seconds, nanoseconds = _TIME.unpack(data)
    return int(seconds * 10**9 + nanoseconds)
