"""Skills over Box actions: Stable-Baselines3's TD3, replaying each step as if for any goal."""

import zlib
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3 import TD3
from stable_baselines3.common.buffers import DictReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.td3.policies import Actor, MultiInputPolicy
from torch import Tensor, nn

from rm_learning.machine import Action, Mask
from rm_learning.machine.shapes import ActionBox
from rm_learning.policies.contract import Task
from rm_learning.policies.deep.options import SkillOptions
from rm_learning.policies.deep.skills.goals import MAX_GOALS, Outcomes
from rm_learning.policies.deep.skills.networks import (
    FIRST_LOGIT,
    Counts,
    Skills,
    SkillTrainer,
    lessons,
    seeded,
)
from rm_learning.policies.deep.skills.perception import Perception
from rm_learning.policies.deep.skills.records import RecordFormat, Records, Tensors
from rm_learning.policies.deep.skills.replay import SkillReplay

_MINIBATCH = 128
_TRACKING = 0.05
_STRAIN_COST = 0.01
_NOISE = 0.4  # Its deviation, where an action is from -1 to 1.


class _GoalFeatures(BaseFeaturesExtractor):
    """A first layer, whose units each goal scales and shifts in its own way."""

    def __init__(self, space: spaces.Dict, records: RecordFormat, units: int) -> None:
        super().__init__(space, units)
        perception = Perception(records)
        self.layers = nn.Sequential(perception, nn.Linear(perception.width, units))
        self.norm = nn.LayerNorm(units)
        self.changes_by_goal = nn.Parameter(0.3 * torch.randn(MAX_GOALS, 2, units))

    def forward(self, inputs: Tensors) -> Tensor:
        scales, shifts = self.changes_by_goal.index_select(0, inputs['goal'].long()).unbind(1)
        units: Tensor = (self.norm(self.layers(inputs)) * (1 + scales) + shifts).relu()
        return units


class _ChanceCritic(ContinuousCritic):
    """Holds the logit of a goal's discounted chance, so that far goals guide as well as near."""

    def forward(self, inputs: Tensor, actions: Tensor) -> tuple[Tensor, ...]:
        """Chances with the gradient of their logits, which makes TD3's loss a cross-entropy."""
        logits = (each + FIRST_LOGIT for each in super().forward(inputs, actions))
        return tuple(each + (each.sigmoid() - each).detach() for each in logits)

    def q1_forward(self, inputs: Tensor, actions: Tensor) -> Tensor:
        """What the actor climbs. It keeps off the very bounds, where it could no longer learn."""
        strain = (0.9999 * actions).atanh().square().sum(1, keepdim=True)
        worth: Tensor = super().q1_forward(inputs, actions) - _STRAIN_COST * strain
        return worth


class _GoalPolicy(MultiInputPolicy):
    def make_critic(
        self, features_extractor: BaseFeaturesExtractor | None = None
    ) -> _ChanceCritic:
        arguments = self._update_features_extractor(self.critic_kwargs, features_extractor)
        return _ChanceCritic(**arguments).to(self.device)


class _GoalBuffer(DictReplayBuffer):
    """Gives each step of the `replay` a goal, and the reward and ending that it has for that."""

    replay: SkillReplay
    outcomes: Outcomes
    random: np.random.Generator
    box: ActionBox
    discount: float

    def sample(self, batch_size: int, env: Any = None) -> DictReplayBufferSamples:  # type: ignore[override]
        draw, records = self.replay.draw(batch_size, self.random), self.replay.format
        goals = self.random.integers(len(self.outcomes), size=len(draw.causes))
        own = (draw.causes >= 0) & (self.random.random(len(goals)) < 0.5)
        goals[own] = 1 + draw.causes[own]
        paid, going_on = (
            np.take_along_axis(each, goals[:, None], 1)
            for each in lessons(draw, self.outcomes, self.discount)
        )
        goal = {'goal': self.to_torch(goals)}
        return DictReplayBufferSamples(
            records.tensors(draw.before, self.device) | goal,
            self.to_torch(self.box.scaled(draw.steps['action'])),
            records.tensors(draw.after, self.device) | goal,
            self.to_torch((going_on == 0).astype(np.float32)),
            self.to_torch(paid),
        )


