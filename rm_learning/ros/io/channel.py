"""The one interface of everything that performs a skill."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from rm_learning.errors import InputError
from rm_learning.labeling.fields import FieldPath, elements
from rm_learning.robot.skills import Skill, SuccessRule
from rm_learning.ros.io.motion_record import Leftover

ANSWER_SECONDS = 5.0


class SkillResult(NamedTuple):
    """How a skill ended by itself."""

    succeeded: bool
    reason: str = ''


class Channel(ABC):
    """An action, service or topic, on which at most one skill of ours runs at a time.

    Attributes:
        names: All the full names on which it sends.
        result: How the last skill ended. None while it runs, or if it was stopped.
    """

    names: tuple[str, ...]
    result: SkillResult | None = None

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether our skill may be moving the robot."""

    @property
    @abstractmethod
    def problem(self) -> str:
        """Why no skill should be sent now."""

    @property
    def can_cancel(self) -> bool:
        """Whether `cancel` would arrive, for skills that can be cancelled at all."""
        return True

    def prepare(self, skill: str) -> None:
        """Get ready to `send`, so that `leftover` can be noted down first."""
        self.skill, self.result = skill, None

    @abstractmethod
    def send(self) -> None: ...

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def poll(self) -> str:
        """Follow the skill. Returns the cause if it has gone wrong so that the robot must stop."""

    def leftover(self) -> Leftover:
        """What another process needs to stop the skill."""
        return Leftover(skill=self.skill)

    def take_over(self, leftover: Leftover) -> None:
        """Adopt the skill that another process sent."""
        self.skill = leftover.skill


class ResultReader:
    """Reads a skill's success from its result: by its rule, or else by the field `success`."""

    def __init__(self, skill: Skill, result_type: Any, where: str) -> None:
        flagged = result_type.get_fields_and_field_types().get('success') == 'boolean'
        self._rule = skill.success or (SuccessRule(field='success') if flagged else None)
        if self._rule:
            self._path = FieldPath(self._rule.field)
            if misfit := self._path.explain(result_type()):
                raise InputError(f'{where}.success: {misfit}')

    def __call__(self, result: Any) -> SkillResult:
        if not self._rule:
            return SkillResult(True)
        values = elements(self._path.get(result))
        if any(value in elements(self._rule.equals) for value in values):
            return SkillResult(True)
        return SkillResult(False, f'{self._rule.field} was {", ".join(map(str, values)):.80}')
