"""A picture of when each proposition held, with rewards and the ends of episodes."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import cycle, takewhile
from typing import Any

import numpy as np

from rm_learning.labeling.bags.preview import Preview
from rm_learning.labeling.detector_file import SECOND

WIDTH, ROW, CHARACTER, MARGIN = 900, 20, 7.5, 16
MAX_NAME = 40
MAX_PANELS = 6
MAX_HEIGHT = 2000
LANE, TICK = 3, 10
_BLUE, _GREEN, _RED, _AMBER, _PALE = '#2563a8', '#1a7f37', '#c62828', '#d97706', '#eef2f7'
_COLOURS = _BLUE, '#e69f00', '#009e73', '#cc79a7', '#56b4e9', '#d55e00', '#7b4fb5', '#8c6d31'
_SIGNS = {
    'reward arrived': '▽',
    'reward > 0': '▲',
    'reward < 0': '▼',
    'success': '✓',
    'failure': '✗',
}


def draw_timeline(previews: Sequence[Preview]) -> str:
    """An SVG document: a panel for each of a few bags, or a line for each of many.

    Its size does not grow with their length, and bags that do not fit are left out, with a note.
    """
    lanes = sum(len(preview.names) + len(_SIGNS) for preview in previews)
    many = len(previews) > MAX_PANELS or (len(previews) > 1 and lanes * ROW > MAX_HEIGHT)
    rows = [name for preview in previews for name in preview.names] + list(_SIGNS)
    longest = max(map(len, _titles(previews) if many else rows), default=0)
    left = MARGIN + CHARACTER * min(MAX_NAME, longest)
    shapes, height = (_overview if many else _panels)(previews)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + WIDTH + 2 * MARGIN}" '
        f'height="{height}" font-family="Helvetica, Arial, DejaVu Sans, sans-serif" '
        'font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n'
        f'<g transform="translate({left})">\n' + '\n'.join(shapes) + '\n</g>\n</svg>\n'
    )


def _moments(preview: Preview) -> list[tuple[str, str, Any]]:
    """The rows of what happens in an instant, as spells of no length."""
    rows = (
        ('reward arrived', _AMBER, preview.arrivals),
        ('reward > 0', _GREEN, [time for time, reward in preview.rewards if reward > 0]),
        ('reward < 0', _RED, [time for time, reward in preview.rewards if reward < 0]),
        ('success', _GREEN, [time for time, success in preview.verdicts if success]),
        ('failure', _RED, [time for time, success in preview.verdicts if not success]),
        ('episode end', 'black', preview.endings),
    )
    return [(name, colour, np.column_stack([t, t])) for name, colour, t in rows if t]


def _panels(previews: Sequence[Preview]) -> tuple[list[str], int]:
    shapes, top = [], 0
    for preview in previews:
        duration = max(preview.end - preview.start, 1)
        shapes.append(
            f'<text y="{top + ROW}" font-weight="bold">{_text(preview.name[-120:])}</text>'
        )
        top += ROW * 3 // 2
        held = [(name, _BLUE, preview.spells(name)) for name in preview.names]
        for name, colour, spells in held + _moments(preview):
            shapes += _title(name[:MAX_NAME], top + 12), _box(0, WIDTH, top, ROW - 4, _PALE)
            bars = _bars((spells - preview.start) / duration)
            shapes += (_box(x, end, top, ROW - 4, colour) for x, end in bars)
            top += ROW
        shapes += _axis(duration, top)
        top += ROW * 3 // 2
    return shapes, top


def _overview(previews: Sequence[Preview]) -> tuple[list[str], int]:
    """Each proposition has a colour and a lane of its own in every bag's line."""
    names = list(dict.fromkeys(name for preview in previews for name in preview.names))
    colours = dict(zip(names, cycle(_COLOURS), strict=False))
    signs = {name: c for each in previews for name, c, _ in _moments(each) if name in _SIGNS}
    keys = [('■', *each) for each in colours.items()] + [
        (_SIGNS[n], n, c) for n, c in signs.items()
    ]
    shapes, top = _legend(keys)
    duration = max(*(preview.end - preview.start for preview in previews), 1)
    height = max(LANE * len(names), 12)
    lane = height // max(len(names), 1)
    for index, (preview, title) in enumerate(zip(previews, _titles(previews), strict=True)):
        if index and top + height + 5 * ROW > MAX_HEIGHT:
            more = f'{len(previews) - index:,} more bags: `rm-learning report` shows them all'
            shapes += [*_axis(duration, top + 4), f'<text y="{top + 2 * ROW}">{more}</text>']
            return shapes, top + 3 * ROW
        if not index % 25:
            shapes += _axis(duration, top)
            top += ROW
        baseline = top + height // 2 + 4
        width = round(max(preview.end - preview.start, 0) / duration * WIDTH)
        shapes += _title(title[-MAX_NAME:], baseline), _box(0, width, top, height, _PALE)
        for row, (name, colour) in enumerate(colours.items()):
            bars = _bars((preview.spells(name) - preview.start) / duration)
            y = top + row * lane
            tick = min(y, top + height - TICK), TICK  # A moment in a thin lane would be lost.
            for x, end in bars:
                shapes.append(
                    _box(
                        x,
                        max(end, x + 6),
                        *(tick if end < x + 6 and lane < TICK else (y, lane)),
                        colour,
                    )
                )
        for name, colour, moments in _moments(preview):
            for x, _ in _bars((moments - preview.start) / duration):
                if name in _SIGNS:
                    at = f'x="{x + 9 * (name in ("success", "failure"))}" y="{baseline}"'
                    shapes.append(
                        f'<text {at} text-anchor="middle" fill="{colour}">{_SIGNS[name]}</text>'
                    )
                else:
                    shapes.append(_box(x, x + 1, top, height, colour))
        top += height + 3
    return [*shapes, *_axis(duration, top + 4)], top + 2 * ROW


