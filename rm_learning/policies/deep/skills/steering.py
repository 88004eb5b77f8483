"""A skill with no network, for events that happen where a few of many real numbers take a value.

A network needs thousands of events to find which numbers those are. Counting finds them in tens,
and a linear model of the moves then says which action brings them nearer.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rm_learning.policies.deep.skills.replay import SkillReplay

FEWEST_REALS, MOST_REALS = 9, 256
_MOVES, _BACKGROUND, _ONSETS, _SEEDS = 4096, 512, 200, 12  # The sizes of samples.
_NEAR = 0.4  # In standard deviations.
_MOST_TARGETS, _HORIZON = 4, 10
_SIGNIFICANT = 5.0  # Nats beyond the cost of naming two numbers.

Reals = NDArray[Any]


class Target(NamedTuple):
    """A place at which a proposition comes about.

    `drift @ [*reals, 1] + pushes[action]` is, by [step ahead, number], how far off it will be.
    """

    proposition: int
    drift: Reals
    pushes: Reals


def steer(targets: Sequence[Target], reals: Reals) -> Reals:
    """For each action, the mean distance to the nearest target over the next few steps."""
    point = np.append(reals, 1)
    offsets = (target.drift @ point + target.pushes for target in targets)
    distances: Reals = np.min([np.linalg.norm(o, axis=2).mean(axis=1) for o in offsets], axis=0)
    return distances


def find_targets(replay: SkillReplay, actions: int, random: np.random.Generator) -> list[Target]:
    """The targets of all propositions, as far as the steps show them."""
    before, taken, after = replay.moves(_MOVES, random)
    mean, scale = before.mean(axis=0), 1 / np.maximum(before.std(axis=0), 1e-30)
    scale[np.ptp(before, axis=0) == 0] = 0
    before, after, size = (before - mean) * scale, (after - mean) * scale, len(mean)
    inputs = np.hstack([before, np.eye(actions)[taken]])
    ridge = inputs.T @ inputs + np.eye(size + actions)
    weights = np.linalg.solve(ridge, inputs.T @ (after - before)).T
    move, pushes = np.eye(size) + weights[:, :size], weights[:, size:]
    # The first action is the one weighed, and each later one is the mean of all.
    ahead = np.column_stack([np.diag(scale), -mean * scale])
    usual = np.column_stack([np.zeros((size, size)), pushes.mean(axis=1)])
    drifts, shifts = [move @ ahead + usual], [pushes - usual[:, -1:]]
    for _ in range(_HORIZON - 1):
        drifts.append(move @ drifts[-1] + usual)
        shifts.append(move @ shifts[-1])
    targets = []
    for proposition in range(len(replay.events.propositions)):
        onsets = (replay.onsets(proposition, _ONSETS) - mean) * scale
        for numbers, centre in _clusters(onsets, before[:_BACKGROUND], scale > 0):
            drift = np.array([each[numbers] for each in drifts])
            drift[..., -1] -= centre
            effects = np.array([each[numbers] for each in shifts]).transpose(2, 0, 1)
            targets.append(Target(proposition, drift, effects))
    return targets


def _clusters(points: Reals, background: Reals, varying: Reals) -> Iterator[tuple[Reals, Reals]]:
    """The numbers, and their values, in which more of `points` agree than chance explains."""
    for _ in range(_MOST_TARGETS):
        best, members = _SIGNIFICANT + 2 * np.log(len(varying)), np.zeros(0, np.bool_)
        for seed in points[-_SEEDS:]:
            near, usual = ((abs(x - seed) < _NEAR).astype('f4') for x in (points, background))
            share = (near.T @ near - 1) / max(1, len(points) - 1)  # By pair of numbers.
            chance = (usual.T @ usual + 2) / (len(background) + 4)
            nats = sum(
                p * np.log(p / q + 1e-9) for p, q in ((share, chance), (1 - share, 1 - chance))
            )
            nats = (len(points) - 1) * nats * (share > chance)
            if nats.max() > best:
                pair = np.unravel_index(nats.argmax(), nats.shape)
                best, members = nats.max(), near[:, pair].all(axis=1)
                numbers = np.array(pair)
        if not members.any():
            return
        centre = points[members].mean(axis=0)
        members = (abs(points - centre)[:, numbers] < _NEAR).all(axis=1)
        narrow = varying & (points[members].std(axis=0) < _NEAR / 2)
        narrow[numbers] = True
        yield np.flatnonzero(narrow), points[members].mean(axis=0)[narrow]
        points = points[~members]


class Contest:
    """Of late, the steps for which the network and steering each led, and the goals they won."""

    _MEMORY = 0.9995

    def __init__(self) -> None:
        self.steps, self.wins = [0.0, 0.0], [0.0, 0.0]

    def note(self, steered: bool, won: bool) -> None:
        self.steps[steered] = self._MEMORY * self.steps[steered] + 1
        self.wins[steered] = self._MEMORY * self.wins[steered] + won

    @property
    def steering_leads(self) -> bool:
        return self.wins[1] * self.steps[0] > self.wins[0] * self.steps[1]
