"""A detector file for a driving robot: each action is a step, and each goal has a place."""

from pydantic import BaseModel

from rm_learning.errors import InputError, suggest
from rm_learning.files import PathLike, read_yaml
from rm_learning.labeling.detector_file import DetectorFile, StepRule, parse_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.machine import Guard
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
    for key, text in ('stop_on', actions.stop_on), ('never', actions.never):
        if text:
            file.guard(text, 'actions', key)
    for text in filter(None, actions.preconditions):
        file.guard(text, 'actions')
    topics = {rule.topic or rule.link for rule in file.propositions.values()}
    topics |= {feature.topic or feature.link for feature in file.observation}
    topics |= {file.reward.topic, file.episode.topic, file.names.topic if file.names else None}
    heard = topics - {None, *actions.readings}
    settle = SETTLE * bool(heard) + max(
        (rule.debounce for rule in file.propositions.values()), default=0
    )
    step = StepRule.model_validate(
        {'settle': settle, **file.step.model_dump(exclude_unset=True), 'every': 'action'}
    )
    return file.model_copy(update={'step': step}), actions.model_copy(update={'goals': goals})


def refuse_forbidden_goals(file: DetectorFile, actions: Actions, never: str | None) -> None:
    """Refuse a goal at which `never` would hold, by the regions that its point lies in."""
    if not never:
        return
    guard, labeler = file.guard(never, 'actions', 'never'), Labeler(file)
    for name, goal in actions.goals.items():
        inside = {
            region for region in file.regions if labeler.contains(region, goal.at, goal.frame)
        }
        inside |= {goal.region} if goal.region else set()
        for combined, rule in file.combinations().items():
            inside |= {combined} if _holds_by_regions(rule, inside, file) else set()
        if _holds_by_regions(guard, inside, file):
            raise InputError(
                f'{file.where("actions", "goals", name)}: it lies in {", ".join(sorted(inside))}, '
                f'and `never` is {never}'
            )


def _holds_by_regions(guard: Guard, inside: set[str], file: DetectorFile) -> bool:
    """Whether being there is enough, whatever the other detectors say."""
    outside = file.regions.keys() - inside
    return any(term.required <= inside and term.forbidden <= outside for term in guard.terms)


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
