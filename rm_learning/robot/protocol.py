"""The JSON documents on `state`, `labels`, `hypothesis`, `action`, `request` and `health`.

Topics have no mutual order, so every document carries its place in the run. This module has no
rclpy import: nodes and bag readers share it.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat

from rm_learning.errors import InputError
from rm_learning.machine import Action, Label, Step, Trace, as_confidences, as_label
from rm_learning.machine.shapes import ActionBox, Block
from rm_learning.machine.trace_files import MAX_PROPOSITIONS, as_observation
from rm_learning.schema import validate_json

MAX_MESSAGE_BYTES = 16 << 20
STOPPED = 'the run was stopped'

_Count = Annotated[int, Field(ge=0, lt=1 << 62)]


class Message(BaseModel):
    """A place in a run. `sequence` counts the run's `state` messages from 0.

    `step` is 0 at the start of an episode. A resumed run has a new `run` id.
    """

    model_config = ConfigDict(strict=True, ser_json_inf_nan='constants')

    version: Literal[1]
    run: str
    sequence: _Count
    episode: _Count
    step: _Count

    def place(self) -> dict[str, Any]:
        """The fields that an answer to this message repeats."""
        return {
            'version': 1,
            'run': self.run,
            'sequence': self.sequence,
            'episode': self.episode,
            'step': self.step,
        }

    def encode(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


class Interface(BaseModel):
    """What a learner may know of its environment. It comes with a run's first state.

    A `live` run comes from a robot or a bag, and does not wait for inference. `absent` lists what
    its states cannot tell, such as the actions of a robot that is only being watched.
    """

    actions: int = Field(ge=1, le=1 << 16)
    first_action: int = 0
    features: tuple[int, ...] = ()
    blocks: tuple[Block, ...] = ()
    box: ActionBox | None = None
    default_steps: int = 10_000
    default_gamma: float | None = Field(None, gt=0, lt=1)
    solved: bool = False
    live: bool = False
    action_names: tuple[str, ...] = ()
    absent: tuple[Literal['actions', 'observations', 'rewards'], ...] = ()

    def for_env(self, action: Action) -> Any:
        """A learner's action as the environment takes it."""
        return self.box.array(action) if self.box else action + self.first_action

    def trim(self, trace: Trace) -> Trace:
        """`trace` without the placeholders of what is absent."""
        emptied: dict[str, Any] = dict.fromkeys(self.absent, ())
        return replace(trace, **emptied)


class StateMessage(Message):
    """What the environment returned.

    Its `kind` is `start` for a new episode, `step`, `resume` where a resumed run rejoins its
    episode, or `finish` when the run is over. `observation` is the learner's; `raw` and `info`
    are the environment's own, packed for the labeler.

    A live run also has `end`, when an episode ends between steps or none has begun, and `discard`,
    which withdraws the latest episode. `request` is the id of the request that a state answers.
    `success` is the verdict on an episode, with its last step or its `end`. `time` is when a
    robot's episode began or its step closed, in nanoseconds of the labeler's clock.
    `mask` says which actions may follow a `start` or a `step`, and `duration` how many seconds
    the step took.
    """

    kind: Literal['start', 'step', 'resume', 'end', 'discard', 'finish']
    observation: Annotated[Any, AfterValidator(as_observation)] = None
    action: _Count = 0
    reward: FiniteFloat = 0.0
    terminated: bool = False
    truncated: bool = False
    success: bool | None = None
    time: int = 0
    mask: list[bool] | None = Field(None, min_length=1)
    duration: FiniteFloat | None = Field(None, ge=0)
    raw: Any = None
    info: Any = None
    interface: Interface | None = None
    request: str = ''

    def as_step(self, labels: 'LabelsMessage') -> Step:
        """This state with its labels."""
        return Step(
            self.action,
            self.observation,
            _shared(as_label(labels.label)),
            self.reward,
            self.terminated,
            self.truncated,
            as_confidences(labels.confidences),
            self.success,
            self.duration,
            tuple(self.mask) if self.mask else None,
        )


@lru_cache(maxsize=1 << 14)
def _shared(label: Label) -> Label:
    return label


class LabelsMessage(Message):
    """The propositions of the state with the same place, and how likely those in doubt are."""

    label: list[str] = Field(max_length=MAX_PROPOSITIONS)
    confidences: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, max_length=MAX_PROPOSITIONS
    )


class HypothesisMessage(Message):
    """The hypothesis that accounts for all states up to this place, changed or not.

    `misfits` counts the rewards that a replay's last machine mispredicts.
    """

    machine: dict[str, Any]
    details: dict[str, Any] = {}
    diagnoses: list[str] = []
    error_rates: dict[str, tuple[float, float]] = {}
    obstacle: str = ''
    misfits: _Count = 0
    seconds: FiniteFloat = 0.0


class ActionMessage(Message):
    """The answer to the state with the same place.

    No action means that the run is over, or with `success` that the episode is.
    `points` are the learning curve's new (step, score) points, for the view.
    """

    action: _Count | None
    success: bool | None = None
    machine_state: _Count = 0
    points: list[tuple[int, float]] = []


class RequestMessage(Message):
    """From a robot's actuator to its labeler: publish a state of this kind.

    For a `step`, `action` has just finished, or `failed`, or was `interrupted`. While the
    navigator is `on_trial`, only a new event ends the episode. An `end` may carry the verdict.
    A `reset` asks for no state, and says that the robot is about to move.
    """

    id: str
    kind: Literal['reset', 'start', 'step', 'end', 'discard', 'finish']
    action: _Count = 0
    duration: FiniteFloat | None = None
    success: bool | None = None
    failed: bool = False
    interrupted: bool = False
    on_trial: bool = False


class HealthMessage(Message):
    """A node is alive and has come this far. While it has a `problem`, the robot must not move.

    An `alarm` says that `stop_on` holds, and `ending` that the episode ends with this step.
    """

    node: str
    problem: str = ''
    alarm: str = ''
    ending: bool = False


class Presence(BaseModel):
    """A node's sign of life. The one that publishes `state` names the `run` that all follow.

    It is `active` if it has been working, and `signal` names one that it has just received.
    """

    node: str
    run: str = ''
    active: bool = False
    signal: str = ''


_M = TypeVar('_M', bound=BaseModel)


def decode(kind: type[_M], text: str) -> _M:
    """Read a document, or raise an `InputError` that says what is wrong with it."""
    if len(text) > MAX_MESSAGE_BYTES:
        raise InputError(f'a message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB')
    return validate_json(kind, text, 'malformed message')


def pack(value: Any) -> Any:
    """`value` as JSON values that remember their Python types. Other objects become null."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in 'biuf':
        return {'array': value.tolist(), 'dtype': value.dtype.name}
    if isinstance(value, dict):
        return {'dict': [[pack(key), pack(item)] for key, item in value.items()]}
    for container in _CONTAINERS.values():
        if isinstance(value, container):
            return {container.__name__: [pack(item) for item in value]}
    return None


def unpack(packed: Any) -> Any:
    """The inverse of `pack`."""
    if not isinstance(packed, dict):
        return packed
    try:
        if 'array' in packed:
            if packed['dtype'] not in _DTYPES:
                raise ValueError(packed['dtype'])
            return np.array(packed['array'], packed['dtype'])
        ((name, items),) = packed.items()
        if name == 'dict':
            return {unpack(key): unpack(item) for key, item in items}
        return _CONTAINERS[name](map(unpack, items))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f'malformed message: cannot unpack {packed!r:.60}') from error


_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_DTYPES = {np.dtype(code).name for code in '?bhilqBHILQefdg'}
