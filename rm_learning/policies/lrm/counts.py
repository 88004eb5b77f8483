"""Count steps by (observation, memory state), and plan on those counts.

Under partial observability the chances of a step depend on the memory's state. So, unlike in
`WorldModel`, each state has its own counts, and leans on those of all states only until it has a
few. A backup gives two values: the *worth* of the rewards ahead, and the *novelty* of the least
tried action in reach, in this episode or a later one.

An *outcome* is one (source observation, action, target observation, label) that has happened. A
*place* is an observation with a state. Observation 0 comes before every episode: its outcomes are
the first observations, under action 0 and letter 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rm_learning.compiled import Floats, Ints, Longs, kernel
from rm_learning.policies.numbering import grown

# Columns of `Counts.outcomes`. Outcome 0 is unused, so that it can end a list.
SOURCE, ACTION, TARGET, LETTER, NEXT = range(5)
# Of `Counts.tallies`. JUDGED counts the steps over which REWARD and ENDED are summed.
SEEN, JUDGED, REWARD, ENDED = range(4)
# Of `Counts.values`.
WORTH, NOVELTY, MET = range(3)
# Of `Counts.agenda`: how many places are met, the next to back up, the backups owed since a worth
# last moved, and the letter that counts as novel for now.
PLACES, POSITION, OWED, GOAL = range(4)

_UNTRIED, _GOAL, _TRIED_ONCE = 1.0, 0.5, 0.1
_NOVELTY_DISCOUNT = 0.98
_SETTLED = 0.01
_MOST_SWEEPS = 1000


class Counts(NamedTuple):
    """Counts and values. The arrays have spare rows, all zero, at the end."""

    outcomes: Ints  # [outcome, column]
    heads: Ints  # [observation, action]: the first of a list of outcomes.
    targets: Ints  # [letter, state]: the memory's transitions.
    tallies: Floats  # [outcome, state, column]; one more state pools the others.
    values: Floats  # [observation, state, column]
    places: Ints  # Rows of (observation, state), in the order in which they were met.
    agenda: Longs
    q: Floats  # [WORTH or NOVELTY, action], from the last backup.


def blank_model(outcomes: Ints, heads: Ints, targets: Ints) -> Counts:
    """A model that has counted nothing."""
    states = targets.shape[1]
    return Counts(
        outcomes,
        heads,
        targets,
        np.zeros((len(outcomes), states + 1, 4)),
        np.zeros((len(heads), states, 3)),
        np.zeros((len(heads) * states, 2), np.int32),
        np.zeros(4, np.int64),
        np.zeros((2, heads.shape[1])),
    )


def with_outcome(model: Counts, outcome: int, key: tuple[int, int, int, int]) -> Counts:
    """List a new outcome. Gives the model, with longer arrays if they were full."""
    full = ('outcomes', 'tallies') * (outcome == len(model.outcomes))
    full += ('heads', 'values', 'places') * (key[TARGET] == len(model.heads))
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
    target = model.outcomes[outcome, TARGET]
    after = int(model.targets[model.outcomes[outcome, LETTER], state])
    if not (ended or model.values[target, after, MET]):
        model.values[target, after, MET] = 1
        model.places[model.agenda[PLACES], 0] = target
        model.places[model.agenda[PLACES], 1] = after
        model.agenda[PLACES] += 1
    return after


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
    outcomes, heads, targets, tallies, values, _, agenda, q = model
    pooled, best, newest = targets.shape[1], -math.inf, 0.0
    for action in range(heads.shape[1] if source else 1):
        own = judged = everywhere = 0.0
        outcome = heads[source, action]
        while outcome:
            own += tallies[outcome, state, SEEN]
            judged += tallies[outcome, state, JUDGED]
            everywhere += tallies[outcome, pooled, SEEN]
            outcome = outcomes[outcome, NEXT]
        # The pool weighs as one step at first, and half as much after each of the state's own.
        lean = 1 / (everywhere * (1 << int(own))) if everywhere and own < 40 else 0.0
        worth, novelty = 0.0 if everywhere else -math.inf, 0.0
        outcome = heads[source, action]
        while outcome:
            weight = tallies[outcome, state, SEEN] + lean * tallies[outcome, pooled, SEEN]
            chance = weight / (own + lean * everywhere)
            column = state if tallies[outcome, state, JUDGED] else pooled
            share = 1 / max(1.0, tallies[outcome, column, JUDGED])
            ends = share * tallies[outcome, column, ENDED]
            target, letter = outcomes[outcome, TARGET], outcomes[outcome, LETTER]
            after = targets[letter, state]
            onward = (1 - ends) * gamma * values[target, after, WORTH]
            worth += chance * (share * tallies[outcome, column, REWARD] + onward)
            ahead = values[target, after, NOVELTY] if values[target, after, MET] else _UNTRIED
            ahead = (1 - ends) * ahead + ends * values[0, 0, NOVELTY]
            novelty += chance * (max(ahead, _GOAL) if 0 < letter == agenda[GOAL] else ahead)
            outcome = outcomes[outcome, NEXT]
        bonus = _TRIED_ONCE / judged**2 if judged else _UNTRIED
        q[WORTH, action], q[NOVELTY, action] = worth, max(bonus, _NOVELTY_DISCOUNT * novelty)
        best, newest = max(best, worth), max(newest, q[NOVELTY, action])
    best = best if best > -math.inf else 0.0
    if abs(best - values[source, state, WORTH]) > _SETTLED * abs(best) + 1e-12:
        agenda[OWED] = agenda[PLACES]
    values[source, state, WORTH], values[source, state, NOVELTY] = best, newest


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
    """The action of most worth by [state, observation], planned on a copy of the values."""
    model = model._replace(values=model.values.copy(), agenda=model.agenda.copy())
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
            for action in range(model.heads.shape[1]):
                if model.q[WORTH, action] > model.q[WORTH, actions[state, source]]:
                    actions[state, source] = action
