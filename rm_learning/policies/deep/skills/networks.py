"""What the networks of all skills offer, whether actions are discrete or real."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rm_learning.machine import Action, Mask
from rm_learning.policies.contract import Saved
from rm_learning.policies.deep.skills.goals import LOST, NOVELTY, WON, Outcomes
from rm_learning.policies.deep.skills.records import RecordFormat, Records
from rm_learning.policies.deep.skills.replay import Draw, SkillReplay

FIRST_LOGIT = -3.0
"""An untrained skill expects little."""

_PRIZE = 0.8  # Below 1, so that logits stay small.
_USUAL_NOVELTY = 0.15

Counts = NDArray[np.float32]


class Skills(ABC):
    """Acts towards goals. It learns nothing."""

    @abstractmethod
    def choose(
        self,
        records: RecordFormat,
        record: Records,
        goals: Sequence[int],
        tried: Sequence[Action],
        allowed: Mask | None,
        tries: Counts | None,
    ) -> Action:
        """The way to the nearest of `goals`.

        It tends away from what has been `tried` here, and from the actions with many `tries`.
        """


class SkillTrainer(ABC):
    """Trains `skills`. The parameters whose names end in `by_goal` have a row for each goal."""

    skills: Skills
    modules: nn.Module
    optimisers: Sequence[torch.optim.Optimizer]

    @abstractmethod
    def train(
        self, replay: SkillReplay, outcomes: Outcomes, updates: int, random: np.random.Generator
    ) -> None: ...

    @abstractmethod
    def frozen(self) -> Skills:
        """The skills as they stand, which later training leaves as they are."""

    @abstractmethod
    def perturb(self, action: Action, random: np.random.Generator) -> Action:
        """The action to take in practice."""

    @abstractmethod
    def random_action(self, random: np.random.Generator) -> Action: ...

    @torch.no_grad()
    def copy_goals(self, sources: Sequence[int]) -> None:
        """Let each goal start from the skill that its source had."""
        for name, parameter in self.modules.named_parameters():
            if name.endswith('by_goal'):
                states = [optimiser.state.get(parameter, {}) for optimiser in self.optimisers]
                moments = [tensor for state in states for tensor in state.values() if tensor.ndim]
                for tensor in parameter, *moments:
                    tensor[: len(sources)] = tensor[list(sources)]

    def save(self) -> Saved:
        def arrays(tensors: dict[str, Tensor]) -> Saved:
            return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}

        states = [optimiser.state_dict()['state'] for optimiser in self.optimisers]
        return {
            'weights': arrays(self.modules.state_dict()),
            'moments': [[[at, arrays(each)] for at, each in state.items()] for state in states],
        }

    def restore(self, saved: Saved) -> None:
        def tensors(arrays: Saved) -> dict[str, Tensor]:
            return {name: torch.tensor(array) for name, array in arrays.items()}

        self.modules.load_state_dict(tensors(saved['weights']))
        for optimiser, moments in zip(self.optimisers, saved['moments'], strict=True):
            state = {at: tensors(each) for at, each in moments}
            optimiser.load_state_dict({**optimiser.state_dict(), 'state': state})


def lessons(
    draw: Draw, outcomes: Outcomes, discount: float
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """By [step, goal]: what the step pays, and whether the goal is still to be sought after it."""
    results = outcomes.T[draw.steps['event']]
    paid = np.float32(_PRIZE) * (results == WON)
    novelty = np.minimum(1, _USUAL_NOVELTY * draw.novelty / (draw.novelty.mean() or 1))
    paid[:, NOVELTY] = (1 - discount) * novelty * (results[:, NOVELTY] != LOST)
    return paid, (results == 0) & ~draw.steps['ended'][:, None]


@contextmanager
def seeded(random: np.random.Generator) -> Iterator[None]:
    """Have torch draw from `random`, and leave the rest of the program's draws alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(random.integers(1 << 62)))
        yield
