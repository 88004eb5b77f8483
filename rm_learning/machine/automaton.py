"""What a reward machine does: a Mealy machine from labels to rewards."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_learning.machine.guard import Guard
from rm_learning.machine.trace import Label, Trace, as_label

MAX_STATES = 10_000


class Outcome(NamedTuple):
    """What a machine does on one label: where it goes, what it pays, whether the episode ends."""

    target: int
    reward: float = 0.0
    ends: bool = False


class Edge(NamedTuple):
    """From `source`, on a label that satisfies `guard`, go to `target` and pay `reward`."""

    source: int
    guard: Guard
    target: int
    reward: float = 0.0
    ends: bool = False

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.target, self.reward, self.ends)


@dataclass(frozen=True, init=False)
class Automaton:
    """States `0 .. len(machine) - 1` joined by guarded edges.

    A state takes the first of its edges whose guard holds. With none, it stays and pays 0, so
    every label has an answer. With no arguments, it has one state and never pays. `names`,
    if given, name the states for people, and play no part in equality.
    """

    states: int
    edges: tuple[Edge, ...]
    initial: int
    names: tuple[str, ...] = field(compare=False, repr=False)

    def __init__(
        self,
        states: int = 1,
        edges: Iterable[Edge] = (),
        initial: int = 0,
        names: Iterable[str] = (),
    ) -> None:
        if not 1 <= states <= MAX_STATES:
            raise InputError(f'a machine has 1 to {MAX_STATES:,} states, found {states}')
        plain = [
            Edge(int(source), guard, int(target), float(reward) + 0.0, bool(ends))
            for source, guard, target, reward, ends in edges
        ]
        for state in [initial, *(end for edge in plain for end in (edge.source, edge.target))]:
            if not 0 <= state < states:
                raise InputError(f'state {state} is not one of the states 0 to {states - 1}')
        if not all(math.isfinite(edge.reward) for edge in plain):
            raise InputError('rewards must be finite numbers')
        names = tuple(map(composed, names))
        if names and not (len(names) == len(set(names)) == states and all(map(str.strip, names))):
            raise InputError(f'names must be {states} different texts, one for each state')
        object.__setattr__(self, 'names', names)
        object.__setattr__(self, 'states', int(states))
        object.__setattr__(self, 'edges', tuple(sorted(plain, key=lambda edge: edge.source)))
        object.__setattr__(self, 'initial', int(initial))

    def __len__(self) -> int:
        return self.states

    def __reduce__(self) -> tuple[type['Automaton'], tuple[object, ...]]:
        """Copies drop the caches."""
        return type(self), (self.states, self.edges, self.initial, self.names)

    @cached_property
    def propositions(self) -> frozenset[str]:
        """The propositions that some guard reads."""
        return frozenset(name for edge in self.edges for name in edge.guard.propositions)

    @cached_property
    def outgoing(self) -> Sequence[Sequence[Edge]]:
        """For each state, its edges in the order in which they are tried."""
        edges: list[list[Edge]] = [[] for _ in range(self.states)]
        for edge in self.edges:
            edges[edge.source].append(edge)
        return tuple(map(tuple, edges))

    def edge(self, state: int, label: Label) -> Edge | None:
        """The edge that `state` takes on `label`, if any."""
        if not 0 <= state < self.states:
            raise InputError(f'state {state} is not one of the states 0 to {self.states - 1}')
        label = as_label(label)
        return next((edge for edge in self.outgoing[state] if edge.guard.holds(label)), None)

    @cached_property
    def outcome(self) -> Callable[[int, Label], Outcome]:
        """`outcome(state, label)` for a frozenset label, remembered for speed."""

        @lru_cache(maxsize=1 << 16)
        def outcome(state: int, label: Label) -> Outcome:
            edge = self.edge(state, label)
            return edge.outcome if edge else Outcome(int(state))

        return outcome

    def step(self, state: int, label: Iterable[str]) -> tuple[int, float]:
        """The next state and the reward."""
        return self.outcome(state, label if type(label) is frozenset else as_label(label))[:2]

    def ends(self, state: int, label: Iterable[str]) -> bool:
        """Whether the episode ends when `state` reads `label`."""
        return self.outcome(state, as_label(label)).ends

    def run(self, labels: Iterable[Iterable[str]]) -> tuple[float, ...]:
        """The rewards paid along `labels`, from the initial state."""
        state, rewards = self.initial, []
        for label in labels:
            state, reward = self.step(state, label)
            rewards.append(reward)
        return tuple(rewards)

    def state_after(self, labels: Iterable[Label]) -> int:
        """The state reached along `labels`, from the initial state."""
        state, outcome = self.initial, self.outcome
        for label in labels:
            state = outcome(state, label)[0]
        return state

    def first_misfit(self, trace: Trace) -> int | None:
        """The first step of `trace` whose reward this machine gets wrong, if any."""
        state, outcome = self.initial, self.outcome
        for step, (label, reward) in enumerate(zip(trace.labels, trace.rewards, strict=False)):
            state, predicted, _ = outcome(state, label)
            if predicted != reward:
                return step
        return None
