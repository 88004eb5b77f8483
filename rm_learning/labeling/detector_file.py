"""The detector file: what the propositions, a step, an episode, reward and observation are."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from operator import eq
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal, NoReturn

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    StrictBool,
    field_validator,
    model_validator,
)

from rm_learning.errors import InputError, suggest
from rm_learning.files import PathLike, read_yaml
from rm_learning.labeling.fields import FieldPath
from rm_learning.machine import Guard
from rm_learning.machine.guard import quote
from rm_learning.machine.trace_files import MAX_PROPOSITIONS
from rm_learning.schema import Name, Point, Schema, Topic, place, validate

SECOND = 10**9
"""Times are whole nanoseconds, as in rclpy and in bags. The file itself speaks in seconds."""

NEVER = 1 << 80
MIN_PERIOD = 0.001
MAX_SECONDS = 1e9

Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
FieldText = Annotated[str, AfterValidator(lambda text: FieldPath(text).text)]


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)


Position = Annotated[tuple[float, ...], Field(min_length=2, max_length=3)]
Result = Literal['succeeded', 'aborted', 'canceled']


class Region(Schema):
    """A circle, sphere, box or polygon. Without `frame`, it is in that of the first message."""

    center: Position | None = None
    radius: float | None = Field(None, gt=0)
    polygon: list[Point] = Field([], max_length=10_000)
    box: tuple[Position, Position] | None = None
    frame: str | None = None

    @model_validator(mode='after')
    def _has_one_shape(self) -> 'Region':
        shapes = bool(self.center or self.radius) + bool(self.polygon) + bool(self.box)
        if shapes != 1 or bool(self.center) != bool(self.radius) or len(self.polygon) in (1, 2):
            raise ValueError('give center and radius, a box, or a polygon of at least 3 corners')
        if self.box and (len(self.box[0]) != len(self.box[1]) or any(map(eq, *self.box))):
            raise ValueError('a box is two opposite corners, such as [[0, 0, 0], [1, 2, 0.5]]')
        return self

    @property
    def points(self) -> Sequence[tuple[float, ...]]:
        """Its center or its corners."""
        return [self.center] if self.center else self.box or self.polygon

    @property
    def middle(self) -> Point:
        """Its middle on the ground."""
        x, y, *_ = map(fmean, zip(*self.points, strict=True))
        return x, y


class Proposition(Schema):
    """One entry of `propositions`. docs/detectors.md describes each key."""

    topic: Topic | None = None
    field: FieldText | None = None
    link: str | None = None
    when: Name | None = None
    happened: Name | None = None
    equals: Any = None
    above: float | None = None
    below: float | None = None
    degrees: Point | None = None
    within: Region | None = None
    function: str | None = None
    result: list[Result] = Field([])
    confidence: StrictBool | FieldText = False
    hysteresis: float = Field(0, ge=0)
    debounce: Seconds = 0
    pulse: StrictBool | Seconds = False
    stale_after: Seconds | None = None
    hidden: bool = False

    @field_validator('stale_after', mode='before')
    @classmethod
    def _read_never(cls, value: Any) -> Any:
        return MAX_SECONDS if value == 'never' else value

    @field_validator('result', mode='before')
    @classmethod
    def _read_one(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    @model_validator(mode='before')
    @classmethod
    def _pulse_on_results(cls, data: Any) -> Any:
        return {'pulse': True, **data} if isinstance(data, dict) and 'result' in data else data

    @property
    def only_scores(self) -> bool:
        """Whether a confidence is all that it reads, with no test beside it."""
        tests = {'field', 'equals', 'above', 'below', 'within', 'function', 'result'}
        return self.confidence is True or bool(
            self.confidence and not self.model_fields_set & tests
        )

    @property
    def guard(self) -> str | None:
        """What it is made of, if it reads no topic."""
        return self.happened if self.when is None else self.when

    @model_validator(mode='after')
    def _is_one_test(self) -> 'Proposition':
        threshold = self.above is not None or self.below is not None
        tests = [threshold, self.equals is not None, bool(self.within), bool(self.function)]
        bearing = bool(self.degrees) and (self.field or '').rpartition('.')[2] == 'heading'
        tests += [bool(self.result), bearing]
        choices = self.equals if isinstance(self.equals, list) else [self.equals]
        for wrong, fix in (
            (
                [self.topic, self.link, self.when, self.happened].count(None) != 3,
                'give exactly one of topic, link, when and happened',
            ),
            (sum(tests) > 1, 'give one test (equals, above/below, within, result or function)'),
            (
                self.when and self.model_fields_set - {'when', 'debounce', 'hidden'},
                'when takes only debounce and hidden beside it',
            ),
            (
                self.happened and self.model_fields_set - {'happened', 'hidden'},
                'happened takes only hidden beside it',
            ),
            (self.result and (self.field or not self.pulse), 'result is a pulse, with no field'),
            (
                self.confidence is True and any(tests) and not self.function,
                'beside a test, confidence names the field that holds the score',
            ),
            (self.confidence and self.link, 'a link has no confidence'),
            (
                self.link and (self.field or not (self.within and self.within.frame)),
                'link needs `within` with a frame, and no field',
            ),
            (
                'equals' in self.model_fields_set
                and not (choices and all(isinstance(x, str | int | float) for x in choices)),
                'equals takes a number, a text, true, false or a list of those',
            ),
            (
                self.degrees and not (threshold or bearing),
                'degrees needs above or below, or a heading',
            ),
            (
                self.hysteresis and not (threshold or self.within or bearing),
                'hysteresis needs above, below or within',
            ),
            (self.pulse and self.debounce, 'a pulse cannot be debounced'),
            (
                self.above is not None and self.below is not None and self.above >= self.below,
                'no value is both above and below these; join two propositions with `when`',
            ),
        ):
            if wrong:
                raise ValueError(fix)
        return self


class NamesTopic(Schema):
    """A String topic on which the user's own node publishes proposition names."""

    topic: Topic
    pulse: bool = True


