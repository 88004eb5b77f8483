"""A Gymnasium environment and its labeler, as every driver uses them."""

import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import gymnasium

from rm_learning.errors import InputError
from rm_learning.machine import (
    EMPTY,
    SURE,
    Label,
    Mask,
    Observation,
    Trace,
    as_confidences,
    as_label,
)
from rm_learning.machine.trace import as_duration, as_mask, as_verdict
from rm_learning.machine.trace_files import MAX_PROPOSITIONS, MAX_REWARD
from rm_learning.methods.observations import freeze

Env = gymnasium.Env[Any, Any]
Info = dict[str, Any]
Labeler = Callable[[Any, int, Any, Info], Iterable[str] | None]

_FINAL_OBSERVATION_KEYS = ('final_obs', 'final_observation', 'terminal_observation')


class Simulation:
    """Steps an environment. Each episode has a seed of its own, so any one can be replayed.

    `raw` and `info` are what the environment last returned; `observation` is the learner's view.
    """

    def __init__(
        self,
        env: Env,
        seed: int,
        state: Callable[[Any], Any] | None = None,
        reward: Callable[[float], float] | None = None,
        episode_limit: int | None = None,
    ) -> None:
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise InputError(f'actions must be Discrete, found {env.action_space}')
        self.env = env
        self.actions, self.first_action = int(env.action_space.n), int(env.action_space.start)
        self.raw: Any = None
        self.info: Info = {}
        self.observation: Observation = None
        self._seed, self._state, self._reward = seed, state, reward
        self._limit = episode_limit or sys.maxsize
        self._steps = 0
        self._seen: dict[Observation, Observation] = {}

    def reset(self, episode: int) -> None:
        """Start an episode. The first gets the run's own seed."""
        returned = self.env.reset(seed=(self._seed + episode * 2654435761) % (1 << 32))
        if not (
            isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], dict)
        ):
            raise InputError(f'reset must return (observation, info), found {returned!r:.60}')
        self.raw, self.info = returned
        self.observation, self._steps = self._read(self.raw), 0

    def step(self, action: int) -> tuple[float, bool, bool]:
        """Take an action counted from 0; return the reward, terminated and truncated."""
        returned = self.env.step(action + self.first_action)
        try:
            raw, reward, terminated, truncated, info = returned
            reward = float(reward)
        except (TypeError, ValueError) as error:
            raise InputError(
                'step must return (observation, reward, terminated, truncated, info), '
                f'found {returned!r:.60}'
            ) from error
        if self._reward:
            reward = float(self._reward(reward))
        if reward and not abs(reward) <= MAX_REWARD:
            raise InputError(f'rewards must be finite numbers, up to 1e300, found {reward}')
        self._steps += 1
        if (terminated or truncated) and info:
            raw, info = _before_autoreset(raw, info)
        self.raw, self.info = raw, info
        self.observation = raw if type(raw) is int and not self._state else self._read(raw)
        if terminated or truncated or self._steps >= self._limit:
            return reward, bool(terminated), bool(truncated) or self._steps >= self._limit
        return reward, False, False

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

    def _read(self, raw: Any) -> Observation:
        observation = freeze(self._state(raw) if self._state else raw)
        return self._seen.setdefault(observation, observation)  # Traces share one copy.


def _before_autoreset(raw: Any, info: Info) -> tuple[Any, Info]:
    """The true last observation and info of an environment that has already reset itself."""
    for key in _FINAL_OBSERVATION_KEYS:
        if key in info:
            return info[key], info.get('final_info', info)
    return raw, info


class Labelling:
    """Calls a labeler on each step, and checks what it returns. `confidences` are the last's."""

    def __init__(self, labeler: Labeler) -> None:
        try:
            with suppress(ValueError):  # Compiled functions may have no signature.
                inspect.signature(labeler).bind(None, 0, None, {})
        except TypeError as error:
            wanted = '(observation, action, next_observation, info)'
            raise InputError(f'a labeler takes {wanted}; this one does not: {error}') from error
        self._labeler = labeler
        self._known: dict[Label, Label] = {}
        self._propositions: set[str] = set()
        self._previous: Any = None
        self.confidences = SURE

    def start(self, raw: Any, info: Info) -> Label:
        """The label that holds before an episode's first step."""
        self._previous, self.confidences = _detached(raw), SURE
        return self._checked(info['initial_label']) if 'initial_label' in info else EMPTY

    def step(self, action: int, raw: Any, info: Info) -> Label:
        """The label of the step on which the environment's `action` led to `raw`."""
        label = self._labeler(self._previous, action, raw, info)
        self._previous = raw if type(raw) is int else _detached(raw)
        known = self._known.get(label) if type(label) is frozenset else None
        self.confidences = as_confidences(label) if known is None else SURE
        return self._checked(label) if known is None else known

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
    if type(raw) is tuple:
        return tuple(map(_detached, raw))
    return raw.copy() if hasattr(raw, 'copy') else raw
