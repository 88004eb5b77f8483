"""What inference returns: a machine, what is known about it, and how far to trust it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rm_learning.machine import Edge, Label, RewardMachine


class Misfit(NamedTuple):
    """The first step of an episode whose reward the machine gets wrong. Both count from 0."""

    episode: int
    step: int


class Conflict(NamedTuple):
    """Two episodes with the same labels up to `step` and different rewards there."""

    first: int
    second: int
    step: int


class HeldOut(NamedTuple):
    """Of `episodes` kept from a second search, how many its machine got wholly `right`."""

    right: int
    episodes: int


class Evidence(NamedTuple):
    """How many episodes of the sample take `edge`."""

    edge: Edge
    episodes: int


class OpenQuestion(NamedTuple):
    """Something that the runs do not show, and the labels of a run that would."""

    question: str
    advice: str
    run: tuple[Label, ...]

    def __str__(self) -> str:
        events = ', '.join(' & '.join(sorted(label)) or '-' for label in self.run)
        return f'{self.question} Try {self.advice}' + f': {events}' * bool(events)


class Progress(NamedTuple):
    """Where a search stands. `states` is the size of the best machine so far."""

    stage: str
    states: int
    lower_bound: int


@dataclass(frozen=True)
class InferenceResult:
    """A machine inferred from a sample.

    Attributes:
        machine: The best machine found.
        lower_bound: No machine with fewer states fits the sample.
        consistent: Whether the machine pays every reward of the sample.
        misfits: The episodes that it does not fit.
        conflicts: Pairs of episodes that no machine fits together.
        rivals: Other plausible machines that fit the sample and differ on unseen episodes.
        sketch: A small machine that fits most rewards, when `machine` fits them all only by
            recording the sample.
        cost: The LRM cost of the machine, for the LRM methods.
        interrupted: Whether Ctrl-C ended the search.
        diagnoses: What is amiss with the sample, and what to do about it.
        open_questions: What verdicts leave open, the most useful first.
        from_verdicts: Whether the machine judges whole episodes. It is then `consistent` if it
            agrees with every verdict, and each misfit is at its episode's last step.
    """

    machine: RewardMachine
    lower_bound: int = 1
    consistent: bool = True
    misfits: tuple[Misfit, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    rivals: tuple[RewardMachine, ...] = ()
    sketch: RewardMachine | None = None
    cost: float | None = None
    interrupted: bool = False
    diagnoses: tuple[str, ...] = ()
    open_questions: tuple[OpenQuestion, ...] = ()
    from_verdicts: bool = False
    validate: Callable[[], HeldOut | None] = field(default=lambda: None, compare=False, repr=False)
    weigh: Callable[[], tuple[Evidence, ...]] = field(default=tuple, compare=False, repr=False)

    @property
    def proved(self) -> bool:
        """Whether the machine fits the raw sample and none with fewer states does."""
        return self.cost is None and self.consistent and len(self.machine) <= self.lower_bound

    @cached_property
    def held_out(self) -> HeldOut | None:
        """Accuracy on unseen episodes, or None for too few. The first use runs a second search."""
        return self.validate()

    @cached_property
    def weak_edges(self) -> tuple[Evidence, ...]:
        """The edges that very few episodes take."""
        return self.weigh()
