"""Read learning curves, and gather the runs that differ only in their seed."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.errors import InputError
from rm_learning.experiments.plots.tables import CURVES, NAMES, RUNS, NamedRow, read_table
from rm_learning.files import PathLike, parse_json, read_text

REWARD_STEPS = 10_000
METRICS = {
    'value': 'value / optimum',
    'success': 'success',
    'reward': f'reward per {REWARD_STEPS:,} steps',
    'states': 'machine states',
}
"""The columns that can be plotted, and the names of their axes."""

TIMINGS = ('inference_seconds', 'seconds')

_NUMERIC = ('step', *METRICS)


class Series(NamedTuple):
    """What the runs behind one line of a plot share."""

    world: str
    method: str
    variant: str

    @property
    def label(self) -> str:
        return f'{self.method} {self.variant}'.strip()


@dataclass
class Curve:
    """One run: its metrics at each step, NaN where unknown, and its row of `runs.csv`."""

    points: dict[float, list[float]] = field(default_factory=dict)
    facts: NamedRow = field(default_factory=NamedRow)

    def of(self, metric: str) -> tuple[Floats, Floats]:
        """The steps at which `metric` is known, and its values there."""
        steps, column = sorted(self.points), list(METRICS).index(metric)
        known = np.array([(step, self.points[step][column]) for step in steps]).reshape(-1, 2).T
        if metric == 'reward':
            known[1] *= REWARD_STEPS / np.diff(known[0], prepend=0).clip(min=1)
        known = known[:, ~np.isnan(known[1])]
        return known[0], known[1]


_Runs = dict[tuple[Series, str], Curve]


def read_series(sources: Sequence[PathLike]) -> dict[Series, list[Curve]]:
    """The runs of sweep folders, run folders and CSV files, in their order.

    A series of which two sources have the same seed is split by source.
    """
    paths = {Path(source).expanduser().resolve(): Path(source).expanduser() for source in sources}
    found = {path: _read_source(path) for path in paths.values()}
    counts = Counter(key for runs in found.values() for key in runs)
    clashing = {series for (series, _), count in counts.items() if count > 1}
    gathered = defaultdict(list)
    for path, runs in found.items():
        for (series, _), curve in runs.items():
            split = series._replace(variant=f'{series.variant} ({path})'.strip())
            gathered[split if series in clashing else series].append(curve)
    return dict(gathered)


def _read_source(path: Path) -> _Runs:
    runs: _Runs = defaultdict(Curve)
    if (path / 'summary.json').is_file():
        rows = _run_folder(path, runs)
    else:
        table = path / CURVES if path.is_dir() else path
        if table.name == CURVES and table.with_name(RUNS).is_file():
            for row in read_table(table.with_name(RUNS), ('method', 'seed'), TIMINGS):
                runs[_key(row)].facts = row
        rows = read_table(table, ('method', 'seed', 'step'), _NUMERIC)
    for row in rows:
        _add_point(runs[_key(row)], row)
    return runs


def _run_folder(path: Path, runs: _Runs) -> Iterator[NamedRow]:
    file = path / 'summary.json'
    summary = parse_json(read_text(file), file)
    if not isinstance(summary, dict):
        raise InputError(f'{file}: should be the summary of a run')
    facts = NamedRow({key: str(value) for key, value in summary.items() if value is not None})
    runs[_key(facts)].facts = facts
    for row in read_table(path / 'curve.csv', ('step',), _NUMERIC):
        row.update({name: facts.get(name, '') for name in NAMES})
        yield row


def read_curve(path: Path) -> Curve:
    """A run's `curve.csv`, which it has even before it has finished."""
    curve = Curve()
    for row in read_table(path, ('step',), _NUMERIC):
        row['method'] = path.name
        _add_point(curve, row)
    return curve


def _key(row: NamedRow) -> tuple[Series, str]:
    return Series(*map(row.text, Series._fields)), row.text('seed').removesuffix('.0')


def _add_point(curve: Curve, row: NamedRow) -> None:
    step = row.number('step')
    if step is None or step < 0 or not row.text('method'):
        raise InputError(f'{row.place}: a row needs a method, and a step of 0 or more')
    if step in curve.points:
        raise InputError(
            f'{row.place}: step {step:g} of this run is given twice; tell runs apart by their '
            f'{", ".join(NAMES)}'
        )
    curve.points[step] = [np.nan if (n := row.number(m)) is None else n for m in METRICS]


def quartiles(curves: Sequence[Curve], metric: str) -> tuple[Floats, Floats] | None:
    """The steps that every run spans, and the three quartiles of `metric` at each.

    Between its points a run keeps its last value.
    """
    runs = [(steps, values) for steps, values in (c.of(metric) for c in curves) if len(steps)]
    if not runs:
        return None
    grid = np.unique(np.concatenate([steps for steps, _ in runs]))
    grid = grid[(grid >= max(s[0] for s, _ in runs)) & (grid <= min(s[-1] for s, _ in runs))]
    if not len(grid):
        return None
    ranks = np.array([0.25, 0.5, 0.75]) * (len(runs) - 1)
    wanted = [*np.floor(ranks).astype(int).tolist(), *np.ceil(ranks).astype(int).tolist()]
    below, above = np.split(_ranked(runs, grid, wanted).T, 2)
    return grid, below + (above - below) * (ranks % 1)[:, None]


def _ranked(runs: Sequence[tuple[Floats, Floats]], grid: Floats, ranks: list[int]) -> Floats:
    """At each step of `grid`, the values of these ranks. One sorted list holds a value per run."""
    steps, values = (np.concatenate(column) for column in zip(*runs, strict=True))
    replaced = np.concatenate([np.r_[np.inf, own[:-1]] for _, own in runs])
    order = np.argsort(steps, kind='stable')
    changes = zip(replaced[order].tolist(), values[order].tolist(), strict=True)
    counts = np.diff(np.searchsorted(steps[order], grid, side='right'), prepend=0)
    held, found = [np.inf] * len(runs), np.empty((len(grid), len(ranks)))
    for index, count in enumerate(counts.tolist()):
        for old, new in islice(changes, count):
            del held[bisect_left(held, old)]
            insort(held, new)
        found[index] = [held[rank] for rank in ranks]
    return found
