"""A machine's run over the tree, and the cost of changing what one label does."""

from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats, Ints, Longs, kernel
from rm_learning.inference.lrm.objective import (
    Objective,
    Problem,
    context_cost,
    edges_cost,
    state_cost,
)
from rm_learning.inference.lrm.tree import CompressedTree

FIRST_REVIEW = 32


class MachineRun(NamedTuple):
    """The machine `table[state, label]` and its run. The `trial` arrays are scratch space.

    Attributes:
        table: The next state.
        state: The state at each node.
        uses: How many nodes take each entry of the table.
        counts: How often each outcome was seen in each state.
        costs: The cost of each context in each state, then over all states in the last column.
        trial_table: The table under trial.
        trial_state: The states under trial, where `trial_mark` holds the trial's number.
        trial_mark: See `trial_state`. The root's entry numbers the trials.
        trial_counts: The counts under trial; equal to `counts` between trials.
        touched: For each context, a bit for each state whose counts the trial moved.
    """

    table: Ints
    state: Ints
    uses: Ints
    counts: Ints
    costs: Floats
    trial_table: Ints
    trial_state: Ints
    trial_mark: Longs
    trial_counts: Ints
    touched: Longs


def empty_table(states: int, labels: int) -> Ints:
    """The table in which every state stays."""
    return np.repeat(np.arange(states, dtype=np.int32)[:, None], labels, axis=1)


def new_run(problem: Problem, states: int) -> MachineRun:
    """Room to replay machines of up to `states` states."""
    tree, objective, _ = problem
    table = empty_table(states, len(objective.pinned))
    state = np.zeros_like(tree.parent)
    counts = np.zeros((len(objective.context), states), np.int32)
    contexts = len(objective.bounds) - 1
    return MachineRun(
        table,
        state,
        np.zeros_like(table),
        counts,
        np.zeros((contexts, states + 1)),
        table.copy(),
        state.copy(),
        state.astype(np.int64),
        counts.copy(),
        np.zeros(contexts, np.int64),
    )


@kernel
def accept_trial(tree: CompressedTree, objective: Objective, run: MachineRun) -> float:
    """Make the trial table, less the edges that never fire, the machine; return its cost."""
    table, state, uses, counts = run.trial_table, run.state, run.uses, run.counts
    states, labels = table.shape
    uses.fill(0)
    counts.fill(0)
    for node in range(len(state)):
        if node:
            source = state[tree.parent[node]]
            state[node] = table[source, tree.letter[node]]
            uses[source, tree.letter[node]] += 1
        for event in range(tree.first[node], tree.first[node + 1]):
            counts[tree.event[event], state[node]] += tree.times[event]
    cost = 0.0
    for source in range(states):
        for label in range(labels):
            if not uses[source, label]:
                table[source, label] = source
            run.table[source, label] = table[source, label]
        for outcome in range(len(counts)):
            run.trial_counts[outcome, source] = counts[outcome, source]
    for label in range(labels):
        cost += edges_cost(objective, table, label)
    for context in range(len(run.costs)):
        by_state = 0.0
        for source in range(states):
            run.costs[context, source] = state_cost(objective, counts, context, source)
            by_state += run.costs[context, source]
        run.costs[context, states] = context_cost(objective, context, by_state)
        cost += run.costs[context, states]
    return cost


@kernel
def trial_change(
    tree: CompressedTree, objective: Objective, run: MachineRun, label: int, hopeless: float
) -> tuple[float, int]:
    """What the trial table changes in the cost of predictions, and the nodes visited to know.

    It may differ from the table in the column of `label` and in the rows of unused states. Only
    the stretches on which the two machines' states differ are replayed, and no more of them once
    the change has passed `hopeless`.
    """
    parent, letter, end, first, event, times = tree[:6]
    table, state, mark = run.trial_table, run.state, run.trial_mark
    trial_state, counts, touched = run.trial_state, run.trial_counts, run.touched
    mark[0] += 1
    trial, visited, review = mark[0], 0, FIRST_REVIEW
    for index in range(tree.letter_start[label], tree.letter_start[label + 1]):
        node = tree.by_letter[index]
        above = parent[node]
        if table[state[above], label] == state[node] or (above and mark[above] == trial):
            continue
        if visited > review:
            if _touched_change(objective, run) > hopeless:
                break
            review = 3 * visited
        trial_state[above] = state[above]
        stop = end[node]
        while node < stop:
            visited += 1
            old, new = state[node], table[trial_state[parent[node]], letter[node]]
            if new == old:
                node = end[node]
                continue
            trial_state[node], mark[node] = new, trial
            for position in range(first[node], first[node + 1]):
                outcome = event[position]
                counts[outcome, old] -= times[position]
                counts[outcome, new] += times[position]
                touched[objective.context[outcome]] |= (1 << old) | (1 << new)
            node += 1
    change = _touched_change(objective, run)
    for context in range(len(touched)):
        if touched[context]:
            touched[context] = 0
            for outcome in range(objective.bounds[context], objective.bounds[context + 1]):
                for source in range(len(table)):
                    counts[outcome, source] = run.counts[outcome, source]
    return change, visited


@kernel
def _touched_change(objective: Objective, run: MachineRun) -> float:
    costs, states = run.costs, len(run.table)
    change = 0.0
    for context in range(len(costs)):
        touched = run.touched[context]
        if touched:
            by_state = 0.0
            for state in range(states):
                if touched >> state & 1:
                    by_state += state_cost(objective, run.trial_counts, context, state)
                else:
                    by_state += costs[context, state]
            change += context_cost(objective, context, by_state) - costs[context, states]
    return change
