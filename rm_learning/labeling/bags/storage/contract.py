"""What every kind of storage file tells of itself."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

Row = tuple[int, int, bytes]
"""A message's receive time, the number of its channel, and its bytes."""

_LATCHED = re.compile(r'durability"?\s*:\s*"?(1\b|transient_local)', re.IGNORECASE)


class RecordedTopic(NamedTuple):
    """A topic as a storage file describes it. `definition` may be empty."""

    topic: str
    kind: str
    definition: str
    latched: bool
    encoding: str

    @property
    def readable(self) -> bool:
        return self.encoding in ('cdr', 'ros1')


class Storage:
    """An open file. Unless it is `whole`, what it tells is of the part before the damage.

    `counts` are the messages of each channel, where an index gives them. `metadata` is the copy of
    `metadata.yaml` that rosbag2 last wrote into the file.
    """

    def __init__(self) -> None:
        self.channels: dict[int, RecordedTopic] = {}
        self.counts: Counter[int] = Counter()
        self.start, self.end = 1 << 64, -1
        self.whole = True
        self.metadata = ''

    @property
    def total(self) -> int:
        return self.counts.total()

    def tally(self) -> Counter[int]:
        """The messages of each channel, even if it takes a pass over the file to count them."""
        return self.counts

    def batches(self, channels: Collection[int]) -> Iterator[list[Row] | Exception]:
        """The messages of `channels` in order of time, with an error where some are lost."""
        raise NotImplementedError


def is_latched(qos_profiles: str) -> bool:
    """Whether a publisher was transient local, in the YAML of any release of rosbag2."""
    return bool(_LATCHED.search(qos_profiles))


def as_text(data: bytes | None) -> str:
    """Comments in definitions come in any encoding."""
    return (data or b'').decode(errors='replace')


def in_ros2_style(kind: str) -> str:
    """`std_msgs/msg/Bool` for `std_msgs/Bool` and `std_msgs::msg::Bool`."""
    return kind.replace('/', '/msg/') if kind.count('/') == 1 else kind.replace('::', '/')
