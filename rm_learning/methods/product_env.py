"""Environment x machine as an ordinary Gymnasium environment, for other RL libraries."""

from typing import Any, SupportsFloat

import gymnasium
from gymnasium import spaces

from rm_learning.errors import InputError
from rm_learning.machine import RewardMachine
from rm_learning.methods.simulation import Env, Info, Labeler, Labelling


class ProductEnv(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Observes `{'observation': ..., 'machine_state': ...}`, and adds `label` to `info`.

    Rewards and endings stay the environment's own. With `machine_rewards`, the machine pays
    instead, and can also end the episode: that sets a task in an environment that has none.
    """

    def __init__(
        self,
        env: Env,
        machine: RewardMachine,
        labeler: Labeler | None = None,
        machine_rewards: bool = False,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            machine=machine,
            labeler=labeler,
            machine_rewards=machine_rewards,
            _disable_deepcopy=True,
        )
        gymnasium.Wrapper.__init__(self, env)
        labeler = labeler or getattr(env.unwrapped, 'labeler', None)
        if labeler is None:
            raise InputError('this environment has no labeler of its own: give one')
        self.machine, self.machine_state = machine, machine.initial
        self._labelling, self._machine_rewards = Labelling(labeler), machine_rewards
        self.observation_space = spaces.Dict(
            observation=env.observation_space, machine_state=spaces.Discrete(len(machine))
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._labelling.start(observation, info)
        self.machine_state = self.machine.initial
        return {'observation': observation, 'machine_state': self.machine_state}, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        label = self._labelling.step(action, observation, info)
        self.machine_state, paid, ends = self.machine.outcome(self.machine_state, label)
        if self._machine_rewards:
            reward, terminated = paid, terminated or ends
        product = {'observation': observation, 'machine_state': self.machine_state}
        return product, reward, terminated, truncated, {**info, 'label': sorted(label)}
