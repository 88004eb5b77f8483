"""Launch descriptions. `ros2 launch` may run outside the venv, so this imports nothing of it."""

from functools import partial
from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from rm_learning.ros.graphs import ARGUMENT, GRAPHS, UNDECLARED, find_config

_PARAMETERS = {
    'world': 'A world, a task file, a Gymnasium id or module:function.',
    'labeler': "module:function; by default the world's own.",
    'method': 'The method, such as jirp, jirp-paper or lrm.',
    'seed': 'Seeds the learner and the world.',
    'steps': 'Steps to take.',
    'out': 'The run folder; by default a new one in ./runs.',
    'resume': 'true carries on with the run in `out`.',
    'record': 'true records a bag in the run folder.',
    'render': 'true opens the live view.',
    'gif': 'Records the live view to this file.',
    'detectors': 'The detector file.',
    'machine': 'A machine file, a folder that holds one, or a formula.',
    'never': 'A guard that no step should make true, such as "stairs | bumped".',
    'experience': 'A run or recorded bag of this same task, to learn from.',
    'policy': 'The run folder whose policy is deployed.',
    'episode_limit': 'Give up after this many skills.',
    'commands': 'A file of commands, or none; by default the terminal.',
    'mock_door': "true gives the mock robot's lab a door.",
    'bag': 'The bag, or folder of bags, to replay.',
    'rate': 'Bag seconds per second; 0 is as fast as it goes.',
    'mock_speed': "The mock robot's seconds per second.",
    'mock_tour': 'true lets the mock robot drive about by itself.',
    'mock_stamped': 'true makes the mock robot take TwistStamped.',
    'mock_failures': "The share of the mock robot's goals that abort.",
}


def simulation(config: str) -> LaunchDescription:
    """The four nodes, with the parameters of `config/CONFIG.yaml`."""
    return describe(config, 'simulation')


def describe(config: str, kind: str) -> LaunchDescription:
    """The nodes of a kind of graph, with the parameters of `config/CONFIG.yaml`.

    Any parameter is also a launch argument that, if given, overrides the parameter file.
    """
    graph = GRAPHS[kind]
    parameters = graph.parameters.split()
    arguments = {
        'params_file': (str(find_config(config)), 'The parameter file of all nodes.'),
        'namespace': ('', 'The namespace of all nodes.'),
        'use_sim_time': ('', 'true takes time from /clock.'),
        'discovery': ('', 'localhost or subnet: how far to look for other nodes.'),
        **{name: ('', _PARAMETERS[name]) for name in parameters},
    }

    def start(context: Any) -> list[Node]:
        given = {
            k: v for k, v in context.launch_configurations.items() if isinstance(v, str) and v
        }
        if 'commands' in parameters:  # launch keeps the terminal's input from its nodes.
            given.setdefault('commands', '/dev/tty')
        overrides: dict[str, Any] = {
            (ARGUMENT if name in parameters else UNDECLARED) + name: ParameterValue(
                value, value_type=str
            )
            for name, value in given.items()
            if name in parameters or (name not in (*arguments, 'graph') and name.isidentifier())
        }
        overrides['graph'] = kind
        if 'use_sim_time' in given:
            overrides['use_sim_time'] = given['use_sim_time'].lower() in ('true', '1')
        namespace, reach = graph.place(given.get('namespace', ''), given.get('discovery', ''))
        return [
            Node(
                package='rm_learning',
                executable=f'{name}_node',
                namespace=namespace or None,
                parameters=[str(find_config(given['params_file'])), overrides],
                remappings=graph.remappings,
                additional_env={**reach, 'PYTHONUNBUFFERED': '1'},
                output='screen',
                on_exit=partial(_stop_the_others, graph.has_mock and name == graph.nodes[0]),
            )
            for name in graph.nodes
        ]

    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def _stop_the_others(even_on_success: bool, event: Any, context: Any) -> Shutdown | None:
    if context.is_shutdown:
        return None
    if event.returncode:
        # An exception is the one way to make `ros2 launch` shut down with a failing status.
        raise RuntimeError(f'{event.process_name} ended with status {event.returncode}')
    return Shutdown(reason='the run is over') if even_on_success else None
