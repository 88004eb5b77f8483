"""Shortest routes through the world model, for exploration.

A route is searched forwards from where the agent stands, over (observation x state of a small
automaton that reads events), and stops at the first goal. So a near goal costs little however
large the world is. A step costs the expected number of attempts, plus tolls.
"""

from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, allocating_kernel, kernel
from rm_learning.policies.model.world_model import (
    ENDED,
    EVENT,
    FIRST_OUT,
    MOVE,
    NEXT_ALIKE,
    NEXT_OUT,
    NONE,
    TARGET,
    ModelTables,
    claims,
    wide,
)
from rm_learning.policies.planning.planner import unexplained_ending

BARRED, GOAL = -1, -2
"""What `RouteQuery.targets` holds in place of a state."""

_ENDING_TOLL = 60.0
_SLACK = 8  # How much further than the nearest unsettled action a less remote one is sought.
_RING = 512  # Buckets. A step that costs as much is taken to be impossible.
_MOST_ENTRIES = 1 << 18
_NODE, _COST, _PARENT, _ACTION, _NEXT = range(5)


class RouteQuery(NamedTuple):
    """Where a route may go and where it stops.

    Its goals are the steps marked `GOAL` and, if `level` is positive, the unsettled actions: those
    tried fewer than `level` times, or whose usual move may be a slip, having a lead under `lead`,
    or that are `wanted` for another reason.
    To stop at such an action costs `remoteness` of its observation; the last entry serves for
    observations beyond the table.
    """

    targets: Ints  # [event, state]
    tolls: Ints  # [event, state]
    level: int = 0
    lead: int = 0
    remoteness: Ints = np.zeros(1, np.int32)
    wanted: Bools = np.zeros((0, 0), np.bool_)  # [observation, action]


@allocating_kernel
def find_route(
    model: ModelTables, explained: Bools, query: RouteQuery, state: int, source: int, turn: int
) -> Ints:
    """Rows of (state, observation, action) from the last step to the first; none if no goal.

    Ties between unsettled actions go to the first from `turn` on. This is Dial's algorithm.
    """
    outcomes, heads, targets = model.outcomes, model.heads, query.targets
    states, prices = targets.shape[1], np.empty(len(model.slips))
    costs = np.zeros(len(heads) * states, np.int32)  # 0 is unreached, so costs start at 1.
    entries = np.empty((min(2 * len(outcomes) * states, _MOST_ENTRIES), 5), np.int32)
    buckets = np.zeros(_RING, np.int32)
    cost = taken = wide(1)
    last = last_action = wide(0)
    best = horizon = 1 << 30
    costs[source * states + state] = cost
    count = _push(entries, buckets, taken, source * states + state, cost, last, last_action)
    while taken < count and cost < min(best, horizon):
        entry = wide(buckets[cost % _RING])
        if entry == 0:
            cost += 1
            continue
        buckets[cost % _RING], taken = entries[entry, _NEXT], taken + 1
        if costs[entries[entry, _NODE]] < cost:
            continue
        source, state = divmod(wide(entries[entry, _NODE]), states)
        total = cost + query.remoteness[min(source, len(query.remoteness) - 1)]
        if query.level and total < best:
            action = _unsettled(model, query, source, turn)
            if action >= 0:
                best, last, last_action = total, entry, action
                horizon = min(horizon, cost + _SLACK)
        _price(outcomes, model.chances, heads, explained, query, state, source, prices)
        for action in range(len(prices)):
            prices[action] += _RING * model.barred[source, action]
        upcoming = wide(heads[source, FIRST_OUT])
        while upcoming != NONE:
            outcome, upcoming = upcoming, wide(outcomes[upcoming, NEXT_OUT])
            following = targets[outcomes[outcome, EVENT], state]
            node = outcomes[outcome, TARGET] * states + following
            if following == BARRED or (following != GOAL and 0 < costs[node] <= cost + 1):
                continue
            price, action = _cheapest(outcomes, model.chances, targets, state, outcome, prices)
            total = cost + price
            if action < 0 or total >= best:
                continue
            if following == GOAL:
                best, last, last_action = total, entry, action
            elif (
                outcomes[outcome, ENDED]
                and unexplained_ending(outcomes, heads, explained, outcome) == 1
            ):
                continue
            elif count < len(entries) and not 0 < costs[node] <= total:
                costs[node] = total
                count = _push(entries, buckets, count, node, total, entry, action)
    return _trace_back(entries, states, last, last_action)


