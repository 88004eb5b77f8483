"""A Gymnasium environment and its labeler, as every driver uses them."""

import sys
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import gymnasium

from rm_learning.errors import InputError
from rm_learning.imports import require_arguments
from rm_learning.machine import (
    EMPTY,
    SURE,
    Action,
    Label,
    Mask,
    Observation,
    Trace,
    as_confidences,
    as_label,
)
from rm_learning.machine.trace import as_duration, as_mask, as_verdict
from rm_learning.machine.trace_files import MAX_PROPOSITIONS, MAX_REWARD
from rm_learning.methods import env_returns
from rm_learning.methods.env_returns import Info, as_reward
from rm_learning.methods.observations import action_box, freeze
from rm_learning.methods.space_check import SpaceCheck

Env = gymnasium.Env[Any, Any]
LabelFunction = Callable[[Any, Any, Any, Info], Iterable[str] | None]


class Simulation:
    """Steps an environment. Each episode has a seed of its own, so any one can be replayed.

    `raw` and `info` are what the environment last returned; `observation` is the learner's view.
    `taken` is the last action as the environment got it. `arrays` is as `Method.takes_arrays`.
    """

    def __init__(
        self,
        env: Env,
        seed: int,
        state: Callable[[Any], Any] | None = None,
        reward: Callable[[float], float] | None = None,
        episode_limit: int | None = None,
        arrays: bool = False,
    ) -> None:
        actions = env_returns.space_of(env, 'action')
        self.env, self._packing = env, arrays and not state
        self.actions, self.first_action, self.box = 1, 0, None
        if isinstance(actions, gymnasium.spaces.Discrete):
            self.actions, self.first_action = int(actions.n), int(actions.start)
        elif arrays:
            self.box = action_box(actions)
        else:
            raise InputError(
                f'actions must be Discrete, found {actions}; the method jirp-deep takes a Box'
            )
        self.taken: Any = None
        self.raw: Any = None
        self.info: Info = {}
        self.observation: Observation = None
        self._seed, self._state, self._reward = seed, state, reward
        self._limit = episode_limit or sys.maxsize
        self._steps = 0
        self._seen: dict[Observation, Observation] = {}
        self._plain: set[int] = set()  # The whole numbers that are known to need no reading.
        self._space = SpaceCheck(None if state else env_returns.space_of(env, 'observation'))

    def reset(self, episode: int) -> None:
        """Start an episode. The first gets the run's own seed."""
        try:
            returned = self.env.reset(seed=(self._seed + episode * 2654435761) % (1 << 32))
        except Exception as error:
            env_returns.explain(error, 'reset')
            raise
        self.raw, self.info = env_returns.read_reset(returned)
        self.observation, self._steps = self._read(self.raw), 0

    def step(self, action: Action) -> tuple[float, bool, bool]:
        """Take an action counted from 0; return the reward, terminated and truncated."""
        self.taken = self.for_env(action) if self.box else action + self.first_action
        try:
            returned: Any = self.env.step(self.taken)
        except Exception as error:
            env_returns.explain(error, 'step')
            raise
        try:
            raw, reward, terminated, truncated, info = returned
            reward = float(reward)
            ordinary = not (terminated or truncated) and type(info) is dict
        except (TypeError, ValueError):
            ordinary = False
        if not ordinary:
            raw, reward, terminated, truncated, info = self._read_unusual(returned)
        if self._reward:
            reward = as_reward(self._reward(reward))
        if reward and not abs(reward) <= MAX_REWARD:
            raise InputError(f'rewards must be finite numbers, up to 1e300, found {reward}')
        self._steps += 1
        self.raw, self.info = raw, info
        self.observation = raw if type(raw) is int and raw in self._plain else self._read(raw)
        if ordinary:
            return reward, False, self._steps >= self._limit
        return reward, terminated, truncated or self._steps >= self._limit

    def for_env(self, action: Action) -> Any:
        """A learner's action as the environment takes it."""
        return self.box.array(action) if self.box else action + self.first_action

    def mask(self) -> Mask | None:
        """Which actions may come next, if the environment says."""
        return as_mask(self.info.get('action_mask'), self.actions) if self.info else None

    def duration(self) -> float | None:
        """The seconds that the last step took, if the environment says."""
        return as_duration(self.info.get('duration')) if self.info else None

    def verdict(self) -> bool | None:
        """After an episode's last step: whether it succeeded, if the environment says."""
        return as_verdict(self.info.get('is_success')) if self.info else None

    def resume_at(self, steps: int) -> None:
        """Tell a world whose rules change with time how many steps earlier episodes took."""
        if steps and hasattr(type(self.env.unwrapped), 'trial'):
            self.env.set_wrapper_attr('steps_taken', steps)

    def rejoin(self, episode: int, trace: Trace) -> bool:
        """Repeat an unfinished episode's actions. False if the environment goes another way."""
        self.reset(episode)
        for action, observation in zip(trace.actions, trace.observations, strict=False):
            if self.observation != observation or any(self.step(action)[1:]):
                return False
        return self.observation == trace.observations[-1]

    def _read_unusual(self, returned: Any) -> tuple[Any, Any, bool, bool, Info]:
        """An episode's last step, or one whose values are of other types than Gymnasium's."""
        raw, reward, terminated, truncated, info = env_returns.read_step(returned)
        if info and (terminated or truncated):
            raw, info = env_returns.before_autoreset(info) or (raw, info)
        if not self._reward or isinstance(reward, Real):
            reward = as_reward(reward)
        return raw, reward, terminated, truncated, info

    def _read(self, raw: Any) -> Observation:
        value = self._state(raw) if self._state else raw
        observation = freeze(value, self._packing)
        count = len(self._seen)
        known = self._seen.setdefault(observation, observation)  # Traces share one copy.
        if len(self._seen) > count:
            self._space.check(value)
        if type(raw) is int and not self._state:
            self._plain.add(raw)
        return known


