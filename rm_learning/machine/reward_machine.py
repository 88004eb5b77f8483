"""The reward machine as users hold it: an automaton that loads, saves, prints and minimises."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.files import PathLike, parse_json, read_text, replacing
from rm_learning.machine.automaton import Automaton
from rm_learning.machine.equivalence import minimise
from rm_learning.machine.formats import display, json_format, text_format

_WRITERS: dict[str, Callable[[Automaton], bytes]] = {
    '.json': lambda machine: json_format.to_json(machine).encode(),
    '.txt': lambda machine: text_format.to_text(machine).encode(),
    '.dot': lambda machine: display.to_dot(machine).encode(),
    '.svg': lambda machine: display.draw(machine, 'svg'),
    '.png': lambda machine: display.draw(machine, 'png'),
}


def writer(path: PathLike) -> Callable[[Automaton], bytes]:
    """What turns a machine into the contents of a file named `path`."""
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(f'{path}: the name must end in one of {", ".join(_WRITERS)}')
    return _WRITERS[suffix]


@dataclass(frozen=True, init=False)
class RewardMachine(Automaton):
    """An immutable Mealy machine from labels to rewards, with its files and pictures."""

    @classmethod
    def load(cls, path: PathLike) -> 'RewardMachine':
        """Read a `.json` machine, one in the `reward_machines` text format, or a run's."""
        if Path(path).expanduser().is_dir():
            path = Path(path, 'machine.json')
        if Path(path).suffix.lower() == '.txt':
            return cls._of(text_format.from_text(read_text(path, text_format.MAX_BYTES), path))
        return cls.from_document(parse_json(read_text(path), path), path)

    @classmethod
    def from_document(cls, document: Any, source: object = 'machine') -> 'RewardMachine':
        """The machine of a machine file's parsed JSON. Errors name `source`."""
        return cls._of(json_format.automaton_of(document, source))

    @classmethod
    def _of(cls, automaton: Automaton) -> 'RewardMachine':
        return cls(automaton.states, automaton.edges, automaton.initial)

    def save(self, path: PathLike) -> None:
        """Write the format that the suffix names: .json, .txt, .dot, .svg or .png."""
        contents = writer(path)(self)
        with replacing(path) as scratch:
            scratch.write_bytes(contents)

    def minimised(self) -> 'RewardMachine':
        """The machine with the fewest states that pays and ends alike on every episode."""
        return self._of(minimise(self))

    def __str__(self) -> str:
        return display.to_table(self)

    def _repr_svg_(self) -> str:
        return display.draw(self, 'svg').decode()
