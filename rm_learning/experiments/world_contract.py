"""What an environment may offer beyond Gymnasium's interface. Learners never see any of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import gymnasium

from rm_learning.machine import Label, RewardMachine

if TYPE_CHECKING:  # Acting on a stored policy must not import numba.
    from rm_learning.compiled import Ints


@runtime_checkable
class SolvedWorld(Protocol):
    """An unwrapped environment with `Discrete` observations that knows its own rules.

    Separately, any environment may have a `labeler` method, used when none is given, and a
    `default_steps` attribute, the length of a run when none is given, and likewise
    `default_gamma`.
    """

    @property
    def machine(self) -> RewardMachine:
        """The true machine; under partial observability, the perfect one."""

    def optimum(self, gamma: float) -> float:
        """The best value of any policy within the time limit, as `evaluate` measures it."""

    def evaluate(self, memory: RewardMachine, actions: Ints, gamma: float) -> tuple[float, float]:
        """The exact value of taking `actions[memory state, observation]`, and its success rate.

        The value is the discounted return from the start, or in partially observable worlds the
        reward per 10,000 steps. Success is the chance of a positive reward within an episode.
        """

    def measure(self, episodes: list[list[float]], gamma: float) -> float:
        """Estimate the value that `evaluate` gives from the rewards of sampled episodes."""

    def witness(self, machine: RewardMachine) -> tuple[Label, ...] | None:
        """A shortest attainable label sequence on which `machine` is wrong, if there is one.

        Wrong means paying otherwise than the true machine or, under partial observability,
        predicting the next label otherwise than the perfect one.
        """


@runtime_checkable
class MessyWorld(Protocol):
    """An unwrapped environment whose detectors or rewards err, or whose rules change."""

    steps_taken: int

    def trial(self, steps: int) -> gymnasium.Env[Any, Any]:
        """A copy as it is after `steps`, with clean rewards, in which to judge a policy."""

    def witness(self, machine: RewardMachine, steps: int) -> tuple[Label, ...] | None:
        """As for a `SolvedWorld`, under the rules that hold after `steps`."""
