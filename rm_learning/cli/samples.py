"""What `infer`, `score` and `explain` share: reading runs from files and bags, listing misfits."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from rm_learning.errors import InputError, condensed

if TYPE_CHECKING:
    from rm_learning.inference.result import Misfit
    from rm_learning.machine import RewardMachine, Trace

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
    from rm_learning.labeling import run_files
    from rm_learning.labeling.outcomes import Outcomes, saved_marks

    if outcomes and all_succeeded:
        raise InputError('give either --outcomes or --all-succeeded')
    bags = [path for path in paths if labeling.is_bag(path)]
    if detectors and not bags:
        raise InputError('--detectors labels bags, and none of the inputs is a bag')
    if not (outcomes or all_succeeded):
        outcomes = saved_marks(paths, detectors, note)
    runs = run_files.read_runs([path for path in paths if path not in bags], outcomes, columns)
    listing = Outcomes(outcomes) if outcomes and runs else None
    if listing and set(run_files.listed_verdicts(runs, listing)) == {None}:
        example = runs[0].logged.name or runs[0].file.name
        raise InputError(f'{outcomes}: it names none of the runs, such as {example!r}')
    traces = run_files.judged(runs, listing, all_succeeded)
    found = Episodes(traces, [run.logged.times for run in runs])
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


def note(text: str) -> None:
    print(f'note: {text}', file=sys.stderr)


def warn(problems: Sequence[str]) -> None:
    for problem in condensed(problems):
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
