"""What the names of storage files suggest: a recorder's numbered parts, or a person's trials."""

import re
from itertools import pairwise
from pathlib import Path

from rm_learning.labeling.outcomes import folder_verdict

STORAGE_FILE = re.compile(
    r'(.*?)(?:_(\d+))?\.(?:mcap|db3|bag)(?:\.(?:zstd?|active|gz|xz|bz2|lz4|zip))?',
    re.IGNORECASE | re.DOTALL,
)

_DATE = re.compile(r'\d{4}(-\d\d){5}$')  # ROS 1 gives each part the time at which it began.
_TRIAL = re.compile(
    r'(?<![a-z])(?:(?:trial|episode|ep|demo|attempt|take|rollout)[-_ ]?|(?:run|test)[- ]?)(\d+)'
)
_NUMBER_FIRST = re.compile(r'(\d+)_(.*)_\d{4}(_\d\d){2}-\d\d(_\d\d){2}')  # As in later rosbag2.


def numbered(file: Path) -> tuple[str, int]:
    """The series that a file's name suggests, and its number in it."""
    if match := _NUMBER_FIRST.match(file.name):
        return match[2], int(match[1])
    match = STORAGE_FILE.fullmatch(file.name)
    return (_DATE.sub('', match[1]), int(match[2] or -1)) if match else (file.name, -1)


def natural(name: str) -> list[str]:
    """A key that puts 9 before 10."""
    return [piece.zfill(30) if piece.isdigit() else piece for piece in re.split(r'(\d+)', name)]


def is_stamped(file: Path) -> bool:
    """Whether it has a number and a time, as a recorder gives to parts, in whatever folder."""
    match = STORAGE_FILE.fullmatch(file.name)
    return bool(_NUMBER_FIRST.match(file.name) or (match and match[2] and _DATE.search(match[1])))


def with_gaps(parts: list[Path]) -> list[Path]:
    """`parts`, with the first missing one wherever their numbers skip."""
    files = parts[:1]
    for earlier, later in pairwise(parts):
        if skipped_between(earlier, later) > 0:
            series, number = numbered(earlier)
            suffix = later.name[later.name.index('.', len(series)) :]
            files.append(later.with_name(f'{series}_{number + 1}{suffix}'))
        files.append(later)
    return files


def skipped_between(earlier: Path, later: Path) -> int:
    """How many numbers lie between two files of a series; negative if they are of none."""
    (series, number), (other, following) = numbered(earlier), numbered(later)
    return following - number - 1 if series == other and number >= 0 else -1


def trial_of(file: Path) -> tuple[list[str], bool | None]:
    """The number and the verdict that a file's name gives to its trial."""
    return _TRIAL.findall(file.name.lower()), folder_verdict(Path('/', file.name))


def wording(name: str) -> str:
    """A name without its numbers."""
    return re.sub(r'[\W\d_]+', '', name.partition('.')[0])
