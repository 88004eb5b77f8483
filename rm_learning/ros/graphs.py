"""What a launch file and `rm-learning graph` agree on. It needs only the standard library."""

import os
from pathlib import Path

from rm_learning.errors import InputError, suggest

SIMULATION_NODES = ('simulator', 'labeler', 'inference', 'policy')

_DISCOVERY_RANGES = ('localhost', 'subnet')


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
    return {'ROS_AUTOMATIC_DISCOVERY_RANGE': discovery.upper()}
