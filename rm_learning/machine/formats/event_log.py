"""Event logs: a CSV file or a workbook with one row for each event, read as traces."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import PathLike
from rm_learning.machine.formats.log_columns import find_header
from rm_learning.machine.trace import EMPTY, Label, Trace
from rm_learning.machine.verdict_words import spoken_verdict
from rm_learning.spreadsheets import Row, number_readings, read_sheets, time_readings

MAX_EVENTS = 1024

_BLANKS = '', '-', 'n/a', 'na', 'nan', 'null', 'none', '#n/a'
_HALF_A_DAY = 12 * 3600


class LoggedRun(NamedTuple):
    """A run of a log: its name there, its trace, and each step's time as it was written."""

    name: str
    trace: Trace
    times: tuple[str, ...]


class _Entry(NamedTuple):
    place: str
    run: str
    date: str
    time: str
    event: str
    reward: str
    success: str


def load_event_log(path: PathLike, columns: Mapping[str, str] | None = None) -> list[LoggedRun]:
    """The runs of every sheet with a column of events. With no column of runs, it is one run.

    Args:
        path: A `.csv`, `.tsv` or `.xlsx` file.
        columns: The title of the column for a role: `run`, `time`, `event`, `reward` or
            `success`. The others are found by name; an empty title says that there is none.
    """
    sheets = read_sheets(path)
    runs: list[LoggedRun] = []
    for sheet, rows in sheets.items():
        if header := find_header(rows, columns or {}):
            source = f'{path}:{sheet}' if len(sheets) > 1 else str(path)
            name = sheet if len(sheets) > 1 else Path(path).stem
            runs += _runs(list(_entries(rows, *header)), set(header[1]), source, name)
    if not runs:
        rows = next(filter(None, sheets.values()), [])
        if not rows or find_header(rows, columns or {}):
            raise InputError(f'{path}: holds no event')
        widest = max(rows[:30], key=lambda row: sum(map(bool, row.cells)))
        wanted, titles = (columns or {}).get('event', 'event'), ', '.join(widest.cells)
        raise InputError(
            f'{widest.place}: no column of events, {wanted!r}, among {titles:.200}; '
            'give it as --column event=TITLE'
        )
    return runs


def _entries(rows: Sequence[Row], header: int, columns: dict[str, int]) -> Iterator[_Entry]:
    titles = rows[header].cells
    for place, cells in rows[header + 1 :]:
        if cells == titles or (
            cells[0].startswith('#') and len(titles) > 1 and not any(cells[1:])
        ):
            continue
        if any(cells[len(titles) :]):
            raise InputError(
                f'{place}: {len(cells)} cells under {len(titles)} titles; put quotes around a '
                'cell that holds a comma'
            )
        padded = cells + [''] * len(titles)
        fields = {role: padded[column] for role, column in columns.items()}
        for role in 'run', 'reward', 'success':
            if fields.get(role, '').casefold() in _BLANKS:
                fields[role] = ''
        entry = _Entry(place, *(fields.get(role, '') for role in _Entry._fields[1:]))
        summary = re.match(r'(grand )?totals?\b|sum\b', next(filter(None, cells)), re.IGNORECASE)
        if entry.event or ((entry.reward or entry.success) and not summary):
            yield entry


def _runs(entries: list[_Entry], roles: set[str], source: str, name: str) -> Iterator[LoggedRun]:
    if not any(entry.event for entry in entries):
        return
    groups = _grouped(entries) if 'run' in roles else {'': list(range(len(entries)))}
    if 'time' in roles:
        groups = _in_order(entries, groups)
    labels, rewards = _labels(entries), _rewards(entries)
    paid = [{rewards[at] for at in rows} for rows in groups.values()]
    repeated = (
        len(entries) > len(groups) and {1.0} in paid and all(its in ({0.0}, {1.0}) for its in paid)
    )
    repeated &= sum(rewards) > paid.count({1.0})  # The outcome is written on each row of its run.
    has_rewards = any(entry.reward for entry in entries) and not repeated
    for (run, rows), amounts in zip(groups.items(), paid, strict=True):
        verdict = _verdict([entries[at] for at in rows])
        steps = [at for at in rows if entries[at].event or entries[at].reward]
        trace = Trace(
            tuple(labels[at] for at in steps),
            tuple(rewards[at] for at in steps) if has_rewards else (),
            source=f'{source}, run {run}' if run else source,
            success=amounts == {1.0} if repeated and verdict is None else verdict,
        )
        times = tuple(f'{entries[at].date} {entries[at].time}'.strip() for at in steps)
        yield LoggedRun(run or name, trace, times if 'time' in roles else ())


def _grouped(entries: Sequence[_Entry]) -> dict[str, list[int]]:
    """The rows of each run. If each run is named just once, its name holds for the rows below."""
    named = [_folded(entry.run) for entry in entries if entry.run]
    named_once = len(named) == len(set(named))
    groups: dict[str, list[int]] = {}
    spellings: dict[str, str] = {}
    run = ''
    for at, entry in enumerate(entries):
        if not entry.run and not (run and named_once):
            raise InputError(f'{entry.place}: the run is blank; say which run this row is part of')
        run = spellings.setdefault(_folded(entry.run), entry.run) if entry.run else run
        groups.setdefault(run, []).append(at)
    return groups


