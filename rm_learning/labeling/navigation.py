"""Speed, heading and GPS positions, in whichever message holds them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3  # WGS 84


def speed(value: Any) -> list[float]:
    """The length of the linear velocity."""
    velocity = _inner(value, 'z', ('twist', 'velocity', 'linear', 'vector'))
    return [math.hypot(velocity.x, velocity.y, velocity.z)]


def heading(value: Any) -> list[float]:
    """Degrees anticlockwise from the x axis, from -180 to 180; none if the sensor has none."""
    if hasattr(value, 'theta'):
        return [math.remainder(math.degrees(value.theta), 360)]
    turn = _inner(value, 'w', ('pose', 'orientation', 'transform', 'rotation', 'quaternion'))
    x, y, z, w = turn.x, turn.y, turn.z, turn.w
    if not (x or y or z or w) or getattr(value, 'orientation_covariance', [0])[0] == -1:
        return []
    return [math.degrees(math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))]


DERIVED: dict[str, Callable[[Any], list[float]]] = {'speed': speed, 'heading': heading}
"""Fields that a message need not have. Each raises `AttributeError` if it cannot be found."""


def _inner(value: Any, mark: str, ways: Sequence[str]) -> Any:
    while not hasattr(value, mark):
        value = getattr(value, next((way for way in ways if hasattr(value, way)), mark))
    return value


def is_gps(message: Any) -> bool:
    return hasattr(message, 'latitude') and hasattr(message, 'longitude')


def has_fix(message: Any) -> bool:
    """Without one, a receiver sends zeros, NaN or its last position."""
    status = getattr(getattr(message, 'status', None), 'status', 0)
    return bool(status >= 0 and math.isfinite(message.latitude + message.longitude))


def metres_from(origin: Sequence[float], place: Sequence[float]) -> tuple[float, ...]:
    """North and east of `origin`, both given as latitude and longitude. Any altitude stays."""
    latitude = math.radians((origin[0] + place[0]) / 2)
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    across = _RADIUS / math.sqrt(flattening)
    north = math.radians(place[0] - origin[0]) * across * (1 - _ECCENTRICITY_SQUARED) / flattening
    east = math.radians(math.remainder(place[1] - origin[1], 360)) * across * math.cos(latitude)
    return north, east, *place[2:]
