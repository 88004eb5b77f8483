"""Divide each reward into the world's own part, one of a few levels for the task, and noise."""

from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.rewards.score import NOISE_NATS, code, typical
from rm_learning.machine.interpretation import ROUNDING

_CHANCE = 4.0  # The most standard deviations that noise is taken to reach.
_ORDINARY = 0.9  # The share of moves that set the scale of the noise and of the world's rewards.
_ORDINARY_GAP = 2.33  # That quantile of the gap between two draws of unit noise.
_STEP_NATS = 0.3  # For each step that carries noise, so that an exact account is preferred.
MAX_LEVELS = 32
SHRINKING_VALUES = 5


class Payments(NamedTuple):
    """The `levels` of a sample's steps. Most moves pay `usual`, give or take `spread`."""

    levels: Floats
    usual: float
    deviation: float
    spread: float

    @property
    def noise(self) -> float:
        return _CHANCE * self.deviation

    @property
    def reach(self) -> float:
        return self.noise + 2 * self.spread


def divide(sample: Sample, made: Ints, recorded: Bools) -> Payments:
    """Find what each step pays beyond what its move does. Only `recorded` moves may differ."""
    rewards, visits = sample.rewards, np.bincount(made, minlength=len(recorded))
    order = np.argsort(made, kind='stable')
    again = np.diff(made[order]) == 0
    gaps = np.abs(np.diff(rewards[order]))[again]
    deviation = _quantile(gaps, 1 / visits[made[order][1:][again]], _ORDINARY) / _ORDINARY_GAP
    usual = _quantile(rewards, 1 / visits[made], 0.5)
    usual = _centre(rewards, usual, deviation)
    medians = rewards[np.lexsort((rewards, made))][np.cumsum(visits) - visits // 2 - 1]
    apart = np.abs(medians - usual) - _CHANCE * deviation / np.maximum(visits, 1) ** 0.5
    apart = apart[recorded & (visits > 0)]
    spread = max(0.0, _quantile(apart, np.ones(len(apart)), _ORDINARY))
    own = np.full(len(visits), usual)
    if spread:  # A task's prize comes on top, so a move's own part is the least that it pays.
        ordinary = np.abs(rewards - usual) <= _CHANCE * deviation + 2 * spread
        least = np.full(len(visits), np.inf)
        np.minimum.at(least, made[ordinary], rewards[ordinary])
        plain = ordinary & (rewards <= least[made] + _CHANCE * deviation)
        counts = np.bincount(made, plain, len(own))
        np.divide(np.bincount(made, plain * rewards, len(own)), counts, own, where=counts > 0)
    surplus = rewards - own[made]
    surplus[np.abs(surplus) <= ROUNDING * np.abs(rewards)] = 0
    cases = 2 * sample.letters.astype(np.int64) + sample.ended
    levels = _levelled(surplus, cases, deviation, spread)
    return Payments(levels, _centre(rewards - levels, usual, deviation), deviation, spread)


def _centre(rewards: Floats, guess: float, deviation: float) -> float:
    """The mean of the rewards that noise can have moved from `guess`."""
    near = rewards[np.abs(rewards - guess) <= _CHANCE * deviation] if deviation else rewards[:0]
    if not len(near):
        return guess
    return typical(near.mean(), _CHANCE * deviation / len(near) ** 0.5, 10 * deviation)


def shrinks(sample: Sample) -> bool:
    """Whether episodes pay once, and the later the less."""
    steps = np.flatnonzero(sample.rewards > sample.values[0])
    episodes = sample.episode_of(steps)
    if len(np.unique(episodes)) < len(steps):
        return False
    times, paid = steps - sample.starts[episodes], sample.rewards[steps]
    paid = paid[np.lexsort((paid, times))]
    return len(np.unique(paid)) >= SHRINKING_VALUES and bool((np.diff(paid) <= 0).all())


def timeless(sample: Sample) -> Sample:
    """The sample with one mean prize in place of those that shrink with time, if they do."""
    if len(sample.values) <= SHRINKING_VALUES or not shrinks(sample):
        return sample
    won = sample.rewards > sample.values[0]
    mean = sample.rewards[won].mean()
    return sample.worth(np.where(won, typical(mean, abs(mean), abs(mean)), sample.rewards))


def _quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values, kind='stable')
    total = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(total, share * total[-1])]]) if len(total) else 0.0


def _levelled(surplus: Floats, cases: Longs, deviation: float, spread: float) -> Floats:
    """The likeliest level of each step, where each of the `cases` has its own odds of levels."""
    centres, left = [0.0], np.sort(surplus[np.abs(surplus) > _CHANCE * deviation])
    while len(left) and (len(centres) < MAX_LEVELS or not deviation):
        width = 2 * deviation + np.minimum(spread, np.abs(left) / 10) + ROUNDING * np.abs(left)
        low, high = (
            np.searchsorted(left, left - width),
            np.searchsorted(left, left + width, 'right'),
        )
        densest = int(np.argmax(high - low))
        mean = float(left[low[densest] : high[densest]].mean())
        centres.append(typical(mean, width[densest], abs(mean)))
        left = left[np.abs(left - mean) > 2 * width[densest]]
    levels = np.array(centres)
    if not deviation:
        levels.sort()
        return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, surplus)]
    odds = prior = np.where(levels, 0.002, 0.2) * np.ones((cases.max() + 1, 1))
    for _ in range(5):
        distances = ((surplus[:, None] - levels) / deviation) ** 2 / 2
        weights = np.exp(distances.min(axis=1, keepdims=True) - distances) * odds[cases]
        weights /= weights.sum(axis=1, keepdims=True)
        odds = prior + np.transpose([np.bincount(cases, column) for column in weights.T])
        levels[1:] = (surplus @ weights + levels / 1000)[1:] / (weights.sum(axis=0)[1:] + 1e-3)
    chosen: Longs = weights.argmax(axis=1)
    for level in np.unique(chosen[chosen > 0]):
        members = surplus[chosen == level]
        mean = float(members.mean())
        levels[level] = typical(mean, 3 * deviation / len(members) ** 0.5 + spread, abs(mean))
    return levels[chosen]


def world_rewards(left: Floats, made: Ints, paid: Payments) -> tuple[dict[int, float], float]:
    """The mean of what is `left` on each move that pays its own, and the nats to say it all."""
    visits = np.bincount(made)
    means = np.bincount(made, left) / np.maximum(visits, 1)
    margin = paid.noise / np.maximum(visits, 1) ** 0.5 + ROUNDING * np.abs(means)
    exact = paid.spread > 0 and not paid.noise
    own = np.flatnonzero((visits > 0) & ((np.abs(means - paid.usual) > margin) | exact))
    grain = 2 * paid.noise or 1e-4 * np.abs(left).max(initial=0) or 1
    values = np.unique(np.round((left - paid.usual) / grain), return_inverse=True)[1]
    table = np.unique(made * np.int64(len(left)) + values) % max(len(left), 1)
    chance = code(made, values)
    chance += _STEP_NATS * len(left) if paid.noise else NOISE_NATS * (chance > 0)
    nats = chance + code(0 * table, table)
    return dict(zip(own.tolist(), means[own].tolist(), strict=True)), nats
