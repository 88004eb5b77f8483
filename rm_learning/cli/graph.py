"""`rm-learning graph`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from rm_learning.cli import options
from rm_learning.cli.output import JsonFlag, report

Discovery = Annotated[
    str, typer.Option(help='localhost or subnet: how far to look for other nodes.')
]


def graph(
    name: Annotated[
        str,
        typer.Argument(
            help='A launch file (jirp_vehicle, replay, monitor, teach, robot, deploy, ...) '
            'or a parameter file.'
        ),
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
    record: Annotated[
        bool, typer.Option('--record', help='Record a bag in the run folder.')
    ] = False,
    detectors: Annotated[str | None, typer.Option(help='The detector file.')] = None,
    machine: Annotated[
        Path | None, typer.Option(help='The machine to monitor, or to start from.')
    ] = None,
    policy: Annotated[Path | None, typer.Option(help='The run whose policy to deploy.')] = None,
    experience: Annotated[
        Path | None, typer.Option(help='Demonstrations or an earlier run, to learn from.')
    ] = None,
    never: options.Never = None,
    bag: Annotated[Path | None, typer.Option(help='The bag to replay.')] = None,
    rate: Annotated[
        float | None, typer.Option(help='Bag seconds per second; by default, as fast as it goes.')
    ] = None,
    extra: options.Extra = None,
    namespace: Annotated[
        str | None,
        typer.Option(help='The namespace of the nodes; in simulation, by default a private one.'),
    ] = None,
    discovery: Discovery = '',
    as_json: JsonFlag = False,
) -> None:
    """Run a launch file's ROS 2 nodes, without ros2 launch."""
    from rm_learning.ros.graphs import ARGUMENT, MOCK, find_config
    from rm_learning.ros.processes import graph_of, run_graph

    given = {
        'world': world, 'method': method, 'seed': seed, 'steps': steps, 'out': out,
        'resume': resume or None, 'labeler': labeler, 'render': render or None, 'gif': gif,
        'record': record or None, 'detectors': detectors, 'machine': machine, 'bag': bag,
        'rate': rate, 'policy': policy, 'experience': experience, 'never': never,
    } | options.assignments(extra)  # fmt: skip
    kind = graph_of(config := find_config(name))
    if namespace is None:
        namespace = '' if kind.on_robot or kind.nodes == (MOCK,) else f'rm_learning_{os.getpid()}'
    namespace, environment = kind.place(namespace, discovery)
    arguments = ['--ros-args', '--params-file', str(config)]
    for source, target in [('__ns', f'/{namespace}'), *kind.remappings]:
        arguments += ['-r', f'{source}:={target}']
    if (simulated := given.pop('use_sim_time', None)) is not None:
        arguments += ['-p', f'use_sim_time:={str(simulated).lower() in ("true", "1")}']
    for key, value in given.items():
        if value is not None:
            arguments += ['-p', f'{ARGUMENT}{key}:={json.dumps(str(value), ensure_ascii=False)}']
    os.environ.update(environment)

    def conclude(result: Any, signal_number: int) -> int:
        if result:
            report(result.text, result.summary, as_json)
        return 128 + signal_number if signal_number else 0

    raise typer.Exit(run_graph(kind, arguments, conclude))
