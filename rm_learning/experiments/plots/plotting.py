"""Plot and sum up finished runs, without training."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.plots.series import METRICS, Curve, Series, quartiles, read_series
from rm_learning.experiments.plots.summary import Summary, summarise
from rm_learning.files import PathLike, composed


def plot(
    sources: PathLike | Sequence[PathLike],
    out: PathLike | Literal[False] | None = None,
    *,
    metric: str | None = None,
    worlds: Sequence[str] = (),
    methods: Sequence[str] = (),
    title: str | None = None,
    log: bool | None = None,
) -> Summary:
    """Draw the median and quartiles over seeds, and return the summary table.

    Args:
        sources: Sweep folders, run folders, or CSV files with the columns of `curves.csv`.
        out: A .png, .svg or .pdf file; by default `METRIC.png` in or beside a lone source, and
            else in the current folder. False draws nothing.
        metric: value, success, reward or states; by default the first that all the runs have.
        worlds: Show only these.
        methods: Show only these.
        title: A heading for the picture.
        log: Whether steps are on a log scale; by default, if the runs differ much in length.
    """
    paths = [*map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources)]
    if metric is not None and metric not in METRICS:
        raise InputError(f'unknown metric {metric!r}; {suggest(metric, METRICS)}')
    found = _only('method', methods, _only('world', worlds, read_series(paths)))
    rows = [summarise(series, curves) for series, curves in found.items()]
    if out is False:
        return Summary(rows)
    filled = [row for row in rows if row['runs']]
    metric = metric or max(METRICS, key=lambda m: sum(row[m] is not None for row in filled))
    lines = {series: line for series in found if (line := quartiles(found[series], metric))}
    if not lines:
        raise InputError(f'{", ".join(map(str, paths))}: no finished run has a {metric}')
    from rm_learning.experiments.plots.figure import draw  # matplotlib is slow to import.

    home = Path(paths[0] if len(paths) == 1 else '.').expanduser()
    picture = Path(out or (home if home.is_dir() else home.parent) / f'{metric}.png')
    draw(lines, metric, picture, title, log)
    return Summary(rows, picture)


def _only(
    column: str, names: Sequence[str], found: dict[Series, list[Curve]]
) -> dict[Series, list[Curve]]:
    names = list(map(composed, [names] if isinstance(names, str) else names))
    known = {getattr(series, column) for series in found}
    for name in names:
        if name not in known:
            raise InputError(f'no run has the {column} {name!r}; {suggest(name, known)}')
    return {s: found[s] for s in found if not names or getattr(s, column) in names}
