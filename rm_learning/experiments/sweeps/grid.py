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

import numpy as np

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.environments import find_function, make_env
from rm_learning.experiments.settings import NO_EVAL_ENV, Settings, resolve
from rm_learning.experiments.sweeps.attachments import Attachments
from rm_learning.methods.registry import find_method
from rm_learning.schema import place
from rm_learning.version import __version__

MAX_RUNS = 100_000
DEFAULT_SEEDS = 10

_PLURALS = {'worlds': 'world', 'methods': 'method', 'seeds': 'seed'}
_COMMON = Settings.model_fields.keys() - {'options'}
_ALWAYS_IN_IDENTITY = {
    'world', 'labeler', 'state', 'reward', 'steps', 'seed', 'episode_limit', 'eval_every',
    'machine', 'world_model', 'experience',
}  # fmt: skip
"""Other settings count only away from their defaults, so that a new one renames no stored run."""


@dataclass(frozen=True)
class SweepJob:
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
) -> list[SweepJob]:
    """The runs that a sweep file and the `overrides` beside it describe, each checked."""
    if not isinstance(document, Mapping):
        raise InputError(f'{source}: a sweep is a mapping with worlds, methods, seeds, settings')
    groups = overrides.get('groups', document.get('groups', [{}]))
    if not (groups and isinstance(groups, list) and all(map(_is_grid, groups))):
        where = f'{place(source, document, ["groups"])}: ' if source else ''
        raise InputError(f'{where}groups: should list mappings, with no groups within')
    shared, chosen = _axes(document, source), _axes(overrides, '')
    grids = [_Grid(shared | _axes(group, source) | chosen) for group in groups]
    if sum(len(grid) for grid in grids) > MAX_RUNS:
        raise InputError(f'the sweep has more than the limit of {MAX_RUNS:,} runs')
    jobs = [job for grid in grids for job in grid.jobs(attachments)]
    for key in dict.fromkeys(key for grid in grids for key in grid.axes):
        if not any(key in job.given for job in jobs):
            known = _COMMON.union(_PLURALS, *(grid.options(attachments) for grid in grids))
            where = next(grid.axes[key].place for grid in grids if key in grid.axes)
            raise InputError(f'{where}no method of the sweep has {key!r}; {suggest(key, known)}')
    distinct: dict[str, SweepJob] = {}
    return _with_variants([job for job in jobs if distinct.setdefault(job.name, job) is job])


def _is_grid(group: object) -> bool:
    return isinstance(group, Mapping) and 'groups' not in group


@dataclass(frozen=True)
class _Axis:
    values: Sequence[Any]
    place: str = ''


def _axes(mapping: Mapping[Any, Any], source: object) -> dict[str, _Axis]:
    axes = {}
    for key, value in mapping.items():
        where = f'{place(source, mapping, [key])}: ' if source else ''
        if value is not None and key != 'groups':
            try:
                axes[_PLURALS.get(key, str(key))] = _Axis(_values(key, value), where)
            except InputError as error:
                raise InputError(f'{where}{key}: {error}') from error
    return axes


def _values(key: object, value: object) -> Sequence[Any]:
    """A key's values, as JSON since they go to other processes. Lone `seeds` are a count."""
    if isinstance(value, range):
        values: Any = value[: MAX_RUNS + 1]
    else:
        values = json.loads(json.dumps(value, default=_plain, skipkeys=True))
    if key == 'seeds' and not isinstance(values, list | range):
        if not re.fullmatch(r'\d{1,30}(\.0)?', str(values)):
            raise InputError(f'should be a count or a list, found {values!r:.60}')
        values = range(min(int(float(values)), MAX_RUNS + 1))
    if not isinstance(values, list | range):
        return [values]
    if not values:
        raise InputError('give at least one')
    return values


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise InputError(
        f'a sweep takes numbers, text and names such as module:function, found {value!r:.60}'
    )


class _Grid:
    """Every combination of some axes. A method skips the options that it does not have."""

    def __init__(self, axes: dict[str, _Axis]) -> None:
        if 'world' not in axes:
            raise InputError('name the worlds of the sweep, as `worlds` or with --world')
        self.axes = {'method': _Axis(['jirp']), 'seed': _Axis(range(DEFAULT_SEEDS))} | axes
        self._gammas: dict[str, float | None] = {}

    def __len__(self) -> int:
        return min(MAX_RUNS + 1, math.prod(len(axis.values) for axis in self.axes.values()))

    def options(self, attachments: Attachments) -> Iterator[str]:
        for method in self.axes['method'].values:
            yield from find_method(attachments.locate('method', method)).options.model_fields

    def jobs(self, attachments: Attachments) -> Iterator[SweepJob]:
        for key in ('world', 'eval_env', 'method', 'labeler', 'state', 'reward'):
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
        find = {'world': self._try_world, 'eval_env': self._try_world, 'method': find_method}
        axis = self.axes.get(key, _Axis([]))
        for name in axis.values:
            try:
                if not isinstance(name, str):
                    raise InputError(f'{key}: should be a name, found {name!r:.60}')
                if (key, name) != ('eval_env', NO_EVAL_ENV):
                    find.get(key, find_function)(attachments.locate(key, name))
            except InputError as error:
                raise InputError(f'{axis.place}{error}') from error

    def _try_world(self, name: str) -> None:
        with make_env(name) as env:
            self._gammas[name] = getattr(env.unwrapped, 'default_gamma', None)

    def _job(self, given: dict[str, Any], attachments: Attachments) -> SweepJob:
        try:
            settings = resolve(given | {'method': attachments.locate('method', given['method'])})
        except InputError as error:
            axis = self.axes.get(str(error).partition(':')[0], _Axis([]))
            raise InputError(f'{axis.place}{error}') from error
        identity = settings.model_dump(include=_ALWAYS_IN_IDENTITY) | settings.options
        identity |= settings.model_dump(exclude={'options'}, exclude_defaults=True)
        own_gamma = self._gammas[attachments.locate('world', given['world'])]
        identity['gamma'] = settings.discount(own_gamma)
        identity |= {'method': given['method'], 'rm_learning version': __version__}
        return SweepJob(given, identity | attachments.digests(given))


def _with_variants(jobs: list[SweepJob]) -> list[SweepJob]:
    """Name each run by those of its given settings that vary for its world and method."""
    seen: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for job, key in product(jobs, {key for each in jobs for key in each.given}):
        seen[job.given['world'], job.given['method'], key].add(repr(job.identity.get(key)))
    return [
        replace(
            job,
            variant=' '.join(
                f'{key}={_shown(job.identity.get(key, job.given[key]))}'
                for key in sorted(job.given.keys() - {'seed'})
                if len(seen[job.given['world'], job.given['method'], key]) > 1
            ),
        )
        for job in jobs
    ]


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
