"""A method is two plain objects: an actor, and an inferrer that turns traces into hypotheses."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rm_learning.machine import Label
from rm_learning.policies.contract import Actor, Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.schema import Schema

PLANNING_GAMMA = 0.997
"""Near enough to 1 that finishing a long task safely is best. Planners can afford it."""


class Inferrer(ABC):
    """The half of a method that turns traces into hypotheses. It does no I/O.

    It is built from `(task, history, options)`. Its answers depend only on those and on the last
    adopted hypothesis, so a new inferrer that adopts it carries on exactly as the old one would.
    What it must remember goes in `Hypothesis.details`; anything else it holds is a cache.
    """

    @abstractmethod
    def adopt(self, hypothesis: Hypothesis) -> None:
        """Take `hypothesis` as the current one, at the point that the history has reached."""

    @abstractmethod
    def begin(self) -> None:
        """Start an episode."""

    @abstractmethod
    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        """Follow a step, cheaply, and say whether `revise` is due.

        The history's episode under way already holds the step, and is closed after `revise`.
        """

    @abstractmethod
    def revise(self) -> Hypothesis:
        """The hypothesis for the history so far; the driver adopts it if it differs.

        It is also called once at the start if the history begins with recorded episodes, and on
        a robot it may be called some steps after it fell due. Its search is bounded by work.
        """


@dataclass(frozen=True)
class Method:
    """How to build a method's two halves from `(task, history, options)`.

    Attributes:
        options: The method's own settings, each with a default and a description.
        actor: Builds the actor.
        inferrer: Builds the inferrer. Without one, the first hypothesis stays.
        needs_machine: Whether it is given the true machine, as the `qrm` baseline is.
        continuous: Whether it takes observations with real numbers in them.
        takes_arrays: Whether it also takes images, Box actions and vectors of environments.
        few_reals: Whether it takes a few real numbers, though it is not `continuous`.
        default_steps: The least length of a run for which none is given.
        default_gamma: The discount where neither the user nor the world names one.
    """

    options: type[Schema]
    actor: Callable[[Task, History, Any], Actor]
    inferrer: Callable[[Task, History, Any], Inferrer] | None = None
    needs_machine: bool = False
    continuous: bool = False
    default_steps: int = 0
    default_gamma: float = 0.9
    takes_arrays: bool = False
    few_reals: bool = False
