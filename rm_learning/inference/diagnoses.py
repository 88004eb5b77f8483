"""Say in plain words what was assumed in order to explain the rewards."""

from collections.abc import Iterator

import numpy as np

from rm_learning.inference.rewards.payments import MAX_LEVELS, SHRINKING_VALUES, shrinks
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.rewards.selection import Explanation
from rm_learning.inference.rewards.timing import MAX_DELAY


def odd_values(sample: Sample) -> str | None:
    """Why the reward values rule out a useful exact machine, if they do."""
    values = np.count_nonzero(np.bincount(sample.outputs))
    if values < SHRINKING_VALUES or sample.memoryless:
        return None
    if shrinks(sample):
        return (
            f'the reward shrinks with the step count ({values:,} distinct values), and a machine '
            'pays only its mean; map rewards to a few values, such as 1 for any success'
        )
    if values > MAX_LEVELS or 4 * len(sample.conflicts) > max(len(sample), 8):
        return f'{values:,} distinct reward values look noisy, and a machine pays only their means'
    return None


def assumed(explanation: Explanation) -> Iterator[str]:
    """A sentence for each way in which the reading departs from the traces as they stand."""
    reading = explanation.reading
    rewards, trusted, since = reading.assumptions
    if since:
        yield f'the task changed at episode {since:,}, so earlier rewards are set aside'
    if trusted:
        yield f'these are random in themselves, and count as reported: {", ".join(trusted)}'
    if reading.own or reading.paid.usual:
        yield 'moves have costs or rewards of their own, which are not part of the machine'
    if reading.paid.deviation:
        yield f'rewards carry noise, of standard deviation {reading.paid.deviation:.2g}'
    if rewards == 'late':
        yield f'rewards come up to {MAX_DELAY} steps late; the machine pays them when earned'
    if rewards == 'verdict':
        yield 'rewards come only as an episode ends; the machine pays them when earned'
