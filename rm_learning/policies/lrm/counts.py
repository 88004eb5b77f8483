"""Count steps by (observation, memory state), and plan on those counts.

Under partial observability the chances of a step depend on the memory's state. So, unlike in
`WorldModel`, each state has its own counts, and leans on those of all states only until it has a
few. A backup gives three values: the *worth* of the rewards ahead, judged with caution, for the
greedy policy; the *hope* of them, judged with optimism, for training; and the *novelty* of the
most instructive action in reach, in this episode or a later one.

An *outcome* is one (source observation, action, target observation, label) that has happened. A
*place* is an observation with a state. Observation 0 comes before every episode: its outcomes are
the first observations, under action 0 and letter 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs, kernel
from rm_learning.policies.contract import UNKNOWN
from rm_learning.policies.numbering import grown

# Columns of `Counts.outcomes`. Outcome 0 is unused, so that it can end a list.
SOURCE, ACTION, TARGET, LETTER, NEXT = range(5)
# Of `Counts.tallies`. JUDGED counts the steps over which the last three are summed.
SEEN, JUDGED, REWARD, ENDED, PAID = range(5)
# Of `Counts.values`.
WORTH, HOPE, NOVELTY, MET = range(4)
# Of `Counts.agenda`: how many places are met, the next to back up, the backups owed since a worth
# last moved, and what counts as novel for now.
PLACES, POSITION, OWED, AIM = range(4)
# Aims: the least tried actions, those whose results vary, and rewards. Any other is a letter.
COVER, STUDY, EARN = 0, -1, -2

_ASIDE = 0.1  # The weight of what is not the aim, and of an action that another state has tried.
_PLAUSIBLE = 0.01  # A place is planned for once a step is this likely to lead there.
_NOVELTY_DISCOUNT = 0.98
_SETTLED = 0.1
_MOST_SWEEPS = 1000


class Counts(NamedTuple):
    """Counts and values. The arrays have spare rows, all zero, at the end."""

    outcomes: Ints  # [outcome, column]
    heads: Ints  # [observation, action]: the first of a list of outcomes.
    barred: Bools  # [observation, action]: whether it may not be taken.
    targets: Ints  # [letter, state]: the memory's transitions.
    tallies: Floats  # [outcome, state, column]; one more state pools the others.
    values: Floats  # [observation, state, column]
    places: Ints  # Rows of (observation, state), in the order in which they were met.
    agenda: Longs
    prize: Floats  # One number: the largest reward.
    q: Floats  # [WORTH, HOPE or NOVELTY, action], from the last backup.


def blank_model(outcomes: Ints, heads: Ints, targets: Ints) -> Counts:
    """A model that has counted nothing."""
    states = targets.shape[1]
    return Counts(
        outcomes,
        heads,
        np.zeros(heads.shape, np.bool_),
        targets,
        np.zeros((len(outcomes), states + 1, 5)),
        np.zeros((len(heads), states, 4)),
        np.zeros((len(heads) * states, 2), np.int32),
        np.zeros(4, np.int64),
        np.zeros(1),
        np.zeros((3, heads.shape[1])),
    )


def with_outcome(model: Counts, outcome: int, key: tuple[int, int, int, int]) -> Counts:
    """List a new outcome. Gives the model, with longer arrays if they were full."""
    full = ('outcomes', 'tallies') * (outcome == len(model.outcomes))
    full += ('heads', 'barred', 'values', 'places') * (key[TARGET] == len(model.heads))
    if full:
        tables = model._asdict()
        model = Counts(
            **tables | {name: grown(tables[name], 2 * len(tables[name])) for name in full}
        )
    model.outcomes[outcome] = *key, model.heads[key[SOURCE], key[ACTION]]
    model.heads[key[SOURCE], key[ACTION]] = outcome
    return model


@kernel
def count(model: Counts, outcome: int, state: int, reward: float, ended: bool) -> int:
    """Count a step taken in `state`, and give the next state. `reward` is NaN if unknown."""
    state = state if model.outcomes[outcome, SOURCE] else 0
    for column in (state, model.targets.shape[1]):
        model.tallies[outcome, column, SEEN] += 1
        if not math.isnan(reward):
            model.tallies[outcome, column, JUDGED] += 1
            model.tallies[outcome, column, REWARD] += reward
            model.tallies[outcome, column, ENDED] += ended
            model.tallies[outcome, column, PAID] += reward > 0
            model.prize[0] = max(model.prize[0], reward)
    target = model.outcomes[outcome, TARGET]
    after = int(model.targets[model.outcomes[outcome, LETTER], state])
    if not ended:
        _meet(model, target, after)
    return after


@kernel
def _meet(model: Counts, observation: int, state: int) -> None:
    if not model.values[observation, state, MET]:
        model.values[observation, state, MET] = 1
        model.places[model.agenda[PLACES], 0] = observation
        model.places[model.agenda[PLACES], 1] = state
        model.agenda[PLACES] += 1


@kernel
def recount(model: Counts, log: Floats) -> int:
    """Count the steps of `log`, rows of (outcome, reward, ended), and give the last state."""
    state: Any = np.int64(0)
    for step in range(len(log)):
        state = count(model, int(log[step, 0]), state, log[step, 1], log[step, 2] > 0)
    return int(state)


@kernel
def back_up(model: Counts, source: int, state: int, gamma: float) -> None:
    """Fill `model.q` and update the values of a place. What no state has tried is worth -inf."""
    q, values = model.q, model.values
    worth, hope, novelty = -math.inf, -math.inf, 0.0
    for action in range(model.heads.shape[1] if source else 1):
        if model.barred[source, action]:
            q[WORTH, action] = q[HOPE, action] = q[NOVELTY, action] = -math.inf
        elif model.heads[source, action]:
            _appraise(model, source, state, action, gamma)
        else:
            q[WORTH, action] = q[HOPE, action] = -math.inf
            q[NOVELTY, action] = _bonus(model.agenda[AIM], 1.0, 0.0)
        worth, hope = max(worth, q[WORTH, action]), max(hope, q[HOPE, action])
        novelty = max(novelty, q[NOVELTY, action])
    if worth == -math.inf:
        worth = hope = 0.0
    if abs(worth - values[source, state, WORTH]) > _SETTLED * (1 - gamma) * abs(worth) + 1e-12:
        model.agenda[OWED] = model.agenda[PLACES]
    values[source, state, WORTH], values[source, state, HOPE] = worth, hope
    values[source, state, NOVELTY] = novelty


@kernel
def _appraise(model: Counts, source: int, state: int, action: int, gamma: float) -> None:
    """Fill the column of `model.q` for an action that some state has tried."""
    outcomes, heads, _, targets, tallies, values, _, agenda, prize, q = model
    pooled = targets.shape[1]
    own = judged = everywhere = 0.0
    outcome = heads[source, action]
    while outcome:
        own += tallies[outcome, state, SEEN]
        judged += tallies[outcome, state, JUDGED]
        everywhere += tallies[outcome, pooled, SEEN]
        outcome = outcomes[outcome, NEXT]
    # The pool weighs as one step at first, and half as much after each of the state's own.
    lean = 1 / (everywhere * (1 << int(own))) if own < 40 else 0.0
    scale, fading, worst = 1 / (own + lean * everywhere), 1 / (1 + judged) ** 2, math.inf
    worth = squares = hope = novelty = alike = alike_everywhere = ending = 0.0
    outcome, stuck = heads[source, action], everywhere == 1
    while outcome:
        seen = tallies[outcome, pooled, SEEN]
        chance = scale * (tallies[outcome, state, SEEN] + lean * seen)
        column = state if tallies[outcome, state, JUDGED] else pooled
        share = 1 / max(1.0, tallies[outcome, column, JUDGED])
        pay, ends = (
            share * tallies[outcome, column, REWARD],
            share * tallies[outcome, column, ENDED],
        )
        if (
            0 < ends < 1 - 1e-9
        ):  # The state does not decide it, and the pool knows the odds better.
            ends = tallies[outcome, pooled, ENDED] / tallies[outcome, pooled, JUDGED]
        target, letter = outcomes[outcome, TARGET], outcomes[outcome, LETTER]
        after, paid = targets[letter, state], tallies[outcome, pooled, PAID] / seen
        if ends < 1 and chance > _PLAUSIBLE:
            _meet(model, target, after)
        value = pay + (1 - ends) * gamma * values[target, after, WORTH]
        worth, squares = worth + chance * value, squares + chance * value**2
        worst = min(worst, value)
        if ends or 0 < paid < 1:  # In this state it may yet turn out to pay the prize.
            pay += (prize[0] - pay) / (1 + tallies[outcome, state, JUDGED]) ** 2
        hope += chance * (pay + (1 - ends) * gamma * values[target, after, HOPE])
        ahead = (1 - ends) * values[target, after, NOVELTY] + ends * values[0, 0, NOVELTY]
        novelty += chance * (1.0 if 0 < letter == agenda[AIM] else ahead)
        alike += chance**2
        alike_everywhere += (seen / everywhere) ** 2 * (1 - 2 * paid * (1 - paid))
        ending += chance * ends
        stuck &= target == source and not ends
        outcome = outcomes[outcome, NEXT]
    # One lucky outcome among many must not keep the greedy policy waiting for another.
    error = math.sqrt(max(0.0, squares - worth**2) / (own + 1))
    q[WORTH, action], q[HOPE, action] = max(worst, worth - error), hope
    # A move that failed on its only try counts as untried. Results that vary in the pool need a
    # few tries in each state, and those that vary within a state need many: they show what the
    # memory lacks.
    cover = 1.0 if stuck else _ASIDE * fading
    study = max(1 - alike_everywhere, ending / 2) * fading
    study = max(study, (1 - alike) / math.sqrt(math.sqrt(1 + judged))) if source else 0.0
    q[NOVELTY, action] = max(_bonus(agenda[AIM], cover, study), _NOVELTY_DISCOUNT * novelty)


@kernel
def _bonus(aim: int, cover: float, study: float) -> float:
    return max(cover * (1 if aim == COVER else _ASIDE), study * (1 if aim == STUDY else _ASIDE))


@kernel
def sweep(model: Counts, gamma: float, backups: int) -> None:
    """Carry on round the places met, newest first, and then the start of an episode."""
    agenda = model.agenda
    for _ in range(backups):
        agenda[OWED] -= 1
        if agenda[POSITION]:
            agenda[POSITION] -= 1
            source, state = model.places[agenda[POSITION], 0], model.places[agenda[POSITION], 1]
        else:
            agenda[POSITION], source, state = agenda[PLACES], 0, 0
        back_up(model, source, state, gamma)


def settle(model: Counts, gamma: float) -> None:
    """Sweep until no worth moves."""
    for _ in range(_MOST_SWEEPS):
        sweep(model, gamma, int(model.agenda[PLACES]) + 1)
        if model.agenda[OWED] <= 0:
            break


def greedy(model: Counts, gamma: float, observations: int) -> Ints:
    """The action of most worth by [state, observation], or UNKNOWN if none is worth anything."""
    copied = {name: getattr(model, name).copy() for name in ('values', 'places', 'agenda')}
    model = model._replace(**copied)
    settle(model, gamma)
    actions = np.zeros((model.targets.shape[1], observations), np.int32)
    _choose_all(model, gamma, actions)
    return actions


@kernel
def _choose_all(model: Counts, gamma: float, actions: Ints) -> None:
    for state in range(actions.shape[0]):
        for source in range(1, actions.shape[1]):
            worth = model.values[source, state, WORTH]
            back_up(model, source, state, gamma)
            model.values[source, state, WORTH] = worth
            best, matters = 0, False
            for action in range(model.heads.shape[1]):
                matters |= 0 < abs(model.q[WORTH, action]) < math.inf
                if model.q[WORTH, action] > model.q[WORTH, best]:
                    best = action
            actions[state, source] = best if matters or model.barred[source, 0] else UNKNOWN
