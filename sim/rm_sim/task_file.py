"""Read a task file: a map, a legend and a reward machine in one YAML document."""

from collections.abc import Iterator
from dataclasses import replace
from operator import eq
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from rm_learning.errors import InputError, suggest
from rm_learning.files import MAX_YAML_BYTES, PathLike, composed, read_text, read_yaml
from rm_learning.machine import EMPTY, Edge, Guard, Label, RewardMachine
from rm_learning.machine.formats.json_format import EdgeDocument
from rm_learning.schema import Schema, as_name, place, validate
from rm_sim.floor_plan import START, WALL, FloorPlan, parse_plan
from rm_sim.grid import DoorGrid, Grid
from rm_sim.machine_pairs import flickers
from rm_sim.mess import DetectorNoise, Probability, RewardNoise
from rm_sim.rules import Cell, Change
from rm_sim.tables import tables_of
from rm_sim.witness import mispayment

MAX_FLICKERING = 12
MAX_EPISODE_STEPS = 1_000_000
MAX_CELLS_BY_STATES = 1_000_000


def _mark(value: object) -> str:
    mark = composed(str(value))
    if len(mark) != 1 or mark == WALL or mark.isspace():
        raise InputError(
            f'should be one character of the map other than {WALL}, found {value!r:.40}; '
            'put punctuation in quotes'
        )
    return mark


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _guard(value: object) -> Guard:
    if not isinstance(value, str | int):
        raise InputError("should be a guard such as a & !b, in quotes if it starts with '!'")
    return Guard.parse(str(value))


_Guard = Annotated[Guard, PlainValidator(_guard)]
_Mark = Annotated[str, BeforeValidator(_mark)]
_Name = Annotated[str, Field(min_length=1), BeforeValidator(as_name)]


class _Event(Schema):
    when: _Guard
    reward: float = 0.0
    ends: bool = False


class _Shaping(Schema):
    towards: _Guard
    reward: float


class _Changeable(Schema):
    map: str | None = None
    map_file: str | None = None
    legend: dict[_Mark, Annotated[list[_Name], BeforeValidator(_listed)]] = Field({})
    start: Annotated[list[_Mark], Field(min_length=1), BeforeValidator(_listed)] = Field([START])
    doors: dict[_Mark, _Guard] = Field({})
    slip: Probability = 0.0
    flicker: dict[_Name, Probability] = Field({}, max_length=MAX_FLICKERING)
    sequence: list[_Guard] | None = Field(None, min_length=1)
    repeat: bool = False
    strict: bool = False
    edges: list[EdgeDocument] | None = None
    machine: str | None = None
    events: list[_Event] = Field([])
    step_reward: float = 0.0
    shaping: _Shaping | None = None


class _Change(_Changeable):
    after: int = Field(ge=1)


class _Task(_Changeable):
    detectors: DetectorNoise = DetectorNoise()
    rewards: RewardNoise = RewardNoise()
    change: _Change | None = None
    episode_steps: int = Field(1000, ge=1, le=MAX_EPISODE_STEPS)
    default_steps: int | None = Field(None, ge=1)
    gamma: float | None = Field(None, gt=0, lt=1)
    theme: Literal['indoors', 'outdoors'] = 'indoors'

    def changed(self, change: _Change) -> '_Task':
        """With the keys of `change`. A new map or task replaces the old, however it was given."""
        given = change.model_fields_set - {'after'}
        if given & {'map', 'map_file'}:
            given |= {'map', 'map_file'}
        if given & {'edges', 'machine'}:
            given |= {'repeat', 'strict'}
        if given & {'sequence', 'edges', 'machine'}:
            given |= {'sequence', 'edges', 'machine'}
        return self.model_copy(update={key: getattr(change, key) for key in given})


