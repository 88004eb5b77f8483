"""Tell from their times, metadata and names which files are parts of one recording."""

import re
from contextlib import ExitStack
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from rm_learning.labeling.outcomes import folder_verdict

STORAGE_FILE = re.compile(
    r'(.*?)(?:_(\d+))?\.(?:mcap|db3|bag)(?:\.(?:zstd?|active|gz|xz|bz2|lz4|zip))?',
    re.IGNORECASE | re.DOTALL,
)

MAX_OVERLAP = MAX_HANDOVER = 10**9
"""A recorder changes files within a second, and mostly within `HANDOVER`."""

HANDOVER = MAX_HANDOVER // 5

PAUSES, PAUSES_IF_NAMED = 2, 10
"""The silence allowed between parts, in mean gaps between their messages.

It is longer where they are numbered and named after their folder, as rosbag2 names parts.
"""

_FEW_MESSAGES, _FEW_BYTES = 20_000, 32 << 20  # Beyond these, streams leave no long silences.
_DATE = re.compile(r'\d{4}(-\d\d){5}$')  # ROS 1 gives each part the time at which it began.
_TRIAL = re.compile(
    r'(?<![a-z])(?:(?:trial|episode|ep|demo|attempt|take|rollout)[-_ ]?|(?:run|test)[- ]?)(\d+)'
)
_FIRST_PART = re.compile(r'^0_|_0\.')
_OWN_PART = re.compile(r'^\d+_|_\d+\.')
_LISTED = re.compile(r'relative_file_paths:(.*?)(?:^\s*\w+:|\Z)', re.DOTALL | re.MULTILINE)

_NUMBER_FIRST = re.compile(
    r'(\d+)_(.*)_\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d'
)  # Later rosbag2 names parts so.


class _Span(NamedTuple):
    """`listed` are the parts that the file's own metadata names, the last being itself."""

    start: int
    end: int
    messages: int
    silence: int
    topics: frozenset[str]
    file: Path
    listed: list[str]
    counts_from_zero: bool = False

    @property
    def spacing(self) -> float:
        return (self.end - self.start) / max(self.messages - 1, 1)

    @property
    def name(self) -> str:
        """What the recorder called it."""
        return self.listed[-1] if self.listed else self.file.name


def numbered(file: Path) -> tuple[str, int]:
    """The series that a file's name suggests, and its number in it."""
    if match := _NUMBER_FIRST.match(file.name):
        return match[2], int(match[1])
    match = STORAGE_FILE.fullmatch(file.name)
    return (_DATE.sub('', match[1]), int(match[2] or -1)) if match else (file.name, -1)


def natural(name: str) -> list[str]:
    """A key that puts 9 before 10."""
    return [piece.zfill(30) if piece.isdigit() else piece for piece in re.split(r'(\d+)', name)]


def joined(files: list[Path], folder_name: str) -> list[list[Path]]:
    """`files` as recordings, each with its parts in order of time, and with any that it lacks.

    A part goes on where another stops. Files that share a stretch of time are separate trials,
    and then a name must also say that two belong together.
    """
    if len(files) < 2:
        return [files] * len(files)
    spans = sorted(filter(None, map(_span, files)), key=_timing)
    groups = [spans]
    if _overlap(spans):
        groups = [list(group) for _, group in groupby(sorted(spans, key=_series), _series)]
    chains = (_chains(group, folder_name) for group in groups if not _overlap(group))
    recordings = [parts for each in chains for parts in each]
    used = {file for parts in recordings for file in parts}
    recordings += [[file] for file in files if file not in used]
    order = {file: index for index, file in enumerate(files)}
    return sorted(recordings, key=lambda parts: order[parts[0]])


def in_order(files: list[Path]) -> list[Path]:
    """The parts of one recording by time. Those that hold nothing readable come last."""
    timed = [span.file for span in sorted(filter(None, map(_span, files)), key=_timing)]
    return timed + [file for file in files if file not in timed]


def with_gaps(parts: list[Path]) -> list[Path]:
    """`parts`, with the first missing one wherever their numbers skip."""
    files = parts[:1]
    for earlier, later in pairwise(parts):
        if _skipped(earlier, later) > 0:
            series, number = numbered(earlier)
            suffix = later.name[later.name.index('.', len(series)) :]
            files.append(later.with_name(f'{series}_{number + 1}{suffix}'))
        files.append(later)
    return files


