"""Traces as one array entry for each step, and the machines that tables over them stand for."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints
from rm_learning.errors import InputError
from rm_learning.inference.encoding import LabelSequences, encode_labels
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.prediction import visited_cells
from rm_learning.machine import Label, Outcome, RewardMachine, Trace, from_table
from rm_learning.machine.tabulation import tabulate

MAX_LABELS = 5000


class FlatSample:
    """All steps of some traces, end to end.

    Attributes:
        alphabet: The labels, the initial ones included.
        letters: The position in `alphabet` of each step's label.
        previous: The same for the label before it.
        starts: Episode `e` is steps `starts[e] .. starts[e + 1] - 1`. None is empty.
    """

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.traces = [trace for trace in traces if trace.labels]
        initial = [trace.initial_label for trace in self.traces]
        encoded = encode_labels([*(trace.labels for trace in self.traces), initial])
        self.alphabet, self.starts = encoded.alphabet, encoded.starts[:-1]
        if len(self.alphabet) > MAX_LABELS:
            raise InputError(
                f'{len(self.alphabet):,} distinct labels is over the limit of {MAX_LABELS:,} for '
                'LRM; leave out the propositions that the task does not need'
            )
        self.letters = encoded.letters[: self.starts[-1]]
        self.previous = np.roll(self.letters, 1)
        self.previous[self.starts[:-1]] = encoded.letters[self.starts[-1] :]

    def __len__(self) -> int:
        return len(self.letters)

    @cached_property
    def rewards(self) -> Floats:
        """Each step's reward; NaN where it was not recorded."""
        paid = (trace.rewards or (np.nan,) * len(trace) for trace in self.traces)
        return np.fromiter(chain.from_iterable(paid), np.float64, len(self))

    @cached_property
    def ended(self) -> Bools:
        """Whether each step terminated its episode."""
        ended = np.zeros(len(self), np.bool_)
        ended[self.starts[1:] - 1] = [trace.terminated for trace in self.traces]
        return ended

    def sightings(self) -> list[tuple[Label, bool]]:
        """Each label that came on a step, with whether that step paid: both ways if both came."""
        seen = np.flatnonzero(np.bincount(2 * self.letters + (self.rewards > 0)))
        return [(self.alphabet[key // 2], key % 2 == 1) for key in seen.tolist()]

    def table(self, machine: RewardMachine) -> Ints:
        """The next state by [state, letter], with the initial state as 0."""
        return rooted(tabulate(machine, self.alphabet).targets, machine.initial)

    def cells(self, table: Ints) -> Ints:
        """The entry of the flattened `table` that each step takes."""
        sequences = LabelSequences(self.alphabet, self.letters, self.starts)
        return visited_cells(table, 0, sequences, Budget())

    def machine(self, table: Ints) -> RewardMachine:
        """The machine that moves by `table`, and whose edges pay the mean reward seen on them.

        An edge ends the episode if it always did or, never having fired, if its label always did.
        """
        edges = self.cells(table)

        def total(weights: Floats | Bools) -> Floats:
            return np.bincount(edges, weights, table.size).reshape(table.shape).astype(np.float64)

        visits, endings = total(np.ones(len(self))), total(self.ended)
        recorded = ~np.isnan(self.rewards)
        last = np.zeros(table.size)
        last[edges[recorded]] = self.rewards[recorded]  # So that a constant reward stays exact.
        deviations = total(np.where(recorded, self.rewards - last[edges], 0))
        means: Floats = last.reshape(table.shape) + deviations / np.maximum(1, total(recorded))
        means[deviations != 0] = [float(f'{mean:.9g}') for mean in means[deviations != 0]]
        final = (endings == visits).all(axis=0) & visits.any(axis=0)
        ends = np.where(visits, endings == visits, final)
        return from_table(
            [
                {
                    label: Outcome(target, mean, over)
                    for label, target, mean, over in zip(self.alphabet, *row, strict=True)
                }
                for row in zip(table.tolist(), means.tolist(), ends.tolist(), strict=True)
            ]
        )

    def successions(self, table: Ints) -> list[list[int]]:
        """Each `[state, letter, next letter]` that occurs, where the two letters differ."""
        changes = self.previous != self.letters
        states = self.cells(table)[changes] // table.shape[1]
        columns = states, self.previous[changes], self.letters[changes]
        shape = (*table.shape, table.shape[1])
        keys = np.unique(np.ravel_multi_index(columns, shape))
        successions: list[list[int]] = np.transpose(np.unravel_index(keys, shape)).tolist()
        return successions


def rooted(table: Ints, initial: int) -> Ints:
    """`table` with the numbers of states 0 and `initial` exchanged."""
    order = np.arange(len(table), dtype=np.int32)
    order[[0, initial]] = initial, 0
    return order[table[order]]
