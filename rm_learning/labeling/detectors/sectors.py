"""One pass over a laser scan for all the detectors that look for something near."""

from collections.abc import Sequence
from operator import attrgetter, itemgetter
from struct import Struct
from typing import Any

import numpy as np

from rm_learning.labeling.detectors.contract import Detector
from rm_learning.labeling.detectors.scans import FLOAT32, UINT32, sector
from rm_learning.labeling.detectors.values import Threshold

_subtract, _least_of_each = np.subtract, np.minimum.reduceat
_GEOMETRY = attrgetter('angle_min', 'angle_increment', 'range_min', 'range_max')
_FLOAT, _BITS = Struct('f').pack, Struct('I').unpack


class SectorWatch:
    """Tests a sector only when its least range would change its verdict or the range it has seen.

    Ranges are compared by their bits, counted from the scanner's least valid range, which
    sends all invalid ones to the far end. Read with a sign, -inf is then among the least.
    """

    def __init__(self, detectors: Sequence[Detector]) -> None:
        self.sectors = [
            each for each in detectors if isinstance(each, Threshold) and each.seeks_near
        ]
        self._all = detectors
        self._others = [each for each in detectors if each not in self.sectors]
        self.clear()

    def clear(self) -> None:
        self._geometry: Any = None
        self._pieces: list[Any] | None = None
        self._calm: list[tuple[Any, int, int, int, Detector]] = []

    def select(self, message: Any) -> Sequence[Detector]:
        """The detectors that must test `message`. The verdicts of the rest still stand."""
        if not self.sectors:
            return self._all
        try:
            geometry = _GEOMETRY(message), len(message.ranges)
        except (AttributeError, TypeError):  # It is no scan.
            self.sectors = []
            return self._all
        if geometry != self._geometry:  # Some drivers change it every time.
            self._geometry, self._pieces = geometry, None
            return self._all
        if self._pieces is None:
            self._lay_out(message.ranges)
        if not self._pieces:
            return self._all
        _subtract(self._view(message.ranges, UINT32), self._floor, self._places)
        signed = self._signed
        if signed.item(signed.argmin()) <= self._too_close and self._too_close in signed:
            self._calm = []
            return self._all
        least = _least_of_each(self._places, self._starts).tolist()
        selected = self._others
        for pieces, low, high, void, detector in self._calm or self._take_stock():
            value = min(pieces(least))
            if not low < value < high and value <= void:
                selected, self._calm = [*selected, detector], []
        return selected

    def _lay_out(self, ranges: Any) -> None:
        """Cut the scan into pieces, so that each sector is made of whole ones."""
        (first, increment, nearest, farthest), count = self._geometry
        self._view: Any = np.ndarray.view if isinstance(ranges, np.ndarray) else np.frombuffer
        masks = np.zeros((len(self.sectors), count), bool)
        for mask, detector in zip(masks, self.sectors, strict=True):
            degrees = detector.rule.degrees
            mask[sector(degrees, first, increment, count) if degrees else slice(None)] = True
        self._floor = np.array(nearest or 1e-9, FLOAT32).view(UINT32)
        self._places = np.empty(count, UINT32)
        self._signed = self._places.view(np.int32)
        self._origin = int(self._floor)
        self._too_close = _BITS(_FLOAT(-np.inf))[0] - self._origin - (1 << 32)
        self._ceiling = self._place(farthest or np.inf)
        starts = [0, *np.flatnonzero(np.diff(masks).any(axis=0)) + 1]
        self._starts, self._calm, self._pieces = np.array(starts), [], []
        floats = hasattr(ranges, 'itemsize') and np.asarray(ranges).dtype == FLOAT32
        if floats and 0 <= nearest < (farthest or np.inf) and masks.any(axis=1).all():
            inside = (np.flatnonzero(mask[starts]).tolist() for mask in masks)
            self._pieces = [itemgetter(*each, each[0]) for each in inside]

    def _take_stock(self) -> list[tuple[Any, int, int, int, Detector]]:
        """For each sector: the least ranges that are no news, and those beyond `void` too."""
        for pieces, detector in zip(self._pieces or (), self.sectors, strict=True):
            low, high = map(self._place, detector.calm_range())
            void = self._ceiling if detector.matches is False else 1 << 32
            self._calm.append((pieces, low, min(high, self._ceiling), void, detector))
        return self._calm

    def _place(self, distance: float) -> int:
        return int(_BITS(_FLOAT(min(max(distance, 0), 1e38)))[0]) - self._origin