def load_task(path: PathLike) -> Grid:
    """The world that a task file describes. Files that it names are found beside it."""
    document = read_yaml(path)
    task = validate(_Task, document, path)
    grid = _TaskFile(path, document, task).grid()
    if task.change is None:
        return grid
    later = _TaskFile(path, document, task.changed(task.change), changed=True).grid()
    cells = {*tables_of(grid).observations, *tables_of(later).observations}
    change = Change(task.change.after, replace(later, other_observations=cells))
    steps = task.default_steps or change.after + later.default_steps
    return replace(grid, other_observations=cells, change=change, default_steps=steps)


class _TaskFile:
    def __init__(self, path: PathLike, document: Any, task: _Task, changed: bool = False) -> None:
        self._path, self._document, self._task, self._changed = path, document, task, changed
        self._folder = Path(path).expanduser().parent

    def grid(self) -> Grid:
        task, plan, machine = self._task, self._plan(), self._machine()
        for key, marks, lack in (
            ('start', task.start, 'to start on'),
            ('doors', task.doors, 'door'),
        ):
            for mark in marks:
                if mark not in plan.marks.values():
                    raise self._error([key], f'the map has no {mark} {lack}')
        if len(plan.marks) * len(machine) > MAX_CELLS_BY_STATES:
            raise InputError(
                f'{self._path}: {len(plan.marks):,} cells times {len(machine):,} machine states '
                f'is over the limit of {MAX_CELLS_BY_STATES:,}'
            )
        if task.rewards.at_end and any(task.rewards.delay):
            raise self._error(['rewards', 'delay'], 'give delay or at_end, not both')
        legend = {mark: frozenset(names) for mark, names in task.legend.items()}
        labels = {cell: legend.get(mark, EMPTY) for cell, mark in plan.marks.items()}
        for mark, guard in task.doors.items():
            self._cells_where(guard, labels, ['doors', mark])
        grid = (DoorGrid if task.doors else Grid)(
            plan=plan,
            labels=labels,
            start_cells=[cell for cell, mark in plan.marks.items() if mark in task.start],
            doors=task.doors,
            slip=task.slip,
            step_reward=task.step_reward,
            machine=machine,
            flicker=task.flicker,
            detectors=task.detectors,
            rewards=task.rewards,
            potential=self._potential(plan, labels),
            episode_steps=task.episode_steps,
            default_steps=task.default_steps or max(8000, 1000 * (len(plan.marks) // 25)),
            default_gamma=task.gamma,
            theme=task.theme,
        )
        self._check_attainable(grid)
        return grid

    def _cells_where(self, guard: Guard, labels: dict[Cell, Label], keys: list[str]) -> list[Cell]:
        if cells := [cell for cell, label in labels.items() if guard.holds(label)]:
            return cells
        raise self._error(keys, f'{guard} holds on no cell of the map')

    def _potential(self, plan: FloorPlan, labels: dict[Cell, Label]) -> dict[Cell, float]:
        if (shaping := self._task.shaping) is None:
            return {}
        away = plan.distances(self._cells_where(shaping.towards, labels, ['shaping', 'towards']))
        return {cell: -shaping.reward * away.get(cell, 0) for cell in labels}

    def _check_attainable(self, grid: Grid) -> None:
        """Refuse a task whose prize is out of reach, on which any policy would pass as optimal."""
        tables, machine = tables_of(grid), grid.machine
        for index, guard in enumerate(self._task.sequence or ()):
            cases = flickers(grid.flicker, [(machine, index)])
            if not any(guard.holds(label | lit) for label in tables.labels for _, lit in cases):
                raise self._error(['sequence', index], f'{guard} holds on no reachable cell')
        if any(edge.reward > 0 for edge in machine.edges):
            unpaid = [edge._replace(reward=min(edge.reward, 0)) for edge in machine.edges]
            if not mispayment(tables, RewardMachine(len(machine), unpaid, machine.initial), eq):
                when = 'after the change, ' if self._changed else ''
                raise InputError(
                    f'{self._path}: {when}no episode of {grid.episode_steps:,} steps can earn a '
                    'positive reward; check the walls, the events and episode_steps'
                )

    def _error(self, keys: list[Any], message: str) -> InputError:
        keys = self._located(keys)
        name = '.'.join(map(str, keys))
        when = 'after the change, ' if self._changed and keys[0] != 'change' else ''
        return InputError(f'{place(self._path, self._document, keys)}: {name}: {when}{message}')

    def _located(self, keys: list[Any]) -> list[Any]:
        """The keys within the document of a value of the task."""
        return ['change', *keys] if self._changed and keys[0] in self._document['change'] else keys

    def _one_of(self, *keys: str, required: bool) -> None:
        given = [key for key in keys if getattr(self._task, key) is not None]
        if len(given) > 1:
            raise self._error(given[1:2], f'give {given[0]} or {given[1]}, not both')
        if required and not given:
            raise InputError(f'{self._path}: give one of {", ".join(keys)}')

    def _plan(self) -> FloorPlan:
        task = self._task
        self._one_of('map', 'map_file', required=True)
        marks = [*task.legend, *task.doors]
        if task.map_file is not None:
            file = self._folder / task.map_file
            try:
                text = read_text(file, MAX_YAML_BYTES)
            except InputError as error:
                raise self._error(['map_file'], str(error)) from error
            return parse_plan(text, marks, file, 1)
        line = place('', self._document, self._located(['map'])).lstrip(':')
        return parse_plan(task.map or '', marks, self._path, int(line or 0) + 1)

    def _machine(self) -> RewardMachine:
        """The task's own edges, after the events and before the reward of any other step."""
        task = self._task
        self._one_of('sequence', 'edges', 'machine', required=not task.events)
        if task.repeat and task.sequence is None:
            raise self._error(['repeat'], 'only a sequence can repeat')
        if task.strict and task.sequence is None:
            raise self._error(['strict'], 'only a sequence can be strict')
        own = self._own_machine()
        self._check_propositions(own)
        states = range(len(own))
        events = [Edge(u, e.when, u, e.reward, e.ends) for u in states for e in task.events]
        always = Guard.parse('true')
        idle = [Edge(u, always, u, task.step_reward) for u in states if task.step_reward]
        return RewardMachine(len(own), [*events, *own.edges, *idle], own.initial)

    def _own_machine(self) -> RewardMachine:
        task = self._task
        key = 'machine' if task.machine is not None else 'sequence' if task.sequence else 'edges'
        try:
            if task.machine is not None:
                return RewardMachine.load(task.machine, self._folder)
            edges = [edge.edge() for edge in task.edges or ()]
            if task.sequence:
                edges = [Edge(u, guard, u + 1) for u, guard in enumerate(task.sequence)]
                last, guard = edges.pop()[:2]
                edges.append(Edge(last, guard, 0 if task.repeat else last, 1, not task.repeat))
                if task.strict:  # These come second, so the guard whose turn it is wins.
                    guards = dict.fromkeys(task.sequence)
                    edges += [Edge(u, g, u, ends=True) for u in range(last + 1) for g in guards]
            highest = max((max(edge.source, edge.target) for edge in edges), default=0)
            return RewardMachine(highest + 1, edges)
        except InputError as error:
            raise self._error([key], str(error)) from error

    def _check_propositions(self, own: RewardMachine) -> None:
        task = self._task
        known = {name for names in task.legend.values() for name in names}.union(task.flicker)
        for keys, read in self._propositions_read(own):
            for name in sorted(read - known):
                raise self._error(keys, f'{name!r} is not in the legend; {suggest(name, known)}')

    def _propositions_read(self, own: RewardMachine) -> Iterator[tuple[list[Any], frozenset[str]]]:
        for index, guard in enumerate(self._task.sequence or ()):
            yield ['sequence', index], guard.propositions
        for index, edge in enumerate(self._task.edges or ()):
            yield ['edges', index], edge.guard.propositions
        for index, event in enumerate(self._task.events):
            yield ['events', index], event.when.propositions
        yield ['machine'], own.propositions
