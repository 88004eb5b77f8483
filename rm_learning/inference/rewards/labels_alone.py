"""Traces as inference should see them where observations seldom recur."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from rm_learning.machine import Label, Trace


def labels_alone(traces: Sequence[Trace]) -> list[Trace]:
    """Without moves. While the last rewards on a label hardly recur, each counts as their mean.

    A larger machine could tell any few values apart, such as those of a prize that shrinks with
    time, and would lead the search for the next prize astray.
    """
    bare = [replace(trace, observations=(), actions=()) for trace in traces]
    won: dict[Label, list[int]] = defaultdict(list)
    for number, trace in enumerate(bare):
        if trace.terminated and trace.rewards and trace.rewards[-1] > 0:
            won[trace.labels[-1]].append(number)
    for numbers in won.values():
        prizes = [bare[number].rewards[-1] for number in numbers]
        if 2 * len(set(prizes)) > len(prizes):
            mean = fmean(prizes)
            for number in numbers:
                bare[number] = replace(bare[number], rewards=(*bare[number].rewards[:-1], mean))
    return bare
