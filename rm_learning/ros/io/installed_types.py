"""The definitions of the message types that this process runs with, to embed in a bag."""

import importlib
from functools import cache
from typing import Any

_NAMES = {'boolean': 'bool', 'octet': 'byte', 'float': 'float32', 'double': 'float64'}
_CONSTANTS = {bool: 'bool', int: 'int64', float: 'float64', str: 'string'}


@cache
def installed_definition(kind: str) -> str:
    """The text of `kind` and of all that it contains, as rosbag2 would store it.

    It is made from the classes, since not every installation has the `.msg` files.
    """
    kinds, sections = [kind], []
    for name in kinds:
        module, _, title = name.replace('/', '.').rpartition('.')
        if title.count('_') and '.msg' not in module:  # A piece of an action or a service
            module = getattr(importlib.import_module(module), title.partition('_')[0]).__module__
        made = getattr(importlib.import_module(module), title)
        lines = [f'{"=" * 80}\nMSG: {_short(name)}'] * (name != kind)
        for constant in filter(str.isupper, vars(type(made))):
            value = getattr(made, constant)
            of, value = (
                ('byte', value[0])
                if isinstance(value, bytes)
                else (_CONSTANTS.get(type(value)), value)
            )
            if of and '__' not in constant and constant[0] != '_' and str(value).isprintable():
                lines.append(f'{of} {constant}={value}')
        for field, slot in zip(made.get_fields_and_field_types(), made.SLOT_TYPES, strict=True):
            lines.append(f'{_written(slot, kinds)} {field}')
        sections.append('\n'.join(lines) + '\n')
    return ''.join(sections)


def _written(slot: Any, kinds: list[str]) -> str:
    """A field's type as a `.msg` file has it. Message types are added to `kinds`."""
    bound = getattr(slot, 'maximum_size', None)
    limit = f'<={bound}' if bound else ''
    if hasattr(slot, 'value_type'):
        return f'{_written(slot.value_type, kinds)}[{getattr(slot, "size", limit)}]'
    if hasattr(slot, 'typename'):
        return _NAMES.get(slot.typename, slot.typename)
    if not hasattr(slot, 'namespaces'):
        return ('wstring' if 'WString' in type(slot).__name__ else 'string') + limit
    if (name := '/'.join([*slot.namespaces, slot.name])) not in kinds:
        kinds.append(name)
    return _short(name)


def _short(kind: str) -> str:
    return kind.replace('/msg/', '/')
