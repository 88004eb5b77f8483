"""What the process that makes a live page's document hands to its server."""

from typing import NamedTuple

from rm_learning.experiments.pages.marker import Marker
from rm_learning.machine import RewardMachine


class Edition(NamedTuple):
    """`marks` is the stamp of the outcomes file, as it was read for this document."""

    document: bytes
    machines: list[RewardMachine]
    marker: Marker | None
    marks: object
