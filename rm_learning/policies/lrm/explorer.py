"""When `lrm` explores, and how.

It follows novelty until nothing new has turned up for a while, and then worth, until rewards stop
coming. Trying every action everywhere is not enough to learn a memory, which also needs labels in
many orders. So, while it explores, a label drawn at random counts as novel until it is reached.
"""

from rm_learning.compiled import Longs, Stream, below, kernel, uniform
from rm_learning.policies.lrm.model import (
    GOAL,
    LETTER,
    NOVELTY,
    OWED,
    PLACES,
    SOURCE,
    TARGET,
    WORTH,
    Model,
    back_up,
    count,
    sweep,
)

# Entries of `mind`: the observation and the state; the option `patience`; the steps left to
# explore and to reach the goal; the steps since a reward or an ending, whether this episode has
# had one, and the steps of earlier episodes that ran out of time with neither.
HERE, STATE, PATIENCE, EXPLORING, CHASING, DROUGHT, FRUITFUL, WASTED = range(8)

_CHASE_STEPS = 60
_BUSY_BACKUPS, _IDLE_BACKUPS = 64, 1
_GOAL_SWEEPS = 6


@kernel
def advance(
    model: Model,
    mind: Longs,
    stream: Stream,
    outcome: int,
    reward: float,
    ended: bool,
    gamma: float,
    epsilon: float,
) -> int:
    """Take in a step, unless `outcome` is 0. Then plan for a bounded time and give an action."""
    if outcome:
        _take_in(model, mind, outcome, reward, ended)
    exploring = mind[EXPLORING] > 0
    if exploring and mind[CHASING] <= 0:
        _draw_goal(model, stream, gamma)
        mind[CHASING] = _CHASE_STEPS
    busy = exploring or model.agenda[OWED] > 0
    sweep(model, gamma, min(model.agenda[PLACES], _BUSY_BACKUPS if busy else _IDLE_BACKUPS))
    q, actions = model.q, model.heads.shape[1]
    first = best = below(stream, actions)
    if uniform(stream) < epsilon or not mind[HERE] or ended:
        return first
    back_up(model, mind[HERE], mind[STATE], gamma)
    for offset in range(1, actions):
        action = (first + offset) % actions
        value = NOVELTY if exploring or q[WORTH, action] == q[WORTH, best] else WORTH
        if q[value, action] > q[value, best]:
            best = action
    return best


@kernel
def _take_in(model: Model, mind: Longs, outcome: int, reward: float, ended: bool) -> None:
    places = model.agenda[PLACES]
    mind[HERE] = model.outcomes[outcome, TARGET]
    mind[STATE] = count(model, outcome, mind[STATE], reward, ended)
    if not model.outcomes[outcome, SOURCE]:
        mind[WASTED] += 0 if mind[FRUITFUL] else mind[DROUGHT]
        mind[DROUGHT] = mind[FRUITFUL] = 0
    if reward > 0 or ended:
        mind[DROUGHT], mind[FRUITFUL] = 0, 1
    if mind[EXPLORING]:
        reached = 0 < model.outcomes[outcome, LETTER] == model.agenda[GOAL]
        mind[CHASING] = 0 if reached else mind[CHASING] - 1
        mind[EXPLORING] -= 1
        if model.agenda[PLACES] > places:
            mind[EXPLORING] = max(mind[EXPLORING], mind[PATIENCE])
    elif mind[DROUGHT] + mind[WASTED] >= mind[PATIENCE]:
        mind[EXPLORING], mind[DROUGHT], mind[WASTED] = mind[PATIENCE], 0, 0
    else:
        mind[DROUGHT] += 1


@kernel
def _draw_goal(model: Model, stream: Stream, gamma: float) -> None:
    """Choose a letter, or with letter 0 no goal, and plan the novelty afresh."""
    places = model.agenda[PLACES]
    model.agenda[GOAL] = below(stream, len(model.targets))
    model.values[0, 0, NOVELTY] = 0.0
    for place in range(places):
        model.values[model.places[place, 0], model.places[place, 1], NOVELTY] = 0.0
    sweep(model, gamma, _GOAL_SWEEPS * places)
