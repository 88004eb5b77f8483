"""Quick arithmetic on the ranges of a laser scan."""

from functools import lru_cache
from math import copysign
from typing import Any

import numpy as np

from rm_learning.schema import Point

FLOAT32, _INT32, UINT32 = map(np.dtype, (np.float32, np.int32, np.uint32))


def least_range(ranges: Any, floor: float) -> float:
    """The least of float32 `ranges` from `floor` up, unless there is none or one is negative.

    Positive floats sort as their bits do, with NaN last, and `argmin` on integers is several times
    quicker than masking. An unsigned subtraction sends those below the floor to the far end.
    """
    least: float = ranges.item(ranges.view(_INT32).argmin())
    if not least >= floor and (least != least or copysign(1, least) > 0):
        least = ranges.item((ranges.view(UINT32) - _bits(floor)).argmin())
    return least


@lru_cache(maxsize=64)
def _bits(value: float) -> Any:
    return np.array(value, FLOAT32).view(UINT32)


@lru_cache(maxsize=256)
def sector(degrees: Point, first: float, increment: float, count: int) -> Any:
    """The beams from one angle anticlockwise to another, wherever the scanner starts counting."""
    start, stop = degrees
    width = stop - start if stop >= start else (stop - start) % 360
    slack = 1e-3  # Angles arrive as float32.
    angles = np.degrees(first + increment * np.arange(count))
    beams = np.flatnonzero((angles - start + slack) % 360 <= width + 2 * slack)
    unbroken = len(beams) and beams[-1] - beams[0] < len(beams)
    return slice(int(beams[0]), int(beams[-1]) + 1) if unbroken else beams
