"""Read CSV files and workbooks as rows of text, and the numbers and times in their cells."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import PathLike, composed, read_text, reading

SUFFIXES = '.csv', '.tsv', '.xlsx'
MAX_BYTES = 256 << 20
MAX_COLUMNS = 1000

_NO_DATE = datetime(1900, 1, 1)
_NUMBER = {
    point: re.compile(
        rf'[-+]?(?:[1-9]\d{{0,2}}(?:[{group} \']\d{{3}})+|\d*)(?:[{point}]\d*)?(?:[eE][-+]?\d+)?'
    )
    for point, group in ('.,', ',.')
}
_DURATION = re.compile(r'(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)')
_SHORT_DATE = re.compile(r'(\d\d?)[-./](\d\d?)[-./]\d\d')


class Row(NamedTuple):
    """A row that is not blank. `place` names it in messages."""

    place: str
    cells: list[str]


def read_sheets(path: PathLike) -> dict[str, list[Row]]:
    """The rows of each sheet by the sheet's name. A CSV file has one, named ''."""
    if Path(path).suffix.lower() == '.xlsx':
        return _workbook(path)
    text = read_text(path, MAX_BYTES).replace('\0', '')
    reader = csv.reader(io.StringIO(text), delimiter=delimiter_of(text), skipinitialspace=True)
    try:
        return {'': _filled((f'{path}:{reader.line_num}', cells) for cells in reader)}
    except csv.Error as error:
        raise InputError(f'{path}:{reader.line_num}: not CSV: {error}') from error


def delimiter_of(text: str) -> str:
    """What parts the cells of a CSV file."""
    start = re.sub(r'"[^"]*"', '', text[:20_000]).splitlines()[:50]
    return max('\t;,|', key=lambda mark: _evidence([line.count(mark) for line in start]))


def _evidence(counts: Sequence[int]) -> int:
    """How many lines have the same number of a delimiter."""
    return max((counts.count(count) for count in counts if count), default=0)


def _filled(rows: Iterator[tuple[str, Sequence[str]]]) -> list[Row]:
    tidy = (Row(place, [' '.join(composed(x).split()) for x in cells]) for place, cells in rows)
    return [row for row in tidy if any(row.cells)]


def _workbook(path: PathLike) -> dict[str, list[Row]]:
    import openpyxl

    with reading(path) as file, file.open('rb') as stream, warnings.catch_warnings():
        warnings.simplefilter('ignore')  # They are about styles and extensions, which go unread.
        try:
            if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_BYTES:
                raise InputError(f'it unpacks to more than the limit of {MAX_BYTES >> 20} MiB')
            sheets = {}
            for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                sheets[sheet.title] = _filled(
                    (f'{path}:{sheet.title}:{line}', list(map(_text, row[:MAX_COLUMNS])))
                    for line, row in rows
                )
        except (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError) as error:
            raise InputError(f'{path}: cannot be read as a workbook: {error}') from error
    return sheets


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):  # With an exponent, no reader takes its point for thousands.
        text = repr(value).removesuffix('.0')
        return text + 'e0' * bool(re.fullmatch(r'-?[1-9]\d{0,2}\.\d{3}', text))
    return '' if value is None else str(value)


def number_readings(texts: Sequence[str]) -> list[list[float]]:
    """The cells as numbers with a decimal point, and with a decimal comma, where that works.

    Equal readings count once.
    """
    plain = [text.replace('\N{MINUS SIGN}', '-') for text in texts]
    readings = [_all(partial(_number, point), plain) for point in '.,']
    return _distinct(readings)


def _number(point: str, text: str) -> float:
    if not _NUMBER[point].fullmatch(text):
        raise ValueError(text)
    number = float(re.sub(rf'[^-+\deE{point}]', '', text).replace(',', '.'))
    if not math.isfinite(number):
        raise ValueError(text)
    return number


def time_readings(texts: Sequence[str]) -> list[list[float]]:
    """Each way to read the cells as times: as numbers, clock times, or dates in either order."""
    bare = [re.sub(r'(?<=\d) ?(s|sec|secs|seconds)$', '', text) for text in texts]
    if readings := number_readings(bare) or _distinct([_all(_duration, texts)]):
        return readings
    dates = [tuple(map(int, date.groups())) for date in map(_SHORT_DATE.match, texts) if date]
    orders = [first for first in (True, False) if all(date[first] <= 12 for date in dates)]
    return _distinct([_all(partial(_date, first), texts) for first in orders[: 1 + bool(dates)]])


def _duration(text: str) -> float:
    if not (match := _DURATION.fullmatch(text)):
        raise ValueError(text)
    return 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(',', '.'))


def _date(day_first: bool, text: str) -> float:
    from dateutil import parser

    if not re.search(r'\d[-./:]\d|[^\W\d]{3}', text):
        raise ValueError(text)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')  # An unknown time zone is taken to be the same throughout.
        moment = parser.parse(
            text, default=_NO_DATE, dayfirst=day_first and bool(_SHORT_DATE.match(text))
        )
    return float(moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp())


def _all(read: Callable[[str], float], texts: Sequence[str]) -> list[float] | None:
    try:
        values = {text: read(text) for text in dict.fromkeys(texts)}
    except (ValueError, OverflowError):
        return None
    return [values[text] for text in texts]


def _distinct(readings: Sequence[list[float] | None]) -> list[list[float]]:
    return [its for at, its in enumerate(readings) if its is not None and its not in readings[:at]]
