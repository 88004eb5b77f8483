"""Steers a probe through the world model: where the agent stands, and the route it is on."""

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Stream
from rm_learning.machine import Label, RewardMachine
from rm_learning.policies.contract import Saved
from rm_learning.policies.exploration.guide import Guide
from rm_learning.policies.exploration.routes import RouteQuery, distances, find_route
from rm_learning.policies.model.world_model import EVENT, MOVE, TARGET
from rm_learning.policies.numbering import grown
from rm_learning.policies.planning.planner import Planner

_LONGEST_LOOK_AHEAD = 300
_LONG_ROUTE = 25
_REJOINS = 16  # One slip in so many gets a new search all the same, in case the route is at fault.
_WORK_PER_STEP, _WORK_AT_ONCE, _WORK_IN_HAND = 150, 15_000, 150_000


class Navigator(Guide):
    """Follows the route to a query's nearest goal, searching again only when thrown off it.

    Attributes:
        observation: The present observation's number.
        remoteness: For each observation, the reluctance to try an unsettled action there.
        wanted: By [observation, action]: whether it is to be tried once more.
    """

    def __init__(self, planner: Planner, stream: Stream) -> None:
        super().__init__(stream)
        self.planner, self.model, self.observation = planner, planner.model, 0
        self._work = _WORK_IN_HAND
        self._work_step = 0
        self.remoteness: Ints = np.zeros(1, np.int32)
        self.wanted: Bools = np.zeros((1, len(self.model.tables.slips)), np.bool_)
        self.route: list[list[int]] = []
        self._behind = [0, 0, 0]  # The route's last step taken.

    @property
    def labels(self) -> list[Label]:
        return self.model.events.items_seen

    @property
    def machine(self) -> RewardMachine:
        return self.planner.machine

    @property
    def edges(self) -> tuple[Ints, Floats]:
        return self.planner.tables.targets, self.planner.tables.rewards

    @property
    def places(self) -> int:
        return len(self.model.observations)

    def patience(self, legs: int) -> int:
        return legs * (10 + 4 * int(self.places**0.5))

    def random_action(self) -> int:
        return self.below(len(self.model.tables.slips))

    def drop_route(self) -> None:
        self.route = []

    def towards_untried(self, level: int, lead: int) -> int | None:
        if (action := self.follow()) is not None:
            return action
        return self.search(RouteQuery(*self.hazards(), level, lead, self.remoteness, self.wanted))

    def want(self, observation: int, action: int | None = None) -> None:
        """Have an action, or any, tried once more."""
        if observation >= len(self.wanted):
            self.wanted = grown(self.wanted, len(self.model.tables.tries))
        if action is not None or not self.wanted[observation].any():
            self.wanted[
                observation, self.below(self.wanted.shape[1]) if action is None else action
            ] = True

    def arrive(self, action: int, observation: int) -> None:
        """Follow a step that the model has counted."""
        if self.observation < len(self.wanted):
            self.wanted[self.observation, action] = False
        self.observation = observation
        if len(self.targets) < len(self.model.events):
            self.planner.grow()
            self.survey()

    def follow(self, state: int = 0) -> int | None:
        route = self.route
        if route and route[-1][0] == state and route[-1][1] == self.observation:
            self._behind = route.pop()
            return self._behind[2]
        return self._rejoin(state) if len(route) > _LONG_ROUTE and self.below(_REJOINS) else None

    def _rejoin(self, state: int) -> int | None:
        """Step back onto a long route after a slip, which is cheaper than a new search."""
        model, route = self.model.tables, self.route
        moves = model.outcomes[model.usual[self.observation]].tolist()
        plain = {m[TARGET]: a for a, m in enumerate(moves) if m[MOVE] and not m[EVENT]}
        plain.pop(self.observation, None)
        route.append(self._behind)
        for row in range(len(route) - 3, len(route)):
            query_state, observation, _ = route[row]
            if query_state == state and observation in plain:
                del route[row + 1 :]
                return plain[observation]
        return None

    def search(self, query: RouteQuery, state: int = 0) -> int | None:
        model, explained = self.model.tables, self.planner.tables.explained
        turn = self.below(len(model.slips))
        self.route = find_route(model, explained, query, state, self.observation, turn).tolist()
        return self.follow(state)

    def plan(self) -> None:
        """Bring the values up to date, as far as a fixed allowance of work per step goes."""
        earned = _WORK_PER_STEP * max(0, self.model.steps - self._work_step)
        self._work, self._work_step = min(_WORK_IN_HAND, self._work + earned), self.model.steps
        self._work -= self.planner.plan(min(self._work, _WORK_AT_ONCE))

    def greedy(self, state: int, observation: int) -> int | None:
        """The best action, or None if nothing is to be gained."""
        q = self.planner.q_values(state, observation).tolist()
        best = max(q)
        return None if best <= self.planner.scale.worst else int(q.index(best))

    def centre_on(self, observation: int, weight: float) -> None:
        """Make remoteness `weight` times the distance from where greedy steps usually lead."""
        self.plan()
        model, targets, state = self.model.tables, self.planner.tables.targets, self.initial
        passed: dict[tuple[int, int], None] = {}
        while (state, observation) not in passed and len(passed) < _LONGEST_LOOK_AHEAD:
            passed[state, observation] = None
            if state < 0 or (action := self.greedy(state, observation)) is None:
                break
            move = model.outcomes[model.usual[observation, action]]
            state, observation = int(targets[move[EVENT], state]), int(move[TARGET])
        origins = np.array([observation for _, observation in passed], np.int32)
        steps = distances(model, origins, len(self.model.observations))
        self.remoteness = (weight * steps).astype(np.int32)

    def save(self) -> Saved:
        return {
            'position': [self.state, self.observation],
            'work': [self._work, self._work_step],
            'route': [*self.route, self._behind],
            'remoteness': self.remoteness,
            'wanted': self.wanted.copy(),
            'stream': self.stream.copy(),
        }

    def restore(self, saved: Saved) -> None:
        self.state, self.observation = saved['position']
        self._work, self._work_step = saved['work']
        *self.route, self._behind = saved['route']
        self.remoteness, self.stream = saved['remoteness'].copy(), saved['stream'].copy()
        self.wanted = saved['wanted'].copy()
        self.survey()
