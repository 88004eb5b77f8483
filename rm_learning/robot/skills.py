"""The `actions` section of a detector file: what a robot may do, and how an episode is reset."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from rm_learning.errors import suggest
from rm_learning.schema import Name, Point, Schema, Topic

MAX_TWIST_SECONDS = 60
MAX_ACTIONS = 4096
EACH = '$each'
RESET = '(reset)'
"""The name of the reset's own skill, which is no action."""

Timeout = Annotated[float, Field(gt=0, le=86_400)]


class Goal(Schema):
    """A Nav2 goal: a point, or the middle of a proposition's region, which confirms arrival."""

    region: Name | None = None
    at: Point | None = None
    degrees: float = 0.0
    frame: str | None = None
    requires: Name | None = None

    @model_validator(mode='after')
    def _has_a_place(self) -> 'Goal':
        if self.region is None and self.at is None:
            raise ValueError('give region (a proposition with `within`) or at: [x, y]')
        return self


class TimedTwist(Schema):
    """A velocity command, in metres and radians per second, that is held for a time."""

    linear: float = 0.0
    lateral: float = 0.0
    angular: float = 0.0
    seconds: float = Field(gt=0, le=MAX_TWIST_SECONDS)
    requires: Name | None = None


class SuccessRule(Schema):
    """A skill has succeeded if this field of its result has one of these values."""

    field: str
    equals: Any = True


class Skill(Schema):
    """Any ROS action, service or published message, with its `fields` filled in."""

    action: Topic | None = None
    service: Topic | None = None
    topic: Topic | None = None
    type: str
    fields: dict[str, Any] = Field({})
    each: dict[Name, Any] | None = Field(None, min_length=1)
    success: Annotated[
        SuccessRule | None, BeforeValidator(lambda x: {'field': x} if isinstance(x, str) else x)
    ] = None
    seconds: float = Field(0, ge=0, le=86_400)
    stop: dict[str, Any] | None = None
    timeout: Timeout | None = None
    requires: Name | None = None

    @model_validator(mode='before')
    @classmethod
    def _name_values(cls, data: Any) -> Any:
        """A list names each of its values after itself."""
        if isinstance(data, dict) and isinstance(each := data.get('each'), list):
            if not all(isinstance(value, str | int | float) for value in each):
                raise ValueError('give `each` as a map from names to values like these')
            return {**data, 'each': {str(value): value for value in each}}
        return data

    @model_validator(mode='after')
    def _is_one_kind(self) -> 'Skill':
        if [self.action, self.service, self.topic].count(None) != 2:
            raise ValueError('give exactly one of action, service and topic')
        if self.success and self.topic:
            raise ValueError('a published message has no result to read `success` from')
        if (self.seconds or self.stop is not None) and not self.topic:
            raise ValueError('seconds and stop go with topic')
        return self

    @property
    def can_be_cancelled(self) -> bool:
        return bool(self.action or self.stop is not None)

    def expanded(self, name: str) -> dict[str, 'Skill']:
        """One skill for each entry of `each`, whose value takes the place of `$each`."""
        if not self.each:
            return {name: self}
        entry = self.model_dump(exclude={'each'}, exclude_defaults=True)
        return {
            f'{name}_{key}': Skill.model_validate(_filled(entry, key, value))
            for key, value in self.each.items()
        }


def _filled(template: Any, key: str, value: Any) -> Any:
    """`$each` alone is the value. Within a longer text, it is the value's name."""
    if isinstance(template, dict):
        return {name: _filled(part, key, value) for name, part in template.items()}
    if isinstance(template, list):
        return [_filled(part, key, value) for part in template]
    if template == EACH:
        return value
    return template.replace(EACH, key) if isinstance(template, str) else template


class ServiceReading(Schema):
    """A service that is asked after each action. Detectors read its answer as they do a topic."""

    service: Topic
    type: str
    fields: dict[str, Any] = Field({})


class Reset(Schema):
    """Before each episode: go to a `goal`, or perform a `skill`; then wait for `confirm_reset`.

    The skill is one of the actions, or a description of one that is not among them.
    """

    goal: Name | None = None
    skill: Name | None = None
    own_skill: Skill | None = None
    confirm: StrictBool = True

    @model_validator(mode='before')
    @classmethod
    def _read_own_skill(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get('skill'), dict):
            return {**data, 'skill': RESET, 'own_skill': data['skill']}
        return data

    @model_validator(mode='after')
    def _is_one_move(self) -> 'Reset':
        if self.goal is not None and self.skill is not None:
            raise ValueError('give goal or skill, not both')
        return self


def _as_goal(entry: Any) -> Any:
    if isinstance(entry, list):
        return {'at': entry}
    return {'region': entry} if isinstance(entry, str | int) else entry


class Actions(Schema):
    """Actions are numbered in the order of `goals`, then of `twists`, then of `skills`."""

    goals: dict[Name, Annotated[Goal, BeforeValidator(_as_goal)]] = Field({})
    twists: dict[Name, TimedTwist] = Field({})
    skills: dict[Name, Skill] = Field({})
    readings: dict[Name, ServiceReading] = Field({})
    reset: Reset = Field(default_factory=Reset)
    stop_on: Name | None = None
    never: Name | None = None
    timeout: Timeout = 120
    failed: Name = 'goal_failed'
    goal_pose: Topic = 'goal_pose'
    navigator: Topic = 'navigate_to_pose'
    cmd_vel: Topic | None = None
    stamped: StrictBool | Literal['auto'] = 'auto'
    base_frame: str = 'base_link'

    @cached_property
    def calls(self) -> dict[str, Skill]:
        """The `skills` after expanding, and that of the reset if it has one of its own."""
        calls = dict(self._expanded)
        if self.reset.own_skill:
            calls[RESET] = self.reset.own_skill
        return calls

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.goals, *self.twists, *(name for name, _ in self._expanded))

    @property
    def reset_skill(self) -> str | None:
        return self.reset.goal or self.reset.skill

    @property
    def preconditions(self) -> list[str | None]:
        """What each action `requires`."""
        entries: dict[str, Goal | TimedTwist | Skill] = {**self.goals, **self.twists, **self.calls}
        return [entries[name].requires for name in self.names]

    @property
    def uncancellable(self) -> list[str]:
        """The skills that run to their end once started, whatever happens."""
        return [name for name, skill in self.calls.items() if not skill.can_be_cancelled]

    @property
    def _expanded(self) -> list[tuple[str, Skill]]:
        return [
            pair for name, skill in self.skills.items() for pair in skill.expanded(name).items()
        ]

    @model_validator(mode='after')
    def _is_whole(self) -> 'Actions':
        if not 0 < len(self.names) <= MAX_ACTIONS:
            raise ValueError(f'give goals, twists or skills: from 1 to {MAX_ACTIONS:,} in all')
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f'{twice[0]!r} names two actions')
        if (home := self.reset.goal) is not None and home not in self.goals:
            raise ValueError(f'reset.goal: no goal {home!r}; {suggest(home, self.goals)}')
        if (skill := self.reset_skill) not in (None, *self.names, *self.calls):
            raise ValueError(
                f'reset.skill: no action {skill!r}; {suggest(str(skill), self.names)}'
            )
        return self
