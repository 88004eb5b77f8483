"""Draw median curves with their quartiles, a panel for each world."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.errors import InputError
from rm_learning.experiments.plots.series import METRICS, Series
from rm_learning.files import replacing

with warnings.catch_warnings():
    # The 3-D axes of Ubuntu's matplotlib hide those of a newer one in a venv.
    warnings.filterwarnings('ignore', 'Unable to import Axes3D')
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

MAX_WORLDS = 48
MAX_LINES = 32

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ('#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#555555', '#8c6d31')
_DASHES = ('-', '--', ':', '-.')
_NO_DATES = {'.png': {}, '.svg': {'Date': None}, '.pdf': {'CreationDate': None}}
_MAX_CHARACTERS = 48
_MAX_POINTS = 10_000
_STYLE = {
    'text.parse_math': False,
    'text.usetex': False,
    'font.size': 10,
    'axes.titlesize': 11,
    'axes.spines.top': False,
    'axes.spines.right': False,
    'axes.grid': True,
    'grid.color': '#e8e8e8',
    'svg.fonttype': 'none',
    'svg.hashsalt': 'rm_learning',
}

Lines = Mapping[Series, tuple[Floats, Floats]]


def draw(lines: Lines, metric: str, path: Path, title: str | None, log: bool | None) -> None:
    """Write the picture. By default, steps are on a log scale if runs differ much in length."""
    if (suffix := path.suffix.lower()) not in _NO_DATES:
        raise InputError(f'{path}: the name must end in .png, .svg or .pdf')
    worlds = list(dict.fromkeys(series.world for series in lines))
    labels = list(dict.fromkeys(series.label for series in lines))
    if len(worlds) > MAX_WORLDS or len(labels) > MAX_LINES:
        raise InputError(
            f'a plot holds at most {MAX_WORLDS} worlds and {MAX_LINES} lines, found '
            f'{len(worlds)} and {len(labels)}: choose some with --world and --method'
        )
    if log is None:
        log = any(_lengths_differ(lines, world) for world in worlds)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), replacing(path) as scratch:  # type: ignore[arg-type]
        warnings.filterwarnings('ignore', 'Glyph .* missing from')
        figure, panels = _layout(len(worlds), labels)
        for panel, world in zip(panels, worlds, strict=True):
            for series in reversed([series for series in lines if series.world == world]):
                _draw_line(panel, *lines[series], labels.index(series.label))
            _dress(panel, world, metric, log)
        if title:
            # Matplotlib's own wrapping reads what is between dollar signs as a formula.
            words, across = ' '.join(str(title).split()), int(9 * figure.get_figwidth())
            figure.suptitle(textwrap.fill(_shown(words, 240), across))
        figure.savefig(scratch, dpi=130, metadata=_NO_DATES[suffix])


def _lengths_differ(lines: Lines, world: str) -> bool:
    lengths = [steps[-1] for series, (steps, _) in lines.items() if series.world == world]
    return bool(max(lengths) > 8 * min(lengths))


def _layout(count: int, labels: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels and the legend below them."""
    rows = math.ceil(count / 4)
    columns = math.ceil(count / rows)
    width, names = max(6.4, 3.3 * columns), [_shown(label) for label in labels]
    across = min(len(names), max(1, int(width / (0.7 + 0.085 * max(map(len, names))))))
    height = (3.6 if count == 1 else 2.8 * rows) + 0.25 * math.ceil(len(names) / across)
    figure = Figure((width, height), layout='constrained')
    handles = [Line2D([], [], **_pen(index)) for index in range(len(names))]
    legend = figure.legend(
        handles, ['-'] * len(names), loc='outside lower center', ncols=across, frameon=False
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # A legend given a name that starts with _ would leave it out.
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _pen(index: int) -> dict[str, Any]:
    dashes, colour = divmod(index, len(_COLOURS))
    return {'color': _COLOURS[colour], 'linestyle': _DASHES[dashes], 'linewidth': 1.7}


def _draw_line(panel: Axes, steps: Floats, quartiles: Floats, index: int) -> None:
    if len(steps) > _MAX_POINTS:  # Spread for a linear scale and a log scale alike.
        spreads = [
            spread(1, len(steps), _MAX_POINTS // 2) for spread in (np.linspace, np.geomspace)
        ]
        kept = np.unique(np.round(spreads).astype(int)) - 1
        steps, quartiles = steps[kept], quartiles[:, kept]
    low, middle, high = quartiles
    panel.fill_between(steps, low, high, color=_pen(index)['color'], alpha=0.18, linewidth=0)
    panel.plot(steps, middle, marker='o' if len(steps) == 1 else '', **_pen(index))


def _dress(panel: Axes, world: str, metric: str, log: bool) -> None:
    panel.set(title=_shown(world, 36), xlabel='training steps')
    if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        panel.set_ylabel(METRICS[metric])
    if log:
        panel.set_xscale('log')
    else:
        panel.set_xlim(left=0)
        panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    panel.xaxis.set_major_formatter(EngFormatter(sep='', usetex=False, useMathText=False))
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.set_axisbelow(True)
    if metric in ('value', 'success'):
        low, high = panel.dataLim.intervaly
        panel.set_ylim(min(low, 0) - 0.04, max(high, 1) + 0.04)


def _shown(text: str, limit: int = _MAX_CHARACTERS) -> str:
    """Printable, and shortened in the middle, since names tend to differ at their ends."""
    text = ''.join(c if c.isprintable() else '?' for c in text)
    return text if len(text) <= limit else f'{text[: limit // 3]}…{text[-limit * 2 // 3 :]}'
