"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rm_learning.errors import InputError
from rm_learning.methods.registry import METHODS

World = Annotated[
    str,
    typer.Argument(
        help='A world (vehicle, office-1, craft-bow, cookie, ...), a task file, a Gymnasium id, '
        'or module:function that makes an environment.'
    ),
]
Method = Annotated[str | None, typer.Option(help=f'{", ".join(METHODS)}, or module:NAME.')]
Seed = Annotated[int | None, typer.Option(help='Seeds the learner and the world; 0 by default.')]
Steps = Annotated[int | None, typer.Option(help='Environment steps to take.')]
Out = Annotated[Path | None, typer.Option(help='The run folder; by default a new one in ./runs.')]
Resume = Annotated[bool, typer.Option('--resume', help='Carry on with the run in --out.')]
Labeler = Annotated[str | None, typer.Option(help="module:function; by default the world's own.")]
State = Annotated[str | None, typer.Option(help='module:function from observation to state.')]
Reward = Annotated[str | None, typer.Option(help='sign, or module:function that maps rewards.')]
Never = Annotated[str | None, typer.Option(help='A guard that no step should make true.')]
Render = Annotated[bool, typer.Option('--render', help='Open the live view.')]
Gif = Annotated[Path | None, typer.Option(help='Record the live view; needs no display.')]
Extra = Annotated[
    list[str] | None,
    typer.Option(
        '--set', metavar='KEY=VALUE', help="Any other setting, such as a method's option."
    ),
]


def assignments(extra: list[str] | None) -> dict[str, Any]:
    """The settings given with `--set`. Values stay text; their settings convert them."""
    for assignment in extra or ():
        if '=' not in assignment:
            raise InputError(f'--set takes KEY=VALUE, found {assignment!r}')
    return dict(assignment.split('=', 1) for assignment in extra or ())
