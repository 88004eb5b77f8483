"""`rm-learning score`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli import samples
from rm_learning.cli.label import AllSucceeded, OutcomesFile
from rm_learning.cli.output import JsonFlag, report


def score(
    machine: Annotated[Path, typer.Argument(help='A machine file, run or formula.')],
    sources: samples.Sources,
    detectors: samples.Detectors = None,
    outcomes: OutcomesFile = None,
    all_succeeded: AllSucceeded = False,
    columns: samples.Columns = None,
    as_json: JsonFlag = False,
) -> None:
    """Count the episodes whose rewards, or else verdicts, a machine gets right."""
    from rm_learning import inference
    from rm_learning.machine import RewardMachine

    loaded = RewardMachine.load(machine)
    traces = samples.read_sample(sources, detectors, outcomes, all_succeeded, columns).traces
    found = inference.score(loaded, traces)
    misfits = samples.misfit_documents(loaded, traces, found.misfits, found.baseline is not None)
    summary = (
        f'{found.right:,} of {found.episodes:,} episodes wholly right ({found.accuracy:.1%}); '
        f'{found.wrong_steps:,} of {found.steps:,} steps wrong'
    )
    if found.baseline is not None:
        summary = (
            f'{found.right:,} of {found.episodes:,} verdicts right ({found.accuracy:.1%}); '
            f'calling every run a success would get {found.baseline:,}'
        )
    document = found._asdict() | {'right': found.right, 'accuracy': found.accuracy}
    text = '\n'.join([summary, *samples.misfit_lines(misfits)])
    report(text, document | {'misfits': misfits}, as_json)
