"""A world is its rules. The environment and the exact solutions both come from them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rm_learning.machine import EMPTY, Label, RewardMachine
from rm_sim.mess import DetectorNoise, RewardNoise

DATA = Path(__file__).parent / 'data'

Cell = tuple[int, int]
"""(row, column), with row 0 at the top."""

COMPASS: tuple[Cell, ...] = ((-1, 0), (0, 1), (1, 0), (0, -1))
COMPASS_NAMES = ('up', 'right', 'down', 'left')

Frame = NDArray[np.uint8]
State = TypeVar('State', bound=Hashable)


class Move(NamedTuple):
    """One way in which a step can turn out. `reward` and `ends` add to what the task says."""

    chance: float
    state: Any
    label: Label = EMPTY
    reward: float = 0.0
    ends: bool = False


class Change(NamedTuple):
    """Episodes that start `after` so many steps in all follow other `rules`."""

    after: int
    rules: 'Rules[Any]'


class Rules(ABC, Generic[State]):
    """A finite world. States are any hashable values; those reachable from a start count.

    Attributes:
        action_names: One name for each action.
        machine: The task, which pays and ends episodes as it reads the labels. In a partially
            observable world the moves do that, and this is the perfect machine.
        partially_observable: Whether `observe` hides part of the state.
        flicker: Propositions that join each step's label at random, and their chances.
        episode_steps: The time limit of an episode.
        default_steps: The length of a training run when none is given.
        default_gamma: The discount of a training run when none is given, if the world names one.
        step_reward: What `machine` pays on a step on which nothing else applies.
        detectors: How the reported labels differ from the true ones.
        rewards: How the rewards paid differ from those earned.
        potential: For shaping, a value for each observation. A step also pays the rise in it.
        change: What the world turns into, and when.
        other_observations: Observations that keep a number although no state shows them, so that
            the numbers mean the same before and after a change.
    """

    action_names: Sequence[str] = COMPASS_NAMES
    machine: RewardMachine = RewardMachine()
    partially_observable = False
    flicker: Mapping[str, float] = MappingProxyType({})
    episode_steps = 1000
    default_steps = 10_000
    default_gamma: float | None = None
    step_reward = 0.0
    detectors = DetectorNoise()
    rewards = RewardNoise()
    potential: Mapping[Any, float] = MappingProxyType({})
    change: Change | None = None
    other_observations: Collection[Any] = ()

    @abstractmethod
    def starts(self) -> Iterable[Move]:
        """The chance of each first state, and the label that holds before the first step."""

    @abstractmethod
    def moves(self, state: State, action: int) -> Iterable[Move]:
        """Every result of taking `action` in `state`. The chances add up to 1."""

    def observe(self, state: State) -> Any:
        """What the agent sees. Observations are numbered in the sorted order of these values."""
        return state

    def draw(self, state: State) -> Frame | None:
        """An RGB picture of the world, if it has one."""
        return None

    @property
    def task(self) -> RewardMachine:
        """The machine that pays and ends episodes on top of the moves."""
        return _NO_TASK if self.partially_observable else self.machine


_NO_TASK = RewardMachine()


def shifted(cell: Cell, direction: Cell, distance: int = 1) -> Cell:
    return cell[0] + distance * direction[0], cell[1] + distance * direction[1]


def read_plan(name: str) -> dict[Cell, str]:
    """The character of each cell of a built-in map, leaving out `#`."""
    lines = (DATA / name).read_text(encoding='utf-8').splitlines()
    return {
        (row, column): mark
        for row, line in enumerate(lines)
        for column, mark in enumerate(line)
        if mark != '#'
    }
