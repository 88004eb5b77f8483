"""What probes are designed from and steered by, whether moves come from a table or a network."""

from abc import ABC, abstractmethod

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Stream, below
from rm_learning.machine import Label, RewardMachine
from rm_learning.policies.exploration.routes import BARRED, RouteQuery

HAZARD_TOLL = 40
"""How many steps of detour it is worth to keep off a penalty, or off an edge to a dead state."""


class Guide(ABC):
    """Knows the events so far, what the hypothesis makes of them, and how to bring them about.

    Attributes:
        state: The hypothesis's present state.
        targets: By [event, hypothesis state]: `BARRED` where the edge ends the episode, else 0.
        tolls: Likewise, `HAZARD_TOLL` where the edge is costly or gives up all further reward.
        live: For each hypothesis state, whether a positive reward can still follow.
        hopeful: Whether one can from the `initial` state.
        read: The propositions that the hypothesis reads.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream, self.state = stream, 0

    @property
    @abstractmethod
    def labels(self) -> list[Label]:
        """The label of each event. Event 0 is the empty label."""

    @property
    @abstractmethod
    def machine(self) -> RewardMachine: ...

    @property
    @abstractmethod
    def edges(self) -> tuple[Ints, Floats]:
        """The machine's targets and rewards, as `by_event` gives them."""

    @property
    @abstractmethod
    def places(self) -> int:
        """How many observations a search has to cover."""

    @abstractmethod
    def patience(self, legs: int) -> int:
        """More steps than a probe with so many goals in turn should ever need."""

    @abstractmethod
    def search(self, query: RouteQuery, state: int = 0) -> int | None:
        """Take a new route and give its first action; None if no goal can be reached."""

    @abstractmethod
    def follow(self, state: int = 0) -> int | None:
        """The route's next action, if the agent and the query's `state` are still on it."""

    @abstractmethod
    def drop_route(self) -> None: ...

    @abstractmethod
    def towards_untried(self, level: int, lead: int) -> int | None:
        """A step towards what has been tried too little, as in a `RouteQuery`."""

    @abstractmethod
    def random_action(self) -> int: ...

    def survey(self) -> None:
        """Read the hypothesis, after it or the known events have changed."""
        targets, rewards = self.edges
        self.live: Bools = np.asarray((rewards > 0).any(axis=0))
        while ((leads_on := (targets >= 0) & self.live[targets]).any(axis=0) > self.live).any():
            self.live |= leads_on.any(axis=0)
        costly = rewards < np.minimum(0, rewards[0])
        self.tolls = HAZARD_TOLL * (costly | (self.live & ~leads_on)).astype(np.int32)
        self.targets = np.where(targets < 0, BARRED, 0).astype(np.int32)
        self.initial, self.read = self.machine.initial, self.machine.propositions
        self.hopeful = bool(self.live[self.initial])

    def hazards(self) -> tuple[Ints, Ints]:
        """The targets and tolls of a one-state query from the present hypothesis state."""
        column = slice(self.state, self.state + 1)
        return self.targets[:, column].copy(), self.tolls[:, column].copy()

    def below(self, count: int) -> int:
        """A random integer in [0, count)."""
        return below(self.stream, count)


def shape_of(machine: RewardMachine) -> object:
    """A machine, but for the sizes of its rewards."""
    return machine.initial, [(*edge[:3], edge.reward > 0, edge.ends) for edge in machine.edges]
