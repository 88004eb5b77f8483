"""Estimate where each proposition truly holds, and how often its detector errs.

A proposition holds at some sites and not at the others. Its reports have one distribution where
it holds and another elsewhere, and expectation-maximisation fits that mixture.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs, allocating_kernel
from rm_learning.inference.encoding import encode_labels
from rm_learning.inference.rewards.experience import Experience
from rm_learning.inference.rewards.sample import Sample

_PRIOR = np.array([[8.0, 0.3, 0.1, 0.1], [0.5, 0.2, 0.5, 3.0]])
"""Imagined reports in each quarter of confidence: where a proposition is absent, and present."""
_SURE = 0.98
_ERRATIC = 0.3  # A rate of error that is more likely the world's doing than a detector's.


class Detector(NamedTuple):
    """The `sites` where a proposition holds, which are those of the moves marked in `holds`."""

    sites: list[tuple[object, ...]]
    holds: Bools
    unsure: list[tuple[object, ...]]
    missed: float
    spurious: float

    @property
    def erratic(self) -> bool:
        """Whether the proposition may well be random in itself."""
        return not self.sites or self.missed + self.spurious > _ERRATIC


def fit_detectors(experience: Experience) -> dict[str, Detector]:
    """A detector for each proposition that has been both reported and not on the same move."""
    sample, made, detectors = experience.sample, experience.made, {}
    visits = np.bincount(made)
    for name in sample.holding if experience.recorded.any() else ():
        reported = sample.holds(name)
        hits = np.bincount(made[reported], minlength=len(visits))
        if ((hits > 0) & (hits < visits)).any():
            detectors[name] = _fit(experience, _quarters(experience, name, reported))
    return detectors


def _quarters(experience: Experience, name: str, reported: Bools) -> Longs:
    """For each step, the quarter in which the confidence lies."""
    quarters = 3 * reported.astype(np.int64)
    for trace, start in zip(experience.traces, experience.sample.starts, strict=False):
        if trace.confidences:
            given = np.array([doubts.get(name, 0.0) for doubts in trace.confidences])
            quarters[start + np.flatnonzero(given)] = np.ceil(4 * given[given > 0]) - 1
    return quarters


def _fit(experience: Experience, quarters: Longs) -> Detector:
    fits = []
    for sites, site_of in experience.sites:
        cells = 4 * site_of[experience.made] + quarters
        counts = np.bincount(cells, minlength=4 * len(sites)).reshape(-1, 4).astype(np.float64)
        fits.append((*_mixture(counts, _PRIOR), sites, site_of))
    _, chances, sites, site_of = max(fits, key=lambda fit: fit[0])
    holds, reported = chances[site_of] > 0.5, quarters >= 2
    true = holds[experience.made]
    missed, spurious = (
        float(((reported != true) & where).sum() / max(where.sum(), 1)) for where in (true, ~true)
    )
    doubted = (np.abs(2 * chances - 1) < 2 * _SURE - 1) & (2 * spurious < _ERRATIC)
    held, unsure = ([sites[i] for i in np.flatnonzero(x)] for x in (chances > 0.5, doubted))
    return Detector(held, holds, unsure, missed, spurious)


@allocating_kernel
def _mixture(counts: Floats, prior: Floats) -> tuple[float, Floats]:
    """The log-likelihood of reports by [site, quarter], and each site's chance of holding."""
    chances, logs, likelihood = np.empty(len(counts)), np.empty((2, 4)), 0.0
    for site in range(len(counts)):
        chances[site] = counts[site, 2] + counts[site, 3] > counts[site, 0] + counts[site, 1] + 1
    for _ in range(8):
        seen, share = prior.copy(), 1 / (len(counts) + 2)
        for site in range(len(counts)):
            share += chances[site] / (len(counts) + 2)
            for quarter in range(4):
                seen[0, quarter] += (1 - chances[site]) * counts[site, quarter]
                seen[1, quarter] += chances[site] * counts[site, quarter]
        for truth in range(2):
            for quarter in range(4):
                logs[truth, quarter] = math.log(seen[truth, quarter] / seen[truth].sum())
        likelihood, rarity, plenty = 0.0, math.log(share), math.log(1 - share)
        for site in range(len(counts)):
            absent, present = plenty, rarity
            for quarter in range(4):
                absent += counts[site, quarter] * logs[0, quarter]
                present += counts[site, quarter] * logs[1, quarter]
            odds = math.exp(-abs(absent - present))
            chances[site] = (1.0 if present > absent else odds) / (1 + odds)
            likelihood += max(absent, present) + math.log(1 + odds)
    return likelihood, chances


def corrected(experience: Experience, detectors: Mapping[str, Detector]) -> Sample:
    """The sample in which the propositions of `detectors` hold just where they usually do."""
    sample = experience.sample
    if not detectors:
        return sample
    kept = sample.projected(frozenset(sample.holding.keys() - detectors.keys()))
    usual: list[set[str]] = [set() for _ in experience.moves]
    for name, detector in detectors.items():
        for move in np.flatnonzero(detector.holds):
            usual[move].add(name)
    width = len(kept.alphabet)
    cases, case = np.unique(experience.made * np.int64(width) + kept.letters, return_inverse=True)
    labels = encode_labels(
        [[kept.alphabet[c % width] | usual[c // width] for c in cases.tolist()]]
    )
    return replace(sample, alphabet=labels.alphabet, letters=labels.letters[case])
