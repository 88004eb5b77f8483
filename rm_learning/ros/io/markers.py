"""The detector file's regions as RViz markers."""

import math
from collections.abc import Mapping
from statistics import fmean

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from rm_learning.labeling.detector_file import Region
from rm_learning.machine import Label

_CIRCLE_CORNERS = 48
_HOLDS, _WAITS = (0.15, 0.8, 0.3), (0.25, 0.5, 0.9)


def region_markers(regions: Mapping[str, Region], held: Label) -> MarkerArray:
    """An outline and a name for each region whose frame is known: green while it holds."""
    markers = []
    for name, region in regions.items():
        if not region.frame:
            continue
        corners = _corners(region)
        outline = Marker(ns=name, id=0, type=Marker.LINE_STRIP)
        outline.points = [Point(x=x, y=y) for x, y in [*corners, corners[0]]]
        outline.scale.x = 0.04
        title = Marker(ns=name, id=1, type=Marker.TEXT_VIEW_FACING, text=name)
        x, y = map(fmean, zip(*corners, strict=True))
        title.pose.position = Point(x=x, y=y, z=0.3)
        title.scale.z = 0.25
        red, green, blue = _HOLDS if name in held else _WAITS
        for marker in outline, title:
            marker.header.frame_id, marker.frame_locked = region.frame, True
            marker.color = ColorRGBA(r=red, g=green, b=blue, a=1.0)
            markers.append(marker)
    return MarkerArray(markers=markers)


def _corners(region: Region) -> list[tuple[float, float]]:
    if region.box:
        (left, front, *_), (right, back, *_) = region.box
        return [(left, front), (right, front), (right, back), (left, back)]
    if not region.radius:
        return region.polygon
    (x, y), radius = region.middle, region.radius
    angles = (math.tau * corner / _CIRCLE_CORNERS for corner in range(_CIRCLE_CORNERS))
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]