def _in_order(entries: Sequence[_Entry], groups: dict[str, list[int]]) -> dict[str, list[int]]:
    """Sort by time. Rows of the same time keep the file's order, or its reverse if that is why."""
    timed = [at for at, entry in enumerate(entries) if entry.event or entry.time]
    texts = [_moment(entries[at]) for at in timed]
    orders = []
    for reading in _readings([entries[at] for at in timed], texts, time_readings, 'time'):
        times = dict(zip(timed, reading, strict=True))
        runs = [[times[at] for at in rows if at in times] for rows in groups.values()]
        gaps = [later - earlier for run in runs for earlier, later in pairwise(run)]
        if all(re.fullmatch(r'\d\d?:\d\d:[\d.,]+', text) for text in texts):
            _refuse_midnight(entries, groups, times)
        backwards = max(gaps, default=0) <= 0 and any(gaps)
        orders.append({
            run: sorted(rows[:: -1 if backwards else 1], key=lambda at: times.get(at, math.inf))
            for run, rows in groups.items()
        })  # fmt: skip
    for run, rows in orders[0].items():
        if rows != orders[-1][run]:
            entry = entries[next(a for a, b in zip(rows, orders[-1][run], strict=True) if a != b)]
            raise InputError(
                f'{entry.place}: the time {_moment(entry)!r} can be read in two ways, which put '
                'the events in different orders; write times as 2024-03-31 14:05:09 or as 1234.5'
            )
    return orders[0]


def _moment(entry: _Entry) -> str:
    return f'{entry.date.removesuffix(" 00:00:00")} {entry.time}'.strip() if entry.time else ''


def _refuse_midnight(
    entries: Sequence[_Entry], groups: dict[str, list[int]], times: dict[int, float]
) -> None:
    for rows in groups.values():
        ordered = sorted((times[at], at) for at in rows if at in times)
        for (earlier, at), (later, _) in pairwise(ordered):
            if later - earlier > _HALF_A_DAY:
                raise InputError(
                    f'{entries[at].place}: the run seems to pass midnight; add dates to its times'
                )


def _readings(
    entries: Sequence[_Entry],
    texts: Sequence[str],
    read: Callable[[Sequence[str]], list[list[float]]],
    role: str,
) -> list[list[float]]:
    """The ways to read a column, or an error that names the first cell that allows none."""
    if readings := read(texts):
        return readings
    low, high = 0, len(texts) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if read(texts[: middle + 1]) else (low, middle)
    kind = 'a number' if role == 'reward' else 'a time'
    cause = 'is written unlike those above it' if read([texts[low]]) else f'is not {kind}'
    raise InputError(
        f'{entries[low].place}: the {role} {texts[low]!r:.40} {cause}; correct it, or leave the '
        f'column out with --column {role}='
    )


def _labels(entries: Sequence[_Entry]) -> list[Label]:
    """Words that differ only in capitals are one event, in its commonest spelling."""
    counts = Counter(entry.event for entry in entries)
    spellings: dict[str, Label] = {'': EMPTY}
    labels = {
        name: spellings.setdefault(_folded(name) if name[1:] else name, frozenset([name]))
        for name, _ in counts.most_common()
    }
    if len(spellings) > MAX_EVENTS + 1:
        raise InputError(
            f'{entries[0].place}: the column has more than the limit of {MAX_EVENTS:,} different '
            'events; give the one with their names as --column event=TITLE'
        )
    return [labels[entry.event] for entry in entries]


def _folded(name: str) -> str:
    return unicodedata.normalize('NFKC', name).casefold()


def _rewards(entries: Sequence[_Entry]) -> list[float]:
    texts = [entry.reward or '0' for entry in entries]
    readings = _readings(entries, texts, number_readings, 'reward')
    for entry, *values in zip(entries, *readings, strict=True):
        if len(set(values)) > 1:
            raise InputError(
                f'{entry.place}: the reward {entry.reward!r} may be {values[0]:g} or '
                f'{values[1]:g}; write it with one decimal more, or nothing between thousands'
            )
    return [reward + 0.0 for reward in readings[0]]


def _verdict(entries: Sequence[_Entry]) -> bool | None:
    """The one verdict that a run's rows give. A flag that turns true and stays so is a success."""
    said: list[bool] = []
    for entry in entries:
        if entry.success:
            verdict = spoken_verdict(re.sub(r'(?<=\d)[.,]0+$', '', entry.success))
            if verdict is None:
                raise InputError(
                    f'{entry.place}: {entry.success!r:.40} is no verdict; write success or '
                    'failure, or leave the column out with --column success='
                )
            if said and said[-1] and not verdict:
                raise InputError(
                    f'{entry.place}: this row calls its run a failure, and an earlier one a '
                    'success; a verdict is on the whole run. If the column is about single '
                    'events, leave it out with --column success='
                )
            said.append(verdict)
    return said[-1] if said else None
