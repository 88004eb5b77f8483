"""A machine as arrays over some labels, which is how kernels and planners read it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rm_learning.errors import InputError
from rm_learning.machine.reward_machine import RewardMachine
from rm_learning.machine.trace import Label

MAX_CELLS = 50_000_000


class MachineTable(NamedTuple):
    """Each is by [state, label]. `edges` has positions in `machine.edges`, or -1 for none."""

    edges: NDArray[np.int32]
    targets: NDArray[np.int32]
    rewards: NDArray[np.float64]
    ends: NDArray[np.bool_]


def tabulate(machine: RewardMachine, labels: Sequence[Label]) -> MachineTable:
    """What each state of `machine` does on each of `labels`."""
    if len(machine) * len(labels) > MAX_CELLS:
        raise InputError(
            f'{len(machine):,} states times {len(labels):,} distinct labels is over the limit of '
            f'{MAX_CELLS:,}'
        )
    holding: dict[str, set[int]] = defaultdict(set)
    for letter, label in enumerate(labels):
        for name in label & machine.propositions:
            holding[name].add(letter)
    every = set(range(len(labels)))
    letters = {
        guard: [
            letter
            for on, off in guard.terms
            for letter in every.intersection(*(holding[name] for name in on)).difference(
                *(holding[name] for name in off)
            )
        ]
        for guard in {edge.guard for edge in machine.edges}
    }
    edges = np.full((len(machine), len(labels)), -1, np.int32)
    for index, edge in reversed(list(enumerate(machine.edges))):
        edges[edge.source, letters[edge.guard]] = index
    targets, rewards, ends = np.array([*(edge[2:] for edge in machine.edges), (0, 0.0, 0)]).T
    moves = np.where(edges < 0, np.arange(len(machine))[:, None], targets[edges])
    return MachineTable(edges, moves.astype(np.int32), rewards[edges], (ends != 0)[edges])
