"""Draw a machine from Graphviz's positions, so that any of its states can be lit at once."""

from typing import Any

import numpy as np
import pygame

from rm_learning.machine import RewardMachine
from rm_learning.machine.formats.dot_format import MAX_LAYERED_EDGES, layout, unescaped
from rm_learning.view import style

_MAX_STATES = 60
_OVERSAMPLING = 2
_MAX_SCALE = 1.4
_POINTS_PER_INCH = 72
_T = np.linspace(0, 1, 12)[:, None]
_BEZIER = np.hstack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3])


class Diagram:
    """A machine's picture, fitted into `size`."""

    def __init__(self, machine: RewardMachine, size: tuple[int, int]) -> None:
        self.machine, self.size = machine, size
        self._nodes: dict[str, tuple[pygame.Vector2, float]] = {}
        large = pygame.Surface((size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING))
        large.fill(style.PANEL)
        if len(machine) <= _MAX_STATES and len(machine.edges) <= MAX_LAYERED_EDGES:
            self._draw_graph(large, layout(machine))
        self._picture = pygame.transform.smoothscale(large, size)

    def draw(self, surface: pygame.Surface, state: int) -> None:
        """Fill `surface` with the picture, lighting `state`."""
        surface.blit(self._picture, (0, 0))
        if node := self._nodes.get(str(state)):
            centre, radius = node[0] / _OVERSAMPLING, node[1] / _OVERSAMPLING
            pygame.draw.circle(surface, style.LIT, centre, radius + 1)
            pygame.draw.circle(surface, style.LIT, centre, radius + 5, 1)
            style.write(surface, str(state), 1.3 * radius, style.BACKGROUND, center=(*centre,))
        else:
            text = f'in state {state}; too large to draw'
            style.write(surface, text, 24, style.LIT, center=surface.get_rect().center)

    def _draw_graph(self, surface: pygame.Surface, graph: Any) -> None:
        _, _, width, height = map(float, graph.graph_attr['bb'].split(','))
        room = pygame.Vector2(surface.get_size())
        scale = min(room.x / (width + 12), room.y / (height + 12), _MAX_SCALE * _OVERSAMPLING)

        def point(text: str) -> pygame.Vector2:
            x, y = map(float, text.split(',')[-2:])
            return room / 2 + scale * pygame.Vector2(x - width / 2, height / 2 - y)

        for edge in graph.edges():
            caption = unescaped(edge.attr['label'])
            colour = _colour_of(edge.attr['color'])
            _arrow(surface, colour, [point(text) for text in edge.attr['pos'].split()], scale)
            if caption:
                ink = style.INK if colour == style.MUTED else colour
                style.write(surface, caption, 15 * scale, ink, center=(*point(edge.attr['lp']),))
        for node in graph.nodes():
            centre = point(node.attr['pos'])
            radius = float(node.attr['width']) * _POINTS_PER_INCH * scale / 2
            pygame.draw.circle(surface, style.MUTED, centre, radius)
            if node != 'start':
                pygame.draw.circle(surface, style.RULE, centre, radius - 1.5 * scale)
                size = (20 if node == 'end' else 23) * scale
                style.write(surface, str(node), size, style.INK, center=(*centre,))
                self._nodes[str(node)] = centre, radius


def _colour_of(printed: str | None) -> str:
    """The colour on the dark panel of an edge that is green, red or grey on paper."""
    red, green, _, _ = pygame.Color(printed or 'black')
    return style.GAIN if green > red else style.LOSS if red > green else style.MUTED


def _arrow(
    surface: pygame.Surface, colour: str, points: list[pygame.Vector2], scale: float
) -> None:
    """Graphviz gives the tip, then the control points of a chain of cubic curves."""
    tip, *controls = points
    for first in range(0, len(controls) - 3, 3):
        curve = _BEZIER @ np.array(controls[first : first + 4])
        pygame.draw.lines(surface, colour, False, curve.tolist(), max(2, round(1.4 * scale)))
    across = 0.4 * (tip - controls[-1]).rotate(90)
    pygame.draw.polygon(surface, colour, [tip, controls[-1] + across, controls[-1] - across])
