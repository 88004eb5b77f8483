"""What a launch file and `rm-learning graph` agree on. It needs only the standard library."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rm_learning.errors import InputError, suggest

SIMULATION_NODES = ('simulator', 'labeler', 'inference', 'policy')
ROBOT_NODES = ('robot_policy', 'robot_labeler', 'inference', 'actuator')
MOCK = 'mock_robot'
PEER_TIMEOUT = 22.0
NOT_STARTED = 'not started: '
SERVICES = ('enable', 'disable', 'pause', 'resume', 'discard', 'confirm_reset', 'status')

# Arguments reach the nodes as text, under names of their own: given a parameter in two types, ROS
# keeps the number and not the later one. An undeclared one may be an enclosing launch file's.
ARGUMENT, UNDECLARED = 'argument.', 'undeclared.'

_DISCOVERY_RANGES = ('localhost', 'subnet')


class Graph(NamedTuple):
    """Nodes that stand or fall together. A parameter file names one as `graph`.

    Attributes:
        nodes: The first gives the result.
        parameters: Those that its launch file declares as arguments.
        on_robot: Whether it joins a real robot, in that robot's namespace and discovery range.
        learns: Whether it takes a method and its options.
    """

    nodes: tuple[str, ...]
    parameters: str
    on_robot: bool = False
    learns: bool = True

    @property
    def has_mock(self) -> bool:
        return MOCK in self.nodes

    def place(self, namespace: str, discovery: str) -> tuple[str, dict[str, str]]:
        """The namespace of the nodes, and their environment variables.

        The mock robot always gets a namespace of its own, on this computer only, and so do
        the nodes that join it there.
        """
        if self.has_mock and discovery not in ('', 'localhost'):
            raise InputError(f'the mock robot stays on localhost; found discovery {discovery!r}')
        namespace = '/'.join(filter(None, [namespace.strip('/'), MOCK * self.has_mock]))
        return namespace, reach(namespace, discovery or ('' if self.on_robot else 'localhost'))

    @property
    def remappings(self) -> list[tuple[str, str]]:
        """The mock robot's clock is its own, too."""
        return [('/clock', 'clock')] * self.has_mock


_LEARNING = 'method seed steps out resume record never'
_BODY = ('robot_labeler', 'actuator')
GRAPHS = {
    'simulation': Graph(SIMULATION_NODES, f'world labeler {_LEARNING} render gif'),
    'replay': Graph(('monitor', 'player', 'inference'), 'bag detectors rate method out'),
    'monitor': Graph(('monitor', 'detector'), 'detectors machine steps out record', on_robot=True),
    'robot': Graph(ROBOT_NODES, f'detectors {_LEARNING} machine experience', on_robot=True),
    'teach': Graph(('teacher', *_BODY), 'detectors out resume record commands', True, False),
    'deploy': Graph(('deployer', *_BODY), 'detectors policy episode_limit', True, False),
    'practice': Graph((*ROBOT_NODES, MOCK), f'{_LEARNING} render gif mock_speed'),
    MOCK: Graph((MOCK,), 'seed render mock_speed mock_tour mock_stamped mock_failures mock_door'),
}


def find_graph(kind: str) -> Graph:
    if kind not in GRAPHS:
        raise InputError(f'unknown value {kind!r} for graph; {suggest(kind, GRAPHS)}')
    return GRAPHS[kind]


def require_isolation(namespace: str, topics: Iterable[str]) -> None:
    """Refuse, unless commands on these topics can reach nothing but the mock robot."""
    local = discovery_environment('localhost').items() <= os.environ.items()
    inside = all(topic.startswith(f'{namespace}/') for topic in topics)
    if not (local and inside and namespace.endswith(f'/{MOCK}')):
        raise InputError(
            'the practice graph enables itself, so it runs only on localhost, in a namespace '
            f'that ends in /{MOCK} and holds its command topics; a real robot needs graph: robot'
        )


def config_folder() -> Path:
    """The parameter files: in the checkout, or under the prefix that holds this package."""
    package = Path(__file__).absolute().parents[1]
    folders = [
        package.parent / 'config',
        *(p / 'share/rm_learning/config' for p in package.parents),
    ]
    for folder in folders:
        if (folder / 'jirp_vehicle.yaml').is_file():
            return folder
    raise InputError(f'share/rm_learning/config is not installed above {package}')


def find_config(graph: str) -> Path:
    """The parameter file of a graph such as `jirp_vehicle`, or the user's own file."""
    if graph.lower().endswith(('.yaml', '.yml')):
        if not Path(graph).is_file():
            raise InputError(f'{graph}: no such file')
        return Path(graph)
    known = {file.stem: file for file in config_folder().glob('*.yaml')}
    name = graph.removesuffix('.launch.py')
    if name not in known:
        raise InputError(f'unknown graph {graph!r}; {suggest(name, known)}')
    return known[name]


def reach(namespace: str, discovery: str) -> dict[str, str]:
    """The discovery variables for a node in `namespace`; none leaves the environment's own.

    On Humble, a node finds the mock robot only if it keeps to localhost as the mock does.
    """
    discovery = discovery or 'localhost' * (namespace.strip('/').rpartition('/')[2] == MOCK)
    return discovery_environment(discovery) if discovery else {}


def discovery_environment(discovery: str) -> dict[str, str]:
    """The variables that set how far ROS looks for nodes.

    A sourced ROS sets them to the whole subnet by itself, so they cannot show the user's wish.
    """
    if discovery not in _DISCOVERY_RANGES:
        raise InputError(
            f'unknown discovery {discovery!r}; {suggest(discovery, _DISCOVERY_RANGES)}'
        )
    if os.environ.get('ROS_DISTRO') == 'humble':
        return {'ROS_LOCALHOST_ONLY': str(int(discovery == 'localhost'))}
    variables = {'ROS_AUTOMATIC_DISCOVERY_RANGE': discovery.upper()}
    if discovery == 'subnet' and os.environ.get('ROS_LOCALHOST_ONLY') == '1':
        variables['ROS_LOCALHOST_ONLY'] = '0'  # It would override the range.
    return variables
