"""How runs turned out, as people write it down: in folders' names and in files."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import PathLike, composed, read_yaml
from rm_learning.machine.verdict_words import VERDICT_NAMES, spoken_verdict
from rm_learning.schema import place
from rm_learning.spreadsheets import SUFFIXES, Row, read_sheets

OWN_FILE = 'outcomes.csv'
"""Where a folder keeps the verdicts that were given on its page."""

_FILLERS = re.compile(r'(run|demo|demonstration|bag|episode|trial|example|recording)s?')
_RUN_TITLES = 'bag rosbag file filename folder path recording run trial demo name episode id'
_OUTCOME_TITLES = (
    'success succeeded successful verdict outcome result passed ok reward status label'
)
_BLANK = '', 'n/a', 'na', 'nan', '-', '?'


def own_file(path: Path) -> Path:
    """Where the page of a folder, a file or a bag saves verdicts."""
    if path.is_dir() and not (path / 'metadata.yaml').exists():
        return path / OWN_FILE
    return path.absolute().with_name(f'{path.absolute().stem}.{OWN_FILE}')


def saved_marks(
    paths: Sequence[Path], detectors: PathLike | None, tell: Callable[[str], object]
) -> Path | None:
    """The outcomes file that the page of these paths has filled, if it can stand for them all.

    A run folder's is read with its traces. Rewards from a detector file keep their meaning.
    """
    files = [own_file(path) for path in paths if not (path / 'traces.jsonl').exists()]
    if not (files := [file for file in files if file.is_file()]):
        return None
    from rm_learning.labeling.detector_file import load_detectors

    rules = load_detectors(detectors) if detectors else None
    if rules and (rules.reward.file or (rules.verdict and rules.verdict.file)):
        return None
    if len(paths) > 1 or (rules and (rules.reward.topic or rules.reward.proposition)):
        tell(f'to use the verdicts in {files[0]}, give it as --outcomes')
    elif Outcomes(files[0], to_fill=True).values:
        tell(f'using the verdicts in {files[0]}')
        return files[0]
    return None


def folder_verdict(path: PathLike) -> bool | None:
    """What the innermost name such as `success`, `failed_runs` or `good_03` in a path says."""
    for name in reversed(Path(path).parts):
        words = re.findall(r'[^\W\d_]+', name.partition('.')[0].casefold())
        words = [word for word in words if not _FILLERS.fullmatch(word)]
        if len(words) == 1 and words[0] in VERDICT_NAMES:
            return VERDICT_NAMES[words[0]]
    return None


class Slot(NamedTuple):
    """A value as a file has it. In a table, `column` is its column."""

    where: str
    name: str
    value: Any
    column: int = 1


class Outcomes:
    """A file that gives each run a number, or one for each of its episodes. A success is 1.

    A name such as `run3:2` stands for one episode. A file `to_fill` may be empty or missing.

    Attributes:
        slots: Where each name stands, even if it has no outcome.
    """

    def __init__(self, path: PathLike, to_fill: bool = False) -> None:
        self.path = path
        self.values: dict[str, list[float]] = {}
        self.slots: dict[str, list[Slot]] = {}
        is_table, blanks = Path(path).suffix.lower() in SUFFIXES, set()
        missing = to_fill and not Path(path).expanduser().exists()
        for slot in () if missing else (_table if is_table else _document)(path):
            where, name, value = slot[:3]
            self.slots.setdefault(key_of(name), []).append(slot)
            if value is None or str(value).casefold() in _BLANK:
                blanks.add(name)
            elif name in blanks:
                raise InputError(f'{where}: an earlier episode of {name!r:.40} has no outcome')
            else:
                self.values.setdefault(key_of(name), []).append(_number(value, where))
        if not (self.values or to_fill):
            raise InputError(f'{path}: it gives no outcomes')
        self._ends = {key_of(key.rpartition('/')[2]) for key in self.values}

    @property
    def numbers(self) -> set[float]:
        return {value for values in self.values.values() for value in values}

    def entry(self, run: Path) -> str | None:
        """The name by which the file knows a run: the longest end of its path, or its folder."""
        paths = run.absolute(), run.resolve(), run.absolute().parent
        return next((key for path in paths for key in keys_of(path) if key in self.values), None)

    def own_verdict(self, run: Path, number: int) -> bool | None:
        """What the file says of `RUN:NUMBER`, which goes before what it says of the whole run."""
        if key_of(f'{run.absolute().name}:{number}') not in self._ends:
            return None
        keys = keys_of(episode_path(run, number))
        return next((self.values[key][0] > 0 for key in keys if key in self.values), None)


def episode_path(run: Path, number: int) -> Path:
    """A bag's episodes count from 0, and a trace file's from 1, as in messages."""
    return Path(f'{run.absolute()}:{number}')


def keys_of(path: Path) -> Iterator[str]:
    """The names that fit a path, the longest first."""
    return (key_of('/'.join(path.parts[start:])) for start in range(len(path.parts)))


def key_of(name: str) -> str:
    """A name in one spelling. Spreadsheets drop the zeros of 007."""
    spaced = ' '.join(composed(name).split())
    parts = [part for part in re.split(r'[/\\]', spaced) if part not in ('', '.')]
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


def _document(path: PathLike) -> Iterator[Slot]:
    """`run: outcome`, `run: [outcome, ...]`, or `success: [run, ...]` and `failure: [...]`."""
    document = read_yaml(path)
    if not isinstance(document, dict | None):
        raise InputError(f'{path}: outcomes are lines such as `run1: success`, or a .csv file')
    grouped = is_grouped(document or {})
    for key, listed in (document or {}).items():
        for value in listed if isinstance(listed, list) else [listed]:
            name, outcome = (value, key) if grouped and value is not None else (key, value)
            yield Slot(place(path, document, [key]), str(name), outcome)


def is_grouped(document: dict[Any, Any]) -> bool:
    """Whether it lists the runs under `success` and `failure`."""
    return bool(document) and all(
        str(k).casefold() in VERDICT_NAMES and isinstance(v, list | None)
        for k, v in document.items()
    )


def _table(path: PathLike) -> Iterator[Slot]:
    sheets = [rows for rows in read_sheets(path).values() if rows]
    if titled := [(rows, found) for rows in sheets if (found := find_columns(rows))]:
        for rows, (title, run, outcome, episode) in titled:
            body = [row for row in rows[title + 1 :] if row.cells != rows[title].cells]
            body.sort(key=lambda row: _cell(row, episode).zfill(30))
            for row in (row for row in body if _cell(row, run)):
                yield Slot(row.place, row.cells[run], _cell(row, outcome), outcome)
    elif not any(any(row.cells[2:]) for rows in sheets for row in rows):
        yield from (Slot(r.place, r.cells[0], _cell(r, 1)) for rows in sheets for r in rows)
    else:
        raise InputError(f'{path}: name two of its columns `bag` and `success`')


def _cell(row: Row, column: int | None) -> str:
    return row.cells[column] if column is not None and column < len(row.cells) else ''


def find_columns(rows: list[Row]) -> tuple[int, int, int, int | None] | None:
    """The row of titles, and the columns of the runs, the outcomes and any numbers of episodes."""
    for index, row in enumerate(rows[:20]):
        words = [re.findall('[a-z]+', cell.casefold()) for cell in row.cells]
        short = [(column, cell) for column, cell in enumerate(words) if len(cell) < 3]
        runs, outcomes, episodes = (
            [column for title in titles.split() for column, cell in short if title in cell]
            for titles in (_RUN_TITLES, _OUTCOME_TITLES, 'episode')
        )
        runs = [n for n in runs if n not in outcomes and not re.search(r'\d', row.cells[n])]
        if runs and outcomes:
            numbers = [column for column in episodes if column not in (runs[0], *outcomes)]
            return index, runs[0], outcomes[0], next(iter(numbers), None)
    return None
