"""LRM's prediction sets, as a hypothesis carries them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from rm_learning.machine import Label, Trace
from rm_learning.policies.contract import Hypothesis
from rm_learning.schema import Schema


class PaperDetails(Schema):
    """What the paper's loop keeps with a machine. States keep their meaning in a generation."""

    generation: int = 0  # How often the transitions have been replaced; 0 during the warm-up.
    labels: Sequence[Sequence[str]] = ()
    successions: Sequence[Sequence[int]] = ()  # State, label and next label, as positions.
    warmup: int = 0  # The sample is this many episodes, and the surprising ones.
    surprising: Sequence[int] = ()
    checked: int = 0  # The episodes searched for surprises.


class Predictions:
    """Reads an LRM hypothesis. Edge rewards and endings are on the edges of `machine`."""

    def __init__(self, hypothesis: Hypothesis) -> None:
        self.details = details = PaperDetails.model_validate(hypothesis.details)
        self.machine, self.generation = hypothesis.machine, details.generation
        labels = [frozenset(names) for names in details.labels]
        self._seen: set[tuple[int, Label, Label]] = set()
        self._successors: dict[Label, set[Label]] = defaultdict(set)
        for state, before, after in details.successions:
            self._seen.add((state, labels[before], labels[after]))
            self._successors[labels[before]].add(labels[after])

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
