"""What `infer`, `score` and `explain` share: reading runs from files and bags, listing misfits."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from rm_learning.errors import InputError

if TYPE_CHECKING:
    from rm_learning.inference.result import Misfit
    from rm_learning.machine import RewardMachine, Trace
    from rm_learning.machine.formats.event_log import LoggedRun

Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar='FILE_OR_BAG...',
        help='Trace files, event logs, bags, folders of them, run folders or Abbadingo samples.',
        readable=False,
    ),
]
Detectors = Annotated[
    Path | None, typer.Option(metavar='FILE', help='The detector file that labels the bags.')
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        '--column',
        metavar='ROLE=TITLE',
        help="An event log's column for run, time, event, reward or success.",
    ),
]

SHOWN = 10


class Episodes(NamedTuple):
    """Traces, and for each the times of its steps as text, or none."""

    traces: list['Trace']
    times: list[Sequence[str]]


def read_sample(
    paths: Sequence[Path],
    detectors: Path | None,
    outcomes: Path | None = None,
    all_succeeded: bool = False,
    columns: Sequence[str] | None = None,
) -> Episodes:
    """The episodes of all the files, then of all the bags."""
    from rm_learning import labeling

    if outcomes and all_succeeded:
        raise InputError('give either --outcomes or --all-succeeded')
    bags = [path for path in paths if labeling.is_bag(path)]
    if detectors and not bags:
        raise InputError('--detectors labels bags, and none of the inputs is a bag')
    files = [file for path in paths if path not in bags for file in _files(path, outcomes)]
    runs = [(file, run) for file in files for run in _read(file, columns or ())]
    found = Episodes(_judged(runs, outcomes, all_succeeded), [run.times for _, run in runs])
    if bags:
        labelled = labeling.label_bags(
            bags, detectors, outcomes=outcomes, all_succeeded=all_succeeded
        )
        warn(labelled.problems)
        if not labelled.traces:
            raise InputError('the bags hold no usable episode; `rm-learning label` shows why')
        found.traces.extend(labelled.traces)
        found.times.extend([f'{time:.1f} s' for time in times] for times in labelled.times)
    return found


def _files(path: Path, outcomes: Path | None) -> list[Path]:
    """The logs and trace files in a folder, at any depth, unless it is a run's."""
    from rm_learning.spreadsheets import SUFFIXES

    if not path.is_dir() or (path / 'traces.jsonl').exists():
        return [path]
    files = [
        file
        for file in sorted(path.rglob('*'))
        if file.name.lower().endswith((*SUFFIXES, '.jsonl', '.jsonl.gz'))
        and not file.name.startswith(('.', '~$'))
        and not (outcomes and file.resolve() == outcomes.resolve())
    ]
    if not files:
        raise InputError(f'{path}: holds no bag, trace file or event log')
    return files


def _read(file: Path, columns: Sequence[str]) -> list['LoggedRun']:
    from rm_learning.machine import load_traces
    from rm_learning.machine.formats.event_log import LoggedRun, load_event_log
    from rm_learning.spreadsheets import SUFFIXES

    if odd := [column for column in columns if '=' not in column]:
        raise InputError(f'--column takes ROLE=TITLE, such as event=Activity; found {odd[0]!r}')
    if file.suffix.lower() in SUFFIXES:
        return load_event_log(file, dict(column.split('=', 1) for column in columns))
    return [LoggedRun('', trace, ()) for trace in load_traces(file)]


def _judged(
    runs: Sequence[tuple[Path, 'LoggedRun']], outcomes: Path | None, all_succeeded: bool
) -> list['Trace']:
    """A flag or an outcomes file overrides a run's own verdict, which overrides its folder's."""
    from rm_learning.labeling.outcomes import folder_verdict

    traces = [run.trace for _, run in runs]
    if all_succeeded:
        return [replace(trace, success=True) for trace in traces]
    listed = list(_listed(runs, outcomes)) if outcomes and runs else [None] * len(runs)
    if outcomes and runs and set(listed) == {None}:
        example = runs[0][1].name or runs[0][0].name
        raise InputError(f'{outcomes}: it names none of the runs, such as {example!r}')
    for at, (file, run) in enumerate(runs):
        if listed[at] is not None:
            traces[at] = replace(run.trace, success=listed[at])
        elif run.trace.success is None and not run.trace.rewards:
            traces[at] = replace(run.trace, success=folder_verdict(file))
    return traces


def _listed(runs: Sequence[tuple[Path, 'LoggedRun']], path: Path) -> Iterator[bool | None]:
    """Each run's outcome, listed by its own name, or by its file's in the order of its runs."""
    from rm_learning.labeling import outcomes

    listing = outcomes.Outcomes(path)
    for file, its in groupby(runs, key=lambda pair: pair[0]):
        names = [run.name for _, run in its]
        by_file = listing.values.get(listing.entry(file) or '', [])
        if len(by_file) not in (0, 1, len(names)):
            raise InputError(
                f'{path}: {len(by_file)} outcomes for the {len(names)} runs of {file}'
            )
        for at, name in enumerate(names):
            own = listing.values.get(listing.entry(file / name) or '', []) if name else []
            values = own if own and own is not by_file else by_file[at % max(1, len(by_file)) :]
            yield values[0] > 0 if values else None


def warn(problems: Sequence[str]) -> None:
    for problem in problems:
        print(f'warning: {problem}', file=sys.stderr)


def misfit_documents(
    machine: 'RewardMachine', traces: Sequence['Trace'], misfits: Sequence['Misfit'], judged: bool
) -> list[dict[str, Any]]:
    """Each misfit's place, with what was recorded there and what the machine says.

    That is a verdict if the episodes are `judged`, and otherwise a reward.
    """
    documents = []
    for episode, step in misfits:
        trace = traces[episode]
        document = {'episode': episode, 'source': trace.source, 'step': step}
        if judged:
            told = machine.explain(trace.labels)
            document |= {'success': not told.success, 'explanation': str(told)}
        else:
            predicted = machine.step(machine.state_after(trace.labels[:step]), trace.labels[step])
            document |= {'reward': trace.rewards[step], 'predicted': predicted[1]}
        documents.append(document)
    return documents


def misfit_lines(documents: Sequence[dict[str, Any]]) -> list[str]:
    paid = '  {source}: step {step} pays {reward:.12g}; the machine pays {predicted:.12g}'
    judged = '  {source}: marked a {mark}; the machine says: {explanation}'
    return shortened([
        judged.format(mark='success' if its['success'] else 'failure', **its)
        if 'success' in its else paid.format(**its)
        for its in documents
    ])  # fmt: skip


def shortened(lines: list[str], shown: int = SHOWN) -> list[str]:
    more = len(lines) - shown
    return lines[:shown] + [f'  and {more:,} more; --json lists them all'] * (more > 0)
