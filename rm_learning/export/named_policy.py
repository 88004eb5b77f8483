"""A listed policy with the names of its actions, and its JSON file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.run import Run, load_run
from rm_learning.files import PathLike, parse_json, read_text
from rm_learning.machine import Observation, RewardMachine
from rm_learning.machine.formats.json_format import to_document
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.listing import (
    Decision,
    LabelMemory,
    Listing,
    PartTests,
    PolicySituation,
    first_match,
)
from rm_learning.policies.parts.facts import parts_of
from rm_learning.schema import Schema, require_format, validate

FORMAT, VERSION = 'rm_learning.exported_policy', 1
MAX_BYTES = 256 << 20

_Observation = Annotated[Any, BeforeValidator(as_observation)]


class _Site(Schema):
    before: _Observation = None
    action: str | None = None
    after: _Observation = None


class _Memory(Schema):
    name: str
    machine: dict[str, Any]
    usual: dict[str, list[_Site]] = Field({})


class _Ending(Schema):
    edge: int
    result: str


class _Rule(Schema):
    states: tuple[int, ...]
    action: str
    observations: list[_Observation]


class _Tests(Schema):
    has: list[tuple[NonNegativeInt, tuple[_Observation, ...]]] = Field([])
    has_not: list[tuple[NonNegativeInt, tuple[_Observation, ...]]] = Field([])

    def tests(self) -> PartTests:
        return PartTests(tuple(self.has), tuple(self.has_not))


class _Decision(_Tests):
    state: int
    action: str | None


class _Document(Schema):
    format: str
    version: int
    actions: list[str]
    memories: list[_Memory] = Field(min_length=1)
    endings: list[_Ending] = Field([])
    rules: list[_Rule] = Field([])
    goal: list[_Tests] = Field([])
    patience: PositiveInt | None = None
    decisions: list[_Decision] = Field([])


@dataclass(frozen=True)
class NamedPolicy:
    """`names` has a name for each action: a robot's own, or else the environment's number."""

    listing: Listing
    names: tuple[str, ...]

    @classmethod
    def of(cls, source: Run | PathLike) -> 'NamedPolicy':
        """The policy of a run, of a run folder, or of an exported JSON file."""
        if not isinstance(source, Run):
            if Path(source).expanduser().is_file():
                return _from_document(parse_json(read_text(source, MAX_BYTES), source), source)
            source = load_run(source)
        interface = source.interface
        if 'actions' in interface.absent:
            raise InputError('this run only watched, and saw no actions: it has no policy')
        listing, first = source.greedy.listing(), interface.first_action
        if not (used := listing.used_actions()):
            raise InputError('the policy has not learnt what to do anywhere yet: train for longer')
        numbers = tuple(map(str, range(first, first + interface.actions)))
        names = interface.action_names or numbers
        if used[-1] >= len(names):
            raise InputError(f'damaged policy: the run has only {len(names)} actions')
        masks = {seen: source.allowed(seen) for seen in {seen for _, seen in listing.actions}}
        allowed = {
            situation: action
            for situation, action in listing.actions.items()
            if not (mask := masks[situation[1]]) or mask[action]
        }
        decisions = (*_forbidden(source, listing), *listing.decisions)
        return cls(replace(listing, actions=allowed, decisions=decisions), names)

    def rules(self) -> dict[tuple[int, ...], dict[int, list[Observation]]]:
        """For each setting of the memories, the observations in which each action is taken."""
        rules: dict[tuple[int, ...], dict[int, list[Observation]]] = {}
        ordered = sorted(self.listing.actions.items(), key=_place)
        for (states, observation), action in ordered:
            rules.setdefault(states, {}).setdefault(action, []).append(observation)
        return rules

    def to_json(self) -> str:
        """The text of the file, with one edge or rule to a line."""
        listing, names = self.listing, self.names
        edges = enumerate(listing.memories[0].machine.edges)
        document: dict[str, Any] = {
            'format': FORMAT,
            'version': VERSION,
            'actions': names,
            'memories': [_memory_document(memory, names) for memory in listing.memories],
            'endings': [{'edge': at, 'result': r} for at, e in edges if (r := listing.result(e))],
        }
        if listing.decisions:
            document['goal'] = list(map(_tests_document, listing.goal))
            document['patience'] = listing.patience
            document['decisions'] = [
                {'state': state, 'action': None if action is None else names[action]}
                | _tests_document(tests)
                for state, tests, action in listing.decisions
            ]
        else:
            document['rules'] = [
                {'states': states, 'action': names[action], 'observations': observations}
                for states, row in self.rules().items()
                for action, observations in row.items()
            ]
        return _laid_out(document, '') + '\n'


def _tests_document(tests: PartTests) -> dict[str, Any]:
    """As JSON has them."""
    return {key: each for key, each in tests._asdict().items() if each}


def _forbidden(run: Run, listing: Listing) -> Iterator[Decision]:
    """A stop at each observation where the run has learnt that `never` rules the decision out."""
    traces = run.traces if listing.decisions and run.settings.never else ()
    for seen in dict.fromkeys(seen for trace in traces for seen in trace.observations):
        mask = run.allowed(seen) or ()
        for state in range(0 if all(mask) else len(listing.memories[0].machine)):
            found = first_match(listing.decisions, state, seen)
            if found is not None and not mask[listing.decisions[found].action or 0]:
                exactly = tuple((at, (value,)) for at, value in enumerate(parts_of(seen)))
                yield Decision(state, PartTests(exactly), None)


def _place(entry: tuple[PolicySituation, int]) -> tuple[object, ...]:
    (states, observation), action = entry
    return states, action, len(repr(observation)), repr(observation)


def _memory_document(memory: LabelMemory, names: tuple[str, ...]) -> dict[str, Any]:
    usual = {
        name: [
            {'after': site[0]}
            if len(site) == 1
            else dict(zip(_Site.model_fields, (site[0], names[site[1]], *site[2:]), strict=False))
            for site in sites
        ]
        for name, sites in memory.usual.items()
    }
    document = {'name': memory.name, 'machine': to_document(memory.machine)}
    return document | ({'usual': usual} if usual else {})


def _laid_out(value: Any, indent: str) -> str:
    """JSON in which only what holds objects is spread over lines."""
    inner = indent + '  '
    if isinstance(value, dict) and any(map(_holds_objects, value.values())):
        lines = [f'{inner}{_laid_out(k, "")}: {_laid_out(v, inner)}' for k, v in value.items()]
        return '{\n' + ',\n'.join(lines) + f'\n{indent}}}'
    if isinstance(value, list) and _holds_objects(value):
        return '[\n' + ',\n'.join(inner + _laid_out(v, inner) for v in value) + f'\n{indent}]'
    return to_line(value)


def _holds_objects(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, dict)


def to_line(value: Any) -> str:
    """One line of JSON, with escapes only if some character cannot be shown."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        raise InputError('an observation is infinite, which JSON cannot hold') from error
    return text if text.isprintable() else json.dumps(value)


