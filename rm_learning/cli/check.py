"""`rm-learning check`."""

from dataclasses import asdict
from typing import Annotated

import typer

from rm_learning.cli import options
from rm_learning.cli.output import JsonFlag, report


def check(
    world: options.World,
    labeler: options.Labeler = None,
    method: options.Method = None,
    state: options.State = None,
    reward: options.Reward = None,
    steps: Annotated[int, typer.Option(help='Random steps to take.')] = 5000,
    as_json: JsonFlag = False,
) -> None:
    """Probe an environment and labeler with random actions."""
    from rm_learning.experiments import checking

    found = checking.check(world, labeler, method=method, state=state, reward=reward, steps=steps)
    report(str(found), asdict(found), as_json)
    raise typer.Exit(not found.ok)
