"""Steers a probe: where the agent stands, what it should keep off, and the route it is on."""

import numpy as np

from rm_learning.compiled import Bools, Ints, Stream, below
from rm_learning.policies.contract import Saved
from rm_learning.policies.planner import Planner
from rm_learning.policies.routes import BARRED, Quest, find_route

HAZARD_TOLL = 40
"""How many steps of detour it is worth to keep off a penalty, or off an edge to a dead state."""


class Navigator:
    """Follows the route to a quest's nearest goal, searching again only when thrown off it.

    Attributes:
        state: The hypothesis's present state.
        observation: The present observation's number.
        targets: By [event, hypothesis state]: `BARRED` where the edge ends the episode, else 0.
        tolls: Likewise, `HAZARD_TOLL` where the edge is costly or gives up all further reward.
        live: For each hypothesis state, whether a positive reward can still follow.
        remoteness: For each observation, the reluctance to try an unsettled action there.
    """

    def __init__(self, planner: Planner, stream: Stream) -> None:
        self.planner, self.model, self.stream = planner, planner.model, stream
        self.state = self.observation = 0
        self.remoteness: Ints = np.zeros(1, np.int32)
        self.route: list[list[int]] = []

    def survey(self) -> None:
        """Read the hypothesis off the planner, after it or the known events have changed."""
        targets, rewards = self.planner.tables.targets, self.planner.tables.rewards
        self.live: Bools = np.asarray((rewards > 0).any(axis=0))
        while ((leads_on := (targets >= 0) & self.live[targets]).any(axis=0) > self.live).any():
            self.live |= leads_on.any(axis=0)
        costly = rewards < np.minimum(0, rewards[0])  # Event 0 is the empty label.
        self.tolls = HAZARD_TOLL * (costly | (self.live & ~leads_on)).astype(np.int32)
        self.targets = np.where(targets < 0, BARRED, 0).astype(np.int32)

    def hazards(self) -> tuple[Ints, Ints]:
        """The targets and tolls of a one-state quest from the present hypothesis state."""
        column = slice(self.state, self.state + 1)
        return self.targets[:, column].copy(), self.tolls[:, column].copy()

    def follow(self, state: int = 0) -> int | None:
        """The route's next action, if the agent and the quest's `state` are still on it."""
        route = self.route
        if route and route[-1][0] == state and route[-1][1] == self.observation:
            return route.pop()[2]
        return None

    def search(self, quest: Quest, state: int = 0) -> int | None:
        """Take a new route and give its first action; None if no goal can be reached."""
        model, explained = self.model.tables, self.planner.tables.explained
        turn = self.below(len(model.slips))
        self.route = find_route(model, explained, quest, state, self.observation, turn).tolist()
        return self.follow(state)

    def below(self, count: int) -> int:
        """A random integer in [0, count)."""
        return below(self.stream, count)

    def save(self) -> Saved:
        return {
            'position': [self.state, self.observation],
            'route': list(self.route),
            'remoteness': self.remoteness,
            'stream': self.stream.copy(),
        }

    def restore(self, saved: Saved) -> None:
        self.state, self.observation = saved['position']
        self.route, self.remoteness = list(saved['route']), saved['remoteness'].copy()
        self.stream = saved['stream'].copy()
        self.survey()
