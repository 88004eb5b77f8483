"""A Stable-Baselines3 replay buffer of counterfactual experiences (Toro Icarte et al., 2022)."""

import json
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.buffers import DictReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from rm_learning.errors import InputError
from rm_learning.machine import RewardMachine, as_label
from rm_learning.machine.tabulation import tabulate
from rm_learning.policies.numbering import Numbering

_STATE = 'machine_state'


class CounterfactualBuffer(DictReplayBuffer):
    """Replays each step of a `ProductEnv` or `LearningEnv` as if from a random machine state.

    It stores labels, so all steps are read under the latest machine. What the machine does not
    explain of a step, such as a cost or a fall, is the world's doing, and holds in every state.
    A `LearningEnv` tells its machine; that of a `ProductEnv` must be given as `machine`.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Dict,
        *args: Any,
        machine: RewardMachine | None = None,
        **kwargs: Any,
    ) -> None:
        if _STATE not in getattr(observation_space, 'spaces', ()):
            raise InputError('CounterfactualBuffer needs a ProductEnv or a LearningEnv')
        super().__init__(buffer_size, observation_space, *args, **kwargs)
        self._labels = Numbering()
        self._letters = np.zeros((self.buffer_size, self.n_envs), np.int32)
        self._firsts = np.zeros((self.buffer_size, self.n_envs), np.bool_)
        self._states = np.zeros((self.buffer_size, self.n_envs), np.int32)  # -1 if unknown.
        self._following = np.full(self.n_envs, -1)
        self._text, self._machine = '', machine or RewardMachine()
        self._given = machine is not None
        self._texts = [''] * self.n_envs
        self._table = tabulate(self._machine, [])

    def add(  # type: ignore[override]
        self,
        obs: dict[str, NDArray[Any]],
        next_obs: dict[str, NDArray[Any]],
        action: NDArray[Any],
        reward: NDArray[Any],
        done: NDArray[Any],
        infos: list[dict[str, Any]],
    ) -> None:
        row = self.pos
        self._letters[row] = [self._labels[as_label(info['label'])] for info in infos]
        super().add(obs, next_obs, action, reward, done, infos)
        changed = not self._given and self._hear(row, infos)
        if changed or len(self._labels) > self._table.targets.shape[1]:
            self._table = tabulate(self._machine, self._labels.items_seen)
        if self._given:
            self._states[row] = obs[_STATE].ravel()
        else:
            for each in range(self.pos - self.size(), self.pos) if changed else [row]:
                self._follow(each)

    def _hear(self, row: int, infos: list[dict[str, Any]]) -> bool:
        """Take in what each `LearningEnv` tells, and say whether the machine is a new one."""
        if 'first_step' not in infos[0]:
            raise InputError("for a ProductEnv, give replay_buffer_kwargs={'machine': machine}")
        self._firsts[row] = [info['first_step'] for info in infos]
        before, self._texts = self._texts, [info['machine'] for info in infos]
        news = [new for new, old in zip(self._texts, before, strict=True) if new != old]
        if not news or news[-1] == self._text:
            return False
        self._text, self._following[:] = news[-1], -1
        self._machine = RewardMachine.from_document(json.loads(self._text))
        return True

    def _follow(self, row: int) -> None:
        """Work out the state in which each environment really took the step in `row`."""
        states = np.where(self._firsts[row], self._machine.initial, self._following)
        self._states[row] = states
        self._following = np.where(states < 0, -1, self._table.targets[states, self._letters[row]])

    def _get_samples(  # type: ignore[override]
        self, batch_inds: NDArray[Any], env: VecNormalize | None = None
    ) -> DictReplayBufferSamples:
        draw, table = np.random.randint, self._table
        at = batch_inds, draw(self.n_envs, size=len(batch_inds))
        letters, real = self._letters[at], self._states[at]
        states, known = draw(len(self._machine), size=len(batch_inds)), real >= 0
        ended = self.dones[at] * (1 - self.timeouts[at]) > 0
        surplus = np.where(known, self.rewards[at] - table.rewards[real, letters], 0)
        stopped = known & ended & ~table.ends[real, letters]
        dones = np.where(states == real, ended, stopped | table.ends[states, letters])
        rewards = (table.rewards[states, letters] + surplus).astype(np.float32)

        def seen(arrays: dict[str, NDArray[Any]], state: NDArray[Any]) -> dict[str, Any]:
            parts = {key: array[at] for key, array in arrays.items()} | {_STATE: state[:, None]}
            scaled = self._normalize_obs(parts, env)
            assert isinstance(scaled, dict)
            return {key: self.to_torch(part) for key, part in scaled.items()}

        return DictReplayBufferSamples(
            observations=seen(self.observations, states),
            actions=self.to_torch(self.actions[at]),
            next_observations=seen(self.next_observations, table.targets[states, letters]),
            dones=self.to_torch(dones[:, None].astype(np.float32)),
            rewards=self.to_torch(self._normalize_reward(rewards[:, None], env)),
        )
