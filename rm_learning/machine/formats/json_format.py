"""The JSON form of a machine."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from rm_learning.errors import InputError
from rm_learning.machine.automaton import Automaton, Edge
from rm_learning.machine.guard import Guard
from rm_learning.schema import Name, Schema, require_format, validate

FORMAT = 'rm_learning.machine'
VERSION = 1


def _guard(text: object) -> Guard:
    if not isinstance(text, str | bool):
        raise InputError(f'should be a guard such as "a & !b", found {text!r:.60}')
    return Guard.parse(str(text))


class EdgeDocument(Schema):
    """One edge, as machine files and task files write it."""

    source: int = Field(alias='from')
    guard: Annotated[Guard, PlainValidator(_guard)] = Field(alias='when')
    target: int = Field(alias='to')
    reward: float = 0.0
    ends: bool = False

    def edge(self) -> Edge:
        return Edge(self.source, self.guard, self.target, self.reward, self.ends)


class _MachineDocument(Schema):
    format: str
    version: int
    states: int
    initial: int = 0
    names: tuple[Name, ...] = ()
    edges: list[EdgeDocument]


def to_document(machine: Automaton) -> dict[str, Any]:
    """The machine as plain JSON values."""
    edges = [
        {'from': source, 'when': str(guard), 'to': target, 'reward': reward, 'ends': ends}
        for source, guard, target, reward, ends in machine.edges
    ]
    header = {'format': FORMAT, 'version': VERSION}
    names = {'names': list(machine.names)} if machine.names else {}
    return {**header, 'states': len(machine), 'initial': machine.initial, **names, 'edges': edges}


def automaton_of(document: Any, source: object) -> Automaton:
    """The inverse of `to_document`. Errors name `source`."""
    checked = validate(_MachineDocument, require_format(document, FORMAT, VERSION, source), source)
    try:
        edges = [edge.edge() for edge in checked.edges]
        return Automaton(checked.states, edges, checked.initial, checked.names)
    except InputError as error:
        raise InputError(f'{source}: {error}') from error


def fingerprint(machine: Automaton) -> str:
    """The same for equal machines, in any process."""
    return hashlib.sha256(to_json(machine).encode()).hexdigest()[:16]


def to_json(machine: Automaton) -> str:
    """The text of a machine file, with one edge to a line."""
    document = to_document(machine)
    edges = ','.join(f'\n  {json.dumps(e, ensure_ascii=False)}' for e in document.pop('edges'))
    return f'{json.dumps(document)[:-1]}, "edges": [{edges}\n]}}\n'
