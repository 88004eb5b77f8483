"""Pictures of one cell: things on maps, the agent and the car."""

import json
import zlib
from functools import cache, lru_cache
from typing import Any

import pygame

from rm_sim.drawing.canvas import Canvas
from rm_sim.rules import DATA

_BADGES = ('#3b82c4', '#d1495b', '#2a9d8f', '#e08a1e', '#8e5cc7', '#5c8a2e', '#c2559c')


@cache
def _drawings() -> dict[str, list[list[Any]]]:
    """For each name, calls to `Canvas` as [method, *arguments]."""
    return dict(json.loads((DATA / 'icons.json').read_text(encoding='utf-8')))


@lru_cache(maxsize=512)
def icon(name: str, pixels: int, mark: str = '') -> pygame.Surface:
    """The drawing called `name`, or else a badge that bears `mark`."""
    canvas = Canvas(1, 1, pixels)
    badge: list[list[Any]] = [
        [
            'disc',
            _BADGES[zlib.crc32(name.encode(errors='replace')) % len(_BADGES)],
            0.5,
            0.5,
            0.38,
        ],
        ['text', '#ffffff', 0.5, 0.5, 0.75, mark],
    ]
    for method, *arguments in _drawings().get(name, badge):
        getattr(canvas, method)(*arguments)
    return canvas.finish()