def _from_document(document: Any, source: object) -> NamedPolicy:
    checked = validate(_Document, require_format(document, FORMAT, VERSION, source), source)
    numbers = {name: number for number, name in enumerate(checked.actions)}

    def number(name: str) -> int:
        if name not in numbers:
            raise InputError(f'{source}: unknown action {name!r:.60}; {suggest(name, numbers)}')
        return numbers[name]

    def site(given: _Site) -> tuple[Any, ...]:
        after = (given.after,) if 'after' in given.model_fields_set else ()
        return after if given.action is None else (given.before, number(given.action), *after)

    memories = tuple(
        LabelMemory(
            memory.name,
            RewardMachine.from_document(memory.machine, f'{source}: {memory.name:.60}'),
            {name: list(map(site, sites)) for name, sites in memory.usual.items()},
        )
        for memory in checked.memories
    )
    actions: dict[PolicySituation, int] = {}
    for at, rule in enumerate(checked.rules):
        if len(rule.states) != len(memories):
            raise InputError(f'{source}: rules.{at}.states: needs one state for each memory')
        action = number(rule.action)
        for seen in rule.observations:
            if actions.setdefault((rule.states, seen), action) != action:
                raise InputError(f'{source}: rules.{at}: {seen!r:.60} already has an action')
    if checked.decisions and (actions or not checked.patience):
        raise InputError(f'{source}: decisions need a patience, and cannot be mixed with rules')
    decisions = tuple(
        Decision(each.state, each.tests(), None if each.action is None else number(each.action))
        for each in checked.decisions
    )
    goal = tuple(each.tests() for each in checked.goal)
    listing = Listing(memories, actions, decisions, checked.patience or 0, goal)
    return NamedPolicy(listing, tuple(checked.actions))
