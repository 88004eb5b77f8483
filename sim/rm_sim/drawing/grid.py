"""The picture of a map from a task file."""

from functools import lru_cache

import pygame

from rm_sim.drawing.canvas import Canvas, cell_pixels, stamp, to_frame
from rm_sim.drawing.icons import icon
from rm_sim.grid import Grid
from rm_sim.rules import COMPASS, Cell, Frame, shifted

_THEMES = {  # Two shades of floor, and the wall.
    'indoors': (('#f3eee4', '#ebe4d6'), '#46506a'),
    'outdoors': (('#a9d18a', '#a0c981'), '#5d6b55'),
}
_WALL = 0.14


def draw_grid(grid: Grid, agent: Cell, shut_doors: list[Cell]) -> Frame:
    pixels = cell_pixels(grid.plan.rows, grid.plan.columns)
    things = [*((cell, 'door') for cell in shut_doors), (agent, 'agent')]
    return to_frame(_background(grid, pixels), [(c, icon(name, pixels)) for c, name in things])


@lru_cache(maxsize=8)
def _background(grid: Grid, pixels: int) -> pygame.Surface:
    plan = grid.plan
    floors, wall = _THEMES[grid.theme]
    canvas = Canvas(plan.rows, plan.columns, pixels, wall)
    for row, column in plan.marks:
        canvas.box(floors[(row + column) % 2], column, row, 1, 1)
    for cell, around in plan.neighbours.items():
        for (down, right), reached in zip(COMPASS, around, strict=True):
            row, column = beyond = shifted(cell, (down, right))
            outside = not (0 <= row < plan.rows and 0 <= column < plan.columns)
            if reached == cell and (outside or beyond in plan.marks):
                x, y = cell[1] + (right > 0) - _WALL / 2, cell[0] + (down > 0) - _WALL / 2
                canvas.box(wall, x, y, abs(down) + _WALL, abs(right) + _WALL)
    surface = canvas.finish()
    things = [(cell, label) for cell, label in grid.labels.items() if label]
    stamp(surface, [(c, icon('+'.join(sorted(s)), pixels, plan.marks[c])) for c, s in things])
    return surface
