"""`jirp`'s inference where observations seldom recur, and so cannot correct a label."""

from dataclasses import replace

from rm_learning.machine import Label, Trace
from rm_learning.machine.interpretation import Move, move_standing_for
from rm_learning.methods.jirp import EagerInferrer


class LabelInferrer(EagerInferrer):
    """Goes by labels, rewards and endings alone."""

    def _traces(self) -> list[Trace]:
        return [replace(trace, observations=(), actions=()) for trace in super()._traces()]

    def _follow(self, move: Move, label: Label, reward: float, ended: bool, won: bool) -> None:
        self._move = None  # Equal labels in a row are no sign of being stuck.
        super()._follow(move_standing_for(label), label, reward, ended, won)
