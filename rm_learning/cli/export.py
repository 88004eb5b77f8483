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
    situations, decisions = len(policy.listing.actions), len(policy.listing.decisions)
    holds = (
        f'{decisions:,} decisions. Where none applies'
        if decisions
        else f'an action for each of {situations:,} situations. In any other'
    )
    counts = {'situations': situations, 'decisions': decisions}
    report(
        f'Wrote {out}: {holds} it fails.',
        {'out': str(out), **counts, 'actions': policy.names},
        as_json,
    )
