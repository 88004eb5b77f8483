"""Group noisy reward values into a few levels, and say why there are so many."""

import numpy as np

from rm_learning.compiled import Floats, Ints, Longs
from rm_learning.inference.rewards.sample import Sample

MAX_VALUES = 256
_MAX_LEVELS = 32
_LEVEL_RADIUS = 4.5  # In standard deviations of the noise.
_SHRINKING_VALUES = 5
_FEW_VALUES = 8


def diagnose(sample: Sample) -> str | None:
    """Why the reward values rule out a useful exact machine, if they do."""
    values = np.count_nonzero(np.bincount(sample.outputs))
    if values < _SHRINKING_VALUES or sample.memoryless:
        return None
    if _shrinks(sample):
        return (
            f'the reward shrinks with the step count ({values:,} distinct values), which takes a '
            'state for each step; map rewards to a few values first, such as 1 for any success'
        )
    unusual = np.flatnonzero(sample.outputs)
    once = np.count_nonzero(np.bincount(sample.outputs[unusual]) == 1)
    by_letter = np.unique(sample.letters[unusual] * np.int64(MAX_VALUES) + sample.outputs[unusual])
    varied = np.bincount(by_letter // MAX_VALUES).max() >= _FEW_VALUES
    contradictory = 4 * len(sample.conflicts) > max(len(sample), 8)
    if values > MAX_VALUES or contradictory or (varied and 2 * once > len(unusual)):
        return (
            f'{values:,} distinct reward values, {once:,} of them seen only once: they look noisy '
            'or continuous, while a machine pays a few fixed values; round them or map them to '
            'levels first'
        )
    return None


def levelled(sample: Sample) -> Sample:
    """The sample with each reward replaced by the typical value of its level."""
    counts = np.bincount(sample.outputs, minlength=len(sample.values))
    if _shrinks(sample):
        levels = np.where(sample.values > sample.values[0], 1, np.arange(len(counts)) + 2)
    else:
        exact = counts[0] > 0.6 * counts.sum()  # Then the usual reward carries no noise.
        radius = _LEVEL_RADIUS * _spread(sample, exact)
        levels = np.zeros(len(counts), np.int64)
        rest = slice(int(exact), None)
        levels[rest] = 1 + _clusters(sample.values[rest], counts[rest], radius)
    levels = np.unique(levels, return_inverse=True)[1]
    members = [levels == level for level in range(levels.max() + 1)]
    typical = [_typical(sample.values[member], counts[member]) for member in members]
    values, merged = np.unique(typical, return_inverse=True)
    return sample.paying(values, merged[levels].astype(np.int32)[sample.outputs])


def _shrinks(sample: Sample) -> bool:
    """Whether episodes pay once, and the later the less."""
    steps = np.flatnonzero(sample.values[sample.outputs] > sample.values[0])
    episodes = sample.episode_of(steps)
    if len(np.unique(episodes)) < len(steps):
        return False
    times, paid = steps - sample.starts[episodes], sample.values[sample.outputs[steps]]
    paid = paid[np.lexsort((paid, times))]
    return len(np.unique(paid)) >= _SHRINKING_VALUES and bool((np.diff(paid) <= 0).all())


def _spread(sample: Sample, exact: bool) -> float:
    """The noise's standard deviation, from the small gaps between rewards for one letter."""
    steps = np.flatnonzero(sample.outputs >= exact)
    steps = steps[np.argsort(sample.letters[steps], kind='stable')]
    gaps = np.abs(np.diff(sample.values[sample.outputs[steps]]))
    alike = np.diff(sample.letters[steps]) == 0
    if np.count_nonzero(gaps[alike]) >= _FEW_VALUES:
        gaps = gaps[alike]
    if not gaps.any():
        return 0.0
    spread = 1.3 * float(np.quantile(gaps[gaps > 0], 0.25))
    for _ in range(3):  # Gaps of over five deviations lie between levels.
        within = gaps[gaps <= 5 * spread] / (spread or 1)
        spread *= float(np.sqrt(np.mean(within**2) / 2))
    return spread


def _clusters(values: Floats, counts: Longs, radius: float) -> Ints:
    """For each value, the nearest of some centres, each the densest spot far from the others."""
    order = np.argsort(values)
    ordered, total = values[order], np.concatenate(([0], np.cumsum(counts[order])))
    low = np.searchsorted(ordered, ordered - radius / 3)
    density = total[np.searchsorted(ordered, ordered + radius / 3, 'right')] - total[low]
    centres: list[float] = []
    while density.max(initial=0) > 0 and len(centres) < _MAX_LEVELS:
        near = np.abs(values - ordered[density.argmax()]) <= radius / 2
        centres.append(
            ordered[density.argmax()]
            if not radius
            else np.average(values[near], weights=counts[near] + 1e-9)
        )
        distance = np.abs(ordered - centres[-1])
        tail = (distance <= 1.6 * radius) & (500 * density < density.max())
        density[(distance <= radius) | tail] = 0
    centres.sort()
    borders = (np.array(centres[1:]) + centres[:-1]) / 2
    return np.searchsorted(borders, values).astype(np.int32)


def _typical(values: Floats, counts: Longs) -> float:
    """The number with the fewest decimals that is as good as the values' mean."""
    if np.count_nonzero(counts) < 2:
        return float(values[counts.argmax()])
    scale = np.abs(values).max()
    mean = np.average(values / scale, weights=counts)
    variance = np.average((values / scale - mean) ** 2, weights=counts)
    mean, margin = float(scale * mean), 3 * scale * np.sqrt(variance / counts.sum())
    rounded = (round(mean, decimals) for decimals in range(16))
    return next(
        (r for r in rounded if abs(r - mean) <= min(margin, max(abs(r), scale / 20))), mean
    )
