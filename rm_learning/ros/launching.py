"""Launch descriptions. `ros2 launch` may run outside the venv, so this imports nothing of it."""

from collections.abc import Mapping, Sequence
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from rm_learning.ros.graphs import SIMULATION_NODES, discovery_environment, find_config

_SIMULATION_PARAMETERS = {
    'world': 'A world, a task file, a Gymnasium id or module:function.',
    'labeler': "module:function; by default the world's own.",
    'method': 'The method, such as jirp, jirp-paper or lrm.',
    'seed': 'Seeds the learner and the world.',
    'steps': 'Environment steps to take.',
    'out': 'The run folder; by default a new one in ./runs.',
    'resume': 'true carries on with the run in `out`.',
    'render': 'true opens the live view.',
    'gif': 'Records the live view to this file.',
}


def simulation(graph: str) -> LaunchDescription:
    """The four nodes, with the parameters of `config/GRAPH.yaml`."""
    return describe(graph, SIMULATION_NODES, _SIMULATION_PARAMETERS, discovery='localhost')


def describe(
    graph: str, nodes: Sequence[str], parameters: Mapping[str, str], discovery: str
) -> LaunchDescription:
    """Nodes that stand or fall together.

    Each of `parameters` is a launch argument that, if given, overrides the parameter file. With
    an empty `discovery`, the environment's setting holds.
    """
    arguments = {
        'params_file': (str(find_config(graph)), 'The parameter file of all nodes.'),
        'namespace': ('', 'The namespace of all nodes.'),
        'use_sim_time': ('false', 'true takes time from /clock.'),
        'discovery': (discovery, 'localhost or subnet: how far to look for other nodes.'),
        **{name: ('', description) for name, description in parameters.items()},
    }

    def start(context: Any) -> list[Node]:
        given = {
            k: v for k, v in context.launch_configurations.items() if isinstance(v, str) and v
        }
        overrides: dict[str, Any] = {
            name if name in parameters else f'undeclared.{name}': ParameterValue(
                value, value_type=str
            )
            for name, value in given.items()
            if name in parameters or (name not in arguments and name.isidentifier())
        }
        overrides['use_sim_time'] = given.get('use_sim_time', '').lower() in ('true', '1')
        reach = discovery_environment(given['discovery']) if 'discovery' in given else {}
        return [
            Node(
                package='rm_learning',
                executable=f'{name}_node',
                namespace=given.get('namespace'),
                parameters=[str(find_config(given['params_file'])), overrides],
                additional_env={**reach, 'PYTHONUNBUFFERED': '1'},
                output='screen',
                on_exit=_stop_the_others,
            )
            for name in nodes
        ]

    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def _stop_the_others(event: Any, context: Any) -> None:
    if event.returncode and not context.is_shutdown:
        # An exception is the one way to make `ros2 launch` shut down with a failing status.
        raise RuntimeError(f'{event.process_name} ended with status {event.returncode}')
