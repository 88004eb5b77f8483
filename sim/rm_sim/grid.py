"""A walk on a map whose cells carry propositions: the office, the craft world, users' tasks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from rm_learning.machine import Guard, Label, RewardMachine
from rm_sim.floor_plan import FloorPlan
from rm_sim.mess import DetectorNoise, RewardNoise
from rm_sim.rules import Cell, Change, Move, Rules


@dataclass(eq=False, kw_only=True)
class Grid(Rules[Any]):
    """With chance `slip` the agent moves to its left or right instead. A wall keeps it in place.

    A step's label is that of the cell on which it ends.
    """

    plan: FloorPlan
    labels: Mapping[Cell, Label]
    start_cells: list[Cell]
    slip: float
    step_reward: float
    machine: RewardMachine
    flicker: Mapping[str, float] = field(default_factory=dict)
    episode_steps: int
    default_steps: int
    theme: str
    default_gamma: float | None
    doors: Mapping[str, Guard]
    detectors: DetectorNoise
    rewards: RewardNoise
    potential: Mapping[Any, float] = field(default_factory=dict)
    change: Change | None = None
    other_observations: Collection[Any] = ()

    def starts(self) -> list[Move]:
        return [Move(1 / len(self.start_cells), c, self.labels[c]) for c in self.start_cells]

    def moves(self, state: Any, action: int) -> list[Move]:
        around = self.plan.neighbours[state]
        ahead, left, right = around[action], around[action - 1], around[action - 3]
        return [
            Move(1 - self.slip, ahead, self.labels[ahead]),
            Move(self.slip / 2, left, self.labels[left]),
            Move(self.slip / 2, right, self.labels[right]),
        ]

    def shut_doors(self, state: Any) -> list[Cell]:
        return []


class DoorGrid(Grid):
    """A door is a wall until a step's label satisfies its guard, and then open for the episode.

    A state is a cell and the marks of the doors that are open. The agent sees only the cell.
    """

    def starts(self) -> list[Move]:
        return [move._replace(state=(move.state, frozenset())) for move in super().starts()]

    def moves(self, state: tuple[Cell, frozenset[str]], action: int) -> list[Move]:
        here, opened = state
        moves = []
        for move in super().moves(here, action):
            cell = here if self._is_shut(move.state, opened) else move.state
            label = self.labels[cell]
            pressed = {mark for mark, guard in self.doors.items() if guard.holds(label)}
            moves.append(Move(move.chance, (cell, opened | pressed), label))
        return moves

    def observe(self, state: tuple[Cell, frozenset[str]]) -> Cell:
        return state[0]

    def shut_doors(self, state: tuple[Cell, frozenset[str]]) -> list[Cell]:
        return [cell for cell in self.plan.marks if self._is_shut(cell, state[1])]

    def _is_shut(self, cell: Cell, opened: frozenset[str]) -> bool:
        return self.plan.marks[cell] in self.doors and self.plan.marks[cell] not in opened
