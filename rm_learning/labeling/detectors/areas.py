"""The detector for a pose inside a circle or a polygon."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from rm_learning.labeling.detector_file import Proposition
from rm_learning.labeling.detectors.frames import Frames, Locator
from rm_learning.labeling.detectors.values import Detector
from rm_learning.schema import Point

RANGE_PRECISION = 0.1
MAX_TRAVEL = 1e6  # Count afresh before rounding errors matter.


class Area(Detector):
    """`within`: the position, or any of them, is in a region. It sees distances to the region."""

    def __init__(self, name: str, rule: Proposition, frames: Frames) -> None:
        super().__init__(name, rule)
        assert rule.within
        path = self.path if rule.field else None
        self.locator = Locator(frames, rule.within.frame, path, rule.link)
        self.center, self._radius = rule.within.center, rule.within.radius or 0
        corners = rule.within.polygon
        self._sides = list(pairwise(corners + corners[:1]))
        self._exit = self._radius + rule.hysteresis

    def test(self, message: Any) -> bool:
        return True in [self.measure(point)[0] for point in self.locator.locate(message)]

    def measure(self, point: Point) -> tuple[bool, float]:
        """Whether `point` is in the region, and how far it can move and tell nothing new."""
        distance = math.dist(point, self.center) if self.center else self._from_sides(*point)
        slack = min(abs(distance - self._radius), abs(distance - self._exit))
        seen = max(distance, 0)
        if self.low <= seen <= self.high:
            slack = min(slack, min(seen - self.low, self.high - seen) + RANGE_PRECISION)
        else:
            self._see(seen)
            slack = min(slack, RANGE_PRECISION)
        reach = self._exit if self.matches else self._radius
        return distance <= reach, 0 if self.pulse else slack

    def _from_sides(self, x: float, y: float) -> float:
        """The distance to the polygon's outline, negative inside it."""
        inside, nearest = False, math.inf
        for (ax, ay), (bx, by) in self._sides:
            dx, dy, px, py = bx - ax, by - ay, x - ax, y - ay
            if (ay > y) != (by > y) and px < py * dx / dy:
                inside = not inside
            along = min(max((px * dx + py * dy) / (dx * dx + dy * dy or 1), 0), 1)
            nearest = min(nearest, math.hypot(px - along * dx, py - along * dy))
        return -nearest if inside else nearest


class AreaWatch:
    """Tests a topic's regions only when the pose has travelled far enough to tell them news."""

    def __init__(self, detectors: Sequence[Detector]) -> None:
        areas = [detector for detector in detectors if isinstance(detector, Area)]
        places = [(a.rule.field, a.rule.link, a.locator.frame) for a in areas]
        self.areas = [a for a, place in zip(areas, places, strict=True) if place == places[0]]
        self._all = detectors
        self._others = [detector for detector in detectors if detector not in self.areas]
        self.clear()

    def clear(self) -> None:
        self._last: Point | None = None
        self._travelled = self._next = 0.0
        self._due = dict.fromkeys(self.areas, 0.0)

    def select(self, message: Any) -> Sequence[Detector]:
        """The detectors that must test `message`. The verdicts of the rest still stand."""
        try:
            (point,) = self.areas[0].locator.locate(message)
            travelled = self._travelled + math.dist(point, self._last or point)
        except Exception:  # noqa: BLE001  Their own tests will name the cause.
            travelled = math.nan
        if travelled < self._next:
            self._last, self._travelled = point, travelled
            return self._others
        if not travelled < MAX_TRAVEL:
            self.clear()
            return self._all
        self._last, self._travelled = point, travelled
        selected = list(self._others)
        for area, due in self._due.items():
            if due <= travelled:
                matches, slack = area.measure(point)
                if matches is not area.matches or area.pulse:
                    selected.append(area)
                self._due[area] = travelled + slack
        self._next = min(self._due.values())
        return selected
