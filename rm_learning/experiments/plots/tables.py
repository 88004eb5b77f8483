"""Tidy CSV files, in which a user's text never becomes a spreadsheet formula."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.experiments.plots.numerals import readings
from rm_learning.files import composed, reading, replacing

CURVES = 'curves.csv'
RUNS = 'runs.csv'
NAMES = ('world', 'method', 'variant', 'seed')
"""The columns that name a run."""

_FORMULA = re.compile(r"'*[\s=+\-@]")
_MISSING = ('', 'na', 'n/a', 'nan', 'none', 'null', '#n/a')
_MAX_TITLE_LINES = 100


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Replace `path`. Text that starts like a formula gains an apostrophe, which `Row` drops."""
    with (
        replacing(path) as scratch,
        scratch.open('w', encoding='utf-8', errors='replace', newline='') as stream,
    ):
        writer = csv.writer(stream)
        writer.writerow(columns)
        writer.writerows(
            [
                f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
                for cell in row
            ]
            for row in rows
        )


class NamedRow(dict[str, str]):
    """A table's row, by column name."""

    place = ''
    decimal_mark: Callable[[str, str], str] = staticmethod(lambda column, cell: '.')

    def text(self, column: str) -> str:
        cell = composed(self.get(column, '').strip())
        return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell

    def number(self, column: str) -> float | None:
        """The cell's number, or None if it is empty."""
        cell = self.get(column, '').strip()
        if cell.lower() in _MISSING:
            return None
        found = readings(cell)
        if not found:
            raise InputError(
                f'{self.place}: {column}: should be a number written like 1200.5, '
                f'found {cell!r:.60}'
            )
        if len(values := set(found.values())) == 1:
            return values.pop()
        if mark := self.decimal_mark(column, cell):
            return found[mark]
        raise InputError(
            f'{self.place}: {column}: {cell!r} could be {min(values, key=abs):g} or '
            f'{max(values, key=abs):g}; save the numbers without thousands separators, '
            'and with other than three decimals'
        )


def read_table(
    path: Path, required: Sequence[str], numeric: Sequence[str] = ()
) -> Iterator[NamedRow]:
    """The rows of a CSV file that has the `required` columns. Blank rows are skipped.

    Whether `1.200` has decimals or thousands is told from the file's `numeric` columns.
    """

    @cache
    def marks_by_column() -> dict[str, set[str]]:
        marks: dict[str, set[str]] = {name: set() for name in numeric}
        for other in _rows(path, required, numeric):
            for name in numeric:
                if len(found := readings(other.get(name, '').strip())) == 1:
                    marks[name].update(found)
        return marks

    def decimal_mark(column: str, cell: str) -> str:
        own = marks_by_column().get(column)
        marks = own or set[str]().union(*marks_by_column().values())
        if not marks and '.' in cell and delimiter == ',':
            marks = {'.'}
        mark = ''.join(marks) if len(marks) == 1 else ''
        # Steps are whole, so other columns cannot vouch for decimals in them.
        return '' if column == 'step' and not own and mark in cell else mark

    _, delimiter = _header(path, required)
    for row in _rows(path, required, numeric):
        row.decimal_mark = decimal_mark
        yield row


def _header(path: Path, required: Sequence[str]) -> tuple[int, str]:
    """The number of lines above the columns' names, such as a title, and the delimiter."""
    with reading(path), path.open(encoding='utf-8-sig', newline='') as stream:
        lines = list(islice(stream, _MAX_TITLE_LINES))
    for above, line in enumerate(lines):
        if set(required) <= {
            name.strip().strip('"').strip().lower() for name in re.split('[,;\t]', line)
        }:
            return above, max(',;\t', key=line.count)
    raise InputError(
        f'{path}: its first row should name the columns, with {", ".join(required)} among them; '
        f'found {next(filter(str.strip, lines), "").strip()!r:.80}'
    )


def _rows(path: Path, required: Sequence[str], numeric: Sequence[str]) -> Iterator[NamedRow]:
    above, delimiter = _header(path, required)
    with reading(path), path.open(encoding='utf-8-sig', newline='') as stream:
        reader = csv.reader(
            islice(stream, above, None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            columns = [cell.strip().lower() for cell in next(reader)]
            for column in (*required, *NAMES, *numeric):
                if columns.count(column) > 1 or (column in required and column not in columns):
                    raise InputError(f'{path}:{above + 1}: should name the column {column!r} once')
            for cells in reader:
                row = NamedRow(zip(columns, cells, strict=False))
                row.place = f'{path}:{above + reader.line_num}'
                if any(map(str.strip, cells[len(columns) :])):
                    raise InputError(f'{row.place}: more cells than the {len(columns)} columns')
                if any(map(str.strip, cells)):
                    yield row
        except csv.Error as error:
            raise InputError(f'{path}:{above + reader.line_num}: bad CSV: {error}') from error
