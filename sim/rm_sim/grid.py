"""A walk on a map whose cells carry propositions: the office, the craft world, users' tasks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rm_learning.machine import Label, RewardMachine
from rm_sim.floor_plan import FloorPlan
from rm_sim.rules import Cell, Frame, Move, Rules


@dataclass(eq=False, kw_only=True)
class Grid(Rules[Cell]):
    """With chance `slip` the agent moves to its left or right instead. A wall keeps it in place.

    A step's label is that of the cell on which it ends.
    """

    plan: FloorPlan
    labels: Mapping[Cell, Label]
    start_cells: list[Cell]
    slip: float
    machine: RewardMachine
    flicker: Mapping[str, float] = field(default_factory=dict)
    episode_steps: int
    default_steps: int
    theme: str

    def starts(self) -> list[Move]:
        return [Move(1 / len(self.start_cells), c, self.labels[c]) for c in self.start_cells]

    def moves(self, state: Cell, action: int) -> list[Move]:
        around = self.plan.neighbours[state]
        ahead, left, right = around[action], around[action - 1], around[action - 3]
        return [
            Move(1 - self.slip, ahead, self.labels[ahead]),
            Move(self.slip / 2, left, self.labels[left]),
            Move(self.slip / 2, right, self.labels[right]),
        ]

    def draw(self, state: Cell) -> Frame:
        from rm_sim.drawing.grid import draw_grid

        return draw_grid(self, state)
