"""How runs turned out, as people write it down: in folders' names and in files."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.files import PathLike, composed, read_text, read_yaml
from rm_learning.machine.verdict_words import VERDICT_NAMES, spoken_verdict
from rm_learning.schema import place

_FILLERS = re.compile(r'(run|demo|demonstration|bag|episode|trial|example|recording)s?')
_RUN_COLUMNS = [
    'bag',
    'rosbag',
    'file',
    'filename',
    'folder',
    'path',
    'recording',
    'run',
    'trial',
    'demo',
    'name',
    'episode',
    'id',
]
_OUTCOME_COLUMNS = [
    'success',
    'succeeded',
    'successful',
    'verdict',
    'outcome',
    'result',
    'passed',
    'ok',
    'reward',
    'status',
    'label',
]


def folder_verdict(path: PathLike) -> bool | None:
    """What the innermost name such as `success`, `failed_runs` or `good_03` in a path says."""
    for name in reversed(Path(path).parts):
        words = re.findall(r'[^\W\d_]+', name.partition('.')[0].casefold())
        words = [word for word in words if not _FILLERS.fullmatch(word)]
        if len(words) == 1 and words[0] in VERDICT_NAMES:
            return VERDICT_NAMES[words[0]]
    return None


class Outcomes:
    """A file that gives each run a number, or one for each of its episodes. A success is 1."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.values: dict[str, list[float]] = {}
        is_table = Path(path).suffix.lower() in ('.csv', '.tsv')
        for where, name, value in (_table if is_table else _document)(path):
            if value is not None and value != '':
                self.values.setdefault(_key(name), []).append(_number(value, where))
        if not self.values:
            raise InputError(f'{path}: it gives no outcomes')

    @property
    def numbers(self) -> set[float]:
        return {value for values in self.values.values() for value in values}

    def entry(self, run: Path) -> str | None:
        """The name by which the file knows a run: the longest end of its path, or its folder."""
        for path in run.absolute(), run.resolve(), run.absolute().parent:
            tails = ('/'.join(path.parts[start:]) for start in range(len(path.parts)))
            if found := next((key for key in map(_key, tails) if key in self.values), None):
                return found
        return None


def _key(name: str) -> str:
    """Spreadsheets drop the zeros of 007."""
    parts = [part for part in re.split(r'[/\\]', composed(name.strip())) if part not in ('', '.')]
    bare = re.sub(
        r'\.(mcap|db3|bag|jsonl?|csv)(\.\w+)?$', '', '/'.join(parts), flags=re.IGNORECASE
    )
    return (bare.lstrip('0') or '0') if bare.isdigit() else bare


def _number(value: Any, where: str) -> float:
    if (
        isinstance(value, str)
        and value.strip() != '-1'
        and (verdict := spoken_verdict(value)) is not None
    ):
        return float(verdict)
    try:
        number = float(re.sub(r',0{1,2}$', '', value) if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(
            f'{where}: {value!r:.40} is no outcome; write success, failure or a number'
        )
    return number


def _document(path: PathLike) -> Iterator[tuple[str, str, Any]]:
    """`run: outcome`, `run: [outcome, ...]`, or `success: [run, ...]` and `failure: [...]`."""
    document = read_yaml(path)
    if not isinstance(document, dict):
        raise InputError(f'{path}: outcomes are lines such as `run1: success`, or a .csv file')
    grouped = all(
        str(k).casefold() in VERDICT_NAMES and isinstance(v, list | None)
        for k, v in document.items()
    )
    for key, listed in document.items():
        for value in listed if isinstance(listed, list) else [listed]:
            name, outcome = (value, key) if grouped and value is not None else (key, value)
            yield place(path, document, [key]), str(name), outcome


def _table(path: PathLike) -> Iterator[tuple[str, str, Any]]:
    text = read_text(path)
    try:
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(io.StringIO(text), delimiter=max(',;\t', key=text.count))
        ]
    except csv.Error as error:
        raise InputError(f'{path}: not CSV: {error}') from error
    first, run, outcome = _columns(rows, path)
    for line, row in enumerate(rows[first:], first + 1):
        if len(row) > max(run, outcome) and row[run] and row != rows[first - 1] * bool(first):
            yield f'{path}:{line}', row[run], row[outcome]


def _columns(rows: list[list[str]], path: PathLike) -> tuple[int, int, int]:
    """The first row of data, and the columns of the runs' names and of their outcomes."""
    for index, row in enumerate(rows[:20]):
        words = [re.findall('[a-z]+', cell.casefold()) for cell in row]
        run, outcome = (
            [
                n
                for title in titles
                for n, cell in enumerate(words)
                if title in cell and len(cell) < 3
            ]
            for titles in (_RUN_COLUMNS, _OUTCOME_COLUMNS)
        )
        run = [
            column for column in run if column not in outcome and not re.search(r'\d', row[column])
        ]
        if run and outcome:
            return index + 1, run[0], outcome[0]
    if all(not any(row[2:]) for row in rows):
        return 0, 0, 1
    raise InputError(f'{path}: name two of its columns `bag` and `success`')
