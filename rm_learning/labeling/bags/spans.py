"""What a storage file's times and contents say of how it was recorded."""

import re
from collections import defaultdict
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from rm_learning.labeling.bags.storage.contract import Row, Storage

_FEW_MESSAGES, _FEW_BYTES = 20_000, 32 << 20  # Of a larger file, only the beginning is read.
_HEAD_MESSAGES = 2000
_STREAM_MESSAGES, _STREAM_JITTER = 10, 3
_OWN_PART = re.compile(r'^\d+_|_\d+\.')
_LISTED = re.compile(r'relative_file_paths:(.*?)(?:^\s*\w+:|\Z)', re.DOTALL | re.MULTILINE)


class Span(NamedTuple):
    """One file. Times are nanoseconds.

    Attributes:
        silence: The longest gap between two messages.
        beat: The longest gap on its quickest steady topic, or 0 if it has none.
        first: A hash of each topic's first message.
        last: The same of its last, unless the file is large.
        listed: The parts that its own metadata names, the last being itself.
    """

    file: Path
    start: int
    end: int
    messages: int
    silence: int
    beat: int
    topics: frozenset[str]
    latched: frozenset[str]
    first: dict[str, int]
    last: dict[str, int]
    listed: list[str]

    @property
    def spacing(self) -> float:
        return (self.end - self.start) / max(self.messages - 1, 1)

    @property
    def name(self) -> str:
        """What the recorder called it."""
        return self.listed[-1] if self.listed else self.file.name


def spans_of(files: list[Path]) -> list[Span]:
    """Those of `files` that hold any message, in order of time."""
    return sorted(filter(None, map(_span, files)), key=lambda span: (span.start, span.end))


def _span(file: Path) -> Span | None:
    from rm_learning.labeling.bags.storage.opening import open_storage  # `is_bag` needs no reader.

    with ExitStack() as stack:
        try:
            storage = open_storage(file, stack)
            small = storage.total <= _FEW_MESSAGES and file.stat().st_size <= _FEW_BYTES
            rows = _head(storage, _FEW_MESSAGES if small else _HEAD_MESSAGES)
        except Exception:  # noqa: BLE001  Reading it as a bag will name the cause.
            return None
    by_topic: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_topic[storage.channels[row[1]].topic].append(row)
    channels = storage.channels.values()
    span = Span(
        file,
        storage.start,
        storage.end,
        storage.total,
        silence=max(_gaps(rows), default=0),
        beat=min(filter(None, map(_beat, by_topic.values())), default=0),
        topics=frozenset(channel.topic for channel in channels),
        latched=frozenset(channel.topic for channel in channels if channel.latched),
        first={topic: hash(bytes(each[0][2])) for topic, each in by_topic.items()},
        last={topic: hash(bytes(each[-1][2])) for topic, each in by_topic.items() if small},
        listed=_listed(storage.metadata) if storage.whole else [],
    )
    return span if span.messages else None


def _head(storage: Storage, messages: int) -> list[Row]:
    rows: list[Row] = []
    size = 0
    for batch in storage.batches(storage.channels):
        if isinstance(batch, list):
            rows += batch
            size += sum(len(data) for *_, data in batch)
            if len(rows) >= messages or size > _FEW_BYTES:
                break
    return rows


def _gaps(rows: list[Row]) -> list[int]:
    return [later[0] - earlier[0] for earlier, later in pairwise(rows)]


def _beat(rows: list[Row]) -> int:
    if len(rows) < _STREAM_MESSAGES:
        return 0
    longest = max(gaps := _gaps(rows))
    return longest if longest <= _STREAM_JITTER * median(gaps) else 0


def _listed(metadata: str) -> list[str]:
    """Only a recorder that numbers its files tells, by their names, which belong together."""
    paths = ''.join(_LISTED.findall(metadata)[:1])
    names = re.findall(r'[^\s/\\\'"\[,]+\.(?:mcap|db3)', paths)
    return names if names and _OWN_PART.search(names[-1]) else []
