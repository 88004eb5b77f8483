"""Field paths such as `detections[].id` and `position[name=finger]`, on any kind of message."""

import array
import copy
import dataclasses
import re
from collections.abc import Callable, Iterator
from operator import attrgetter, eq, ge, gt, le, lt, ne
from typing import Any
from unicodedata import normalize

import numpy as np

from rm_learning.errors import InputError, suggest
from rm_learning.labeling.navigation import DERIVED

ARRAYS = (list, tuple, np.ndarray, array.array)
MAX_PATH_LENGTH = 300
MAX_NAMES_KEPT = 200

_PART = re.compile(r"""([A-Za-z]\w*)(?:\[((?:"[^"]*"|'[^']*'|[^\]"'])*)\])?(?:\.(?!$)|$)""")
_LISTED = re.compile(r'(?:sequence<)?(octet|boolean)[>,\[]')
_INDEX = re.compile(r'-?\d*|\*')
_KEYED = re.compile(r'\s*(?:([A-Za-z][\w.]*)\s*==?)?\s*(.*?)\s*', re.DOTALL)


class FieldPath:
    """`get(message)` is the value at the path, or a list of all of them if it has brackets.

    `may_be_absent` says that an empty list is no answer, rather than a "no". `names` are some of
    those among which it has chosen. What is chosen by a class or an id `comes_and_goes`.
    """

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        parts = list(_PART.finditer(self.text[:MAX_PATH_LENGTH]))
        if not parts or ''.join(part[0] for part in parts) != self.text:
            raise InputError(
                f'{text!r:.60} is not a field path such as data, pose.position.x, ranges[0], '
                'detections[].id or position[name=finger]'
            )
        self._parts = [(part[1], _subscript(part[2])) for part in parts]
        self.names: dict[str, None] = {}
        self.chosen = [index.name for _, index in self._parts if isinstance(index, _Choice)]
        derived = self._parts[-1][0] in DERIVED
        self.may_be_absent = bool(self.chosen) or (derived and '[' not in text)
        self.comes_and_goes = any(isinstance(i, _Choice) and i.is_sighting for _, i in self._parts)
        self.get: Callable[[Any], Any] = attrgetter(self.text)
        if '[' in text or derived:
            self.get = self._gather if '[' in text else self._derive

    def _derive(self, message: Any) -> Any:
        values = self._gather(message)
        return values[0] if values else values

    def _gather(self, message: Any) -> list[Any]:
        values = [message]
        for name, index in self._parts:
            values = [found for value in values for found in self._step(value, name, index)]
        return values

    def _step(self, parent: Any, name: str, index: '_Choice | int | slice | None') -> Any:
        if name in DERIVED and not hasattr(parent, name):
            return DERIVED[name](parent)
        child = getattr(parent, name)
        if index is None:
            return (child,)
        if not isinstance(child, ARRAYS):
            raise InputError(f'{name} is not an array; remove its brackets')
        if isinstance(index, slice):
            return child
        if isinstance(index, int):
            return (child[index],) if -len(child) <= index < len(child) else ()
        keys = index.keys(parent, child)
        if len(self.names) < MAX_NAMES_KEPT:
            self.names.update(dict.fromkeys(keys))
        return [item for item, key in zip(child, keys, strict=False) if key in index.spellings]

    def explain(self, message: Any) -> str | None:
        """Why `message` has no value at this path, with the fields that it does have."""
        values = [message]
        for name, index in self._parts:
            found = []
            for value in values:
                if isinstance(value, ARRAYS):
                    return f'write [] after the array before {name!r} ({describe_fields(message)})'
                try:
                    found += list(self._step(value, name, index))
                except AttributeError:
                    known = field_names(value)
                    hint = suggest(name, known) if known else 'it follows a plain value'
                    return f'no field {name!r}; {hint} ({describe_fields(message)})'
            values = found
        return None


class _Choice:
    """`[key=name]`: the key is a field of each element, or an array beside them."""

    def __init__(self, text: str) -> None:
        match = _KEYED.fullmatch(text)
        assert match
        self._key, name = match[1] or 'name', match[2]
        self.name = name[1:-1] if name[:1] in '"\'' and name[:1] == name[-1:] else name
        self.spellings = {normalize(form, self.name) for form in ('NFC', 'NFD')}
        self.is_sighting = self._key not in ('name', 'key', 'joint_names', 'child_frame_id')
        self._get = attrgetter(self._key)

    def keys(self, parent: Any, items: Any) -> list[str]:
        if not len(items):
            return []
        own = hasattr(items[0], self._key.partition('.')[0])
        try:
            keys = list(map(self._get, items)) if own else self._get(parent)
        except AttributeError:
            raise InputError(
                f'there is no {self._key!r} to choose by, in the elements or beside them '
                f'({describe_fields(parent)})'
            ) from None
        return [key if type(key) is str else _spelt(key) for key in elements(keys)]


def _spelt(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key).removesuffix('.0')


def _subscript(text: str | None) -> _Choice | int | slice | None:
    if text is None:
        return None
    if not _INDEX.fullmatch(text) or text == '-':
        return _Choice(text)
    return slice(None) if text in ('', '*') else int(text)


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


def element_names(message: Any) -> list[str]:
    """The names by which `[name=...]` can choose among a message's joints, statuses and so on."""
    arrays = [
        value for name in field_names(message) if isinstance(value := getattr(message, name), list)
    ]
    names = [getattr(item, 'name', None) for array_ in arrays for item in array_[:MAX_NAMES_KEPT]]
    own = getattr(message, 'name', None)
    return [name for name in (own if isinstance(own, list) else names) if isinstance(name, str)]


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


def as_recorded(message: Any) -> Any:
    """A message with its values in the forms that they have in a bag, even if it is rclpy's."""
    if not hasattr(message, 'get_fields_and_field_types'):
        return message
    twin = copy.copy(message)
    for name, kind in message.get_fields_and_field_types().items():
        value = getattr(message, name)
        if isinstance(value, array.array):
            value = np.asarray(value)
        elif kind == 'octet':
            value = _Byte(value[0])
        elif match := _LISTED.match(kind):
            value = np.array(elements(value), np.uint8 if match[1] == 'octet' else bool)
        elif '/' in kind:
            value = [*map(as_recorded, value)] if isinstance(value, list) else as_recorded(value)
        setattr(twin, f'_{name}', value)  # The public name accepts only rclpy's own forms.
    return twin


def _with_bytes(compare: Callable[[Any, Any], Any]) -> Callable[[int, Any], Any]:
    return lambda number, other: compare(
        int(number), other[0] if isinstance(other, bytes) and len(other) == 1 else other
    )


class _Byte(int):
    """A number that also compares with rclpy's constants, such as `ERROR`, which are bytes."""

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_with_bytes, (eq, ne, lt, le, gt, ge))
    __hash__ = int.__hash__
