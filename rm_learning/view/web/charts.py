"""Curves as the page's charts take them: a few hundred points on one shared axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rm_learning.view.web.content import Chart, Episode, Line

MAX_POINTS = 500
_WINDOWS, _WINDOW = 20, 5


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


def smoothed(line: Line) -> Line:
    """Its running mean, unless it has only a few points."""
    if len(line.y) <= _WINDOWS:
        return line
    window, sums = max(_WINDOW, len(line.y) // _WINDOWS), np.r_[0, np.cumsum(line.y)]
    means = (sums[window:] - sums[:-window]) / window
    return Line(f'mean of the last {window:,}', line.x[window - 1 :], means.tolist())


def episode_charts(episodes: Sequence[Episode]) -> list[Chart]:
    """How the episodes that are over went, one after another. No curve is drawn twice."""
    over = [episode for episode in episodes if not episode.under_way]
    measures: dict[str, list[Any]] = {
        'share of successes': [episode.outcome for episode in over],
        'reward an episode': [episode.reward for episode in over],
        'steps an episode': [len(episode.trace) for episode in over],
    }
    charts: list[Chart] = []
    for measure, values in measures.items():
        known = {at: float(value) for at, value in enumerate(values, 1) if value is not None}
        lines = [smoothed(Line('value', list(known), list(known.values())))]
        if len(known) > 1 and all(lines != chart.lines for chart in charts):
            charts.append(Chart(measure, 'episode', lines))
    return charts
