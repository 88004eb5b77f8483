"""The picture of the LRM rooms, with all that the agent cannot see dimmed."""

from functools import lru_cache

import pygame

from rm_sim.drawing.canvas import Canvas, cell_pixels, to_frame
from rm_sim.drawing.icons import icon
from rm_sim.rooms import Rooms, Scene
from rm_sim.rules import Frame

_ROWS, _COLUMNS = 17, 15
_PIXELS = cell_pixels(_ROWS, _COLUMNS)
_WALL = '#232838'
_FLOORS = {'north': '#f6c9c0', 'hall': '#ece7dc', 'south': '#bfd9f5', 'east': '#f7e6a8'}
_DIMMING = 160


def draw_rooms(world: Rooms, scene: Scene) -> Frame:
    shadow = pygame.Surface((_PIXELS, _PIXELS))
    shadow.fill(_WALL)
    shadow.set_alpha(_DIMMING)
    held = [(scene.cell, 'held key')] * scene.has_key
    things = [*world.fixtures, *scene.things, (scene.cell, 'agent'), *held]
    unseen = [cell for cell, room in world.room.items() if room != world.room[scene.cell]]
    sprites = [(cell, icon(name.replace('sign_', 'on_'), _PIXELS)) for cell, name in things]
    return to_frame(_background(world), sprites + [(cell, shadow) for cell in unseen])


@lru_cache(maxsize=4)
def _background(world: Rooms) -> pygame.Surface:
    canvas = Canvas(_ROWS, _COLUMNS, _PIXELS, _WALL)
    for (row, column), room in world.room.items():
        if (row, column) not in world.walls:
            canvas.box(_FLOORS[room], column + 0.02, row + 0.02, 0.96, 0.96, 0.08)
    return canvas.finish()
