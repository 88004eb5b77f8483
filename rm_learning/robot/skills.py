"""The `actions` section of a detector file: how a robot may move, and how an episode is reset."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from rm_learning.errors import suggest
from rm_learning.schema import Name, Point, Schema, Topic

MAX_TWIST_SECONDS = 60


class Goal(Schema):
    """A Nav2 goal: a point, or the middle of a proposition's region, which confirms arrival."""

    region: Name | None = None
    at: Point | None = None
    degrees: float = 0
    frame: str | None = None

    @model_validator(mode='after')
    def _has_a_place(self) -> 'Goal':
        if self.region is None and self.at is None:
            raise ValueError('give region (a proposition with `within`) or at: [x, y]')
        return self


class TimedTwist(Schema):
    """A velocity command, in metres and radians per second, that is held for a time."""

    linear: float = 0
    lateral: float = 0
    angular: float = 0
    seconds: float = Field(gt=0, le=MAX_TWIST_SECONDS)


class Reset(Schema):
    """Before each episode: drive to one of the goals, then wait for `confirm_reset`."""

    goal: Name | None = None
    confirm: StrictBool = True


def _as_goal(entry: Any) -> Any:
    if isinstance(entry, list):
        return {'at': entry}
    return {'region': entry} if isinstance(entry, str | int) else entry


class Actions(Schema):
    """Actions are numbered in the order of `goals`, then of `twists`."""

    goals: dict[Name, Annotated[Goal, BeforeValidator(_as_goal)]] = Field({})
    twists: dict[Name, TimedTwist] = Field({})
    reset: Reset = Field(default_factory=Reset)
    stop_on: Name | None = None
    timeout: float = Field(120, gt=0, le=86_400)
    failed: Name = 'goal_failed'
    goal_pose: Topic = 'goal_pose'
    navigator: Topic = 'navigate_to_pose'
    cmd_vel: Topic | None = None
    stamped: StrictBool | Literal['auto'] = 'auto'
    base_frame: str = 'base_link'

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.goals, *self.twists)

    @model_validator(mode='after')
    def _is_whole(self) -> 'Actions':
        if not self.names:
            raise ValueError('give goals, twists or both')
        if twice := sorted(self.goals.keys() & self.twists.keys()):
            raise ValueError(f'{twice[0]!r} names both a goal and a twist')
        if (home := self.reset.goal) is not None and home not in self.goals:
            raise ValueError(f'reset.goal: no goal {home!r}; {suggest(home, self.goals)}')
        return self
