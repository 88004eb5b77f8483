"""Tell the misfits of a missing state or edge from those of noise.

Where a machine lacks a part, some short fact about the past makes it wrong every time, such as
"`key` has not held yet". Noise only ever makes it wrong some of the time.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from rm_learning.compiled import Bools, Longs
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import RewardMachine

_SURE = 0.9
_CHANCE_NATS = 9.0
_RECENT_EVENTS = 4
_MAX_LOOKUPS = 5_000_000


def foreseeable_share(machine: RewardMachine, sample: Sample) -> float:
    """The share of the episodes' first wrong rewards that a fact about the past foretells."""
    sample = sample.through(*sample.first(Prediction(machine, sample, Budget()).wrong))
    prediction = Prediction(machine, sample.projected(machine.propositions), Budget())
    steps = np.flatnonzero(np.isin(prediction.cells, prediction.cells[prediction.wrong]))
    wrong, cells = prediction.wrong[steps], _numbered(prediction.cells[steps].astype(np.int64))
    surprise = np.log(np.bincount(cells) / np.bincount(cells, wrong))[cells]
    foretold = np.zeros(len(steps), np.bool_)
    facts = islice(
        _facts(sample, prediction, steps), math.ceil(_MAX_LOOKUPS / (len(steps) + 1000))
    )
    for fact in facts:
        cases = _numbered(fact * len(steps) + cells)
        sure = np.bincount(cases, wrong) >= _SURE * np.bincount(cases)
        foretold |= (sure & (np.bincount(cases, wrong * surprise) > _CHANCE_NATS))[cases]
    return float((foretold & wrong).sum() / max(wrong.sum(), 1))


def _facts(sample: Sample, prediction: Prediction, steps: Longs) -> Iterator[Longs]:
    """For each of `steps`: the last few events, or how often something has happened so far."""
    starts, events = sample.starts[sample.episode_of(steps)], np.flatnonzero(sample.eventful)
    recent = sample.letters[steps].astype(np.int64)
    before, first = np.searchsorted(events, steps), np.searchsorted(events, starts)
    for back in range(1, _RECENT_EVENTS + 1):
        letters = sample.letters[events[np.maximum(before - back, 0)]] * (before - back >= first)
        recent = _numbered(recent * len(sample.alphabet) + letters)
        yield recent
    for happened in _happenings(sample, prediction, events):
        times = np.searchsorted(events[happened], [starts, steps])
        yield np.minimum(times[1] - times[0], 1)


def _happenings(sample: Sample, prediction: Prediction, events: Longs) -> Iterator[Bools]:
    """The `events` that hold each proposition, and then those that do so in each state."""
    letters, states = (
        sample.letters[events],
        prediction.cells[events] // len(prediction.sample.alphabet),
    )
    for state in None, *range(len(prediction.machine)):
        for holding in sample.holding.values():
            yield np.isin(letters, holding) & (state is None or states == state)


def _numbered(keys: Longs) -> Longs:
    return np.unique(keys, return_inverse=True)[1]
