"""Where a pose is in a stated frame, by the latest transforms heard."""

import math
from difflib import get_close_matches
from functools import lru_cache
from operator import attrgetter
from typing import Any

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import SECOND, Position
from rm_learning.labeling.fields import ARRAYS, FieldPath, describe_fields
from rm_learning.labeling.navigation import heading

Vector = tuple[float, float, float]

MAX_FRAMES_NAMED = 40

_POSITION_FIELDS = ('pose', 'position', 'point', 'transform', 'translation')

_LEAST_PATIENCE, _MOST_PATIENCE = 2 * SECOND, 10 * SECOND  # tf2 keeps a link for 10 s.
_MISSED_MESSAGES = 5


class NoTransformError(Exception):
    """Two frames are not connected, or not yet."""


class Frames:
    """The tree of frames, from `tf2_msgs/TFMessage`s."""

    def __init__(self) -> None:
        self._links: dict[str, Any] = {}
        self._static: dict[str, Any] = {}
        self._heard: dict[str, tuple[int, int]] = {}

    def add(self, message: Any, static: bool, time: int) -> None:
        for link in message.transforms:
            child = link.child_frame_id.lstrip('/')
            self._links[child] = link
            if static:
                self._static[child] = link
                self._heard.pop(child, None)
            else:
                last, gap = self._heard.get(child, (None, 0))
                self._heard[child] = time, 0 if last is None else max(time - last, gap // 2)

    def forget_moving(self) -> None:
        self._links, self._heard = dict(self._static), {}

    def silence(self, route: tuple[str, str], now: int, limit: int | None) -> str:
        """Which moving link between two frames has gone silent. Other links may keep /tf busy."""
        try:
            up, down = self._route(*route)
        except NoTransformError:
            return ''
        for frame in (*up, *down):
            if frame in self._heard:
                last, gap = self._heard[frame]
                usual = max(_LEAST_PATIENCE, _MISSED_MESSAGES * gap) if gap else _MOST_PATIENCE
                if now - last > (min(usual, _MOST_PATIENCE) if limit is None else limit):
                    link = f'{self._links[frame].header.frame_id} -> {frame}'
                    return (
                        f'the transform {link} has been silent for {(now - last) / SECOND:.1f} s'
                    )
        return ''

    def convert(self, point: Vector, source: str, target: str) -> Vector:
        """`point`, given in frame `source`, as seen from frame `target`."""
        up, down = self._route(source, target)
        for frame in up:
            transform = self._links[frame].transform
            shift = transform.translation
            x, y, z = _rotate(point, transform.rotation, 1)
            point = x + shift.x, y + shift.y, z + shift.z
        for frame in reversed(down):
            transform = self._links[frame].transform
            shift = transform.translation
            x, y, z = point
            point = _rotate((x - shift.x, y - shift.y, z - shift.z), transform.rotation, -1)
        return point

    def _route(self, source: str, target: str) -> tuple[list[str], list[str]]:
        """The frames from each of the two up to, and not including, the first that they share."""
        up, down = self._ancestors(source), self._ancestors(target)
        if up[-1] != down[-1]:
            raise NoTransformError(
                f'the pose is in frame {source!r}, and no transform leads to {target!r}; '
                + self._advice(source, target)
            )
        while up and down and up[-1] == down[-1]:
            del up[-1], down[-1]
        return up, down

    def _advice(self, source: str, target: str) -> str:
        parents = {link.header.frame_id.lstrip('/') for link in self._links.values()}
        if not (known := parents | set(self._links)):
            return f'record or publish /tf and /tf_static, or state the frame as {source!r}'
        unknown = [frame for frame in (source, target) if frame not in known]
        causes = [hint for frame in unknown if (hint := _nearest(frame, frozenset(known)))]
        if {source, target} <= known:
            roots = ' and '.join(repr(self._ancestors(frame)[-1]) for frame in (source, target))
            causes.append(f'nothing joins their roots, {roots};')
        listed = ', '.join(sorted(known)[:MAX_FRAMES_NAMED]) + ', ...' * (
            len(known) > MAX_FRAMES_NAMED
        )
        return ' '.join([*causes, f'the frames are: {listed}'])

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while frame in self._links:
            frame = self._links[frame].header.frame_id.lstrip('/')
            if frame in chain:
                raise NoTransformError(f'the transforms form a loop through frame {frame!r}')
            chain.append(frame)
        return chain


@lru_cache(maxsize=64)
def _nearest(frame: str, known: frozenset[str]) -> str:
    nested = sorted(each for each in known if each.endswith(f'/{frame}'))
    near = nested or get_close_matches(frame, sorted(known), n=1)
    return f'for {frame!r}, did you mean {near[0]!r}?' if near else ''


def _rotate(point: Vector, quaternion: Any, direction: int) -> Vector:
    x, y, z = point
    i, j, k, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w * direction
    a, b, c = 2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)
    return x + w * a + j * c - k * b, y + w * b + k * a - i * c, z + w * c + i * b - j * a


