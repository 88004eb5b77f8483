"""`rm-learning score`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli import samples
from rm_learning.cli.output import JsonFlag, report


def score(
    machine: Annotated[Path, typer.Argument(help='A machine file or a run folder.')],
    sources: samples.Sources,
    detectors: samples.Detectors = None,
    as_json: JsonFlag = False,
) -> None:
    """Count the episodes and steps whose rewards a machine gets right."""
    from rm_learning import inference
    from rm_learning.machine import RewardMachine

    loaded, traces = RewardMachine.load(machine), samples.read_sample(sources, detectors)
    found = inference.score(loaded, traces)
    misfits = samples.misfit_documents(loaded, traces, found.misfits)
    summary = (
        f'{found.right:,} of {found.episodes:,} episodes wholly right ({found.accuracy:.1%}); '
        f'{found.wrong_steps:,} of {found.steps:,} steps wrong'
    )
    document = found._asdict() | {'right': found.right, 'accuracy': found.accuracy}
    text = '\n'.join([summary, *samples.misfit_lines(misfits)])
    report(text, document | {'misfits': misfits}, as_json)