class Labelling:
    """Calls a labeler on each step, and checks what it returns. `confidences` are the last's."""

    def __init__(self, labeler: LabelFunction) -> None:
        wanted = 'a labeler takes (observation, action, next_observation, info)'
        require_arguments(labeler, 4, wanted)
        self._labeler = labeler
        self._known: dict[Label, Label] = {}
        self._propositions: set[str] = set()
        self._previous: Any = None
        self.confidences = SURE

    def start(self, raw: Any, info: Info) -> Label:
        """The label that holds before an episode's first step."""
        self._previous, self.confidences = _detached(raw), SURE
        return self._checked(info['initial_label']) if 'initial_label' in info else EMPTY

    def step(self, action: Any, raw: Any, info: Info) -> Label:
        """The label of the step on which the environment's `action` led to `raw`."""
        label = self._labeler(self._previous, action, raw, info)
        self._previous = raw if type(raw) is int else _detached(raw)
        if type(label) is frozenset and (known := self._known.get(label)) is not None:
            self.confidences = SURE
            return known
        self.confidences = as_confidences(label)
        return self._checked(label)

    def _checked(self, propositions: Iterable[str] | None) -> Label:
        label = as_label(propositions)
        if label not in self._known:
            self._known[label] = label
            self._propositions |= label
            if len(self._propositions) > MAX_PROPOSITIONS:
                raise InputError(
                    f'the labeler has named more than the limit of {MAX_PROPOSITIONS:,} '
                    'propositions; they should name events, not carry values'
                )
        return self._known[label]


def _detached(raw: Any) -> Any:
    """A copy, since some environments return one array and change it in place."""
    if isinstance(raw, dict):
        return {key: _detached(part) for key, part in raw.items()}
    if type(raw) in (tuple, list):
        return type(raw)(map(_detached, raw))
    return raw.copy() if hasattr(raw, 'copy') else raw
