"""The `actions` section of a detector file: how a robot may move, and how an episode is reset."""

from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, StrictBool, model_validator

from rm_learning.errors import InputError, suggest
from rm_learning.files import PathLike, read_yaml
from rm_learning.labeling.detector_file import DetectorFile, Name, Point, Topic, parse_detectors
from rm_learning.schema import Schema, validate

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
    timeout: float = Field(120, gt=0, le=86_400)
    failed: Name = 'goal_failed'
    goal_pose: Topic = 'goal_pose'
    navigator: Topic = 'navigate_to_pose'
    cmd_vel: Topic = 'cmd_vel'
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


class _Section(BaseModel):
    actions: Actions


def load_robot(path: PathLike) -> tuple[DetectorFile, Actions]:
    """A detector file in which each action is a step, and its actions with every goal placed."""
    document = read_yaml(path)
    file = parse_detectors(document, path)
    if file.actions is None:
        raise InputError(
            f'{path}: a robot needs actions, as in `actions: {{goals: {{a: [1, 2]}}}}`'
        )
    if file.reward.file:
        raise InputError(f'{file.where("reward", "file")}: a robot needs a topic or a proposition')
    actions = validate(_Section, document, path).actions
    if actions.failed in file.propositions:
        raise InputError(f'{file.where("actions")}: failed: {actions.failed!r} is already in use')
    goals = {name: _placed(name, goal, file) for name, goal in actions.goals.items()}
    step = file.step.model_copy(update={'every': 'action'})
    return file.model_copy(update={'step': step}), actions.model_copy(update={'goals': goals})


def _placed(name: str, goal: Goal, file: DetectorFile) -> Goal:
    if goal.region is None:
        return goal.model_copy(update={'frame': goal.frame or 'map'})
    where = file.where('actions', 'goals', name)
    region = file.regions.get(goal.region)
    if region is None:
        raise InputError(
            f'{where}: no region {goal.region!r}; {suggest(goal.region, file.regions)}'
        )
    # The same numbers in a guessed frame would send the robot somewhere else.
    if goal.at is None and (not region.frame or goal.frame not in (None, region.frame)):
        raise InputError(f'{where}: state the frame in the `within` of {goal.region!r}, only')
    middle = region.center or tuple(map(fmean, zip(*region.polygon, strict=True)))
    frame = goal.frame or region.frame or 'map'
    return goal.model_copy(update={'at': goal.at or middle, 'frame': frame})