class Locator:
    """Finds the positions at a field, or that of a `link`, in one frame.

    With no frame stated, it keeps to the first that a message names. A message that names none is
    taken to be in the right one. `route` is the last pair of frames that it converted between.
    """

    def __init__(
        self,
        frames: Frames,
        frame: str | None,
        path: FieldPath | None,
        link: str | None,
        axes: int = 2,
    ) -> None:
        self.frame = frame and frame.lstrip('/')
        self.axes = axes
        self.route: tuple[str, str] | None = None
        self._frames = frames
        self._get = self._whole = path.get if path else None
        self._source = ''  # The frame of the last position.
        self._path = [path.text] if path else []
        self._link = link and link.lstrip('/')

    def locate(self, message: Any) -> list[Position]:
        if self._link:
            return [self._convert((0, 0, 0), self._link)]
        value = self._get(message) if self._get else message
        header = getattr(message, 'header', None)
        frame = header.frame_id if header else ''
        if frame == self.frame and hasattr(value, 'x'):
            self._source = frame
            return [
                (value.x, value.y)
                if self.axes == 2
                else (value.x, value.y, getattr(value, 'z', 0))
            ]
        if isinstance(value, ARRAYS):
            return [self._position(item, frame, message) for item in value]
        if not hasattr(value, 'y') and (value is message or not hasattr(value, 'header')):
            # Remember the way down, which is the same in every message of the topic.
            self._path.append(_inner_field(value, message))
            self._get = attrgetter('.'.join(self._path))
            return self.locate(message)
        return [self._position(value, frame, message)]

    def heading(self, message: Any) -> float:
        """That of the pose just located, in degrees in its `frame`; NaN if the sensor has none."""
        value = self._whole(message) if self._whole else message
        try:
            own = (
                [0.0] if self._link else heading(value[0] if isinstance(value, ARRAYS) else value)
            )
        except AttributeError:
            raise InputError(
                f'a heading needs an orientation ({describe_fields(message)})'
            ) from None
        angle = math.radians(own[0] if own else math.nan)
        start, end = (
            self._convert((r * math.cos(angle), r * math.sin(angle), 0), self._source)
            for r in (0, 1)
        )
        return math.degrees(math.atan2(end[1] - start[1], end[0] - start[0]))

    def _position(self, value: Any, frame: str, message: Any) -> Position:
        while not hasattr(value, 'y'):
            if header := getattr(value, 'header', None):
                frame = header.frame_id or frame
            value = getattr(value, _inner_field(value, message))
        return self._convert((value.x, value.y, getattr(value, 'z', 0)), frame.lstrip('/'))

    def _convert(self, point: Vector, frame: str) -> Position:
        self.frame, self._source = self.frame or frame, frame
        if frame and frame != self.frame:
            self.route = frame, self.frame
            point = self._frames.convert(point, frame, self.frame)
        return point[: self.axes]


def _inner_field(value: Any, message: Any) -> str:
    for name in _POSITION_FIELDS:
        if hasattr(value, name):
            return name
    raise InputError(f'give a field with x and y ({describe_fields(message)})')