def _titles(previews: Sequence[Preview]) -> list[str]:
    """The bags' names, without the folders that they all share."""
    paths = [preview.name.split('/') for preview in previews]
    levels = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ['/'.join(path[shared:]) for path in paths]


def _legend(keys: Sequence[tuple[str, str, str]]) -> tuple[list[str], int]:
    shapes, x, y = [], 0.0, ROW
    for sign, name, colour in keys:
        width = CHARACTER * (min(len(name), MAX_NAME) + 4)
        if x + width > WIDTH:
            x, y = 0, y + ROW
        mark = f'<tspan fill="{colour}">{sign}</tspan>'
        shapes.append(f'<text x="{x}" y="{y}">{mark} {_text(name[:MAX_NAME])}</text>')
        x += width
    return shapes, y + ROW


def _title(name: str, y: int) -> str:
    return f'<text x="-6" y="{y}" text-anchor="end">{_text(name)}</text>'


def _box(x: int, end: int, y: int, height: int, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{end - x}" height="{height}" fill="{colour}"/>'


def _axis(duration: int, top: int) -> Iterator[str]:
    seconds = duration / SECOND
    decade = 10 ** np.floor(np.log10(seconds / 10))
    spacing = next(
        decade * factor for factor in (1, 2, 5, 10, 20) if seconds / decade <= 10 * factor
    )
    for tick in np.arange(0, seconds, spacing):
        x = round(tick / seconds * WIDTH)
        yield f'<path d="M{x} {top - 4}v5" stroke="black"/>'
        yield f'<text x="{x}" y="{top + 13}" text-anchor="middle">{tick:g} s</text>'


def _bars(spells: Any) -> Any:
    """Pixel ranges for spells given as shares of the width. The shortest is still visible."""
    pixels = np.clip(spells * WIDTH, 0, WIDTH - 2).astype(int)
    depth = np.bincount(pixels[:, 0], minlength=WIDTH + 1)
    depth -= np.bincount(pixels.max(axis=1) + 2, minlength=WIDTH + 1)
    return np.flatnonzero(np.diff(depth.cumsum() > 0, prepend=False)).reshape(-1, 2)


def _text(text: str) -> str:
    return escape(''.join(each if each.isprintable() else '\ufffd' for each in text))
