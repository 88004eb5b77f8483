"""Choose a memory's initial state where a few long episodes leave it open."""

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.inference.lrm.flat_sample import FlatSample, rooted
from rm_learning.inference.lrm.objective import Problem
from rm_learning.inference.lrm.search import cost_of, renumbered


def cautiously_rooted(problem: Problem, steps: FlatSample, table: Ints, margin: float) -> Ints:
    """`table` from the state furthest from a reward, of those that cost at most `margin` more.

    An episode is likelier to start with nothing achieved, and a policy that wrongly believes a
    reward to be near may wait for it for ever.
    """
    paid = np.flatnonzero(steps.rewards > 0)
    if not len(paid):
        return table
    before = np.arange(paid[-1] + 1)
    waits = paid[np.searchsorted(paid, before)] - before
    states = steps.cells(table)[before] // table.shape[1]
    means = np.bincount(states, waits) / np.maximum(1, np.bincount(states))
    bar = cost_of(problem, table) + margin
    for state in np.argsort(-means, kind='stable').tolist():
        if means[state] <= means[0]:
            break
        if cost_of(problem, other := rooted(table, state)) <= bar:
            return renumbered(other)
    return table
