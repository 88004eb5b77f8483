"""The table that sums up a sweep: medians over seeds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.experiments.evaluation import OPTIMAL, RARELY, SUCCESSFUL
from rm_learning.experiments.plots.series import METRICS, TIMINGS, Curve, Series, quartiles

_COLUMNS = {  # key: heading, format
    'runs': ('runs', ','),
    'failed': ('failed', ','),
    'steps': ('steps', ',.0f'),
    'steps_to_optimal': ('steps to optimal', ',.0f'),
    'optimal_runs': ('optimal runs', ','),
    'steps_to_success': ('steps to success', ',.0f'),
    'value': ('final value', '.2f'),
    'success': ('success', '.2f'),
    'reward': ('reward', ',.1f'),
    'states': ('states', 'g'),
    'inference_seconds': ('inference s', '.2f'),
    'seconds': ('CPU s', '.2f'),
}


@dataclass(frozen=True)
class Summary:
    """A row for each world, method and variant; it prints as a Markdown table.

    Attributes:
        rows: Medians over seeds. A figure is None where it is unknown or was never reached.
        picture: The plot, if one was drawn.
    """

    rows: list[dict[str, Any]]
    picture: Path | None = None

    def cells(self) -> list[list[str]]:
        """The headings, and then each row, as text."""
        shown = [key for key in _COLUMNS if any(_has(row, key) for row in self.rows)]
        table = [['world', 'method', *(_COLUMNS[key][0] for key in shown)]]
        for row in self.rows:
            names = row['world'], Series(row['world'], row['method'], row['variant']).label
            table.append([*names, *(_cell(row, key) for key in shown)])
        return table

    def __str__(self) -> str:
        table = [list(map(_escaped, cells)) for cells in self.cells()]
        widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
        table.insert(1, ['-' * (w - 1) + ('-' if i < 2 else ':') for i, w in enumerate(widths)])
        return '\n'.join(_line(cells, widths) for cells in table)


def summarise(series: Series, curves: Sequence[Curve]) -> dict[str, Any]:
    """The row of one series."""
    finished = [curve for curve in curves if curve.points]
    row: dict[str, Any] = {
        **series._asdict(),
        'runs': len(finished),
        'failed': sum(curve.facts.text('status') == 'failed' for curve in curves),
        'steps': _median(max(curve.points) for curve in finished),
    }
    reached = [_optimal_from(curve) for curve in finished if curve.of('value')[0].size]
    row['steps_to_optimal'] = _median(reached)
    row['optimal_runs'] = sum(map(math.isfinite, reached)) if reached else None
    success = quartiles(finished, 'success')
    row['steps_to_success'] = success and _median(
        [_held_from(success[0], success[1][1], SUCCESSFUL)]
    )
    for metric in METRICS:
        row[metric] = _median(_final(curve, metric) for curve in finished)
    for timing in TIMINGS:
        row[timing] = _median(curve.facts.number(timing) for curve in finished)
    return row


def _optimal_from(curve: Curve) -> float:
    """A policy that hardly ever succeeds is not optimal, whatever its value."""
    since, success = _held_from(*curve.of('value')), curve.of('success')
    return max(since, _held_from(*success, RARELY)) if success[0].size else since


def _held_from(steps: Floats, scores: Floats, least: float = OPTIMAL) -> float:
    """The step from which `scores` stay at `least`; infinite if none, to count in a median."""
    held = np.logical_and.accumulate(scores[::-1] >= least).sum()
    return float(steps[-held]) if held else math.inf


def _final(curve: Curve, metric: str) -> float | None:
    """The last value; for reward, which is noisy, the mean over the last tenth of the run."""
    steps, values = curve.of(metric)
    if not len(steps):
        return None
    return float(values[steps >= 0.9 * steps[-1]].mean() if metric == 'reward' else values[-1])


def _median(values: Iterable[float | None]) -> float | None:
    known = [float(value) for value in values if value is not None]
    return middle if known and math.isfinite(middle := median(known)) else None


def _has(row: Mapping[str, Any], key: str) -> bool:
    return bool(row[key]) if key == 'failed' else _cell(row, key) != ''


def _cell(row: Mapping[str, Any], key: str) -> str:
    if row[key] is not None:
        return format(row[key], _COLUMNS[key][1])
    measured = {'steps_to_optimal': 'value', 'steps_to_success': 'success'}.get(key)
    return 'never' if measured and row[measured] is not None else ''


def _escaped(text: str) -> str:
    return ''.join(c if c.isprintable() else '?' for c in text).replace('|', r'\|')


def _line(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = [
        cell.ljust(width) if column < 2 else cell.rjust(width)
        for column, (cell, width) in enumerate(zip(cells, widths, strict=True))
    ]
    return f'| {" | ".join(padded)} |'
