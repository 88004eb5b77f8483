"""An episode of a bag, with its place in the bag's time."""

from typing import NamedTuple

from rm_learning.machine import Trace


class TimedEpisode(NamedTuple):
    """`times` are when its steps closed, in nanoseconds."""

    trace: Trace
    start: int
    times: tuple[int, ...]
    end: int
