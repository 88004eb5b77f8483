"""One try at a skill, and when failing tries show that the navigator itself is at fault."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from rm_learning.robot.skills import Actions

AT_ONCE_SECONDS = 1.0
"""A goal that aborts this soon has not been driven towards."""

_FEWEST_ABORTS = 3
_SPARE_ABORTS = 10

SkillEnding = Literal['succeeded', 'failed', 'interrupted']


class Motion(NamedTuple):
    """An order to the motors. A skill that is sent again, as after a pause, has a new `number`."""

    skill: str
    number: int


@dataclass
class Attempt:
    """`elapsed` leaves pauses out. `real_seconds` is by the steady clock."""

    skill: str
    limit: float
    motion: Motion | None = None
    elapsed: float = 0.0
    real_seconds: float = 0.0
    ending: SkillEnding | None = None
    reason: str = ''

    @classmethod
    def at(cls, skill: str, actions: Actions) -> 'Attempt':
        if twist := actions.twists.get(skill):
            return cls(skill, twist.seconds)
        call = actions.calls.get(skill)
        return cls(
            skill, (call.timeout or actions.timeout + call.seconds) if call else actions.timeout
        )

    @property
    def aborted_at_once(self) -> bool:
        soon = min(self.elapsed, self.real_seconds) < min(AT_ONCE_SECONDS, self.limit)
        return self.ending == 'failed' and soon


class AbortStreak:
    """The goals that have aborted at once since one last got anywhere.

    Nav2 accepts and then aborts every goal while it has no transform. A closed door aborts some
    goals in the same way, and that is worth learning. So a streak is a fault once it takes in
    every goal, or is too long to be chance.
    """

    def __init__(self, actions: Actions) -> None:
        self._goals = set(actions.goals)
        self._aborted: list[str] = []

    def __len__(self) -> int:
        return len(self._aborted)

    def add(self, attempt: Attempt) -> None:
        if attempt.skill not in self._goals:
            return
        if attempt.aborted_at_once:
            self._aborted.append(attempt.skill)
        elif attempt.ending != 'interrupted':
            self._aborted.clear()

    @property
    def is_fault(self) -> bool:
        covering = len(self) >= _FEWEST_ABORTS and self._goals <= set(self._aborted)
        return covering or len(self) >= _SPARE_ABORTS + 2 * len(self._goals)
