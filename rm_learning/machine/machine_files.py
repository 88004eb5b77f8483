"""Choose a machine's file format by its suffix."""

from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.files import PathLike, parse_json, read_text, replacing, write_text
from rm_learning.machine import display, json_format
from rm_learning.machine.reward_machine import RewardMachine


def load_machine(path: PathLike) -> RewardMachine:
    """Read a machine file, or the machine of a run folder."""
    if Path(path).is_dir():
        path = Path(path, 'machine.json')
    return json_format.from_document(parse_json(read_text(path), path), path)


def save_machine(machine: RewardMachine, path: PathLike) -> None:
    """Write a machine or a picture of it."""
    suffix = Path(path).suffix.lower()
    if suffix == '.json':
        write_text(path, json_format.to_json(machine))
    elif suffix == '.dot':
        write_text(path, display.to_dot(machine))
    elif suffix in ('.svg', '.png'):
        with replacing(path) as scratch:
            scratch.write_bytes(display.draw(machine, suffix[1:]))
    else:
        raise InputError(f'{path}: the name must end in .json, .dot, .svg or .png')
