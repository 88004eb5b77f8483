"""The picture of a world that does not draw its own."""

from typing import Any

from rm_sim.drawing.grid import draw_grid
from rm_sim.drawing.roads import draw_roads
from rm_sim.drawing.rooms import draw_rooms
from rm_sim.grid import Grid
from rm_sim.rooms import Rooms
from rm_sim.rules import Frame, Rules
from rm_sim.vehicle import Vehicle


def draw_world(rules: Rules[Any], state: Any) -> Frame | None:
    if isinstance(rules, Grid):
        return draw_grid(rules, rules.observe(state), rules.shut_doors(state))
    if isinstance(rules, Rooms):
        return draw_rooms(rules, state)
    return draw_roads(rules, state) if isinstance(rules, Vehicle) else None
