"""Compose the view's picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pygame
from numpy.typing import NDArray

from rm_learning.machine import RewardMachine
from rm_learning.machine.formats.display import describe
from rm_learning.view import style
from rm_learning.view.diagram import Diagram

Picture = NDArray[np.uint8]

SIZE = (1040, 544)
_MARGIN, _TOP, _WORLD_SIDE, _CURVE_HEIGHT, _HEADING = 14, 50, 480, 160, 30


class Dashboard:
    """The world on the left; the machine above the curve of `steps` steps on the right."""

    def __init__(self, title: str, steps: int) -> None:
        self._title = title if len(title) <= 45 else f'{title[:20]}...{title[-22:]}'
        self._steps = max(steps, 1)
        self._surface = pygame.Surface(SIZE)
        self._diagram: Diagram | None = None

    def draw(
        self,
        frame: Any,
        machine: RewardMachine,
        machine_state: int,
        status: str,
        curve: Sequence[tuple[int, float]],
        curve_name: str,
    ) -> Picture:
        surface, left, right = self._surface, _MARGIN, SIZE[0] - _MARGIN
        surface.fill(style.BACKGROUND)
        style.write(surface, self._title, 30, style.INK, midleft=(left, _TOP / 2))
        style.write(surface, status, 24, style.MUTED, midright=(right, _TOP / 2))
        if frame is not None:
            _draw_frame(surface.subsurface(left, _TOP, _WORLD_SIDE, _WORLD_SIDE), frame)
            left += _WORLD_SIDE + _MARGIN
        upper = pygame.Rect(left, _TOP, right - left, _WORLD_SIDE - _CURVE_HEIGHT - _MARGIN)
        lower = pygame.Rect(left, upper.bottom + _MARGIN, upper.width, _CURVE_HEIGHT)
        panel = self._panel(upper, f'reward machine: {describe(machine)}')
        diagram = self._diagram
        if diagram is None or (diagram.machine, diagram.size) != (machine, panel.get_size()):
            diagram = self._diagram = Diagram(machine, panel.get_size())
        diagram.draw(panel, machine_state)
        _draw_curve(self._panel(lower, curve_name), curve, self._steps)
        pixels = bytearray(pygame.image.tobytes(surface, 'RGB'))
        return np.frombuffer(pixels, np.uint8).reshape(SIZE[1], SIZE[0], 3)

    def _panel(self, box: pygame.Rect, heading: str) -> pygame.Surface:
        """Draw an empty panel, and give the part of it below the heading."""
        pygame.draw.rect(self._surface, style.PANEL, box, border_radius=8)
        style.write(self._surface, heading, 20, style.MUTED, topleft=(box.x + 12, box.y + 10))
        inside = box.x + 8, box.y + _HEADING, box.width - 16, box.height - _HEADING - 6
        return self._surface.subsurface(inside)


def _draw_frame(surface: pygame.Surface, frame: Any) -> None:
    pixels = np.atleast_3d(np.asarray(frame, np.uint8))[:, :, :3]
    height, width, _ = pixels.shape
    rgb = np.broadcast_to(pixels, (height, width, 3)).tobytes()
    image = pygame.image.frombuffer(rgb, (width, height), 'RGB')
    scale = _WORLD_SIDE / max(width, height)
    if not 1 <= scale < 1.1:  # A near fit stays sharp.
        resize = pygame.transform.scale if scale > 3 else pygame.transform.smoothscale
        image = resize(image, (math.ceil(width * scale), math.ceil(height * scale)))
    surface.blit(image, image.get_rect(center=surface.get_rect().center))


def _draw_curve(surface: pygame.Surface, curve: Sequence[tuple[int, float]], steps: int) -> None:
    box = pygame.Rect(48, 10, surface.get_width() - 58, surface.get_height() - 30)
    points = np.array(curve, float).reshape(-1, 2)
    points = points[np.isfinite(points[:, 1])]
    low, high = points[:, 1].min(initial=0), points[:, 1].max(initial=1)
    for y, value in (box.bottom, low), (box.centery, (low + high) / 2), (box.top, high):
        pygame.draw.line(surface, style.RULE, (box.left, y), (box.right, y))
        style.write(surface, f'{value:.3g}', 18, style.MUTED, midright=(box.left - 6, y))
    style.write(surface, '0', 18, style.MUTED, topleft=(box.left, box.bottom + 6))
    style.write(surface, f'{steps:,} steps', 18, style.MUTED, topright=(box.right, box.bottom + 6))
    xs = box.left + box.width * np.minimum(points[:, 0] / steps, 1)
    ys = box.bottom - box.height * (points[:, 1] - low) / (high - low)
    if line := np.column_stack([xs, ys]).tolist():
        pygame.draw.lines(surface, style.GAIN, False, [line[0], *line], 2)
        pygame.draw.circle(surface, style.GAIN, line[-1], 4)
