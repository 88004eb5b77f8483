"""Traces as arrays of small integers, for kernels."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np

from rm_learning.compiled import Ints, Longs
from rm_learning.machine import EMPTY, Label

_T = TypeVar('_T', bound=Hashable)


@dataclass(frozen=True)
class LabelSequences:
    """Episode `e` reads `alphabet[i]` for each `i` in `letters[starts[e] : starts[e + 1]]`.

    The alphabet is in canonical order, and always starts with the empty label.
    """

    alphabet: tuple[Label, ...]
    letters: Ints
    starts: Longs


def label_order(label: Label) -> tuple[int, list[str]]:
    """The sort key of alphabets: short labels first."""
    return len(label), sorted(label)


def encode_labels(episodes: Sequence[Sequence[Label]]) -> LabelSequences:
    """Number the labels of some episodes."""
    alphabet = tuple(sorted({EMPTY}.union(*episodes), key=label_order))
    starts = np.cumsum([0, *map(len, episodes)], dtype=np.int64)
    return LabelSequences(alphabet, numbered(episodes, alphabet), starts)


def numbered(episodes: Iterable[Iterable[_T]], values: Sequence[_T]) -> Ints:
    """The position in `values` of each item of each episode, end to end."""
    positions = {value: position for position, value in enumerate(values)}
    return np.fromiter(map(positions.__getitem__, chain.from_iterable(episodes)), np.int32)
