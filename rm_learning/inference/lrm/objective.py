"""What a memory is asked to predict, and what its predictions cost.

Each step shows an outcome in a context. A machine sorts the steps by the state it was in, and a
context costs the less, the better those states tell its outcomes apart.
"""

import math
from typing import NamedTuple

from rm_learning.compiled import Bools, Floats, Ints, kernel
from rm_learning.inference.lrm.tree import CompressedTree

OUTCOME_COST = 1.5
"""Under a likelihood, the price of each outcome past the first that a state must allow for."""


class Objective(NamedTuple):
    """Outcomes `bounds[c] .. bounds[c + 1] - 1` belong to context `c`.

    Attributes:
        likelihood: Whether states predict probabilities, rather than sets of possible outcomes.
        edge_cost: The price of an edge that changes the state.
        repeat_share: The share of it that an edge pays if its label already leads to its target.
        context_price: For likelihoods, each context's price if the state matters in it.
        context: Each outcome's context.
        bounds: See above.
        weight: For likelihoods, what guessing each outcome would cost.
        pooled: For likelihoods, each context's cost if the state is ignored.
        n_log_n: `n ln n` for each count n.
        pinned: The labels on which the initial state must stay.
    """

    likelihood: bool
    edge_cost: float
    repeat_share: float
    context_price: Floats
    context: Ints
    bounds: Ints
    weight: Floats
    pooled: Floats
    n_log_n: Floats
    pinned: Bools


class Problem(NamedTuple):
    """A sample, the objective to minimise on it, and the outcomes (or -1) of each step."""

    tree: CompressedTree
    objective: Objective
    shown: Ints

    def priced(self, edge_cost: float) -> 'Problem':
        """The same problem with another price on edges."""
        return self._replace(objective=self.objective._replace(edge_cost=edge_cost))


@kernel
def edges_cost(objective: Objective, table: Ints, label: int) -> float:
    """The price of a label's edges."""
    shares, targets = 0.0, 0
    for state in range(len(table)):
        target = table[state, label]
        if target != state:
            shares += objective.repeat_share if targets >> target & 1 else 1.0
            targets |= 1 << target
    return objective.edge_cost * shares


@kernel
def state_cost(objective: Objective, counts: Ints, context: int, state: int) -> float:
    """The cost of the steps taken in one context and state, from `counts[outcome, state]`.

    For sets it is `visits * ln |N|`. For likelihoods it is the entropy of the counts, the price of
    their outcomes, and one visit's worth of the context's own uncertainty, fading as visits grow:
    a state that is seldom in a context gains little by being right there.
    """
    visits, size, spread, doubt = 0, 0, -OUTCOME_COST, 0.0
    for outcome in range(objective.bounds[context], objective.bounds[context + 1]):
        count = counts[outcome, state]
        if count:
            visits += count
            size += 1
            if objective.likelihood:
                spread += OUTCOME_COST - objective.n_log_n[count]
                doubt += count * objective.weight[outcome]
    if not visits:
        return 0.0
    if objective.likelihood:
        return float(objective.n_log_n[visits] + spread + 2 * doubt / (visits * (visits + 1.0)))
    return visits * math.log(size)


@kernel
def context_cost(objective: Objective, context: int, by_state: float) -> float:
    """A context's cost, given the sum over its states.

    Under a likelihood the state may be irrelevant to a context, so that a memory needed in one
    place is not charged for splitting the counts everywhere else. Where it is relevant it pays for
    naming the context, or chance would make it seem so in some of very many.
    """
    if not objective.likelihood:
        return by_state
    return float(min(by_state + objective.context_price[context], objective.pooled[context]))
