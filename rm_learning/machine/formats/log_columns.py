"""Find the header of an event log, and which column holds what."""

import re
from collections.abc import Mapping, Sequence

from rm_learning.errors import InputError, suggest
from rm_learning.spreadsheets import Row

_TITLES = {  # For each role: its own names, then names that serve if none of those is there.
    'run': ('run episode case', 'trial trace session mission attempt demo job bag'),
    'time': ('time timestamp datetime', 'stamp t step seconds sec secs when date'),
    'event': ('event', 'events activity label proposition action concept'),
    'reward': ('reward', ''),
    'success': ('success', 'succeeded successful verdict outcome result passed'),
}
ROLES = tuple(_TITLES)
_OWN_NAMES = {name for own, _ in _TITLES.values() for name in own.split()}
_FILLERS = {'id', 'no', 'nr', 'num', 'number', 'name', 'index', 'type', 'is'}
_HEADER_WITHIN = 30


def find_header(
    rows: Sequence[Row], given: Mapping[str, str]
) -> tuple[int, dict[str, int]] | None:
    """The index of the header, and the column of each role that has one; None with no events.

    A `date` role is added where a date has a column of its own beside the time.
    """
    for role in given:
        if role not in ROLES:
            raise InputError(f'a column cannot hold {role!r}; {suggest(role, ROLES)}')
    found = [
        (sum(bool(_matches(row, role, given)) for role in ROLES), -index)
        for index, row in enumerate(rows[:_HEADER_WITHIN])
        if _matches(row, 'event', given)
    ]
    if not found:
        return None
    header = rows[index := -max(found)[1]]
    columns = {}
    for role in ROLES:
        matches = _matches(header, role, given)
        if len(matches) > 1:
            titles = ' and '.join(repr(header.cells[column]) for column in matches)
            raise InputError(
                f'{header.place}: both {titles} could hold the {role}; choose one with '
                f'--column {role}=TITLE, or rename the other'
            )
        if matches:
            columns[role] = matches[0]
        elif given.get(role):
            raise InputError(
                f'{header.place}: no column {given[role]!r}; {suggest(given[role], header.cells)}'
            )
    keys = [''.join(_words(cell)) for cell in header.cells]
    if 'date' in keys and keys.index('date') not in columns.values() and 'time' in columns:
        columns['date'] = keys.index('date')
    return index, columns


def _matches(row: Row, role: str, given: Mapping[str, str]) -> list[int]:
    """The columns whose titles name the role best.

    Failing a whole title, the last word that names any role counts, as in `event time`.
    """
    titles = [cell.casefold() for cell in row.cells]
    taken = {other: ' '.join(title.casefold().split()) for other, title in given.items()}
    if role in taken:
        return [column for column, title in enumerate(titles) if title and title == taken[role]]
    words = [_words(cell) * (cell.casefold() not in taken.values()) for cell in row.cells]
    own, others = (names.split() for names in _TITLES[role])
    whole = [''.join(its) for its in words]
    last = [next((word for word in its[::-1] if word in _OWN_NAMES), '') for its in words]
    for keys, names in (whole, own), (whole, others), (last, own):
        if columns := [column for column, key in enumerate(keys) if key in names]:
            return columns
    return []


def _words(title: str) -> list[str]:
    """Without units and fillers. An `Event ID` keeps its ID: it is mostly a serial number."""
    spaced = re.sub(r'\(.*?\)|\[.*?\]|(?<=[a-z])(?=[A-Z])', ' ', title).casefold()
    words: list[str] = re.findall(r'[^\W_]+', spaced)
    fillers = {'name', 'type'} if 'event' in words else _FILLERS
    return [word for word in words if word not in fillers] if len(words) <= 4 else []
