"""Decide whether a small machine with some wrong rewards is better than an exact one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import EMPTY, RewardMachine

MIN_EPISODES = 10
_MIN_ERRORS = 4
_MIN_STRAYS = 2


class Tolerant(NamedTuple):
    """A machine that takes some rewards for noise, its length in nats, and its sample."""

    machine: RewardMachine
    length: float
    sample: Sample


def split(sample: Sample) -> tuple[Sample, Sample]:
    """Three episodes of every four to learn from, and the others to test on."""
    held = np.arange(len(sample)) % 4 == 3
    return sample.episodes(np.flatnonzero(~held)), sample.episodes(np.flatnonzero(held))


def could_be_noise(tolerant: Tolerant, raw: Sample, exact_length: float, known: bool) -> bool:
    """Whether the machine is much shorter than the exact one, and what it misses looks random.

    It must explain many of the unusual rewards, or be nearly always right when it pays one.
    Otherwise it has only failed to find the structure. Unless the noise is `known` to be there,
    a few odd rewards are taken to be real.
    """
    if exact_length < (1 if known else 2) * tolerant.length + 1:
        return False
    if not known and Prediction(tolerant.machine, raw, Budget()).wrong.sum() < _MIN_ERRORS:
        return False
    prediction = Prediction(tolerant.machine, tolerant.sample, Budget())
    paying = prediction.rewards != tolerant.sample.values[0]
    errors, unusual = prediction.wrong.sum(), np.count_nonzero(tolerant.sample.outputs)
    precise = 10 * prediction.wrong[paying].sum() <= paying.sum()
    return bool(errors <= 0.7 * unusual or (precise and paying.sum() >= 0.05 * unusual + 10))


def pays_astray(machine: RewardMachine, sample: Sample) -> bool:
    """Whether rewards turn up where the machine never pays: on empty or on scattered labels."""
    paying = Prediction(machine, sample, Budget()).rewards != sample.values[0]
    paid = sample.letters[sample.outputs != 0]
    strays = paid[~np.isin(paid, sample.letters[paying])]
    if not paying.any() or len(strays) < _MIN_STRAYS:
        return False
    labels = {sample.alphabet[letter] for letter in strays}
    scattered = 3 * len(labels) >= len(strays) and not frozenset.intersection(*labels)
    return EMPTY in labels or scattered


def loss(machine: RewardMachine, sample: Sample) -> float:
    """The total distance between the machine's rewards and the sample's."""
    paid = Prediction(machine, sample, Budget()).rewards
    return float(np.abs(paid - sample.values[sample.outputs]).sum())


def predicts_better(
    machine: RewardMachine,
    sample: Sample,
    fit_exactly: Callable[[Sample], RewardMachine | None],
    margin: float,
) -> bool:
    """Whether `machine` beats an exact machine on episodes that the exact one has not seen."""
    learning, held = split(sample)
    exact = fit_exactly(learning)
    return exact is None or loss(machine, held) <= (1 - margin) * loss(exact, held)
