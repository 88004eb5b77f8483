"""A policy as finite tables, which other programs can follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from rm_learning.errors import InputError
from rm_learning.machine import Edge, Label, Observation, RewardMachine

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


@dataclass(frozen=True)
class Listing:
    """The action, from 0, in each situation that is known. The first memory is the task's.

    If there are `goals`, the task is done on those observations, and not when the machine says.
    """

    memories: tuple[LabelMemory, ...]
    actions: Mapping[PolicySituation, int]
    goals: frozenset[Observation] = frozenset()

    def result(self, edge: Edge) -> TaskResult | None:
        """How the task turns out on an edge of the first memory, if it is over there."""
        if self.goals:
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
