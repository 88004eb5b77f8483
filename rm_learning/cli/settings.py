"""`rm-learning settings`."""

import json
import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rm_learning.cli.output import JsonFlag, report
from rm_learning.methods.registry import METHODS

if TYPE_CHECKING:
    from rm_learning.schema import Schema


def settings(
    method: Annotated[str, typer.Argument(help=f'{", ".join(METHODS)}, or module:NAME.')] = 'jirp',
    ros: Annotated[bool, typer.Option('--ros', help="Add the ROS nodes' own parameters.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the settings of a run and its method, with their defaults.

    Each is a keyword of train() and sweep(), a KEY for --set, and a ROS parameter.
    """
    from rm_learning.experiments.settings import Settings
    from rm_learning.imports import require_extra
    from rm_learning.methods.registry import find_method

    groups = {'any run': _described(Settings), method: _described(find_method(method).options)}
    del groups['any run']['options']
    if ros:
        require_extra('ros', 'rclpy', 'without a sourced ROS 2, listing its parameters')
        from rm_learning.ros.parameters import GraphSettings

        groups['the ROS nodes'] = _described(GraphSettings)
    report('\n\n'.join(_section(*group) for group in groups.items()), groups, as_json)


def _described(schema: 'type[Schema]') -> dict[str, dict[str, Any]]:
    return {
        name: {'default': entry.get('default'), 'description': entry.get('description', '')}
        for name, entry in schema.model_json_schema().get('properties', {}).items()
    }


def _section(title: str, described: dict[str, dict[str, Any]]) -> str:
    lines, width = [f'Settings of {title}:'], max(60, shutil.get_terminal_size().columns)
    for name, entry in described.items():
        default = entry['default']
        shown = default if isinstance(default, str) else json.dumps(default)
        head = f'  {name if default is None else f"{name}={shown}":<24} '
        wrapped = textwrap.wrap(
            entry['description'], width, initial_indent=head, subsequent_indent=' ' * 27
        )
        lines += wrapped or [head.rstrip()]
    return '\n'.join(lines)
