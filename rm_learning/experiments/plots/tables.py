"""Tidy CSV files, in which a user's text never becomes a spreadsheet formula."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.files import composed, reading, replacing

CURVES = 'curves.csv'
RUNS = 'runs.csv'
NAMES = ('world', 'method', 'variant', 'seed')
"""The columns that name a run."""

_FORMULA = re.compile(r"'*[\s=+\-@]")
_MISSING = ('', 'na', 'n/a', 'nan', 'none', 'null')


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


class Row(dict[str, str]):
    """A table's row, by column name."""

    place = ''

    def text(self, column: str) -> str:
        cell = composed(self.get(column, '').strip())
        return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell

    def number(self, column: str) -> float | None:
        """The cell's number, or None if it is empty."""
        cell = self.get(column, '').strip()
        if cell.lower() in _MISSING:
            return None
        try:
            if math.isfinite(number := float(cell)):
                return number
        except ValueError:
            pass
        raise InputError(
            f'{self.place}: {column}: should be a number written like 1200.5, found {cell!r:.60}'
        )


def read_table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """The rows of a CSV file that has the `required` columns. Blank rows are skipped."""
    with reading(path), path.open(encoding='utf-8-sig', newline='') as stream:
        header = next(filter(str.strip, stream), '')
        stream.seek(0)
        reader = csv.reader(stream, delimiter=max(',;\t', key=header.count), skipinitialspace=True)
        try:
            filled = (cells for cells in reader if any(map(str.strip, cells)))
            columns = [cell.strip().lower() for cell in next(filled, [])]
            for column in required:
                if columns.count(column) != 1:
                    raise InputError(
                        f'{path}: its first row should name the columns, with {column!r} '
                        f'once among them; found {",".join(columns)!r:.80}'
                    )
            for cells in filled:
                row = Row(zip(columns, cells, strict=False))
                row.place = f'{path}:{reader.line_num}'
                if any(map(str.strip, cells[len(columns) :])):
                    raise InputError(f'{row.place}: more cells than the {len(columns)} columns')
                yield row
        except csv.Error as error:
            raise InputError(f'{path}:{reader.line_num}: bad CSV: {error}') from error
