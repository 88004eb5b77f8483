"""Files that keep their messages in chunks, which may overlap in time, with an index last."""

import bz2
import os
import re
import struct
import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from operator import itemgetter
from typing import IO, Any, NamedTuple

from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]

from rm_learning.errors import InputError
from rm_learning.labeling.bags.storage.contract import Row, Storage

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ['zstd']

MAX_CHUNK_BYTES = 1 << 31
_BAD_BYTES = EOFError, LookupError, ValueError, OSError, RuntimeError, OverflowError
BAD_BYTES = *_BAD_BYTES, struct.error, zstd.ZstdError

_TIME = itemgetter(0)
_UNPACKERS: dict[str, Callable[[], Any]] = {
    'zstd': zstd.ZstdDecompressor,
    'lz4': LZ4FrameDecompressor,
    'bz2': bz2.BZ2Decompressor,
}


class Chunk(NamedTuple):
    """`size` bytes at `offset`. If they were scanned, `good` messages could be read.

    Reading begins `skip` bytes into its records.
    """

    start: int
    offset: int
    size: int
    channels: Collection[int]
    good: int | None = None
    skip: int = 0


class HoleError(ValueError):
    """Some records of a chunk are lost. `rest` has those that follow them."""

    def __init__(self, rest: Chunk) -> None:
        super().__init__('some records in a chunk are overwritten')
        self.rest = rest


class ChunkedFile(Storage):
    """Goes by the index if it accounts for every message, and otherwise scans the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__()
        self._stream, self.size = stream, os.fstat(stream.fileno()).st_size
        self.chunks: list[Chunk] = []
        try:
            self.read_index()
        except InputError:
            raise
        except BAD_BYTES:
            super().__init__()
            self.chunks.clear()
            try:
                self.scan()
            except InputError:
                raise
            except BAD_BYTES:
                self.whole = False

    def read_index(self) -> None:
        """Fill in the channels, counts, times and chunks, or raise."""
        raise NotImplementedError

    def scan(self) -> None:
        """Call `note` for each chunk. Raises where the file breaks off."""
        raise NotImplementedError

    def rows(self, chunk: Chunk, channels: Collection[int] | None) -> Iterator[Row]:
        """The messages of `channels` as written. With None: all, and note the channels met."""
        raise NotImplementedError

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes. A damaged length must not be allocated."""
        self._stream.seek(offset)
        return self._stream.read(max(0, min(size, self.size - offset, MAX_CHUNK_BYTES)))

    def note(self, offset: int, size: int) -> None:
        """Add a chunk found by scanning, with as many of its messages as can be read."""
        times, numbers = [], []
        pieces = [Chunk(0, offset, size, ())]
        try:
            for piece in pieces:
                try:
                    for time, number, _ in self.rows(piece, None):
                        if number not in self.channels:
                            raise LookupError(number)
                        times.append(time)
                        numbers.append(number)
                except HoleError as hole:
                    pieces.append(hole.rest)
        finally:
            if times:
                good = len(times) if len(pieces) == 1 else None  # A hole must be met again.
                self.chunks.append(Chunk(min(times), offset, size, set(numbers), good))
                self.counts.update(numbers)
                self.start, self.end = min(self.start, *times), max(self.end, *times)

    def batches(self, channels: Collection[int]) -> Iterator[list[Row] | Exception]:
        wanted = set(channels)
        chunks = sorted(each for each in self.chunks if not wanted.isdisjoint(each.channels))
        waiting: list[Row] = []
        earliest = 1 << 64
        chunks.reverse()
        while chunks:
            chunk = chunks.pop()
            if earliest < chunk.start:
                yield _take_before(chunk.start, waiting)
            earliest, old = chunk.start, len(waiting)
            try:
                waiting.extend(self._sound_rows(chunk, wanted))
            except BAD_BYTES as error:
                if len(waiting) > old:
                    yield _take_before(waiting[-1][0] + 1, waiting)
                yield error
                if isinstance(error, HoleError):
                    chunks.append(error.rest)
        yield sorted(waiting, key=_TIME)

    def _sound_rows(self, chunk: Chunk, wanted: set[int]) -> Iterable[Row]:
        if chunk.good is None:
            return self.rows(chunk, wanted)
        counted = zip(range(chunk.good), self.rows(chunk, self.channels), strict=False)
        return (row for _, row in counted if row[1] in wanted)


def damage(chunk: Chunk, data: bytes, at: int, message: re.Pattern[bytes]) -> Exception:
    """The error for a bad record at `at`. `message` matches the start of a sound one."""
    if found := message.search(data, at + 1):
        return HoleError(chunk._replace(skip=found.start()))
    return EOFError('a record is cut short')


def _take_before(time: int, rows: list[Row]) -> list[Row]:
    rows.sort(key=_TIME)
    taken = rows[: bisect_left(rows, time, key=_TIME)]
    del rows[: len(taken)]
    return taken


def unpacked(data: bytes, compression: str) -> bytes:
    """As much as `data` gives, even if it is cut short."""
    if compression in ('', 'none'):
        return data
    if compression not in _UNPACKERS:
        if not compression.replace('-', '').isalnum():
            raise ValueError('a chunk has no proper heading')
        raise InputError(f'its chunks are compressed with {compression!r:.30}, which is not read')
    pieces = []
    while data:
        unpacker = _UNPACKERS[compression]()
        pieces.append(unpacker.decompress(data, MAX_CHUNK_BYTES))
        data = unpacker.unused_data
    return b''.join(pieces)