def _span(file: Path) -> _Span | None:
    from rm_learning.labeling.bags.storage.opening import open_storage  # `is_bag` needs no reader.

    with ExitStack() as stack:
        try:
            storage = open_storage(file, stack)
            sparse = storage.total <= _FEW_MESSAGES and file.stat().st_size <= _FEW_BYTES
            batches = storage.batches(storage.channels) if sparse else ()
            times = [row[0] for rows in batches if isinstance(rows, list) for row in rows]
        except Exception:  # noqa: BLE001  Reading it as a bag will name the cause.
            return None
    topics = frozenset(channel.topic for channel in storage.channels.values())
    count = storage.total
    silence = max((later - earlier for earlier, later in pairwise(times)), default=0)
    listed = _listed(storage.metadata) if storage.whole else []
    span = _Span(storage.start, storage.end, count, silence, topics, file, listed)
    return span if count else None


def _listed(metadata: str) -> list[str]:
    """Only a recorder that numbers its files tells, by their names, which belong together."""
    paths = ''.join(_LISTED.findall(metadata)[:1])
    names = re.findall(r'[^\s/\\\'"\[,]+\.(?:mcap|db3)', paths)
    return names if names and _OWN_PART.search(names[-1]) else []


def _timing(span: _Span) -> tuple[int, int]:
    return span.start, span.end


def _series(span: _Span) -> str:
    return numbered(span.file)[0]


def _overlap(spans: list[_Span]) -> bool:
    return any(
        later.end <= earlier.end
        or earlier.end - later.start > min(MAX_OVERLAP, (earlier.end - earlier.start) // 10)
        for earlier, later in pairwise(spans)
    )


def _skipped(earlier: Path, later: Path) -> int:
    """How many numbers lie between two files of a series; negative if they are of none."""
    (series, number), (other, following) = numbered(earlier), numbered(later)
    return following - number - 1 if series == other and number >= 0 else -1


def _chains(spans: list[_Span], folder_name: str) -> list[list[Path]]:
    """A gap in the numbers is a lost part only in a series that is known to be split."""
    begun = {_series(span) for span in spans if numbered(span.file)[1] == 0}
    spans = [span._replace(counts_from_zero=_series(span) in begun) for span in spans]
    pairs = [(one, next_, _skipped(one.file, next_.file)) for one, next_ in pairwise(spans)]
    split = {_series(one) for one, next_, skipped in pairs if not skipped and _follows(one, next_)}
    longest = max((span.end - span.start + span.spacing for span in spans), default=0)
    chains = [[span.file] for span in spans[:1]]
    for earlier, later, skipped in pairs:
        named = skipped >= 0 and _series(later) == folder_name
        lost = max(skipped, 0) * longest if named or _series(later) in split else 0
        if _follows(earlier, later, named, lost):
            chains[-1].append(later.file)
        else:
            chains.append([later.file])
    return [with_gaps(chain) for chain in chains]


def _follows(earlier: _Span, later: _Span, named: bool = False, lost: float = 0) -> bool:
    """Whether `later` goes on from `earlier`, if parts that lasted `lost` are missing between."""
    if earlier.listed and later.listed[-2:-1] == earlier.listed[-1:]:
        return True
    if _FIRST_PART.search(later.name):
        return False
    pause = later.start - earlier.end - 1.5 * lost
    spacing, silence = max(earlier.spacing, later.spacing), max(earlier.silence, later.silence)
    if named:
        return not spacing or pause <= max(MAX_HANDOVER, PAUSES_IF_NAMED * spacing, 1.1 * silence)
    trials = _trial(earlier.file) != _trial(later.file)
    as_parts = later.counts_from_zero and _series(earlier) == _series(later)
    if earlier.topics.isdisjoint(later.topics) or (trials and not as_parts):
        return False
    if not trials and _wording(earlier.name) == _wording(later.name):
        return pause <= max(HANDOVER, PAUSES * spacing, 1.1 * silence)
    # Names that suggest two recordings are outweighed only by a stream that runs on unbroken.
    steady = silence <= max(HANDOVER, 1.1 * spacing) and earlier.topics == later.topics
    unbroken = pause <= max(HANDOVER / 4, 1.1 * spacing, 1.1 * silence)
    return steady and unbroken and not (earlier.listed and later.listed)


def _trial(file: Path) -> tuple[list[str], bool | None]:
    """The number and the verdict that a file's name gives to its trial."""
    return _TRIAL.findall(file.name.lower()), folder_verdict(Path('/', file.name))


def _wording(name: str) -> str:
    return re.sub(r'[\W\d_]+', '', name.partition('.')[0])
