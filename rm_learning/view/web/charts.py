"""Curves as the page's charts take them: a few hundred points on one shared axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rm_learning.view.web.content import Chart, Episode, Line

MAX_POINTS = 500
_WINDOWS = 20


def chart_document(chart: Chart) -> dict[str, Any]:
    """Between its points a curve keeps its last value. Thinning keeps each curve's own scale."""
    every = np.unique(np.concatenate([line.x for line in chart.lines]))
    share = max(MAX_POINTS // len(chart.lines), 50)
    own = [np.take(x, np.linspace(0, len(x) - 1, share).astype(int)) for _, x, *_ in chart.lines]
    grid = every if len(every) <= MAX_POINTS else np.unique(np.concatenate(own))

    def column(x: Sequence[float], y: Sequence[float]) -> list[float | None]:
        values = np.take(y, np.searchsorted(x, grid, side='right') - 1)
        known = (grid >= x[0]) & (grid <= x[-1]) & np.isfinite(values)
        return [float(f'{v:.5g}') if k else None for v, k in zip(values, known, strict=True)]

    thinned = f'Thinned to {len(grid):,} of {len(every):,} points.'
    return {
        **chart._asdict(),
        'note': thinned * (len(grid) < len(every)),
        'x': grid.tolist(),
        'lines': [
            {'name': name, 'y': column(x, y), 'band': [column(x, edge) for edge in band]}
            for name, x, y, band in chart.lines
        ],
    }


def episode_charts(episodes: Sequence[Episode]) -> list[Chart]:
    """How episodes went, one after another, as running means."""
    window = max(1, len(episodes) // _WINDOWS)
    measures: dict[str, list[Any]] = {
        'share of successes': [episode.outcome for episode in episodes],
        'reward an episode': [episode.reward for episode in episodes],
        'steps an episode': [len(episode.trace) for episode in episodes],
    }
    charts = []
    for measure, values in measures.items():
        numbers = np.array(values, float)
        if len(known := np.flatnonzero(~np.isnan(numbers))) > window:
            sums = np.r_[0, numbers[known].cumsum()]
            means = (sums[window:] - sums[:-window]) / window
            name = f'mean of the last {window:,}' if window > 1 else 'value'
            line = Line(name, (known[window - 1 :] + 1).tolist(), means.tolist())
            charts.append(Chart(measure, 'episode', [line]))
    return charts
