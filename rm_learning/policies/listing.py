"""A policy as finite tables, which other programs can follow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rm_learning.errors import InputError
from rm_learning.machine import Edge, Label, Observation, RewardMachine
from rm_learning.policies.parts.facts import parts_of

MAX_SITUATIONS = 1_000_000

PolicySituation = tuple[tuple[int, ...], Observation]
"""The state of each memory, and the observation."""

ListedSite = tuple[Any, ...]
"""A kind of step: `(next,)`, `(observation, action)` or `(observation, action, next)`."""

TaskResult = Literal['success', 'failure']


@dataclass(frozen=True)
class LabelMemory:
    """A machine that reads each step's label.

    A proposition in `usual` holds on just the steps at its sites, whatever its detector reports.
    """

    name: str
    machine: RewardMachine
    usual: Mapping[str, Sequence[ListedSite]] = field(default_factory=dict)

    @cached_property
    def _sites(self) -> dict[str, frozenset[ListedSite]]:
        return {name: frozenset(sites) for name, sites in self.usual.items()}

    def edge(self, state: int, move: ListedSite, label: Label) -> Edge | None:
        """The edge that is taken on a move `(observation, action, next)` with this label."""
        here = move[2:], move[:2], move
        held = [name for name, sites in self._sites.items() if not sites.isdisjoint(here)]
        return self.machine.edge(state, label.difference(self.usual).union(held))


PartValues = tuple[int, tuple[Observation, ...]]
"""The position of a part among an observation's numbers and strings, and some values of it."""


class PartTests(NamedTuple):
    """Parts that have one of their listed values, and parts that have none."""

    has: tuple[PartValues, ...] = ()
    has_not: tuple[PartValues, ...] = ()

    def results(self, parts: Sequence[Observation]) -> Iterator[bool]:
        """Whether each test is passed."""
        for part, values in self.has:
            yield part < len(parts) and parts[part] in values
        for part, values in self.has_not:
            yield part >= len(parts) or parts[part] not in values


class Decision(NamedTuple):
    """In this state of the task's machine, if all tests are passed, take the action, or stop."""

    state: int
    tests: PartTests
    action: int | None


def first_match(decisions: Sequence[Decision], state: int, observation: Observation) -> int | None:
    """The position of the first decision that applies."""
    parts = parts_of(observation)
    for number, decision in enumerate(decisions):
        if decision.state == state and all(decision.tests.results(parts)):
            return number
    return None


@dataclass(frozen=True)
class Listing:
    """What to do: `actions` for whole observations, or else `decisions` that look at parts.

    Attributes:
        memories: The first is the task's.
        actions: The action, from 0, in each situation that is known.
        decisions: The first that applies counts.
        patience: How often in a row one decision is followed before the policy gives up.
        goal: If there is one, the task is done when some test of each entry is passed, and not
            when the machine says.
    """

    memories: tuple[LabelMemory, ...]
    actions: Mapping[PolicySituation, int] = field(default_factory=dict)
    decisions: tuple[Decision, ...] = ()
    patience: int = 0
    goal: tuple[PartTests, ...] = ()

    def used_actions(self) -> list[int]:
        """The actions that it ever takes."""
        decided = (each.action for each in self.decisions if each.action is not None)
        return sorted({*self.actions.values(), *decided})

    def at_goal(self, observation: Observation) -> bool:
        """Whether the observation shows that the task is done."""
        parts = parts_of(observation)
        return bool(self.goal) and all(any(tests.results(parts)) for tests in self.goal)

    def result(self, edge: Edge) -> TaskResult | None:
        """How the task turns out on an edge of the first memory, if it is over there."""
        if self.goal:
            return None
        if edge.reward > 0 and (edge.ends or edge.target not in self._paying):
            return 'success'
        return 'failure' if edge.ends else None

    @cached_property
    def _paying(self) -> set[int]:
        """The states from which more can be earned, without first giving a reward back."""
        edges = self.memories[0].machine.edges
        half = max((edge.reward for edge in edges), default=0.0) / 2
        sources: dict[int, list[int]] = {}
        for edge in edges:
            if not edge.ends and edge.reward >= -half:
                sources.setdefault(edge.target, []).append(edge.source)
        paying = {edge.source for edge in edges if edge.reward > 0}
        for state in (queue := list(paying)):
            queue += (new := set(sources.get(state, ())) - paying)
            paying |= new
        return paying


def require_listable(situations: int) -> None:
    if situations > MAX_SITUATIONS:
        raise InputError(
            f'the policy knows over {MAX_SITUATIONS:,} situations, which is the limit for export: '
            'act with run.agent()'
        )
