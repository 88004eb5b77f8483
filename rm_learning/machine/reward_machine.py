"""The reward machine as users hold it: an automaton that loads, saves, prints and minimises."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.files import PathLike, parse_json, read_text, replacing
from rm_learning.machine.automaton import Automaton
from rm_learning.machine.equivalence import minimise
from rm_learning.machine.formats import display, dot_format, json_format, text_format
from rm_learning.machine.formula import automaton_of
from rm_learning.machine.formula_syntax import is_formula
from rm_learning.machine.progress import Explanation, Judge, Progress
from rm_learning.machine.trace import as_label
from rm_learning.machine.wording import sentences, state_names

_WRITERS: dict[str, Callable[['RewardMachine'], bytes]] = {
    '.json': lambda machine: json_format.to_json(machine).encode(),
    '.txt': lambda machine: text_format.to_text(machine).encode(),
    '.dot': lambda machine: dot_format.to_dot(machine, machine.state_names).encode(),
    '.svg': lambda machine: dot_format.draw(machine, 'svg', machine.state_names),
    '.png': lambda machine: dot_format.draw(machine, 'png', machine.state_names),
}


def writer(path: PathLike) -> Callable[['RewardMachine'], bytes]:
    """What turns a machine into the contents of a file named `path`."""
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(f'{path}: the name must end in one of {", ".join(_WRITERS)}')
    return _WRITERS[suffix]


@dataclass(frozen=True, init=False)
class RewardMachine(Automaton):
    """An immutable machine that reads labels and pays rewards. `len` counts its states."""

    @classmethod
    def from_formula(cls, formula: str) -> 'RewardMachine':
        """The smallest machine that pays 1 in all on just the episodes that satisfy `formula`.

        The formula is in linear temporal logic on finite traces, as `F(a & X F b) & G !c` is.
        """
        return cls._of(automaton_of(formula))

    @classmethod
    def load(cls, path: PathLike, folder: PathLike = '') -> 'RewardMachine':
        """The machine of a file or a run, looked for in `folder`, or else of a formula."""
        if not is_formula(text := os.fspath(path), folder):
            return cls._read(Path(folder, path))
        try:
            return cls.from_formula(text)
        except InputError as error:
            raise InputError(f'{text:.80}: no such file, and not usable as a {error}') from error

    @classmethod
    def _read(cls, path: PathLike) -> 'RewardMachine':
        """Read a `.json` or `.dot` machine, the `reward_machines` text format, or a run's."""
        if Path(path).expanduser().is_dir():
            path = Path(path, 'machine.json')
        if (suffix := Path(path).suffix.lower()) == '.txt':
            return cls._of(text_format.from_text(read_text(path, text_format.MAX_BYTES), path))
        if suffix in ('.dot', '.gv'):
            return cls._of(dot_format.from_dot(read_text(path, dot_format.MAX_BYTES), path))
        if suffix in ('.svg', '.png') or not (text := read_text(path)).lstrip().startswith('{'):
            raise InputError(
                f'{path}: not JSON; machines are read from .json, .txt and .dot files'
            )
        return cls.from_document(parse_json(text, path), path)

    @classmethod
    def from_document(cls, document: Any, source: object = 'machine') -> 'RewardMachine':
        """The machine of a machine file's parsed JSON. Errors name `source`."""
        return cls._of(json_format.automaton_of(document, source))

    @classmethod
    def _of(cls, automaton: Automaton) -> 'RewardMachine':
        return cls(automaton.states, automaton.edges, automaton.initial, automaton.names)

    def save(self, path: PathLike) -> None:
        """Write the format that the suffix names: .json, .txt, .dot, .svg or .png."""
        contents = writer(path)(self)
        with replacing(path) as scratch:
            scratch.write_bytes(contents)

    def minimised(self) -> 'RewardMachine':
        """The machine with the fewest states that pays and ends alike on every episode."""
        return self._of(minimise(self))

    @cached_property
    def progress(self) -> Progress:
        """The machine read as a task, for following episodes."""
        return Progress(self)

    def accepts(self, labels: Iterable[Iterable[str]]) -> bool:
        """Whether an episode with these labels is a success.

        It is one once the machine has paid over half of its largest reward, or has ended it with
        a reward. A later penalty of that size takes the success back.
        """
        return self.progress.accepts(labels)

    def explain(self, labels: Iterable[Iterable[str]]) -> Explanation:
        """What an episode with these labels has done, and what it needs or what spoilt it."""
        judge = Judge(self.progress)
        for label in labels:
            judge.observe(label if type(label) is frozenset else as_label(label))
        return judge.explanation()

    @cached_property
    def sentences(self) -> tuple[str, ...]:
        """The task in plain words, such as `('pick, then place', 'never stairs')`."""
        return sentences(self, self.progress)

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """The given `names`, or else names such as `start`, `after pick` and `done`."""
        return self.names or state_names(self, self.progress)

    def __str__(self) -> str:
        return display.to_table(self, self.state_names, self.sentences)

    def _repr_svg_(self) -> str:
        return _WRITERS['.svg'](self).decode()