class _ActorAndCritic(Skills):
    def __init__(self, actor: Actor, critic: ContinuousCritic, box: ActionBox) -> None:
        self._actor, self._critic, self._box = actor, critic, box

    @torch.inference_mode()
    def choose(
        self,
        records: RecordFormat,
        record: Records,
        goals: Sequence[int],
        tried: Sequence[Action],
        allowed: Mask | None,
        tries: Counts | None,
    ) -> Action:
        device = self._actor.device
        inputs: Any = records.tensors(record.repeat(len(goals)), device)
        inputs['goal'] = torch.tensor(goals, device=device)
        actions = self._actor(inputs)
        best = int(self._critic.q1_forward(inputs, actions).argmax()) if len(goals) > 1 else 0
        action: NDArray[Any] = actions[best].cpu().numpy()
        if tried:
            random = np.random.default_rng([zlib.crc32(record.tobytes()), len(tried)])
            action = action + _NOISE * len(tried) * random.normal(size=len(action))
        return self._box.unscaled(action)


class ContinuousTrainer(SkillTrainer):
    """One TD3 for all goals, with the goal as one more input."""

    def __init__(
        self, task: Task, records: RecordFormat, options: SkillOptions, device: torch.device
    ) -> None:
        assert task.box
        self._box, self._size = task.box, len(task.box.low)
        fields = [*records.tensors(np.zeros(1, records.dtype), device), 'goal']
        model = self._model = TD3(
            _GoalPolicy,
            None,  # type: ignore[arg-type]
            learning_rate=options.learning_rate,
            buffer_size=1,
            tau=_TRACKING,
            gamma=options.discount,
            replay_buffer_class=_GoalBuffer,
            policy_kwargs={
                'net_arch': {'pi': [options.units], 'qf': [options.units] * 2},
                'n_critics': 1,
                'features_extractor_class': _GoalFeatures,
                'features_extractor_kwargs': {'records': records, 'units': options.units},
                'optimizer_kwargs': {'fused': True},
            },
            device=device,
            _init_setup_model=False,
        )
        # These spaces only tell Stable-Baselines3 to pass each field on as it is.
        model.observation_space = spaces.Dict({name: spaces.Box(0, 1) for name in fields})
        model.action_space, model.n_envs = spaces.Box(-1, 1, (self._size,)), 1
        model._setup_model()
        model.set_logger(Logger(None, []))
        assert isinstance(model.replay_buffer, _GoalBuffer)
        self._buffer = model.replay_buffer
        self._buffer.box, self._buffer.discount = task.box, options.discount
        self.skills = _ActorAndCritic(model.actor, model.critic, task.box)
        self.modules = model.policy
        self.optimisers = [model.actor.optimizer, model.critic.optimizer]

    def train(
        self, replay: SkillReplay, outcomes: Outcomes, updates: int, random: np.random.Generator
    ) -> None:
        buffer = self._buffer
        buffer.replay, buffer.outcomes, buffer.random = replay, outcomes, random
        self._model._n_updates = int(random.integers(2))  # Which updates also train the actor.
        with seeded(random):
            self._model.train(updates, _MINIBATCH)

    def frozen(self) -> Skills:
        model = self._model
        return _ActorAndCritic(*deepcopy((model.actor_target, model.critic_target)), self._box)

    def perturb(self, action: Action, random: np.random.Generator) -> Action:
        noise = _NOISE * random.normal(size=self._size)
        return self._box.unscaled(self._box.scaled(action) + noise)

    def random_action(self, random: np.random.Generator) -> Action:
        return self._box.unscaled(random.uniform(-1, 1, self._size))
