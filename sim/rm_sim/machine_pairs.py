"""Run a world's task and a policy's memory side by side, with flicker averaged out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints
from rm_learning.machine import EMPTY, Label, RewardMachine
from rm_sim.tables import Tables


class MachinePairs(NamedTuple):
    """Pairs (task state, memory state), from pair 0, the initial one.

    The branches of row `pair * labels + label` start at `first[row]`. There are several only
    where a guard reads a flickering proposition.
    """

    memory_state: Ints
    first: Ints
    chance: Floats
    pair: Ints
    reward: Floats
    ends: Bools


def flickers(
    flicker: Mapping[str, float], readers: Iterable[tuple[RewardMachine, int]]
) -> list[tuple[float, Label]]:
    """The chance of each set of the flickering propositions that some (machine, state) reads."""
    edges = [edge for machine, state in readers for edge in machine.outgoing[state]]
    cases = [(1.0, EMPTY)]
    for name, lit in sorted(flicker.items()):
        if any(name in edge.guard.propositions for edge in edges):
            off = [(chance * (1 - lit), label) for chance, label in cases]
            cases = off + [(chance * lit, label | {name}) for chance, label in cases]
    return [case for case in cases if case[0] > 0]


@lru_cache(maxsize=16)
def pair_machines(tables: Tables, memory: RewardMachine) -> MachinePairs:
    task = tables.rules.task
    pairs = [(task.initial, memory.initial)]
    numbers = {pairs[0]: 0}
    first, branches = [0], []
    for task_state, memory_state in pairs:
        cases = flickers(tables.rules.flicker, [(task, task_state), (memory, memory_state)])
        for label in tables.labels:
            chances: dict[tuple[int, float, bool], float] = defaultdict(float)
            for chance, lit in cases:
                target, reward, ends = task.outcome(task_state, label | lit)
                pair = target, memory.outcome(memory_state, label | lit).target
                if not ends and pair not in numbers:
                    numbers[pair] = len(pairs)
                    pairs.append(pair)
                chances[0 if ends else numbers[pair], reward, ends] += chance
            branches += [(chance, *branch) for branch, chance in chances.items()]
            first.append(len(branches))
    columns = np.array(branches, np.float64).T.copy()
    return MachinePairs(
        np.array([memory_state for _, memory_state in pairs], np.int32),
        np.array(first, np.int32),
        columns[0],
        columns[1].astype(np.int32),
        columns[2],
        columns[3].astype(np.bool_),
    )
