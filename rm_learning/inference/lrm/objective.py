"""What a memory is asked to predict, and what its predictions cost.

Each step shows an outcome in a context. A machine sorts the steps by the state it was in, and a
context costs the less, the better those states tell its outcomes apart.
"""

import math
from typing import NamedTuple

from rm_learning.compiled import Bools, Floats, Ints, kernel
from rm_learning.inference.lrm.tree import Tree


class Objective(NamedTuple):
    """Outcomes `bounds[c] .. bounds[c + 1] - 1` belong to context `c`.

    Attributes:
        likelihood: Whether states predict probabilities, rather than sets of possible outcomes.
        edge_cost: The price of each edge that changes the state.
        context: Each outcome's context.
        bounds: See above.
        weight: For sets, each outcome's size. For likelihoods, the cost of first meeting it.
        pooled: For likelihoods, each context's cost if the state is ignored.
        log_gamma: By count n, `ln Gamma(n)` in row 0 and `ln Gamma(n + b) - ln Gamma(b)` in row 1,
            where b is the concentration of the Chinese restaurant process that each state runs.
        pinned: The labels on which the initial state must stay.
    """

    likelihood: bool
    edge_cost: float
    context: Ints
    bounds: Ints
    weight: Floats
    pooled: Floats
    log_gamma: Floats
    pinned: Bools


class Problem(NamedTuple):
    """A sample, and the objective to minimise on it."""

    tree: Tree
    objective: Objective


@kernel
def state_cost(objective: Objective, counts: Ints, context: int, state: int) -> float:
    """The cost of the steps taken in one context and state, from `counts[outcome, state]`."""
    visits, total = 0, 0.0
    for outcome in range(objective.bounds[context], objective.bounds[context + 1]):
        count = counts[outcome, state]
        if count:
            visits += count
            total += objective.weight[outcome]
            if objective.likelihood:
                total -= objective.log_gamma[0, count]
    if objective.likelihood:
        return total + float(objective.log_gamma[1, visits])
    return visits * math.log(total) if visits else 0.0


@kernel
def context_cost(objective: Objective, context: int, by_state: float) -> float:
    """A context's cost, given the sum over its states.

    Under a likelihood the state may be irrelevant to a context, so that a memory needed in one
    place is not charged for splitting the counts everywhere else.
    """
    if not objective.likelihood:
        return by_state
    pooled = float(objective.pooled[context])
    return min(by_state, pooled) - math.log(0.5 + 0.5 * math.exp(-abs(by_state - pooled)))
