"""Read what is left of a storage file that has no index, as after a power loss.

The `mcap` library drops the chunk that was open, which is all of a short recording.
"""

import bz2
import io
import shutil
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]
from rosbags.rosbag2.storage_mcap import get_qos, read_bytes, read_string
from rosbags.typesys.msg import normalize_msgtype

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ['zstd']

MAX_RECORD_BYTES = 1 << 30

_UNPACKERS: dict[str, Callable[[], Any]] = {
    'zstd': zstd.ZstdDecompressor,
    'lz4': LZ4FrameDecompressor,
    'bz2': bz2.BZ2Decompressor,
}
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 3, 4, 5, 6, 15


class RecordedTopic(NamedTuple):
    """A topic as a storage file describes it. `definition` may be empty."""

    topic: str
    kind: str
    definition: str
    latched: bool


Messages = Iterator[tuple[RecordedTopic, int, bytes]]


def is_latched(profiles: Any) -> bool:
    return any(profile.durability.name == 'TRANSIENT_LOCAL' for profile in profiles)


def _take(stream: IO[bytes], size: int) -> bytes:
    """Up to `size` bytes. A damaged length must not be allocated."""
    if size > MAX_RECORD_BYTES:
        raise EOFError
    return stream.read(size)


def _unpacked(data: bytes, compression: str) -> IO[bytes]:
    if compression not in ('', 'none'):
        data = _UNPACKERS[compression]().decompress(data, MAX_RECORD_BYTES)
    return io.BytesIO(data)


def _mcap_records(stream: IO[bytes], in_chunk: bool = False) -> Iterator[tuple[int, bytes]]:
    while (head := stream.read(9)) or not in_chunk:
        operation, size = struct.unpack('<BQ', head)
        if operation == _DATA_END:
            return
        body = _take(stream, size)
        if operation == _CHUNK and not in_chunk:
            chunk = io.BytesIO(body[28:])
            compression = read_string(chunk)
            (length,) = struct.unpack('<Q', chunk.read(8))
            yield from _mcap_records(_unpacked(_take(chunk, length), compression), in_chunk=True)
        if len(body) < size or not operation:
            raise EOFError
        yield operation, body


def mcap_messages(stream: IO[bytes]) -> Messages:
    """The messages of an mcap file in the order written. Raises where the file breaks off."""
    stream.seek(8)
    schemas = {0: ('', '')}
    channels: dict[int, RecordedTopic] = {}
    for operation, body in _mcap_records(stream):
        if operation == _MESSAGE:
            channel, _, time = struct.unpack_from('<HIQ', body)
            yield channels[channel], time, body[22:]
        elif operation == _SCHEMA:
            record = io.BytesIO(body[2:])
            kind, _, definition = (read_string(record) for _ in range(3))
            schemas[int.from_bytes(body[:2], 'little')] = kind, definition
        elif operation == _CHANNEL:
            channel, schema = struct.unpack_from('<HH', body)
            record = io.BytesIO(body[4:])
            topic, _ = read_string(record), read_string(record)
            latched = is_latched(get_qos(read_bytes(record)))
            channels[channel] = RecordedTopic(topic, *schemas[schema], latched)


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, value = read_bytes(stream).partition(b'=')
        fields[name] = value
    return fields


def _ros1_records(stream: IO[bytes]) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while head := stream.read(4):
        header = _ros1_fields(_take(stream, *struct.unpack('<I', head)))
        (size,) = struct.unpack('<I', stream.read(4))
        if b'compression' in header:  # The chunk that was open has no size yet.
            data = _take(stream, size or MAX_RECORD_BYTES)
            yield from _ros1_records(_unpacked(data, header[b'compression'].decode()))
        elif len(data := _take(stream, size)) == size:
            yield header, data
        else:
            raise EOFError


def ros1_messages(stream: IO[bytes]) -> Messages:
    """The messages of a ROS 1 bag in the order written. It always ends by raising."""
    stream.readline(20)
    channels: dict[bytes, RecordedTopic] = {}
    for header, data in _ros1_records(stream):
        if header[b'op'] == b'\x02':
            seconds, nanoseconds = struct.unpack('<II', header[b'time'])
            yield channels[header[b'conn']], seconds * 10**9 + nanoseconds, data
        elif header[b'op'] == b'\x07':
            about = _ros1_fields(data)
            channels[header[b'conn']] = RecordedTopic(
                header[b'topic'].decode(),
                normalize_msgtype(about[b'type'].decode()),
                about[b'message_definition'].decode(),
                about.get(b'latching') == b'1',
            )
    raise EOFError


def mend_database(file: Path, mended: Path) -> bool:
    """Copy the rows of a database and its write-ahead log. Returns whether all could be read."""
    copy = mended.with_suffix('.copy')
    shutil.copyfile(file, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(f'{file}-wal', f'{copy}-wal')
    whole = True
    with closing(sqlite3.connect(copy)) as old, closing(sqlite3.connect(mended)) as new, new:
        old.execute('PRAGMA writable_schema = ON')  # Accept a file shorter than its header says.
        tables = old.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall()
        for name, creation in tables:
            if name in ('schema', 'topics', 'message_definitions', 'messages'):
                new.execute(creation)
                try:
                    rows = old.execute(f'SELECT * FROM {name}')
                    marks = ', '.join('?' * len(rows.description))
                    new.executemany(f'INSERT INTO {name} VALUES ({marks})', rows)
                except sqlite3.DatabaseError:
                    whole = False
        new.execute('CREATE INDEX timestamp_idx ON messages (timestamp)')
    copy.unlink()
    return whole
