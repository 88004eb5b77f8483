"""Skills over discrete actions: one q-network, with a head for each goal."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rm_learning.machine import Action, Mask
from rm_learning.policies.contract import Task, best_allowed
from rm_learning.policies.deep.options import SkillOptions
from rm_learning.policies.deep.skills.goals import MAX_GOALS, Outcomes
from rm_learning.policies.deep.skills.networks import (
    FIRST_LOGIT,
    Counts,
    Skills,
    SkillTrainer,
    lessons,
)
from rm_learning.policies.deep.skills.perception import Perception
from rm_learning.policies.deep.skills.records import RecordFormat, Records, Tensors
from rm_learning.policies.deep.skills.replay import SkillReplay

_MINIBATCH = 64
_TRACKING = 0.02  # How far the slow network moves towards the trained one at an update.
_REPEAT_COST = 0.4  # Off the logarithm of an action's value, for each earlier try.
_RANDOM_ACTIONS = 0.1
_CURIOSITY = 0.3  # Likewise, for each unit of the logarithm of its tries in all episodes.


class GoalValues(nn.Module, Skills):
    """Gives the logit of a goal's discounted chance, so that far goals are told apart as well."""

    def __init__(self, records: RecordFormat, actions: int, units: int) -> None:
        super().__init__()
        perception = Perception(records)
        self.trunk = nn.Sequential(
            perception,
            nn.Linear(perception.width, units),
            nn.ReLU(),
            nn.Linear(units, units),
            nn.LayerNorm(units),
            nn.ReLU(),
        )
        self.weights_by_goal = nn.Parameter(0.01 * torch.randn(MAX_GOALS, 1 + actions, units))
        self.biases_by_goal = nn.Parameter(torch.zeros(MAX_GOALS, 1 + actions))

    def forward(self, inputs: Tensors, goals: int) -> Tensor:
        """By [record, goal, action], for the first `goals`. All actions share a part."""
        weights, biases = self.weights_by_goal[:goals], self.biases_by_goal[:goals]
        outputs = nn.functional.linear(self.trunk(inputs), weights.flatten(0, 1), biases.flatten())
        outputs = outputs.view(len(outputs), goals, -1)
        return outputs[..., :1] + outputs[..., 1:] + FIRST_LOGIT

    @torch.inference_mode()
    def choose(
        self,
        records: RecordFormat,
        record: Records,
        goals: Sequence[int],
        tried: Sequence[Action],
        allowed: Mask | None,
        tries: Counts | None,
    ) -> int:
        inputs = records.tensors(record, self.biases_by_goal.device)
        logits = self.forward(inputs, max(goals) + 1).cpu().numpy()[0, goals].max(axis=0)
        repeats = np.bincount(np.array(tried, np.int64), minlength=len(logits))
        worths = -np.logaddexp(0, -logits) - _REPEAT_COST * repeats
        return best_allowed(
            worths if tries is None else worths - _CURIOSITY * np.log(tries), allowed
        )


class DiscreteTrainer(SkillTrainer):
    """Double Q-learning of every goal from every step, by cross-entropy."""

    def __init__(
        self, task: Task, records: RecordFormat, options: SkillOptions, device: torch.device
    ) -> None:
        self._actions, self._discount, self._device = task.actions, options.discount, device
        self._online = GoalValues(records, task.actions, options.units).to(device)
        self._slow = deepcopy(self._online).requires_grad_(False)
        self.skills, self.modules = self._online, nn.ModuleList([self._online, self._slow])
        self._pairs: Any = list(self._slow.parameters()), list(self._online.parameters())
        self.optimisers = [torch.optim.Adam(self._pairs[1], options.learning_rate, fused=True)]

    def train(
        self, replay: SkillReplay, outcomes: Outcomes, updates: int, random: np.random.Generator
    ) -> None:
        goals, device = len(outcomes), self._device
        for _ in range(updates):
            draw = replay.draw(_MINIBATCH, random)
            arrays = (
                *lessons(draw, outcomes, self._discount),
                draw.steps['action'],
                draw.steps['barred'],
            )
            paid, going_on, actions, barred = (
                torch.tensor(a.copy(), device=device) for a in arrays
            )
            with torch.no_grad():
                after = replay.format.tensors(draw.after, device)
                choices = self._online(after, goals).masked_fill_(barred[:, None], -torch.inf)
                ahead = self._slow(after, goals).gather(2, choices.argmax(2, keepdim=True))[..., 0]
                targets = paid + self._discount * going_on * ahead.sigmoid()
            logits = self._online(replay.format.tensors(draw.before, device), goals)
            taken = logits.gather(2, actions.view(-1, 1, 1).expand(-1, goals, 1))[..., 0]
            self.optimisers[0].zero_grad()
            taken.backward((taken.detach().sigmoid() - targets) / _MINIBATCH)
            self.optimisers[0].step()
            with torch.no_grad():
                torch._foreach_lerp_(self._pairs[0], self._pairs[1], _TRACKING)

    def frozen(self) -> Skills:
        return deepcopy(self._slow)

    def perturb(self, action: Action, random: np.random.Generator) -> Action:
        return self.random_action(random) if random.random() < _RANDOM_ACTIONS else action

    def random_action(self, random: np.random.Generator) -> int:
        return int(random.integers(self._actions))
