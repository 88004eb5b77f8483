"""Run a machine over a whole sample at compiled speed."""

from functools import cached_property

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs, kernel
from rm_learning.inference.encoding import LabelSequences
from rm_learning.inference.result import Misfit
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import RewardMachine
from rm_learning.machine.tabulation import tabulate


class Prediction:
    """What `machine` does on each step of `sample`.

    A *cell* is a state with a letter, numbered `state * len(alphabet) + letter`. `cells` holds
    each step's cell, and `edges` each cell's position in `machine.edges`, or -1 for no edge.
    """

    def __init__(self, machine: RewardMachine, sample: Sample, budget: Budget) -> None:
        self.machine, self.sample = machine, sample
        edges, targets, _, _ = tabulate(machine, sample.alphabet)
        self.edges: Ints = edges.ravel()
        self.cells = visited_cells(targets, machine.initial, sample, budget)

    @cached_property
    def taken(self) -> Ints:
        """The edge taken on each step, or -1."""
        return self.edges[self.cells]

    @property
    def rewards(self) -> Floats:
        """What the machine pays on each step."""
        return np.array([*(edge.reward for edge in self.machine.edges), 0.0])[self.taken]

    @cached_property
    def wrong(self) -> Bools:
        """The steps on which the machine pays another reward than the sample."""
        return np.not_equal(self.rewards, self.sample.values[self.sample.outputs])

    @cached_property
    def misfits(self) -> tuple[Misfit, ...]:
        """The first wrong step of each episode that has one."""
        episodes, steps = self.sample.first(self.wrong)
        offsets = steps - self.sample.starts[episodes]
        return tuple(map(Misfit, episodes.tolist(), offsets.tolist()))

    @cached_property
    def uses(self) -> Longs:
        """How many steps use each cell, as a table of states by letters."""
        return np.bincount(self.cells, minlength=len(self.edges)).reshape(len(self.machine), -1)


def visited_cells(targets: Ints, initial: int, sample: LabelSequences, budget: Budget) -> Ints:
    """Each step's cell, for the machine that goes to `targets[state, letter]`."""
    cells = np.empty_like(sample.letters)
    budget.call(_walk, targets, initial, sample.letters, sample.starts, cells)
    return cells


@kernel
def _walk(targets: Ints, initial: int, letters: Ints, starts: Longs, cells: Ints) -> None:
    for episode in range(len(starts) - 1):
        state = initial
        for step in range(starts[episode], starts[episode + 1]):
            cells[step] = state * targets.shape[1] + letters[step]
            state = targets[state, letters[step]]
