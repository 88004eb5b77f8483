"""When `lrm` explores, and how.

It follows novelty until nothing new has turned up for a while, and then worth, until rewards stop
coming. Trying every action everywhere is not enough to learn a memory, which also needs labels in
many orders. So, while it explores, a label drawn at random counts as novel until it is reached.
"""

from rm_learning.compiled import Longs, Stream, below, kernel, uniform
from rm_learning.policies.lrm.counts import (
    GOAL,
    LETTER,
    NOVELTY,
    OWED,
    PLACES,
    SOURCE,
    TARGET,
    WORTH,
    Counts,
    back_up,
    count,
    sweep,
)

# Entries of `status`: the observation and the state; the option `patience`; the steps left to
# explore and to reach the goal; the steps since a reward or an ending, whether this episode has
# had one, and the steps of earlier episodes that ran out of time with neither.
HERE, STATE, PATIENCE, EXPLORING, CHASING, DROUGHT, FRUITFUL, WASTED = range(8)

_CHASE_STEPS = 60
_BUSY_BACKUPS, _IDLE_BACKUPS = 64, 1
_GOAL_SWEEPS = 6


@kernel
def advance(
    model: Counts,
    status: Longs,
    stream: Stream,
    outcome: int,
    reward: float,
    ended: bool,
    gamma: float,
    epsilon: float,
) -> int:
    """Take in a step, unless `outcome` is 0. Then plan for a bounded time and give an action."""
    if outcome:
        _take_in(model, status, outcome, reward, ended)
    exploring = status[EXPLORING] > 0
    if exploring and status[CHASING] <= 0:
        _draw_goal(model, stream, gamma)
        status[CHASING] = _CHASE_STEPS
    busy = exploring or model.agenda[OWED] > 0
    sweep(model, gamma, min(model.agenda[PLACES], _BUSY_BACKUPS if busy else _IDLE_BACKUPS))
    q, actions = model.q, model.heads.shape[1]
    first = best = below(stream, actions)
    if uniform(stream) < epsilon or not status[HERE] or ended:
        return first
    back_up(model, status[HERE], status[STATE], gamma)
    for offset in range(1, actions):
        action = (first + offset) % actions
        value = NOVELTY if exploring or q[WORTH, action] == q[WORTH, best] else WORTH
        if q[value, action] > q[value, best]:
            best = action
    return best


@kernel
def _take_in(model: Counts, status: Longs, outcome: int, reward: float, ended: bool) -> None:
    places = model.agenda[PLACES]
    status[HERE] = model.outcomes[outcome, TARGET]
    status[STATE] = count(model, outcome, status[STATE], reward, ended)
    if not model.outcomes[outcome, SOURCE]:
        status[WASTED] += 0 if status[FRUITFUL] else status[DROUGHT]
        status[DROUGHT] = status[FRUITFUL] = 0
    if reward > 0 or ended:
        status[DROUGHT], status[FRUITFUL] = 0, 1
    if status[EXPLORING]:
        reached = 0 < model.outcomes[outcome, LETTER] == model.agenda[GOAL]
        status[CHASING] = 0 if reached else status[CHASING] - 1
        status[EXPLORING] -= 1
        if model.agenda[PLACES] > places:
            status[EXPLORING] = max(status[EXPLORING], status[PATIENCE])
    elif status[DROUGHT] + status[WASTED] >= status[PATIENCE]:
        status[EXPLORING], status[DROUGHT], status[WASTED] = status[PATIENCE], 0, 0
    else:
        status[DROUGHT] += 1


@kernel
def _draw_goal(model: Counts, stream: Stream, gamma: float) -> None:
    """Choose a letter, or with letter 0 no goal, and plan the novelty afresh."""
    places = model.agenda[PLACES]
    model.agenda[GOAL] = below(stream, len(model.targets))
    model.values[0, 0, NOVELTY] = 0.0
    for place in range(places):
        model.values[model.places[place, 0], model.places[place, 1], NOVELTY] = 0.0
    sweep(model, gamma, _GOAL_SWEEPS * places)
