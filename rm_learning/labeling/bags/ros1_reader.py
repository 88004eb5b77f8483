"""rosbags' reader of ROS 1 bags, made to keep its index on disk until topics are chosen."""

import os
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag1.reader import Header, IndexData, Reader, RecordType, read_bytes, read_uint32

_BATCH = 1 << 14


class Ros1Reader(Reader):
    """The base class holds an object for every message: gigabytes for a long recording."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._blocks: dict[int, list[tuple[int, int, int]]] = defaultdict(list)

    def open(self) -> None:
        super().open()
        self.connections = [
            each._replace(msgcount=sum(count for _, _, count in self._blocks[each.id]))
            for each in self.connections
        ]

    def read_index_data(self, pos: int, indexes: Any) -> None:
        """Note where a connection's entries for the chunk at `pos` are, and skip them."""
        assert self.bio
        header = Header.read(self.bio, RecordType.IDXDATA)
        size = read_uint32(self.bio)
        self._blocks[header.get_uint32('conn')].append((pos, self.bio.tell(), size // 12))
        self.bio.seek(size, os.SEEK_CUR)

    def messages(
        self,
        connections: Collection[Connection] = (),
        start: int | None = None,
        stop: int | None = None,
    ) -> Generator[tuple[Connection, int, bytes], None, None]:
        first = next(iter(connections))
        self.indexes[first.id] = self._entries(connections)  # type: ignore[assignment]
        return super().messages([first], start, stop)

    def _entries(self, connections: Collection[Connection]) -> Iterator[IndexData]:
        """The index of `connections` by time, and then in the order written."""
        assert self.bio
        blocks = [block for each in connections for block in self._blocks[each.id]]
        data = bytearray()
        for _, place, count in blocks:
            self.bio.seek(place)
            data += read_bytes(self.bio, 12 * count)
        seconds, nanoseconds, offsets = np.frombuffer(data, '<u4').reshape(-1, 3).T
        chunks = np.repeat([chunk for chunk, _, _ in blocks], [count for _, _, count in blocks])
        order = np.lexsort((offsets, chunks, nanoseconds, seconds))
        for begin in range(0, len(order), _BATCH):
            batch = order[begin : begin + _BATCH]
            times = seconds[batch].astype(np.int64) * 10**9 + nanoseconds[batch]
            yield from map(
                IndexData, times.tolist(), chunks[batch].tolist(), offsets[batch].tolist()
            )
