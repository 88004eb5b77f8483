"""The sample as a prefix tree of compressed traces, with what there is to predict at each node."""

from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Ints, Longs, kernel
from rm_learning.inference.lrm.flat_sample import FlatSample


class CompressedTree(NamedTuple):
    """Nodes in depth-first order, so that the subtree of node `i` is `i .. end[i] - 1`.

    Node 0 is the start of every episode. A run of equal labels is one node, and subtrees with
    nothing to predict are left out.

    Attributes:
        parent: Each node's parent.
        letter: The label that leads to each node.
        end: The first node after each subtree.
        first: The events of node `i` are `first[i] .. first[i + 1] - 1`.
        event: The outcome that each event observed.
        times: How often it did.
        by_letter: The nodes of label `l` are `by_letter[letter_start[l] : letter_start[l + 1]]`.
        letter_start: See `by_letter`.
    """

    parent: Ints
    letter: Ints
    end: Ints
    first: Ints
    event: Ints
    times: Ints
    by_letter: Ints
    letter_start: Ints


def build_tree(steps: FlatSample, outcomes: Ints) -> CompressedTree:
    """The tree in which step `t` observes each of `outcomes[:, t]` that is not negative."""
    nodes = np.zeros((6, len(steps) + 1), np.int32)
    before = np.empty(len(steps), np.int32)
    size = _grow(steps.letters, steps.starts, outcomes.max(axis=0), nodes, before)
    parent, letter, extent, place = nodes[:4, :size]
    kept = np.flatnonzero(extent)
    kept = kept[np.argsort(place[kept])]
    told = outcomes >= 0
    width = int(outcomes.max(initial=0)) + 1
    keys, count = np.unique(
        place[before[np.nonzero(told)[1]]].astype(np.int64) * width + outcomes[told],
        return_counts=True,
    )
    by_letter = np.argsort(letter[kept[1:]], kind='stable') + 1
    arrays = (
        place[parent[kept]],
        letter[kept],
        place[kept] + extent[kept],
        np.searchsorted(keys // width, np.arange(len(kept) + 1)),
        keys % width,
        count,
        by_letter,
        np.searchsorted(letter[kept][by_letter], np.arange(len(steps.alphabet) + 1)),
    )
    return CompressedTree(*(array.astype(np.int32) for array in arrays))


@kernel
def _grow(letters: Ints, starts: Longs, outcomes: Ints, nodes: Ints, before: Ints) -> int:
    """Make the nodes, note the one `before` each step, and give each its depth-first place."""
    parent, letter, extent, place = nodes[0], nodes[1], nodes[2], nodes[3]
    child, sibling = nodes[4], nodes[5]
    size = 1
    extent[0] = 1
    for episode in range(len(starts) - 1):
        node = 0
        for step in range(starts[episode], starts[episode + 1]):
            before[step] = node
            if outcomes[step] >= 0:
                extent[node] = 1
            if node and letters[step] == letter[node]:
                continue
            found = child[node]
            while found and letter[found] != letters[step]:
                found = sibling[found]
            if not found:
                found = size
                size += 1
                parent[found], letter[found], sibling[found] = node, letters[step], child[node]
                child[node] = found
            node = found
    for node in range(size - 1, 0, -1):
        if extent[node]:
            extent[parent[node]] = max(extent[parent[node]], 1) + extent[node]
    free = sibling  # Reused: the next free place in each node's subtree.
    free[0] = 1
    for node in range(1, size):
        place[node] = free[parent[node]]
        free[parent[node]] += extent[node]
        free[node] = place[node] + 1
    return size
