"""The detector for a pose inside a circle, a sphere, a box or a polygon."""

import math
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import Position, Proposition
from rm_learning.labeling.detectors.contract import Detector, Test
from rm_learning.labeling.detectors.frames import Frames, Locator
from rm_learning.labeling.navigation import is_gps, metres_from

RANGE_PRECISION = 0.1
MAX_TRAVEL = 1e6  # Count afresh before rounding errors matter.


class Area(Detector):
    """`within`: the position, or any of them, is in a region. It sees distances to the region.

    On a GPS topic the region is `on_earth`: its corners are degrees, and its distances metres.
    """

    def __init__(self, name: str, rule: Proposition, frames: Frames) -> None:
        super().__init__(name, rule)
        assert rule.within
        self.region, self.on_earth = rule.within, False
        path, axes = self.path if rule.field else None, len(self.region.points[0])
        self.locator = Locator(frames, self.region.frame, path, rule.link, axes)
        self._radius = self.region.radius or 0
        self._exit = self._radius + rule.hysteresis
        self._lay_out(self.region.points)

    def _lay_out(self, points: Sequence[Position]) -> None:
        self._center = points[0] if self.region.center else None
        self._sides = list(pairwise([*points, points[0]]))
        self._extents = [(min(axis), max(axis)) for axis in zip(*points, strict=True)]
        size = self._radius or min(high - low for low, high in self._extents)
        self.precision = min(RANGE_PRECISION, size / 5) or RANGE_PRECISION

    def judge(self, message: Any) -> bool:
        return True in [self.measure(point)[0] for point in self.locator.locate(message)]

    def _judge_for(self, message: Any) -> Test:
        if not is_gps(message) or self.rule.field:
            return self.judge
        points = self.region.points
        if self.region.frame or any(abs(point[0]) > 90 or abs(point[1]) > 360 for point in points):
            raise InputError('on a GPS topic a region is in [latitude, longitude], with no frame')
        self.on_earth = True
        self._lay_out([metres_from(points[0], point) for point in points])
        place = attrgetter(*('latitude', 'longitude', 'altitude')[: len(points[0])])
        return lambda fix: self.measure(metres_from(points[0], place(fix)))[0]

    def measure(self, point: Position) -> tuple[bool, float]:
        """Whether `point` is in the region, and how far it can move and tell nothing new."""
        if self._center:
            distance = math.dist(point, self._center)
        else:
            distance = self._from_box(point) if self.region.box else self._from_sides(*point)
        slack = min(abs(distance - self._radius), abs(distance - self._exit))
        seen = max(distance, 0)
        if self.low <= seen <= self.high:
            slack = min(slack, min(seen - self.low, self.high - seen) + self.precision)
        else:
            self._see(seen)
            slack = min(slack, self.precision)
        reach = self._exit if self.matches else self._radius
        return distance <= reach, 0 if self.pulse else slack

    def _from_box(self, point: Position) -> float:
        """The distance to the box's surface, negative inside it."""
        pairs = zip(point, self._extents, strict=True)
        beyond = [max(low - value, value - high) for value, (low, high) in pairs]
        outside = math.hypot(*(max(0, each) for each in beyond))
        return outside or max(beyond)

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
        areas = [each for each in detectors if isinstance(each, Area) and not each.score]
        places = [(a.rule.field, a.rule.link, a.locator.frame, a.locator.axes) for a in areas]
        self.areas = [a for a, place in zip(areas, places, strict=True) if place == places[0]]
        self._all = detectors
        self._others = [detector for detector in detectors if detector not in self.areas]
        self.clear()

    def clear(self) -> None:
        self._last: Position | None = None
        self._travelled = self._next = 0.0
        self._due = dict.fromkeys(self.areas, 0.0)

    def select(self, message: Any) -> Sequence[Detector]:
        """The detectors that must test `message`. The verdicts of the rest still stand."""
        if self.areas[0].on_earth:
            return self._all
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
