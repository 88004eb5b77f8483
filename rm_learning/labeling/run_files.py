"""Read runs from trace files and event logs, and give them their verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import PathLike
from rm_learning.labeling.outcomes import OWN_FILE, Outcomes, folder_verdict
from rm_learning.machine import Trace, load_traces
from rm_learning.machine.formats.event_log import LoggedRun, load_event_log
from rm_learning.spreadsheets import SUFFIXES

TRACES = 'traces.jsonl'


class FiledRun(NamedTuple):
    """A run, the file or run folder that has it, and its number there, from 1."""

    file: Path
    number: int
    logged: LoggedRun


def read_runs(
    paths: Sequence[Path], outcomes: Path | None, columns: Sequence[str] | None
) -> list[FiledRun]:
    """The runs of files, run folders, and folders of files at any depth."""
    if odd := [column for column in columns or () if '=' not in column]:
        raise InputError(f'--column takes ROLE=TITLE, such as event=Activity; found {odd[0]!r}')
    roles = dict(column.split('=', 1) for column in columns or ())
    return [
        FiledRun(file, number, run)
        for path in paths
        for file in _files(path, outcomes)
        for number, run in enumerate(_read(file, roles), 1)
    ]


def _files(path: Path, outcomes: Path | None) -> list[Path]:
    if not path.is_dir() or (path / TRACES).exists():
        return [path]
    files = [
        file
        for file in sorted(path.rglob('*'))
        if file.name.lower().endswith((*SUFFIXES, '.jsonl', '.jsonl.gz'))
        and not file.name.startswith(('.', '~$'))
        and not f'.{file.name}'.endswith(f'.{OWN_FILE}')
        and not (outcomes and file.resolve() == outcomes.resolve())
    ]
    if not files:
        raise InputError(f'{path}: holds no bag, trace file or event log')
    return files


def _read(file: Path, roles: dict[str, str]) -> list[LoggedRun]:
    if file.suffix.lower() in SUFFIXES and not file.is_dir():
        return load_event_log(file, roles)
    return [LoggedRun('', trace, ()) for trace in load_marked(file)]


def load_marked(path: PathLike) -> list[Trace]:
    """As `load_traces`. A run folder's episodes have the verdicts that were given on its page."""
    traces, folder = load_traces(path), Path(path).expanduser()
    if not (folder / OWN_FILE).is_file():
        return traces
    marks = Outcomes(folder / OWN_FILE, to_fill=True)
    return [
        with_verdict(trace, marks.own_verdict(folder / TRACES, number))
        for number, trace in enumerate(traces, 1)
    ]


def with_verdict(trace: Trace, verdict: bool | None) -> Trace:
    """None leaves it as it is."""
    return trace if verdict in (None, trace.success) else replace(trace, success=verdict)


def judged(
    runs: Sequence[FiledRun], listing: Outcomes | None, all_succeeded: bool = False
) -> list[Trace]:
    """A flag or an outcomes file overrides a run's own verdict, which overrides its folder's."""
    given = listed_verdicts(runs, listing) if listing else [all_succeeded or None] * len(runs)
    by_folder = {file: folder_verdict(file) for file in {run.file for run in runs}}
    traces = []
    for (file, _, (_, trace, _)), verdict in zip(runs, given, strict=True):
        unjudged = verdict is None and trace.success is None and not trace.rewards
        traces.append(with_verdict(trace, by_folder[file] if unjudged else verdict))
    return traces


def listed_verdicts(runs: Sequence[FiledRun], listing: Outcomes) -> Iterator[bool | None]:
    """Each run's outcome, listed by its own name, or by its file's in the order of its runs."""
    for file, group in groupby(runs, key=lambda run: run.file):
        its = list(group)
        by_file = listing.values.get(listing.entry(file) or '', [])
        if len(by_file) not in (0, 1, len(its)):
            raise InputError(
                f'{listing.path}: {len(by_file)} outcomes for the {len(its)} runs of {file}'
            )
        traces = file / TRACES if file.is_dir() else file
        for at, (_, number, (name, _, _)) in enumerate(its):
            own = listing.values.get(listing.entry(file / name) or '', []) if name else []
            values = own if own and own is not by_file else by_file[at % max(1, len(by_file)) :]
            if (verdict := listing.own_verdict(traces, number)) is None and values:
                verdict = values[0] > 0
            yield verdict
