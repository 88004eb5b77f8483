"""Environment x machine as an ordinary Gymnasium environment, for other RL libraries."""

import warnings
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from rm_learning.errors import InputError
from rm_learning.machine import Label, RewardMachine
from rm_learning.methods import env_returns
from rm_learning.methods.env_returns import Info
from rm_learning.methods.observations import PartPath, leaves
from rm_learning.methods.simulation import Env, LabelFunction, Labelling

_NUMBERS = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)


class ProductEnv(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Observes `{'observation': ..., 'machine_state': ...}`, and adds `label` to `info`.

    The parts of a Dict or Tuple observation get keys of their own, such as `observation/goal`.

    Rewards and endings stay the environment's own. With `machine_rewards`, the machine pays
    instead, and can also end the episode: that sets a task in an environment that has none.
    """

    def __init__(
        self,
        env: Env,
        machine: RewardMachine,
        labeler: LabelFunction | None = None,
        machine_rewards: bool = False,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            machine=machine,
            labeler=labeler,
            machine_rewards=machine_rewards,
            _disable_deepcopy=True,
        )
        gymnasium.Wrapper.__init__(self, env_returns.require_env(env))
        labeler = labeler or getattr(env.unwrapped, 'labeler', None)
        if labeler is None:
            raise InputError('this environment has no labeler of its own: give one')
        self.machine, self.machine_state = machine, machine.initial
        self._labelling, self._machine_rewards = Labelling(labeler), machine_rewards
        self._parts = list(_flat_parts(env_returns.space_of(env, 'observation')))
        self.observation_space = spaces.Dict(
            [(key, space) for key, _, space in self._parts]
            + [('machine_state', spaces.Discrete(len(machine)))]
        )
        self._world_ended = self._machine_ended = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        try:
            returned = self.env.reset(seed=seed, options=options)
        except Exception as error:
            env_returns.explain(error, 'reset')
            raise
        observation, info = env_returns.read_reset(returned)
        return self._start(observation, info), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        if self._machine_ended:  # The world does not know of it, so cannot reset itself.
            product, info = self.reset()
            return product, 0.0, False, False, {**info, 'label': []}
        try:
            returned = self.env.step(action)
        except Exception as error:
            env_returns.explain(error, 'step')
            raise
        observation, reward, terminated, truncated, info = env_returns.read_step(returned)
        if self._world_ended:  # It has used this step to reset itself.
            reward = 0.0 if self._machine_rewards else reward
            product = self._start(observation, info)
            return product, reward, terminated, truncated, {**info, 'label': []}
        self._world_ended = terminated or truncated
        final = env_returns.before_autoreset(info) if self._world_ended else None
        last, last_info = final or (observation, info)
        label = self._labelling.step(action, last, last_info)
        told = self._note(label, reward, terminated, truncated, last_info)
        self.machine_state, paid, ends = self.machine.outcome(self.machine_state, label)
        if self._machine_rewards:
            reward, terminated = paid, terminated or ends
            self._machine_ended = ends and not self._world_ended
        product, info = self._product(last), {**info, **told, 'label': sorted(label)}
        if final:
            info |= {key: product for key in env_returns.FINAL_OBSERVATION_KEYS if key in info}
            product = self._start(observation, info)
        return product, reward, terminated, truncated, info

    def _note(self, label: Label, reward: Any, ends: bool, cut: bool, info: Info) -> Info:
        """Hear of a step before the machine reads it, and give anything more for its `info`."""
        return {}

    def _start(self, observation: Any, info: Info) -> dict[str, Any]:
        self._labelling.start(observation, info)
        self.machine_state = self.machine.initial
        self._world_ended = self._machine_ended = False
        return self._product(observation)

    def _product(self, observation: Any) -> dict[str, Any]:
        product = {}
        for key, place, space in self._parts:
            part = reduce(getitem, place, observation)
            if isinstance(space, spaces.Discrete):
                part = int(np.asarray(part).item())
            elif isinstance(space, _NUMBERS):
                part = np.array(part, space.dtype).reshape(space.shape)
            product[key] = part
        return {**product, 'machine_state': self.machine_state}


def _flat_parts(whole: spaces.Space[Any]) -> Iterator[tuple[str, PartPath, spaces.Space[Any]]]:
    """The key, place and space of each part, in forms that Stable-Baselines3 takes."""
    parts = list(leaves(whole))
    has_numbers = any(isinstance(space, _NUMBERS) for _, space in parts)
    for place, space in parts:
        key = '/'.join(map(str, ('observation', *place))).replace('.', '_')  # torch bans dots.
        if has_numbers and not isinstance(space, _NUMBERS):
            warnings.warn(f'ProductEnv leaves out {key}, which holds no numbers', stacklevel=3)
        else:
            yield key, place, _one_hot_or_box(space)


def _one_hot_or_box(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """One-hot codes count from 0 along one axis. Other whole numbers go in a Box, unchanged."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        if np.any(space.start) or np.ndim(counts) > 1:
            low, high = np.atleast_1d(space.start, space.start + counts - 1)
            return spaces.Box(low, high, dtype=np.int64)
    if isinstance(space, spaces.Box) and not space.shape:
        return spaces.Box(space.low.reshape(1), space.high.reshape(1), dtype=space.dtype)
    return space
