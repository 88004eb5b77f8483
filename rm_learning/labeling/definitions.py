"""Read message, service, action and IDL definitions, however a recorder saved them.

A type is known by `package/msg/Name`, whichever folder it is in. That is also what a live
message calls itself.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import get_types_from_idl, get_types_from_msg

from rm_learning.errors import InputError

Layout = tuple[Any, Any]
"""A type's constants and fields, as rosbags holds them."""

WIDE_STRING, CHARACTER = 'rm_learning/msg/WideString', 'rm_learning/msg/Character'

_HEADING = re.compile(
    r'(?:={20,}\s*|\A\s*)(?:MSG|IDL|SRV|ACTION):[ \t]*(\S+)[ \t]*$', re.MULTILINE
)
_MODULE = re.compile(r'^\s*(module|struct)\s+\w+\s*\{', re.MULTILINE)
_IDL_REMARKS = re.compile(r'("(?:[^"\\\n]|\\.)*")|(?://|#).*|/\*(?s:.*?)(?:\*/|\Z)')
_ENUM = re.compile(r'\benum\s+(\w+)\s*\{[^{}]*\}\s*;')
_DIVIDER = re.compile(r'^[ \t]*---+[ \t]*(?:#.*)?$', re.MULTILINE)
_MEMBER = re.compile(r'([\w/]+)(?:<=\d+)?\s*(\[[<=\d ]*\])?\s*(?<=[\s\]])(\w+)\s*(=?)\s*(.*)')
_PIECES = {1: [''], 2: ['_Request', '_Response'], 3: ['_Goal', '_Result', '_Feedback']}
_SUFFIX = re.compile(
    r'(_SendGoal|_GetResult)?_(Request|Response|Event|Goal|Result|Feedback|FeedbackMessage)$'
)
_GOAL = 'unique_identifier_msgs/UUID goal_id\n'
_IMPLIED = {
    '/Empty': '',  # A recorder stores nothing for an empty file.
    '_FeedbackMessage': _GOAL + '{0}_Feedback feedback',
    '_SendGoal_Request': _GOAL + '{0}_Goal goal',
    '_SendGoal_Response': 'bool accepted\nbuiltin_interfaces/Time stamp',
    '_GetResult_Request': _GOAL,
    '_GetResult_Response': 'int8 status\n{0}_Result result',
    '_Event': 'service_msgs/ServiceEventInfo info\n{0}_Request[] request\n{0}_Response[] response',
}


def canonical(kind: str) -> str:
    """`package/msg/Name`, of any way to write a type."""
    parts = re.split('/|::', kind.strip().strip('/:').removesuffix('.idl'))
    if not all(re.fullmatch(r'[A-Za-z]\w*', part, re.ASCII) for part in parts):
        raise InputError(f'{kind!r:.60} is not the name of a type')
    return f'{parts[0]}/msg/{parts[-1]}'


def file_stem(kind: str) -> str:
    """The service or action that `kind` is a piece of, or else itself."""
    return _SUFFIX.sub('', kind)


def implied(kind: str) -> Layout | None:
    """A type that ROS makes around the pieces of a service or an action, or an empty one."""
    for suffix, text in _IMPLIED.items():
        if kind.endswith(suffix):
            return _message(kind, text.format(kind.removesuffix(suffix).rpartition('/')[2]))
    return None


@lru_cache(maxsize=1024)
def layouts(kind: str, text: str) -> dict[str, Layout | InputError]:
    """Each type in the definition of `kind`. One that does not parse spoils only itself."""
    head, *rest = _HEADING.split(re.sub('\r\n?', '\n', text).strip('\ufeff\0'))
    sections = list(zip(rest[::2], rest[1::2], strict=True))
    if head.strip() or not any(file_stem(kind).endswith(_last(n)) for n, _ in sections[:1]):
        sections.insert(0, (kind, head))
    found: dict[str, Layout | InputError] = {}
    for name, section in reversed(sections):
        try:
            found.update(_section(canonical(name), section))
        except Exception as error:  # noqa: BLE001  The parsers raise anything on bad text.
            cause = str(error).partition('\n')[0].rstrip(':') if str(error) else 'bad syntax'
            found[canonical(name)] = InputError(f'the definition of {name} is bad: {cause:.100}')
    return found


def _last(name: str) -> str:
    return '/' + file_stem(canonical(name)).rpartition('/')[2]


def _section(kind: str, text: str) -> Iterator[tuple[str, Layout]]:
    bare = _IDL_REMARKS.sub(lambda match: match[1] or '', text)
    if _MODULE.search(bare):
        bare = _ENUM.sub(r'typedef int32 \1;', bare)
        for name, layout in get_types_from_idl(bare + '\n').items():
            yield canonical(name), retyped(layout, {'char': CHARACTER, 'wstring': WIDE_STRING})
        return
    pieces = _DIVIDER.split(text)
    stem = file_stem(kind) if len(pieces) > 1 else kind
    for suffix, piece in zip(_PIECES[len(pieces)], pieces, strict=True):
        yield stem + suffix, _message(stem + suffix, piece)


def _message(kind: str, text: str) -> Layout:
    """Defaults, bounds and odd constants do not change the bytes, and rosbags refuses some."""
    lines = []
    for line in filter(None, (line.partition('#')[0].strip() for line in text.split('\n'))):
        if not (member := _MEMBER.fullmatch(re.sub(r'^@\w+\s*', '', line))):
            if line.startswith('@'):
                continue
            raise InputError(f'{line!r:.60} is no field')
        of, size, name, equals, value = member.groups('')
        if not equals:
            of = WIDE_STRING if of == 'wstring' else of
            lines.append(f'{of}{size.replace(" ", "")} {name}')
        elif re.fullmatch(r'[A-Z](_?[A-Z0-9])*', name) and re.fullmatch(
            r'[\w.+-]+|"[^"\\]*"', value
        ):
            lines.append(f'{of.removeprefix("w")} {name}={value}')
    (layout,) = get_types_from_msg('\n'.join(lines), kind).values()
    return retyped(layout, {})


def retyped(layout: Layout, replacements: dict[str, str]) -> Layout:
    """`layout` with canonical names, and other types in place of some plain ones."""

    def convert(node: Any) -> Any:
        form, inner = node
        if form == Nodetype.NAME:
            return form, canonical(inner)
        if form != Nodetype.BASE:
            return form, (convert(inner[0]), inner[1])
        other = replacements.get(inner[0], inner[0])
        return (Nodetype.NAME, other) if '/' in other else (form, (other, inner[1]))

    return layout[0], [(name, convert(node)) for name, node in layout[1]]


def contained(layout: Layout) -> Iterator[str]:
    """The types of a layout's fields that are messages."""
    for _, (form, inner) in layout[1]:
        form, inner = (form, inner) if form in (Nodetype.BASE, Nodetype.NAME) else inner[0]  # noqa: PLW2901
        if form == Nodetype.NAME:
            yield inner
