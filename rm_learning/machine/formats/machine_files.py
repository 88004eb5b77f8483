"""Choose a machine's file format by its suffix."""

from collections.abc import Callable
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.files import PathLike, parse_json, read_text, replacing
from rm_learning.machine.formats import display, json_format, text_format
from rm_learning.machine.reward_machine import RewardMachine

_WRITERS: dict[str, Callable[[RewardMachine], bytes]] = {
    '.json': lambda machine: json_format.to_json(machine).encode(),
    '.txt': lambda machine: text_format.to_text(machine).encode(),
    '.dot': lambda machine: display.to_dot(machine).encode(),
    '.svg': lambda machine: display.draw(machine, 'svg'),
    '.png': lambda machine: display.draw(machine, 'png'),
}


def load_machine(path: PathLike) -> RewardMachine:
    """Read a machine file, or the machine of a run folder."""
    if Path(path).expanduser().is_dir():
        path = Path(path, 'machine.json')
    if Path(path).suffix.lower() == '.txt':
        return text_format.from_text(read_text(path, text_format.MAX_BYTES), path)
    return json_format.from_document(parse_json(read_text(path), path), path)


def writer(path: PathLike) -> Callable[[RewardMachine], bytes]:
    """What turns a machine into the contents of a file named `path`."""
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(f'{path}: the name must end in one of {", ".join(_WRITERS)}')
    return _WRITERS[suffix]


def save_machine(machine: RewardMachine, path: PathLike) -> None:
    """Write a machine or a picture of it."""
    contents = writer(path)(machine)
    with replacing(path) as scratch:
        scratch.write_bytes(contents)
