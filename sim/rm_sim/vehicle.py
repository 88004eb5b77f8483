"""The autonomous vehicle of the JIRP paper: reach B, stopping once where a road gives way."""

from collections.abc import Iterator

from rm_learning.machine import EMPTY, RewardMachine
from rm_sim import EPISODE_STEPS
from rm_sim.rules import COMPASS, DATA, Cell, Move, Rules, read_plan, shifted

HEADINGS = {**dict(zip('^>v<', COMPASS, strict=True)), 'A': (0, 1), 'B': (0, 1)}
JUNCTION = '+'
STRAIGHT, LEFT, RIGHT, STAY = range(4)


class Vehicle(Rules[Cell]):
    """The car is always in a lane; it crosses a junction in one step.

    Propositions: `j`, the step began at a junction; `sp`, the car stopped there; `pr`, it is then
    on a priority road (those that run east and west); `B`, it has arrived.
    """

    action_names = ('straight', 'left', 'right', 'stay')
    episode_steps = EPISODE_STEPS['vehicle']
    default_steps = 3000
    default_gamma = 0.9

    def __init__(self) -> None:
        self.plan = read_plan('vehicle.txt')
        self.machine = RewardMachine.load(DATA / 'vehicle.json')

    def starts(self) -> list[Move]:
        return [Move(1, cell) for cell, mark in self.plan.items() if mark == 'A']

    def moves(self, state: Cell, action: int) -> Iterator[Move]:
        heading = HEADINGS[self.plan[state]]
        left = -heading[1], heading[0]
        ahead = shifted(state, heading)
        if self.plan.get(ahead) != JUNCTION:
            cell = ahead if ahead in self.plan else shifted(state, left)  # A U-turn at the edge.
            yield Move(1, cell, frozenset('B') if self.plan[cell] == 'B' else EMPTY)
            return
        forward, leftward = {STRAIGHT: (3, 0), LEFT: (2, 2), RIGHT: (1, -1), STAY: (0, 0)}[action]
        cell = shifted(shifted(state, heading, forward), left, leftward)
        holding = {'j': True, 'sp': action == STAY, 'pr': HEADINGS[self.plan[cell]][0] == 0}
        yield Move(1, cell, frozenset(name for name, holds in holding.items() if holds))
