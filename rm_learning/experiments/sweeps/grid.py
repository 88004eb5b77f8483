"""Expand the description of a sweep into its runs."""

import hashlib
import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import rm_learning
from rm_learning.errors import InputError, suggest
from rm_learning.experiments.environments import find_function, make_env
from rm_learning.experiments.settings import Settings, resolve
from rm_learning.experiments.sweeps.attachments import Attachments
from rm_learning.methods.registry import find_method
from rm_learning.schema import place

MAX_RUNS = 100_000
DEFAULT_SEEDS = 10

_PLURALS = {'worlds': 'world', 'methods': 'method', 'seeds': 'seed'}
_COMMON = Settings.model_fields.keys() - {'options'}


@dataclass(frozen=True)
class Job:
    """One run of a sweep.

    Attributes:
        given: The arguments of `train`, with files named as the sweep names them.
        identity: All that decides the result: the resolved settings and digests of their files.
        variant: The settings that tell this run from others of its world, method and seed.
    """

    given: Mapping[str, Any]
    identity: Mapping[str, Any]
    variant: str = ''

    @cached_property
    def name(self) -> str:
        """A file name of its own."""
        words = [Path(self.identity['world']).stem, self.identity['method'].rpartition(':')[2]]
        slug = re.sub(r'[^a-z0-9]+', '-', '-'.join(words).lower()).strip('-')[:60]
        return f'{slug}-{self.identity["seed"]}-{digest(self.identity)}'

    @property
    def columns(self) -> dict[str, Any]:
        """What names this run in a table."""
        world, method, seed = (self.identity[key] for key in _PLURALS.values())
        return {'world': world, 'method': method, 'variant': self.variant, 'seed': seed}


def digest(document: object) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:12]


def expand(
    document: Any, overrides: Mapping[str, Any], source: object, attachments: Attachments
) -> list[Job]:
    """The runs that a sweep file and the `overrides` beside it describe, each checked."""
    if not isinstance(document, Mapping):
        raise InputError(f'{source}: a sweep is a mapping with worlds, methods, seeds, settings')
    groups = document.get('groups', [{}])
    if not (groups and isinstance(groups, list) and all(isinstance(g, Mapping) for g in groups)):
        raise InputError(f'{place(source, document, ["groups"])}: groups: should list mappings')
    shared = _axes({k: v for k, v in document.items() if k != 'groups'}, source, document)
    chosen = _axes(overrides, '', None)
    grids = [_Grid(shared | _axes(group, source, group) | chosen) for group in groups]
    if sum(len(grid) for grid in grids) > MAX_RUNS:
        raise InputError(f'the sweep has more than the limit of {MAX_RUNS:,} runs')
    jobs = [job for grid in grids for job in grid.jobs(attachments)]
    for key in dict.fromkeys(key for grid in grids for key in grid.axes):
        if not any(key in job.given for job in jobs):
            known = {name for job in jobs for name in job.identity if name in job.given} | _COMMON
            known |= {name for grid in grids for name in grid.options(attachments)}
            where = next(grid.axes[key].place for grid in grids if key in grid.axes)
            raise InputError(f'{where}no method of the sweep has {key!r}; {suggest(key, known)}')
    distinct: dict[str, Job] = {}
    return _with_variants([job for job in jobs if distinct.setdefault(job.name, job) is job])


@dataclass(frozen=True)
class _Axis:
    values: Sequence[Any]
    place: str = ''


def _axes(mapping: Mapping[Any, Any], source: object, document: Any) -> dict[str, _Axis]:
    """Each key's values. A lone number of `seeds` is a count."""
    axes = {}
    for key, value in mapping.items():
        where = f'{place(source, document, [key])}: ' if source else ''
        if key == 'seeds' and type(value) is not bool and isinstance(value, int):
            value = range(min(value, MAX_RUNS + 1))  # noqa: PLW2901
        values = value if isinstance(value, list | tuple | range) else [value]
        if not values[:1]:
            raise InputError(f'{where}{key}: give at least one')
        if not isinstance(values, range):
            values = [_plain(each, f'{where}{key}') for each in values]
        if value is not None:
            axes[_PLURALS.get(key, str(key))] = _Axis(values, where)
    return axes


def _plain(value: object, where: str) -> Any:
    """`value` as JSON, since it is sent to another process."""
    try:
        return json.loads(json.dumps(value, default=os.fspath))
    except TypeError as error:
        raise InputError(
            f'{where}: a sweep takes numbers, text and names such as module:function, '
            f'found {value!r:.60}'
        ) from error


class _Grid:
    """Every combination of some axes. A method skips the options that it does not have."""

    def __init__(self, axes: dict[str, _Axis]) -> None:
        if 'world' not in axes:
            raise InputError('name the worlds of the sweep, as `worlds` or with --world')
        self.axes = {'method': _Axis(['jirp']), 'seed': _Axis(range(DEFAULT_SEEDS))} | axes

    def __len__(self) -> int:
        return min(MAX_RUNS + 1, math.prod(len(axis.values) for axis in self.axes.values()))

    def options(self, attachments: Attachments) -> Iterator[str]:
        for method in self.axes['method'].values:
            yield from find_method(attachments.locate('method', method)).options.model_fields

    def jobs(self, attachments: Attachments) -> Iterator[Job]:
        for key in ('world', 'method', 'labeler', 'state', 'reward'):
            self._check(key, attachments)
        for world, method in product(self.axes['world'].values, self.axes['method'].values):
            options = find_method(attachments.locate('method', method)).options.model_fields
            axes = {k: a.values for k, a in self.axes.items() if k in _COMMON or k in options}
            seeds = axes.pop('seed')
            axes |= {'world': [world], 'method': [method]}
            for *values, seed in product(*axes.values(), seeds):
                yield self._job(dict(zip(axes, values, strict=True), seed=seed), attachments)

    def _check(self, key: str, attachments: Attachments) -> None:
        """Refuse a name that cannot be found, before any run starts."""
        find = {'world': lambda name: make_env(name).close(), 'method': find_method}
        axis = self.axes.get(key, _Axis([]))
        for name in axis.values:
            try:
                if not isinstance(name, str):
                    raise InputError(f'{key}: should be a name, found {name!r:.60}')
                find.get(key, find_function)(attachments.locate(key, name))
            except InputError as error:
                raise InputError(f'{axis.place}{error}') from error

    def _job(self, given: dict[str, Any], attachments: Attachments) -> Job:
        try:
            settings = resolve(given | {'method': attachments.locate('method', given['method'])})
        except InputError as error:
            axis = self.axes.get(str(error).partition(':')[0], _Axis([]))
            raise InputError(f'{axis.place}{error}') from error
        identity = settings.model_dump(exclude={'options'}) | settings.options
        identity |= {'method': given['method'], 'rm_learning version': rm_learning.__version__}
        return Job(given, identity | attachments.digests(given))


def _with_variants(jobs: list[Job]) -> list[Job]:
    """Name each run by those of its given settings that vary for its world and method."""
    seen: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for job in jobs:
        for key, value in job.identity.items():
            seen[job.given['world'], job.given['method'], key].add(repr(value))
    return [
        replace(
            job,
            variant=' '.join(
                f'{key}={_shown(job.identity[key])}'
                for key in sorted(job.given.keys() - {'seed'})
                if len(seen[job.given['world'], job.given['method'], key]) > 1
            ),
        )
        for job in jobs
    ]


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
