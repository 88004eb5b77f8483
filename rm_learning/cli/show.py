"""`rm-learning show`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli.output import JsonFlag, report


def show(
    machine: Annotated[Path, typer.Argument(help='A machine file, run or formula.')],
    out: Annotated[
        Path | None, typer.Option(help='Also write it as .svg, .png, .dot, .json or .txt.')
    ] = None,
    minimise: Annotated[bool, typer.Option('--minimise', help='Merge equivalent states.')] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print a machine as a table; draw or convert it."""
    from rm_learning.machine import RewardMachine
    from rm_learning.machine.formats import json_format

    loaded = RewardMachine.load(machine)
    if minimise:
        loaded = loaded.minimised()
    if out:
        loaded.save(out)
    report(str(loaded), json_format.to_document(loaded), as_json)
