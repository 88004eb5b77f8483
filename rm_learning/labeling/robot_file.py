"""A detector file for a driving robot: each action is a step, and each goal has a place."""

from pydantic import BaseModel

from rm_learning.errors import InputError, suggest
from rm_learning.files import PathLike, read_yaml
from rm_learning.labeling.detector_file import DetectorFile, StepRule, parse_detectors
from rm_learning.robot.skills import Actions, Goal
from rm_learning.schema import validate

SETTLE = 0.6
"""How long a step stays open after its action, for detectors that are up to 0.5 s late."""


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
    if actions.stop_on:
        file.guard(actions.stop_on, 'actions', 'stop_on')
    settle = SETTLE + max((rule.debounce for rule in file.propositions.values()), default=0)
    step = StepRule.model_validate(
        {'settle': settle, **file.step.model_dump(exclude_unset=True), 'every': 'action'}
    )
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
    frame = goal.frame or region.frame or 'map'
    return goal.model_copy(update={'at': goal.at or region.middle, 'frame': frame})
