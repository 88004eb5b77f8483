"""A picture of when each proposition held, with rewards and the ends of episodes."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import numpy as np

from rm_learning.labeling.bags.preview import Preview
from rm_learning.labeling.detector_file import SECOND

WIDTH, ROW, CHARACTER, MARGIN = 900, 20, 7.5, 16
MAX_NAME = 40
_BLUE, _GREEN, _RED, _PALE = '#2563a8', '#1a7f37', '#c62828', '#eef2f7'


def draw_timeline(previews: Sequence[Preview]) -> str:
    """An SVG document with a panel for each bag. Its size does not grow with their length."""
    longest = max((len(name) for preview in previews for name in preview.names), default=0)
    left = MARGIN + CHARACTER * min(MAX_NAME, max(longest, len('episode end')))
    panels, top = [], 0
    for preview in previews:
        rows = _rows(preview)
        shapes = '\n'.join(_panel(preview, rows))
        panels.append(f'<g transform="translate({left} {top})">\n{shapes}\n</g>')
        top += (len(rows) + 3) * ROW
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + WIDTH + 2 * MARGIN}" '
        f'height="{top}" font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + '\n'.join(panels) + '\n</svg>\n'
    )


def _rows(preview: Preview) -> list[tuple[str, str, Any]]:
    rows = [(name, _BLUE, preview.spells(name)) for name in preview.names]
    for name, colour, times in (
        ('reward > 0', _GREEN, [time for time, reward in preview.rewards if reward > 0]),
        ('reward < 0', _RED, [time for time, reward in preview.rewards if reward < 0]),
        ('episode end', 'black', preview.endings),
    ):
        if times:
            rows.append((name, colour, np.column_stack([times, times])))
    return rows


def _panel(preview: Preview, rows: Sequence[tuple[str, str, Any]]) -> Iterator[str]:
    duration = max(preview.end - preview.start, 1)
    yield f'<text y="{ROW}" font-weight="bold">{_text(preview.name[-120:])}</text>'
    top = ROW * 3 // 2
    for name, colour, spells in rows:
        yield f'<text x="-6" y="{top + 12}" text-anchor="end">{_text(name[:MAX_NAME])}</text>'
        yield f'<rect y="{top}" width="{WIDTH}" height="{ROW - 4}" fill="{_PALE}"/>'
        for x, end in _bars((spells - preview.start) / duration):
            yield f'<rect x="{x}" y="{top}" width="{end - x}" height="{ROW - 4}" fill="{colour}"/>'
        top += ROW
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
