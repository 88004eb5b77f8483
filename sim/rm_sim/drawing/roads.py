"""The picture of the vehicle's town."""

from functools import lru_cache

import pygame

from rm_sim.drawing.canvas import Canvas, cell_pixels, stamp, to_frame
from rm_sim.drawing.icons import icon
from rm_sim.rules import COMPASS, Cell, Frame, shifted
from rm_sim.vehicle import HEADINGS, JUNCTION, Vehicle

_SIDE = 11
_PIXELS = cell_pixels(_SIDE, _SIDE)
_GRASS, _KERB, _ASPHALT = '#8fc477', '#d5d6cd', '#4a4f5a'
_WHITE, _YELLOW = '#f2f2ee', '#f4c542'
_SCENERY = {
    'house': [(0, 0), (0, 5), (5, 0), (4, 5), (6, 5), (5, 10), (10, 5), (10, 9), (0, 10)],
    'wood': [(1, 0), (0, 4), (1, 5), (5, 4), (5, 6), (4, 10), (6, 0), (10, 0), (9, 5), (10, 10)],
}


def draw_roads(world: Vehicle, car: Cell) -> Frame:
    return to_frame(_background(world), [(car, _turned('car', HEADINGS[world.plan[car]]))])


def _turned(name: str, heading: Cell) -> pygame.Surface:
    """An icon that is drawn for a lane heading up, turned to `heading`."""
    return pygame.transform.rotate(icon(name, _PIXELS), -90 * COMPASS.index(heading))


@lru_cache(maxsize=2)
def _background(world: Vehicle) -> pygame.Surface:
    canvas = Canvas(_SIDE, _SIDE, _PIXELS, _GRASS)
    for colour, margin in (_KERB, 0.1), (_ASPHALT, 0):
        for row, column in world.plan:
            canvas.box(colour, column - margin, row - margin, 1 + 2 * margin, 1 + 2 * margin)
    sprites = [(cell, icon(name, _PIXELS)) for name, cells in _SCENERY.items() for cell in cells]
    for (row, column), mark in world.plan.items():
        if mark in '>AB':  # Priority roads have a solid yellow centre line.
            canvas.box(_YELLOW, column, row - 0.035, 1, 0.07)
        elif mark == '^':
            canvas.box(_WHITE, column - 0.025, row + 0.25, 0.05, 0.5)
        if mark in 'AB':
            sprites.append(((row, column), icon(f'place {mark}', _PIXELS)))
        elif mark != JUNCTION:
            heading = HEADINGS[mark]
            gives_way = heading[0] and world.plan.get(shifted((row, column), heading)) == JUNCTION
            sprites.append(((row, column), _turned('stop line' if gives_way else 'lane', heading)))
            if gives_way:
                sprites.append(((row, column - heading[0]), icon('stop sign', _PIXELS)))
    stamp(surface := canvas.finish(), sprites)
    return surface
