"""Stable-Baselines3's learners at the settings of its zoo, with the memory that a task needs."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

EPISODES, MOST_FAILURES, CHECKS = 20, 2, 25

ZOO = {
    'PPO, MiniGrid': (PPO, 8, {'n_steps': 128, 'learning_rate': 2.5e-4}),
    'PPO, LunarLander': (
        PPO, 16,
        {'n_steps': 1024, 'gae_lambda': 0.98, 'gamma': 0.999, 'n_epochs': 4, 'ent_coef': 0.01},
    ),
    'DQN, LunarLander': (
        DQN, 1,
        {'learning_rate': 6.3e-4, 'batch_size': 128, 'buffer_size': 50_000, 'learning_starts': 0,
         'target_update_interval': 250, 'gradient_steps': -1, 'exploration_fraction': 0.12,
         'exploration_final_eps': 0.1, 'policy_kwargs': {'net_arch': [256, 256]}},
    ),
    'SAC, MountainCarContinuous': (
        SAC, 1,
        {'buffer_size': 50_000, 'batch_size': 512, 'ent_coef': 0.1, 'train_freq': 32,
         'gradient_steps': 32, 'gamma': 0.9999, 'tau': 0.01, 'learning_starts': 0, 'use_sde': True,
         'policy_kwargs': {'log_std_init': -3.67, 'net_arch': [64, 64]}},
    ),
}  # fmt: skip
"""The learner, how many environments it steps, and its settings, by the zoo's entry."""


class Remembering(gymnasium.Wrapper):
    """Adds to the observation whether each of `names` has held in this episode."""

    def __init__(self, env: gymnasium.Env, labeler: Callable, names: Sequence[str]) -> None:
        super().__init__(env)
        self._labeler, self._names = labeler, names
        size = gymnasium.spaces.flatdim(env.observation_space) + len(names)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,))

    def reset(self, **arguments: Any) -> tuple:
        self._observation, info = self.env.reset(**arguments)
        self._held = set()
        return self._joined(), info

    def step(self, action: Any) -> tuple:
        before, (self._observation, *returned, info) = self._observation, self.env.step(action)
        self._held |= set(self._labeler(before, action, self._observation, info))
        return self._joined(), *returned, info

    def _joined(self) -> np.ndarray:
        held = [name in self._held for name in self._names]
        return np.concatenate([self._observation, held], dtype=np.float32)


class _Check(BaseCallback):
    """Stops at the first success in 9 episodes of 10, with the best actions or sampled ones."""

    def __init__(self, env: gymnasium.Env, every: int) -> None:
        super().__init__()
        self._env, self._every, self._next, self.solved = env, every, every, False

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._next:
            self._next += self._every
            self.solved = self._succeeds(True) or self._succeeds(False)
        return not self.solved

    def _succeeds(self, deterministic: bool) -> bool:
        failures, scaler = 0, self.model.get_vec_normalize_env()
        for episode in range(EPISODES):
            observation, _ = self._env.reset(seed=10**6 + episode)
            over = False
            while not over:
                seen = scaler.normalize_obs(observation) if scaler else observation
                action = self.model.predict(seen, deterministic=deterministic)[0]
                observation, reward, ended, cut, _ = self._env.step(action[()])
                over = ended or cut
            if (failures := failures + (reward <= 0)) > MOST_FAILURES:
                return False
        return True


def steps_to_success(
    entry: str, make: Callable[[], gymnasium.Env], budget: int, seed: int
) -> int | None:
    """The first checked step at which the learner succeeds; None if not within the `budget`."""
    torch.set_num_threads(1)
    learner, count, settings = ZOO[entry]
    envs = DummyVecEnv([make] * count)
    envs = VecNormalize(envs) if 'MiniGrid' in entry else envs
    check = _Check(make(), budget // CHECKS)
    learner('MlpPolicy', envs, seed=seed, device='cpu', **settings).learn(budget, check)
    return check.num_timesteps if check.solved else None
