"""When `lrm` explores, and how.

It explores until nothing new has turned up for a while, and then follows hope, until rewards stop
coming. Exploring is a series of short legs, each with an aim drawn at random, so that no one need
can hold up the others.
"""

from rm_learning.compiled import Longs, Stream, below, kernel, uniform
from rm_learning.policies.lrm.counts import (
    AIM,
    COVER,
    EARN,
    HOPE,
    LETTER,
    NOVELTY,
    OWED,
    PLACES,
    SOURCE,
    STUDY,
    TARGET,
    Counts,
    back_up,
    count,
    sweep,
)

# Entries of `status`: the observation and the state; the option `patience`; the steps left to
# explore and in this leg; the action that this leg holds, or -1; the steps since a reward or an
# ending, whether this episode has had one, and the steps of earlier episodes that ran out of time
# with neither.
HERE, STATE, PATIENCE, EXPLORING, LEG, HELD, DROUGHT, FRUITFUL, WASTED = range(9)

_ANY_LABEL = 1
_AIMS = COVER, STUDY, EARN, EARN, _ANY_LABEL, _ANY_LABEL
_LEG_STEPS = 20
_BUSY_BACKUPS, _IDLE_BACKUPS = 128, 1
_LEG_SWEEPS = 6
_COVERED, _HOPELESS = 0.1, 1e-6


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
    if exploring and status[LEG] <= 0:
        _start_leg(model, status, stream, gamma)
    busy = exploring or model.agenda[OWED] > 0
    sweep(model, gamma, min(model.agenda[PLACES], _BUSY_BACKUPS if busy else _IDLE_BACKUPS))
    if exploring and status[HELD] >= 0:
        return int(status[HELD])
    q, actions = model.q, model.heads.shape[1]
    first = best = below(stream, actions)
    if uniform(stream) < epsilon or not status[HERE] or ended:
        return first
    if not (model.heads[status[HERE], first] or model.barred[status[HERE], first]):
        return first  # So the busiest places have all their actions tried soonest.
    back_up(model, status[HERE], status[STATE], gamma)
    earning = not exploring or model.agenda[AIM] == EARN
    for offset in range(1, actions):
        action = (first + offset) % actions
        value = HOPE if earning and q[HOPE, action] != q[HOPE, best] else NOVELTY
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
        reached = 0 < model.outcomes[outcome, LETTER] == model.agenda[AIM]
        status[LEG] = 0 if reached else status[LEG] - 1
        status[EXPLORING] -= 1
        if model.agenda[PLACES] > places:
            status[EXPLORING] = max(status[EXPLORING], status[PATIENCE])
    elif status[DROUGHT] + status[WASTED] >= status[PATIENCE]:
        status[EXPLORING], status[DROUGHT], status[WASTED] = status[PATIENCE], 0, 0
    else:
        status[DROUGHT] += 1


@kernel
def _start_leg(model: Counts, status: Longs, stream: Stream, gamma: float) -> None:
    """Draw an aim, and plan the novelty afresh.

    With nothing left to cover and no reward in reach, the leg holds one action instead: a long
    corridor whose cells all look alike cannot be told from a wall in any other way.
    """
    places, aim = model.agenda[PLACES], _AIMS[below(stream, len(_AIMS))]
    model.agenda[AIM] = 1 + below(stream, len(model.targets) - 1) if aim == _ANY_LABEL else aim
    model.values[0, 0, NOVELTY] = 0.0
    for place in range(places):
        model.values[model.places[place, 0], model.places[place, 1], NOVELTY] = 0.0
    sweep(model, gamma, _LEG_SWEEPS * (places + 1))
    status[LEG], status[HELD] = _LEG_STEPS, -1
    here = model.values[status[HERE], status[STATE]]
    if aim == COVER and here[NOVELTY] <= _COVERED and here[HOPE] <= _HOPELESS * model.prize[0]:
        status[LEG] <<= 1 + below(stream, 2)
        status[HELD] = below(stream, model.heads.shape[1])
