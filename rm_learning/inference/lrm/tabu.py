"""The neighbours of a machine, and the choice among them in one step of tabu search.

A move is a row `(source, label, target)`. With n states, source n stands for every state, and
target n for a copy of the state to which `label` now leads. Moves keep the paper's constraints:
a repeated label changes nothing, and the initial state stays on pinned labels.
"""

import math

import numpy as np

from rm_learning.compiled import Bools, Ints, Longs, kernel
from rm_learning.inference.lrm.incremental import MachineRun, trial_change
from rm_learning.inference.lrm.objective import Objective, edges_cost
from rm_learning.inference.lrm.tree import CompressedTree

TOLERANCE = 1e-6


def all_moves(states: int, labels: int) -> Longs:
    """Every move, of which the paper's are those that set or delete one edge."""
    return np.argwhere(np.ones((states + 1, labels, states + 1))).astype(np.int64, order='C')


@kernel
def choose_move(
    tree: CompressedTree,
    objective: Objective,
    run: MachineRun,
    moves: Longs,
    tabu: Bools,
    aspiration: float,
    hopeless: float,
) -> tuple[int, float, int, int]:
    """Find the first of `moves` that lowers the cost, or else the one that raises it least.

    A move may change a `tabu` entry of the table only to bring a change below `aspiration`. One
    is abandoned once its change passes `hopeless`.

    Gives its position (or -1), its change, the moves tried and the nodes visited.
    """
    best, lowest, tried, visited = -1, math.inf, 0, 0
    spare, targets = _targets(run.table)
    for position in range(len(moves)):
        source, label, target = moves[position, 0], moves[position, 1], moves[position, 2]
        if not targets >> target & 1 or not _write(objective, run, source, label, target, spare):
            continue
        change, nodes = trial_change(tree, objective, run, label, hopeless)
        price, forbidden = _withdraw(objective, run, label, spare, tabu)
        change += price
        tried, visited = tried + 1, visited + nodes
        if change < lowest and abs(change) > TOLERANCE and (change < aspiration or not forbidden):
            best, lowest = position, change
            if change < 0:
                break
    return best, lowest, tried, visited


@kernel
def write_move(objective: Objective, run: MachineRun, move: Longs) -> None:
    """Write a move to the trial table."""
    _write(objective, run, move[0], move[1], move[2], _targets(run.table)[0])


@kernel
def _targets(table: Ints) -> tuple[int, int]:
    """The first unused state, and a bit for each target worth trying."""
    states, labels = table.shape
    used = 1
    for state in range(states):
        for label in range(labels):
            if table[state, label] != state:
                used |= 1 << table[state, label]
    spare = 0
    while used >> spare & 1:
        spare += 1
    return spare, used if spare == states else used | 1 << spare | 1 << states


@kernel
def _write(
    objective: Objective, run: MachineRun, source: int, label: int, target: int, spare: int
) -> bool:
    """Write a move to the trial table, unless it would plainly change nothing."""
    table, trial = run.table, run.trial_table
    states, labels = table.shape
    if source == states:
        if target == states:
            return False
    elif not run.uses[source, label] or table[source, label] == target:
        return False
    elif target == states:
        copied, target = table[source, label], spare
        for other in range(labels):
            if table[copied, other] != copied:
                trial[spare, other] = table[copied, other]
    for state in range(states):
        if state == target or (state == 0 and objective.pinned[label]):
            trial[state, label] = state
        elif state == source or (source == states and run.uses[state, label]):
            trial[state, label] = target
    for state in range(states):
        if trial[trial[state, label], label] != trial[state, label]:
            trial[state, label] = state
    return True


@kernel
def _withdraw(
    objective: Objective, run: MachineRun, label: int, spare: int, tabu: Bools
) -> tuple[float, bool]:
    """Take a move back. Gives the price of its edges, and whether it changed a tabu entry."""
    table, trial = run.table, run.trial_table
    states, labels = table.shape
    price = edges_cost(objective, trial, label) - edges_cost(objective, table, label)
    forbidden = False
    for state in range(states):
        forbidden |= tabu[state, label] and trial[state, label] != table[state, label]
        trial[state, label] = table[state, label]
    for other in range(labels if spare < states else 0):
        price += objective.repeat_share * objective.edge_cost * (trial[spare, other] != spare)
        trial[spare, other] = spare
    return price, forbidden
