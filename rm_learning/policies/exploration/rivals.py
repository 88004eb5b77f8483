"""Rivals: other machines that fit what has happened, and the way to where they disagree."""

from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats, Ints
from rm_learning.machine import RewardMachine
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import Pursuit
from rm_learning.policies.exploration.routes import BARRED, GOAL
from rm_learning.policies.exploration.sequences import Recent, letters, patience
from rm_learning.policies.planning.planner import ENDS, by_event

_DRAWS = 20
_MOST_PAIRS = 400


class Rival(NamedTuple):
    """A machine over the known events, in the form of `PlanTables`."""

    targets: Ints
    rewards: Floats


def tabulated(navigator: Navigator, machine: RewardMachine) -> Rival:
    """A rival that inference has proposed."""
    return Rival(*by_event(machine, navigator.model.events.items_seen))


def mutant(navigator: Navigator, initial: int, recent: Recent) -> Rival | None:
    """The hypothesis with one edge changed in a way that no recent step has put to the test.

    The edge may lead to any state, or to a new dead one, or do what a paying edge does.
    """
    plan, below, events = navigator.planner.tables, navigator.below, navigator.model.events
    if len(events) == 1:
        return None
    states, paying = plan.targets.shape[1], np.argwhere(plan.rewards > 0)
    episodes = [[events.get(label, 0) for label, _ in episode] for episode in recent]
    ours = plan.targets.tolist(), plan.rewards.tolist()
    choices = letters(navigator) + letters(navigator, whole=True)
    for _ in range(_DRAWS):
        targets = np.column_stack((plan.targets, np.full(len(events), states, np.int32)))
        rewards = np.column_stack((plan.rewards, np.zeros(len(events))))
        edge, target = (choices[below(len(choices))], below(states)), below(states + 2)
        if target <= states:
            targets[edge] = np.where(targets[edge] == ENDS, ENDS, target)
        elif len(paying):
            model = tuple(paying[below(len(paying))])
            targets[edge], rewards[edge] = targets[model], rewards[model]
        if (targets[:, :states] != plan.targets).any() or (rewards[:, :-1] != plan.rewards).any():
            theirs = targets.tolist(), rewards.tolist()
            if all(_pay_alike(ours, theirs, initial, episode) for episode in episodes):
                return Rival(targets, rewards)
    return None


_Lists = tuple[list[list[int]], list[list[float]]]


def _pay_alike(ours: _Lists, theirs: _Lists, initial: int, events: list[int]) -> bool:
    one = other = initial
    for event in events:
        if ours[1][event][one] != theirs[1][event][other]:
            return False
        one, other = max(0, ours[0][event][one]), max(0, theirs[0][event][other])
    return True


def dispute(navigator: Navigator, rival: Rival, state: int) -> Pursuit | None:
    """Head for a step that `rival`, now in `state`, pays otherwise than the hypothesis does."""
    plan = navigator.planner.tables
    events, states = plan.targets.shape
    if states * rival.targets.shape[1] > _MOST_PAIRS:
        return None
    ours, theirs = plan.targets[:, None, :], rival.targets[:, :, None]
    targets = np.where((ours == ENDS) | (theirs == ENDS), BARRED, theirs * states + ours)
    targets[plan.rewards[:, None, :] != rival.rewards[:, :, None]] = GOAL
    table = targets.astype(np.int32).reshape(events, -1)
    return Pursuit(patience(navigator, states), table, state * states + navigator.state)
