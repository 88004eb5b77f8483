"""`rm-learning export`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli.output import JsonFlag, report


def export(
    run: Annotated[Path, typer.Argument(help='A run folder, or an exported .json policy.')],
    out: Annotated[Path, typer.Option(help='policy.json, or tree.xml for BehaviorTree.CPP v4.')],
    as_json: JsonFlag = False,
) -> None:
    """Write a run's policy as JSON or as a behaviour tree."""
    from rm_learning.export.exporting import export_policy

    policy = export_policy(run, out)
    situations = len(policy.listing.actions)
    report(
        f'Wrote {out}: an action for each of {situations:,} situations. In any other it fails.',
        {'out': str(out), 'situations': situations, 'actions': policy.names},
        as_json,
    )
