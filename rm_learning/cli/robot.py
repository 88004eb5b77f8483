"""`rm-learning robot`."""

import os
from typing import Annotated

import typer

from rm_learning.cli.graph import Discovery


def robot(
    request: Annotated[
        str,
        typer.Argument(
            help='enable, disable, pause, resume, discard, confirm_reset or status; '
            'or run, which does a deployed job once.'
        ),
    ],
    namespace: Annotated[str, typer.Option(help="The robot graph's namespace.")] = '',
    wait: Annotated[float, typer.Option(min=0, help='Seconds to keep trying if refused.')] = 0,
    discovery: Discovery = '',
) -> None:
    """Call a service of a running robot graph."""
    from rm_learning.ros.graphs import reach
    from rm_learning.ros.operating import call_actuator

    os.environ.update(reach(namespace, discovery))
    print(call_actuator(request.replace('-', '_'), namespace, wait))