@kernel
def _push(
    entries: Ints, buckets: Ints, count: int, node: int, cost: int, parent: int, action: int
) -> int:
    entry = entries[count]
    entry[_NODE], entry[_COST], entry[_PARENT], entry[_ACTION] = node, cost, parent, action
    entry[_NEXT], buckets[cost % _RING] = buckets[cost % _RING], count
    return count + 1


@allocating_kernel
def _trace_back(entries: Ints, states: int, last: int, action: int) -> Ints:
    length, entry = 0, last
    while entry:
        length, entry = length + 1, entries[entry, _PARENT]
    route = np.empty((length, 3), np.int32)
    for step in range(length):
        node = entries[last, _NODE]
        route[step, 0], route[step, 1], route[step, 2] = node % states, node // states, action
        last, action = entries[last, _PARENT], entries[last, _ACTION]
    return route


@kernel
def _price(
    outcomes: Ints,
    chances: Floats,
    heads: Ints,
    explained: Bools,
    query: RouteQuery,
    state: int,
    source: int,
    prices: Floats,
) -> None:
    """Write the expected cost of one attempt at each action."""
    for action in range(len(prices)):
        prices[action] = 1.0
    outcome = wide(heads[source, FIRST_OUT])
    while outcome != NONE:
        following = query.targets[outcomes[outcome, EVENT], state]
        toll = (
            _ENDING_TOLL if following == BARRED else query.tolls[outcomes[outcome, EVENT], state]
        )
        if outcomes[outcome, ENDED] and following != BARRED:
            toll += _ENDING_TOLL * unexplained_ending(outcomes, heads, explained, outcome)
        for action in range(len(prices) if toll and following != GOAL else 0):
            prices[action] += chances[outcome, action] * toll
        outcome = wide(outcomes[outcome, NEXT_OUT])


@kernel
def _cheapest(
    outcomes: Ints, chances: Floats, targets: Ints, state: int, wanted: int, prices: Floats
) -> tuple[int, int]:
    """The expected cost of outcome `wanted` or its like, and its action; -1 if too dear."""
    following = targets[outcomes[wanted, EVENT], state]
    best, best_action = _RING - 1.0, -1
    for action in range(len(prices)):
        chance, outcome = 0.0, outcomes[wanted, MOVE]
        while outcome != NONE:
            if targets[outcomes[outcome, EVENT], state] == following:
                chance += chances[outcome, action]
            outcome = outcomes[outcome, NEXT_ALIKE]
        if prices[action] < best * chance:
            best, best_action = prices[action] / chance, action
    return int(best + 0.5), best_action


@kernel
def _unsettled(model: ModelTables, query: RouteQuery, source: int, turn: int) -> int:
    """An action that needs another try, or -1."""
    outcomes, usual, actions = model.outcomes, model.usual, len(model.slips)
    level, lead, wanted = query.level, query.lead, query.wanted
    if lead and _has_unclaimed_move(outcomes, usual, source, model.heads[source, FIRST_OUT]):
        lead *= 2
    for offset in range(actions):
        action = (turn + offset) % actions
        if model.barred[source, action]:
            continue
        tries, move = model.tries[source, action], usual[source, action]
        if tries < level or (source < len(wanted) and wanted[source, action]):
            return action
        unsure = tries < 3 * lead and 2 * model.moves[move, action] - tries < lead
        if unsure and (outcomes[move, TARGET] == source or claims(usual, source, wide(move)) > 1):
            return action
    return -1


@kernel
def _has_unclaimed_move(outcomes: Ints, usual: Ints, source: int, outcome: int) -> bool:
    """Whether a slip has led somewhere that no action usually leads to, as one probably does."""
    while outcome != NONE:
        move = wide(outcomes[outcome, MOVE])
        if outcomes[move, TARGET] != source and not claims(usual, source, move):
            return True
        outcome = outcomes[outcome, NEXT_OUT]
    return False


@allocating_kernel
def distances(model: ModelTables, origins: Ints, known: int) -> Ints:
    """Steps from the nearest of `origins` to each observation; last, the most of them."""
    found = np.zeros(known + 1, np.int32)
    queue = np.empty(known, np.int32)
    count = 0
    for origin in origins:
        if not found[origin]:
            found[origin], queue[count], count = 1, origin, count + 1
    taken = 0
    while taken < count:
        source, taken = queue[taken], taken + 1
        outcome = model.heads[source, FIRST_OUT]
        while outcome != NONE:
            target = model.outcomes[outcome, TARGET]
            if not found[target]:
                found[target], queue[count], count = found[source] + 1, target, count + 1
                found[known] = found[target]
            outcome = model.outcomes[outcome, NEXT_OUT]
    return found
