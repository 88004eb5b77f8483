"""Results go to standard output, as text for people or JSON for programs."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rm_learning.experiments.run import Run

JsonFlag = Annotated[bool, typer.Option('--json', help='Print the result as JSON.')]


def report(text: str, document: Any, as_json: bool) -> None:
    """Print a command's result."""
    print(json.dumps(document) if as_json else text)


def report_run(run: 'Run | None', signal_number: int, as_json: bool) -> None:
    """Print how a run went, and exit as the shell expects if a signal stopped it."""
    from rm_learning.experiments.reporting import result_text

    if run:
        report(result_text(run.machine, run.summary), run.summary, as_json)
    if signal_number:
        raise typer.Exit(128 + signal_number)
