"""`rm-learning graph`."""

import json
import os
from typing import Annotated

import typer

from rm_learning.cli import options
from rm_learning.cli.output import JsonFlag, report_run


def graph(
    name: Annotated[
        str, typer.Argument(help='A launch file, such as jirp_vehicle, or a parameter file.')
    ],
    world: Annotated[str | None, typer.Option(help="In place of the graph's own world.")] = None,
    method: options.Method = None,
    seed: options.Seed = None,
    steps: options.Steps = None,
    out: options.Out = None,
    resume: options.Resume = False,
    labeler: options.Labeler = None,
    render: options.Render = False,
    gif: options.Gif = None,
    extra: options.Extra = None,
    namespace: Annotated[
        str | None, typer.Option(help='The namespace of the nodes; by default one of their own.')
    ] = None,
    discovery: Annotated[
        str, typer.Option(help='localhost or subnet: how far to look for other nodes.')
    ] = 'localhost',
    as_json: JsonFlag = False,
) -> None:
    """Run a launch file's ROS 2 nodes in one process."""
    from rm_learning.ros.graphs import SIMULATION_NODES, discovery_environment, find_config
    from rm_learning.ros.running import run_nodes

    given = {
        'world': world, 'method': method, 'seed': seed, 'steps': steps, 'out': out,
        'resume': resume or None, 'labeler': labeler, 'render': render or None, 'gif': gif,
    } | options.assignments(extra)  # fmt: skip
    namespace = f'rm_learning_{os.getpid()}' if namespace is None else namespace.strip('/')
    arguments = [
        '--ros-args',
        '--params-file',
        str(find_config(name)),
        '-r',
        f'__ns:=/{namespace}',
    ]
    for key, value in given.items():
        if value is not None:
            arguments += ['-p', f'{key}:={json.dumps(str(value), ensure_ascii=False)}']
    os.environ.update(discovery_environment(discovery))
    report_run(*run_nodes(SIMULATION_NODES, arguments), as_json)
