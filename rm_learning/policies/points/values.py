"""Value iteration on a chart, for one machine state after another.

Values count from that of waiting for ever. A move leads to the nodes around the point that it
aims at. What is doubtful loses some value, as if the agent might get stuck there for good.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs, allocating_kernel, kernel
from rm_learning.machine import Guard, Label, RewardMachine
from rm_learning.machine.interpretation import Interpretation, move_standing_for
from rm_learning.policies.planning.planner import ENDS, by_event
from rm_learning.policies.points.chart import Chart
from rm_learning.policies.points.walls import Grid, confine, is_blocked

_AFTER_A_BUMP, _BESIDE_A_WALL, _OFF_THE_TRACK = 0.9, 0.99, 0.997  # What is left of a value.
_NEAR_MISS = 0.05
_FORBIDDEN = 10.0  # In prizes.
_ACCURACY = 3e-4
_MOST_SWEEPS = 200


class Aim(NamedTuple):
    """What a plan is for. `labels` are those of the events."""

    machine: RewardMachine
    world: Interpretation
    labels: Sequence[Label]
    gamma: float
    never: Guard | None


def plan(chart: Chart, aim: Aim) -> Floats:
    """The values by [machine state, node, action]."""
    planner = _StatePlanner(chart, aim)
    order = np.argsort(-planner.promise, kind='stable').tolist()
    stale = dict.fromkeys(order)
    for state in order * 2:
        if state in stale:
            planner.solve(state)
            stale |= dict.fromkeys(np.flatnonzero((planner.targets == state).any(0)).tolist())
            del stale[state]
    return planner.q


def forbidden_events(labels: Sequence[Label], never: Guard | None) -> Bools:
    return np.array([bool(never and never.holds(label)) for label in labels])


class _StatePlanner:
    """`promise` ranks the states by what they would be worth if each event took one step."""

    def __init__(self, chart: Chart, aim: Aim) -> None:
        self._chart, self._gamma, lattice = chart, aim.gamma, chart.lattice
        self.targets, rewards = by_event(aim.machine, list(aim.labels))
        prize = (rewards > 0).any()
        costs = [aim.world.usual_reward(move_standing_for(label)) for label in aim.labels]
        rewards = rewards + np.array(costs)[:, None]
        waiting = rewards[0, aim.machine.initial]
        self._ending = -(min(waiting, 0) if prize else waiting) * aim.gamma / (1 - aim.gamma)
        self._rewards = rewards - waiting + self._ending * (self.targets == ENDS)
        self._unexplained = ~(self.targets == ENDS).any(axis=1)
        self._forbidden = forbidden_events(aim.labels, aim.never)
        self._fine = _FORBIDDEN * max(np.abs(self._rewards).max(), abs(self._ending), 1e-9)
        self.promise = np.zeros(len(aim.machine))
        for _ in range(len(aim.machine)):
            self.promise = self._worth(self.promise).max(axis=0)
        own = np.nan_to_num(chart.steps.rewards - waiting) * (chart.steps.events == 0)
        own *= (own < -aim.world.reach) | (not prize)  # Or circling for small gains would pay.
        self._own = chart.total(own) / np.maximum(chart.tries, 1)
        closed = chart.walls.closed()
        gaps = chart.gaps(chart.visited) / lattice.strides[~lattice.heading].mean()
        trust = _OFF_THE_TRACK ** np.minimum(gaps, 5) * _BESIDE_A_WALL ** chart.walls.beside(
            closed
        )
        self._trust = trust[lattice.place_of]
        self._next, self._chances = _transitions(
            chart.grid, closed, lattice.cells, chart.motion.shifts, chart.jumps,
            chart.refusals / (chart.tries + 0.5),
        )  # fmt: skip
        nodes = np.arange(lattice.size, dtype=np.int32).reshape(lattice.shape)
        flips = product((1, -1), repeat=min(len(lattice.axes), 3))
        orders = [nodes[(slice(None), *(slice(None, None, way) for way in f))] for f in flips]
        self._orders = np.array([order.ravel() for order in orders])
        self._orders[1::2] = self._orders[1::2][::-1].copy()
        self._values = np.zeros((len(aim.machine), lattice.size))
        self.q = np.zeros((len(aim.machine), lattice.size, chart.actions))

    def _worth(self, promise: Floats) -> Floats:
        worth: Floats = self._rewards + 0.9 * promise[self.targets] * (self.targets != ENDS)
        return worth

    def solve(self, state: int) -> None:
        """Seek what is good where it is sure, and shun what is bad wherever it may be."""
        chart, targets, rewards = self._chart, self.targets[:, state], self._rewards[:, state]
        worth = self._worth(self.promise)[:, state]
        left = np.ones_like(chart.tries)  # The chance of arriving without any of the cases so far.
        gains, stays = np.zeros_like(left), np.zeros_like(left)
        cases: list[tuple[Floats, int, float]] = []
        cases.append((chart.region(self._forbidden).possibly, ENDS, -self._fine))
        ends = chart.region(self._unexplained, endings=True)
        if self._ending <= 0 or not self.promise.any():
            cases.append((ends.surely if self._ending > 0 else ends.possibly, ENDS, self._ending))
        else:
            cases.append((ends.possibly, ENDS, 0.0))
        for event in np.argsort(worth, kind='stable').tolist():
            alike = (targets == targets[event]) & (rewards == rewards[event])
            if not alike[0] and event == alike.argmax():
                region = chart.region(alike)
                chance = region.surely if worth[event] > worth[0] else region.possibly
                cases.append((chance, targets[event], rewards[event]))
                cases += [(_NEAR_MISS * region.possibly, ENDS, 0.0)] * (chance is region.surely)
        for chance, target, reward in [*cases, (np.ones(1), targets[0], rewards[0])]:
            share = left * chance
            left -= share
            gains += share * reward
            if target == state:
                stays += share * self._gamma
            elif target != ENDS:
                gains += share * self._gamma * self._values[target]
        gains *= np.where(gains > 0, self._trust, 1)
        self._values[state] = 0
        _iterate(
            self._next, self._chances, self._own, gains, stays * self._trust, self._orders,
            self._values[state], self.q[state],
        )  # fmt: skip


@allocating_kernel
def _transitions(
    grid: Grid, closed: Bools, cells: Longs, shifts: Floats, jumps: Longs, refused: Floats
) -> tuple[Ints, Floats]:
    """By [node, action, corner]: the corners of the simplex aimed at, and last the node itself."""
    actions, nodes, axes = shifts.shape
    following = np.zeros((nodes, actions, axes + 2), np.int32)
    chances = np.zeros((nodes, actions, axes + 2))
    start, shares, shift, spare = np.empty(axes), np.empty(axes), np.empty(axes), np.empty(axes)
    for node in range(nodes):
        kind = cells[node, 0]
        for action in range(actions):
            for axis in range(axes):
                start[axis] = cells[node, axis + 1]
                whole, shares[axis] = divmod(shifts[action, node, axis], 1.0)
                shift[axis] = whole
            last, stopped = 1.0, refused[action, node]
            for corner in range(axes + 1):
                widest = 0
                for axis in range(axes):
                    widest = axis if shares[axis] > shares[widest] else widest
                share = max(shares[widest], 0.0)
                chance, last = (last - share) * (1 - refused[action, node]), share
                if chance > 0 and is_blocked(grid, closed, kind, start, shift, spare):
                    stopped += chance
                elif chance > 0:
                    for axis in range(axes):
                        spare[axis] = start[axis] + shift[axis]
                    confine(grid, spare)
                    target = kind * grid.steps[0]
                    for axis in range(axes):
                        target += int(spare[axis]) * grid.steps[axis + 1]
                    target += (jumps[action, target] - kind) * grid.steps[0]
                    following[node, action, corner], chances[node, action, corner] = target, chance
                shift[widest] += 1
                shares[widest] = -1.0
            following[node, action, -1], chances[node, action, -1] = node, stopped * _AFTER_A_BUMP
    return following, chances


@allocating_kernel
def _iterate(
    following: Ints, chances: Floats, own: Floats, gains: Floats, stays: Floats, orders: Ints,
    values: Floats, q: Floats,
) -> None:  # fmt: skip
    """By [action, node], an arrival is worth `gains`, and the share of its value that `stays`."""
    nodes, actions, corners = following.shape
    weights, fixed, loops = np.zeros(chances.shape), np.empty(q.shape), np.zeros(q.shape)
    for node in range(nodes):
        for action in range(actions):
            total = own[action, node]
            for corner in range(corners):
                target, chance = following[node, action, corner], chances[node, action, corner]
                total += chance * gains[action, target]
                if target == node:
                    loops[node, action] += chance * stays[action, target]
                else:
                    weights[node, action, corner] = chance * stays[action, target]
            fixed[node, action] = total
    for sweep in range(_MOST_SWEEPS):
        moved = 0
        for node in orders[sweep % len(orders)]:
            best = -np.inf
            for action in range(actions):
                total = _onward(following, weights, values, node, action) + fixed[node, action]
                best = max(best, total / (1 - loops[node, action]))
            moved += abs(best - values[node]) > _ACCURACY * abs(best)
            values[node] = best
        if not moved:
            break
    for node in range(nodes):
        for action in range(actions):
            onward = _onward(following, weights, values, node, action)
            q[node, action] = fixed[node, action] + onward + loops[node, action] * values[node]


@kernel
def _onward(following: Ints, weights: Floats, values: Floats, node: int, action: int) -> float:
    total = 0.0
    for corner in range(following.shape[2] - 1):
        total += weights[node, action, corner] * values[following[node, action, corner]]
    return total
