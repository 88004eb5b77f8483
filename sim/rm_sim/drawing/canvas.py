"""Smooth shapes, measured in cells."""

from collections.abc import Iterable

import numpy as np
import pygame

from rm_sim.rules import Cell, Frame

FRAME_PIXELS = 480
_LARGEST_CELL = 64
_OVERSAMPLING = 3


def cell_pixels(rows: int, columns: int) -> int:
    """The size of a cell in the picture of a map."""
    return max(2, min(_LARGEST_CELL, FRAME_PIXELS // max(rows, columns)))


class Canvas:
    """A picture drawn too large and then shrunk, which smooths its edges."""

    def __init__(self, rows: int, columns: int, pixels: int, colour: str = '#80808000') -> None:
        self._size = columns * pixels, rows * pixels
        self._unit = unit = pixels * _OVERSAMPLING
        self._surface = pygame.Surface((columns * unit, rows * unit), pygame.SRCALPHA)
        self._surface.fill(colour)

    def box(self, colour: str, x: float, y: float, w: float, h: float, radius: float = 0) -> None:
        corner = round(radius * self._unit)
        pygame.draw.rect(self._surface, colour, self._rect(x, y, w, h), border_radius=corner)

    def disc(self, colour: str, x: float, y: float, radius: float) -> None:
        box = self._rect(x - radius, y - radius, 2 * radius, 2 * radius)
        pygame.draw.ellipse(self._surface, colour, box)

    def polygon(self, colour: str, *xy: float) -> None:
        scaled = [value * self._unit for value in xy]
        pygame.draw.polygon(
            self._surface, colour, list(zip(scaled[::2], scaled[1::2], strict=True))
        )

    def text(self, colour: str, x: float, y: float, height: float, text: str) -> None:
        pygame.font.init()
        font = pygame.font.Font(None, max(4, round(height * self._unit)))
        shown = ''.join(c if c.isprintable() else '?' for c in text)
        if font.size(shown)[0]:
            words = font.render(shown, True, colour)
            self._surface.blit(words, words.get_rect(center=(x * self._unit, y * self._unit)))

    def _rect(self, x: float, y: float, w: float, h: float) -> pygame.Rect:
        left, top, right, bottom = (round(v * self._unit) for v in (x, y, x + w, y + h))
        return pygame.Rect(left, top, right - left, bottom - top)

    def finish(self) -> pygame.Surface:
        return pygame.transform.smoothscale(self._surface, self._size)


def stamp(surface: pygame.Surface, sprites: Iterable[tuple[Cell, pygame.Surface]]) -> None:
    """Put pictures of one cell each in their places."""
    for (row, column), sprite in sprites:
        surface.blit(sprite, (column * sprite.get_width(), row * sprite.get_height()))


def to_frame(background: pygame.Surface, sprites: Iterable[tuple[Cell, pygame.Surface]]) -> Frame:
    """The RGB array of `sprites` over a copy of `background`."""
    stamp(surface := background.copy(), sprites)
    pixels = np.frombuffer(bytearray(pygame.image.tobytes(surface, 'RGB')), np.uint8)
    return pixels.reshape(surface.get_height(), surface.get_width(), 3)
