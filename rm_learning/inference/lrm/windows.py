"""Memories of the last few labels, for worlds in which the recent past matters as a whole.

They have too many edges for the search to find one by one, and they also count repeated labels.
"""

from collections.abc import Iterator

import numpy as np

from rm_learning.compiled import Ints, kernel
from rm_learning.inference.lrm.flat_sample import FlatSample
from rm_learning.inference.lrm.objective import Objective, Problem, context_cost, state_cost
from rm_learning.inference.lrm.problems import likelihood_problem
from rm_learning.inference.lrm.search import cost_of

MAX_WINDOW_STATES = 400


def better_window(
    problem: Problem, steps: FlatSample, rival: Ints, max_states: int
) -> Ints | None:
    """The best window, if it costs less than `rival` both in all and on the rewards alone."""
    costs = [(_cost(problem, steps, table), table) for table in _windows(steps, max_states)]
    cost, best = min(costs, key=lambda pair: pair[0], default=(np.inf, rival))
    if cost >= cost_of(problem, rival):
        return None
    rewards = likelihood_problem(steps, rewards_only=True)
    return best if rewards and _cost(rewards, steps, best) < cost_of(rewards, rival) else None


def _windows(steps: FlatSample, max_states: int) -> Iterator[Ints]:
    """The tables that remember the last 1, 2, ... labels, while they fit in `max_states`.

    A state is the labels that it holds, read as a number whose digits start at 1.
    """
    letters = np.unique(steps.letters)
    base, shorter, full = len(letters), 1, len(letters)
    while base > 1 and shorter + full <= max_states:
        states = np.arange(shorter + full)[:, None]
        longer = states * base + 1 + np.arange(base)
        table = np.repeat(states, len(steps.alphabet), axis=1).astype(np.int32)
        table[:, letters] = np.where(longer < shorter, longer, shorter + (longer - shorter) % full)
        yield table
        shorter, full = shorter + full, full * base


def _cost(problem: Problem, steps: FlatSample, table: Ints) -> float:
    """The objective's value for a window, each of whose states is priced as one repeated edge."""
    objective, told = problem.objective, problem.shown >= 0
    states = (steps.cells(table) // table.shape[1])[np.nonzero(told)[1]]
    counts = np.zeros((len(objective.context), len(table)), np.int32)
    np.add.at(counts, (problem.shown[told], states), 1)
    price = objective.edge_cost * max(objective.repeat_share * len(table), table.shape[1])
    return price + _counts_cost(objective, counts)


@kernel
def _counts_cost(objective: Objective, counts: Ints) -> float:
    cost = 0.0
    for context in range(len(objective.pooled)):
        by_state = 0.0
        for state in range(counts.shape[1]):
            by_state += state_cost(objective, counts, context, state)
        cost += context_cost(objective, context, by_state)
    return cost
