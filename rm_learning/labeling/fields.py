"""Field paths such as `detections[].id`, on rclpy and rosbags messages alike."""

import array
import dataclasses
import re
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import numpy as np

from rm_learning.errors import InputError, suggest

ARRAYS = (list, tuple, np.ndarray, array.array)
MAX_PATH_LENGTH = 300

_PART = re.compile(r'([A-Za-z]\w*)(?:\[(-?\d*|\*)\])?')


class FieldPath:
    """`get(message)` is the value at the path, or a list of all of them if it has brackets."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        parts = [_PART.fullmatch(part) for part in self.text.split('.')]
        if not all(parts) or len(text) > MAX_PATH_LENGTH:
            raise InputError(
                f'{text!r:.60} is not a field path such as data, pose.position.x, ranges[0] '
                'or detections[].id'
            )
        self._parts = [(part[1], part[2]) for part in parts if part]
        self.get: Callable[[Any], Any] = self._gather if '[' in text else attrgetter(self.text)

    def _gather(self, message: Any) -> list[Any]:
        values = [message]
        for name, index in self._parts:
            found = []
            for value in values:
                child = getattr(value, name)
                if index is None:
                    found.append(child)
                elif not isinstance(child, ARRAYS):
                    raise InputError(f'{name} is not an array; remove its brackets')
                elif index in ('', '*'):
                    found.extend(child)
                elif -len(child) <= int(index) < len(child):
                    found.append(child[int(index)])
            values = found
        return values

    def explain(self, message: Any) -> str | None:
        """Why `message` has no value at this path, with the fields that it does have."""
        values = [message]
        for name, index in self._parts:
            for value in values:
                if isinstance(value, ARRAYS):
                    return f'write [] after the array before {name!r} ({describe_fields(message)})'
                if not hasattr(value, name):
                    known = field_names(value)
                    hint = suggest(name, known) if known else 'it follows a plain value'
                    return f'no field {name!r}; {hint} ({describe_fields(message)})'
            values = [getattr(value, name) for value in values]
            if index is not None:
                values = [item for value in values if isinstance(value, ARRAYS) for item in value]
        return None


def type_name(message: Any) -> str:
    """Such as `sensor_msgs/msg/LaserScan`."""
    kind = type(message)
    package = kind.__module__.partition('.')[0]
    return getattr(kind, '__msgtype__', f'{package}/msg/{kind.__name__}')


def field_names(message: Any) -> list[str]:
    """The fields of a message, without its constants. A plain value has none."""
    if hasattr(message, 'get_fields_and_field_types'):
        return list(message.get_fields_and_field_types())
    if not dataclasses.is_dataclass(message):
        return []
    return [
        field.name
        for field in dataclasses.fields(message)
        if field.default is dataclasses.MISSING and not field.name.startswith('structure_needs')
    ]


def leaf_paths(message: Any, prefix: str = '') -> Iterator[str]:
    """The path of each plain value or array of values in `message`."""
    for name in field_names(message):
        value, path = getattr(message, name), prefix + name
        if isinstance(value, list) and not value:
            yield f'{path}[]'
        elif isinstance(value, list) and field_names(value[0]):
            yield from leaf_paths(value[0], f'{path}[].')
        elif field_names(value):
            yield from leaf_paths(value, f'{path}.')
        else:
            yield path


def describe_fields(message: Any) -> str:
    return f'{type_name(message)} has: {", ".join(leaf_paths(message)) or "no fields"}'


def elements(value: Any) -> list[Any]:
    """The plain Python values in `value`, which may be one value or nested arrays."""
    if isinstance(value, list | tuple):
        return [element for item in value for element in elements(item)]
    if isinstance(value, np.ndarray | array.array):
        return list(value.tolist())
    if isinstance(value, bytes):  # rclpy's form of a `byte` field
        return list(value)
    return [value.item() if isinstance(value, np.generic) else value]