class StepRule(Schema):
    """When a step closes: `settle` seconds after a change or an action, or once a period."""

    every: Literal['change', 'action'] | float = 'change'
    settle: Seconds = 0

    @field_validator('every', mode='before')
    @classmethod
    def _is_known(cls, every: Any) -> Any:
        period = isinstance(every, int | float) and MIN_PERIOD <= every <= MAX_SECONDS
        if isinstance(every, bool) or not (period or every in ('change', 'action')):
            raise ValueError(
                f'should be change, action or a period of at least {MIN_PERIOD} seconds, '
                f'found {every!r:.40}'
            )
        return every


class EpisodeRule(Schema):
    """`ends_on` and `topic` terminate an episode; `cut_on` and `timeout` truncate it."""

    ends_on: Name | None = None
    topic: Topic | None = None
    cut_on: Name | None = None
    timeout: float | None = Field(None, ge=MIN_PERIOD, le=MAX_SECONDS)


class RewardRule(Schema):
    """Where rewards come from. `proposition` maps guards to what they pay on becoming true."""

    topic: Topic | None = None
    field: FieldText = 'data'
    proposition: dict[Name, float] = Field({})
    file: str | None = None
    window: Seconds = 0.5
    look: Literal['both', 'back'] = 'both'

    @field_validator('proposition', mode='before')
    @classmethod
    def _pays_one(cls, value: Any) -> Any:
        return {value: 1} if isinstance(value, str | int) else value


class VerdictRule(Schema):
    """What says whether each episode of a bag succeeded."""

    file: str | None = None
    topic: Topic | None = None
    field: FieldText = 'data'
    proposition: Name | None = None
    failure: Name | None = None
    all: Literal['success', 'failure'] | None = None
    otherwise: Literal['success', 'failure', 'unknown'] | None = None

    @model_validator(mode='after')
    def _has_one_source(self) -> 'VerdictRule':
        if [self.file, self.topic, self.proposition or self.failure, self.all].count(None) != 3:
            raise ValueError('give one of file, topic, proposition (or failure) and all')
        if self.model_fields_set & {'field', 'otherwise'} and not self.topic:
            raise ValueError('field and otherwise go with topic')
        return self


