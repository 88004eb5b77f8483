"""`rm-learning view`."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli import samples
from rm_learning.cli.graph import Discovery
from rm_learning.cli.report import PATH_HELP, Machine
from rm_learning.errors import InputError


def view(
    path: Annotated[Path | None, typer.Argument(help=PATH_HELP, readable=False)] = None,
    namespace: Annotated[
        str | None, typer.Option(help='Watch the graph here; with no PATH, by default in /.')
    ] = None,
    allow_motion: Annotated[
        bool,
        typer.Option(
            '--allow-motion', help='Add the buttons that move the robot: enable, resume, skills.'
        ),
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help='0 is any free port.')] = 0,
    detectors: samples.Detectors = None,
    outcomes: Annotated[
        Path | None,
        typer.Option(
            metavar='FILE', help='Where verdicts are saved. [default: PATH/outcomes.csv]'
        ),
    ] = None,
    columns: samples.Columns = None,
    machine: Machine = None,
    discovery: Discovery = '',
) -> None:
    """Serve a live page of a run or a robot, on which to mark runs and to stop the robot."""
    import asyncio

    from rm_learning.experiments.pages.feed import Feed
    from rm_learning.experiments.pages.subject import Request
    from rm_learning.view.web.server import Server, listen

    if path is None:
        namespace = namespace or ''
        if detectors or columns:
            raise InputError('--detectors and --column say how to read a PATH, and none is given')
    if namespace is None and (allow_motion or discovery):
        raise InputError('--allow-motion and --discovery are for a robot: give its --namespace')
    request = Request(path or Path(), detectors, outcomes, False, tuple(columns or ()), machine)
    with ExitStack() as stack:
        listener, robot = stack.enter_context(listen(port)), None
        feed = stack.enter_context(closing(Feed(request, None if path else namespace)))
        feed.start()
        if namespace is not None:
            from rm_learning.ros.graphs import reach
            from rm_learning.ros.watching import join

            os.environ.update(reach(namespace, discovery))
            robot = join(stack, namespace, allow_motion, feed)
        server = Server(listener, feed, robot)
        asyncio.run(server.run(lambda: print(f'Open {server.url}', flush=True)))
