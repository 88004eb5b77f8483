"""Count steps in the world model, with just the memory that moves depend on."""

from rm_learning.machine import Label
from rm_learning.machine.interpretation import Interpretation, Move
from rm_learning.policies.contract import Saved
from rm_learning.policies.model.reversal import Reversal
from rm_learning.policies.planning.planner import Planner


class Tally:
    """The model's observations are *places*: pairs of a real observation and the flags.

    A step counts for every setting of the flags, but for those on which its pair depends.
    `memory` holds the flags as they stand, and `place` where the last step led.
    """

    def __init__(self, planner: Planner, world: Interpretation) -> None:
        self._model, self._remember = planner.model, world.remember
        self._reversals = [Reversal(planner) for _ in range(1 << len(world.flags))]
        self._gates: dict[object, int] = {}
        for bit, flag in enumerate(world.flags):
            self._gates |= {pair: self._gates.get(pair, 0) | 1 << bit for pair in flag.pairs}
        self._changes = dict(world.changes)
        self.memory = self.place = 0

    def count(
        self, move: Move, label: Label, reported: Label, read: Label, ended: bool | None, time: int
    ) -> int:
        """Count the step of the history at `time`, unless its pair has changed since.

        `read` holds the propositions that matter. Gives the step's event.
        """
        model, true, pair, happened = self._model, self.memory, move[:2], 0
        gate = self._gates.get(pair, 0)
        for memory, reversal in enumerate(self._reversals):
            if not (memory ^ true) & gate:
                after = self._remember(memory, label, reported) if self._gates else 0
                source, target = model.number((move[0], memory)), model.number((move[2], after))
                event = model.event(source, target, label, read)
                if time >= self._changes.get(pair, time):
                    reversal.record(source, move[1], target, event, ended)
                if memory == true:
                    self.memory, self.place, happened = after, target, event
        return happened

    def places(self, observation: object) -> list[int]:
        """Those of an observation that the model has."""
        numbers = (
            self._model.observations.get((observation, m)) for m in range(len(self._reversals))
        )
        return [number for number in numbers if number is not None]

    def save(self) -> Saved:
        return {'memory': self.memory, 'reversals': [each.save() for each in self._reversals]}

    def restore(self, saved: Saved) -> None:
        self.memory = saved['memory']
        for reversal, its in zip(self._reversals, saved['reversals'], strict=True):
            reversal.restore(its)