class Feature(Schema):
    """One entry of `observation`: a proposition, a field (raw or binned), a pose, or its cell."""

    proposition: Name | None = None
    topic: Topic | None = None
    link: str | None = None
    field: FieldText | None = None
    bins: list[float] = Field([])
    cell: float | None = Field(None, gt=0)
    pose: list[Literal['x', 'y', 'z', 'heading']] = Field([])
    frame: str | None = None

    @model_validator(mode='after')
    def _is_one_kind(self) -> 'Feature':
        if [self.proposition, self.topic, self.link].count(None) != 2:
            raise ValueError('give exactly one of proposition, topic and link')
        if self.link and not ((self.cell or self.pose) and self.frame):
            raise ValueError('link needs cell and frame, or pose and frame')
        if self.pose and (self.cell or self.bins or self.proposition):
            raise ValueError('pose does not go with cell, bins or proposition')
        if self.bins != sorted(set(self.bins)) or (self.bins and self.cell):
            raise ValueError('bins must rise, and do not go with cell')
        return self


def _as_feature(entry: Any) -> Any:
    return {'proposition': entry} if isinstance(entry, str | int) else entry


class DetectorFile(Schema):
    """A whole detector file. Make one with `load_detectors` or `parse_detectors`."""

    propositions: dict[Name, Proposition] = Field({}, max_length=MAX_PROPOSITIONS)
    names: NamesTopic | None = None
    step: StepRule = Field(default_factory=StepRule)
    episode: EpisodeRule = Field(default_factory=EpisodeRule)
    reward: RewardRule = Field(default_factory=RewardRule)
    verdict: VerdictRule | None = None
    observation: list[Annotated[Feature, BeforeValidator(_as_feature)]] = Field([])
    transforms: list[Topic] = Field(['/tf', '/tf_static'], min_length=1)
    messages: list[str] = Field([])
    loose_files: Literal['parts', 'trials'] | None = None
    actions: Any = None

    _path: Path = PrivateAttr(Path('detectors'))
    _document: Any = PrivateAttr(None)

    @property
    def regions(self) -> dict[str, Region]:
        return {name: rule.within for name, rule in self.propositions.items() if rule.within}

    def stepping_on_change(self) -> 'DetectorFile':
        """This file for a bag or a monitor, where nothing says when an action has finished."""
        return (
            self.model_copy(update={'step': StepRule()}) if self.step.every == 'action' else self
        )

    def beside(self, relative: str) -> Path:
        """A path that the file mentions."""
        return self._path.parent / Path(relative).expanduser()

    def message_folders(self) -> list[Path]:
        for folder in self.messages:
            if not self.beside(folder).is_dir():
                self._refuse(f'there is no folder {self.beside(folder)}', 'messages')
        return [self.beside(folder) for folder in self.messages]

    def where(self, *keys: object) -> str:
        """`file:line: key.key`, to start a message with."""
        return f'{place(self._path, self._document, keys)}: {".".join(map(str, keys))}'

    def guard(self, text: str, *keys: object) -> Guard:
        """The guard at `keys`. A proposition's whole name needs no quotes."""
        try:
            guard = Guard.parse(quote(text) if text in self.propositions else text)
        except InputError as error:
            raise InputError(f'{self.where(*keys)}: {error}') from error
        for name in sorted(guard.propositions - set(self.propositions)):
            if not self.names:
                self._refuse(f'no proposition {name!r}; {suggest(name, self.propositions)}', *keys)
        return guard

    def combinations(self) -> dict[str, Guard]:
        """The guard of each `when` and `happened`, after those that it mentions."""
        guards = {
            name: self.guard(rule.guard, 'propositions', name, 'when' if rule.when else 'happened')
            for name, rule in self.propositions.items()
            if rule.guard is not None
        }
        needs = {name: sorted(guard.propositions) for name, guard in guards.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1]
            self._refuse(f'depends on itself: {" <- ".join(cycle)}', 'propositions', cycle[0])
        return {name: guards[name] for name in order if name in guards}

    def _refuse(self, cause: str, *keys: object) -> NoReturn:
        raise InputError(f'{self.where(*keys)}: {cause}')


def parse_detectors(document: Any, path: PathLike = 'detectors') -> DetectorFile:
    """Check a detector file's contents. Paths in it are relative to `path`."""
    file = validate(DetectorFile, {} if document is None else document, path)
    file._path, file._document = Path(path).expanduser(), document
    if not file.propositions and not file.names:
        raise InputError(
            f'{path}: detects nothing; add `propositions: {{bumped: {{topic: /bumper}}}}` '
            'or `names: {topic: /events}`'
        )
    return file


def load_detectors(path: PathLike) -> DetectorFile:
    """Read a detector file."""
    return parse_detectors(read_yaml(path), path)
