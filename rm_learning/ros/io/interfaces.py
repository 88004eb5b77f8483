"""Find a ROS type by its name, and fill its messages from YAML values."""

import importlib
import pkgutil
import re
from collections.abc import Mapping
from typing import Any

from rm_learning.errors import InputError, suggest

_ARRAY = re.compile(r'sequence<(.+?)(?:, (\d+))?>|(.+)\[(\d+)\]')
_INTEGER = re.compile(r'(u?)int(\d+)')
_INTERFACE_PACKAGES = ('_msgs', '_srvs', '_interfaces')


def find_type(name: str, kind: str, where: str) -> Any:
    """The class of `package/Name` or `package/KIND/Name`, where `kind` is msg, srv or action."""
    package, *middle, title = name.split('/') if '/' in name else ('', name)
    if not package.isidentifier() or middle not in ([], [kind]):
        raise InputError(f'{where}: type: write it as package/{kind}/Name, found {name!r}')
    try:
        module = importlib.import_module(f'{package}.{kind}')
    except ImportError as error:
        installed = [
            m.name for m in pkgutil.iter_modules() if m.name.endswith(_INTERFACE_PACKAGES)
        ]
        hint = (
            ''
            if package in installed
            else f'source its workspace, or {suggest(package, installed)}'
        )
        raise InputError(
            f'{where}: type: {package} has no {kind} types here. {hint}'.strip()
        ) from error
    titles = [each for each in vars(module) if each[0].isupper() and '_' not in each]
    if title not in titles:
        raise InputError(f'{where}: type: {package} has no {title!r}; {suggest(title, titles)}')
    return getattr(module, title)


def filled(kind: Any, fields: Any, where: str) -> Any:
    """A message of class `kind`. Values are checked here, as ROS would crash on a wrong one."""
    types, message = kind.get_fields_and_field_types(), kind()
    if not isinstance(fields, Mapping):
        raise InputError(
            f'{where}: give a map of the fields {", ".join(types)}, found {fields!r:.40}'
        )
    for name, value in fields.items():
        if name not in types:
            hint = suggest(str(name), types) if types else 'it has none'
            raise InputError(f'{where}: {kind.__name__} has no field {name!r}; {hint}')
        setattr(message, name, _converted(types[name], value, f'{where}.{name}'))
    return message


def _converted(kind: str, value: Any, where: str) -> Any:
    if array := _ARRAY.fullmatch(kind):
        most, exactly = array[2], array[4]
        fits = isinstance(value, list) and len(value) <= int(most or exactly or len(value))
        if not fits or (exactly and len(value) != int(exactly)):
            raise InputError(f'{where}: should be a list ({kind}), found {value!r:.40}')
        return [_converted(array[1] or array[3], item, where) for item in value]
    if '/' in kind:
        return filled(find_type(kind, 'msg', where), value, where)
    number = isinstance(value, int | float) and not isinstance(value, bool)
    if kind == 'boolean' and isinstance(value, bool):
        return bool(value)
    if 'string' in kind and (number or isinstance(value, str)):
        return str(value)
    if kind in ('float', 'double', 'long double') and number:
        return float(value)
    if (integer := _INTEGER.fullmatch(kind.replace('octet', 'uint8'))) and number:
        bits = int(integer[2])
        lowest = 0 if integer[1] else -(1 << bits - 1)
        if lowest <= value < lowest + (1 << bits) and value == int(value):
            return bytes([int(value)]) if kind == 'octet' else int(value)
    raise InputError(f'{where}: should be a {kind}, found {value!r:.40}')
