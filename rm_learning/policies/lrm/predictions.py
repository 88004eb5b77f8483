"""LRM's prediction sets, as a hypothesis carries them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from rm_learning.machine import Label, Trace
from rm_learning.policies.contract import Hypothesis


class Predictions:
    """Reads an LRM hypothesis. Edge rewards and endings are on the edges of `machine`.

    Attributes:
        machine: The memory.
        generation: How many times its transitions have been replaced; 0 during the warm-up. While
            this stays the same, states keep their meaning though rewards and sets may change.
    """

    def __init__(self, hypothesis: Hypothesis) -> None:
        self.machine = hypothesis.machine
        self.generation: int = hypothesis.details.get('generation', 0)
        labels = [frozenset(names) for names in hypothesis.details.get('labels', ())]
        self._seen: set[tuple[int, Label, Label]] = set()
        self._successors: dict[Label, set[Label]] = defaultdict(set)
        for state, before, after in hypothesis.details.get('successions', ()):
            self._seen.add((state, labels[before], labels[after]))
            self._successors[labels[before]].add(labels[after])

    @staticmethod
    def details(
        generation: int, labels: Sequence[Label], successions: list[list[int]]
    ) -> dict[str, Any]:
        """The details that hold `[state, label, next label]`, as positions in `labels`."""
        names = [sorted(label) for label in labels]
        return {'generation': generation, 'labels': names, 'successions': successions}

    def possible(self, state: int, label: Label, following: Label) -> bool:
        """Whether `following` is in N(state, label), where `state` has already read `label`.

        A label may always repeat, and one that has only ever had one successor has it everywhere.
        """
        return (
            following == label
            or (state, label, following) in self._seen
            or self._successors.get(label) == {following}
        )

    def surprises(self, trace: Trace) -> bool:
        """Whether some step of `trace` is not possible."""
        state, label = self.machine.initial, trace.initial_label
        for following, _ in groupby(trace.labels):
            if not self.possible(state, label, following):
                return True
            state, label = self.machine.outcome(state, following).target, following
        return False
