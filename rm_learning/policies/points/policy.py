"""The policy of `jirp` on real numbers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rm_learning.errors import InputError
from rm_learning.machine import Label, Mask, Observation, RewardMachine
from rm_learning.machine.formats.json_format import to_document
from rm_learning.policies.contract import Agent, ChoosingAgent, Policy, Saved, best_allowed
from rm_learning.policies.listing import Listing
from rm_learning.policies.points.lattice import Axis, Lattice, Reals, row_of

_FIRST_DOUBT, _MOST_DOUBT = 0.01, 0.5  # The shares of its value that a repeated move loses.
_AS_GOOD = 0.002  # A share of a value that is less than a step costs.


class PointPolicy(Policy):
    """Takes the best action by `q[state, node, action]`, interpolated between the nodes.

    `turns` has the cells by which each action turns on the spot, or 0.
    """

    kind = 'points'

    def __init__(
        self,
        machine: RewardMachine,
        lattice: Lattice,
        texts: Sequence[str],
        q: NDArray[np.float32],
        turns: Sequence[float],
    ) -> None:
        self.machine, self.lattice, self.texts, self.q = machine, lattice, list(texts), q
        self.turns = np.array(turns, float)

    def agent(self) -> Agent:
        return _PointAgent(self)

    def action_in(self, machine: RewardMachine, state: int, observation: Observation) -> int:
        spot = self.lattice.locate(row_of(observation, list(self.texts)))
        return int(self.values(state, *spot).argmax()) if spot else 0

    def values(self, state: int, kind: int, point: Sequence[float]) -> Reals:
        """Those of the actions. A turn that would be undone is worth the best move after it."""
        values = self._interpolated(state, kind, point)
        if turn := self.turns[best := values.argmax()]:
            after = self._interpolated(state, kind, (point + turn * self.lattice.heading).tolist())
            if turn * self.turns[after.argmax()] < 0 and not (turning := self.turns != 0).all():
                values[turning] = np.minimum(
                    values[turning], np.nextafter(values[~turning].max(), -np.inf)
                )
                values[best] = after[~turning].max()
        return values

    def _interpolated(self, state: int, kind: int, point: Sequence[float]) -> Reals:
        nodes, weights = zip(*self.lattice.corners(kind, point), strict=True)
        values: Reals = np.dot(weights, self.q[state].take(nodes, axis=0))
        return values

    def choice(
        self,
        state: int,
        row: Sequence[float],
        allowed: Mask | None,
        made: Counter[tuple[int, ...]],
    ) -> int | None:
        """The best action, with less faith in those already `made` here, to which it is added.

        So the agent does not keep pushing at a wall that the chart lacks, nor go in circles.
        """
        if not (spot := self.lattice.locate(row)):
            return None
        values = self.values(state, *spot)
        if not values.any():
            return None
        here = state, spot[0], *(round(2 * value) for value in spot[1])
        for action in range(len(values)):
            if repeats := made.get((action, *here)):
                doubt = _FIRST_DOUBT * repeats * repeats
                values[action] -= abs(values[action]) * _MOST_DOUBT * doubt / (doubt + _MOST_DOUBT)
        action = best_allowed(values, allowed)
        made[(action, *here)] += 1
        return action

    def listing(self) -> Listing:
        raise InputError(
            'this policy reads real numbers, so its actions cannot be listed: act with '
            'run.agent() or `rm-learning graph deploy`, or train on discrete observations'
        )

    def save(self) -> Saved:
        return {
            'machine': to_document(self.machine),
            'axes': [axis._asdict() for axis in self.lattice.axes],
            'kinds': self.lattice.kinds,
            'texts': self.texts,
            'values': self.q,
            'turns': self.turns.tolist(),
        }

    @classmethod
    def load(cls, saved: Saved) -> 'PointPolicy':
        machine, q = RewardMachine.from_document(saved['machine']), saved['values']
        lattice = Lattice([Axis(**axis) for axis in saved['axes']], saved['kinds'])
        parts = sorted([*lattice.others, *(part for axis in lattice.axes for part in axis.parts)])
        if parts != list(range(lattice.width)) or not all(a.cell > 0 for a in lattice.axes):
            raise ValueError('its axes do not describe an observation')
        if q.shape != (len(machine), lattice.size, len(saved['turns'])) or not q.size:
            raise ValueError('it needs a value for each state, node and action')
        return cls(machine, lattice, saved['texts'], q, saved['turns'])


class _PointAgent(ChoosingAgent):
    def __init__(self, policy: PointPolicy) -> None:
        self._policy = policy
        self.reset(None, frozenset())

    def reset(self, observation: Observation, label: Label) -> None:
        self._state, self._observation = self._policy.machine.initial, observation
        self._made: Counter[tuple[int, ...]] = Counter()

    def choose(self, allowed: Mask | None) -> int | None:
        row = row_of(self._observation, list(self._policy.texts))
        return self._policy.choice(self._state, row, allowed, self._made)

    def agrees(self, action: int) -> bool:
        """Many ways are about as long, and each new chart prefers another."""
        policy = self._policy
        spot = policy.lattice.locate(row_of(self._observation, list(policy.texts)))
        values = policy.values(self._state, *spot) if spot else np.zeros(1)
        best = values.max()
        return self.act() == action or bool(best > 0 and values[action] >= (1 - _AS_GOOD) * best)

    def observe(self, observation: Observation, label: Label) -> None:
        state, reward, _ = self._policy.machine.outcome(self._state, label)
        if state != self._state or reward > 0:
            self._made.clear()
        self._state, self._observation = state, observation
