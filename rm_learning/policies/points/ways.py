"""The cheapest way to a goal on a chart, searched forwards from the exact point."""

import heapq
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs, allocating_kernel, kernel
from rm_learning.policies.points.walls import Grid, confine, is_blocked, nearest

_LONGEST_DWELL = 8  # How often an action is repeated to leave a node.
_KIND, _NODE, _PARENT, _ACTION, _DWELL = range(5)


class WayQuery(NamedTuple):
    """Costs in steps, by [action, node]. A way ends by a finite cost in `arrive` or `attempt`."""

    leaving: Floats
    entering: Floats
    arrive: Floats
    attempt: Floats
    closed: Bools
    wall_toll: float


@allocating_kernel
def find_way(
    grid: Grid, shifts: Floats, jumps: Longs, query: WayQuery, kind: int, start: Floats
) -> Floats:
    """Rows of (action, kind, point...) from the last step to the first; none if there is no way.

    This is Dijkstra's algorithm, with one point kept for each node.
    """
    actions, nodes, axes = shifts.shape
    costs, points = np.full(nodes, np.inf), np.empty((4 * nodes, axes))
    entries = np.empty((len(points), 5), np.int64)
    shift, spare = np.empty(axes), np.empty(axes)
    node = nearest(grid, grid.steps, kind, start)
    for axis in range(axes):
        points[0, axis] = start[axis]
    _enter(entries, 0, kind, node, -1, -1, 0)
    costs[node], queue, count = 0.0, [(0.0, 0)], 1
    best, last, last_action = np.inf, -1, 0
    while queue and queue[0][0] + 1 < best and count + actions < len(points):
        cost, entry = heapq.heappop(queue)
        kind, node, dwell = entries[entry, _KIND], entries[entry, _NODE], entries[entry, _DWELL]
        for action in range(actions if dwell or cost <= costs[node] else 0):
            if dwell and action != entries[entry, _ACTION]:
                continue
            total, point = cost + 1 + query.leaving[action, node], points[count]
            if total + query.attempt[action, node] < best:
                best, last, last_action = total + query.attempt[action, node], entry, action
            length = _shift_at(grid, shifts[action], node, points[entry], shift)
            for axis in range(axes):
                point[axis] = points[entry, axis] + shift[axis]
            confine(grid, point)
            target = nearest(grid, grid.steps, kind, point)
            turned = jumps[action, target]
            target += (turned - kind) * grid.steps[0]
            total += query.entering[action, target]
            creeps = target == node and dwell < _LONGEST_DWELL and length > 0.02
            if not (
                creeps or total < costs[target] or total + query.arrive[action, target] < best
            ):
                continue
            if is_blocked(grid, query.closed, kind, points[entry], shift, spare):
                total += query.wall_toll
            if total + query.arrive[action, target] < best:
                best, last, last_action = total + query.arrive[action, target], entry, action
            if total < (best if creeps else costs[target]):
                costs[target] = min(total, costs[target])
                _enter(entries, count, turned, target, entry, action, (dwell + 1) * creeps)
                heapq.heappush(queue, (total, count))
                count += 1
    return _trace_back(entries, points, last, last_action)


@kernel
def _enter(
    entries: Longs, entry: int, kind: int, node: int, parent: int, action: int, dwell: int
) -> None:
    row = entries[entry]
    row[_KIND], row[_NODE], row[_PARENT], row[_ACTION], row[_DWELL] = (
        kind, node, parent, action, dwell
    )  # fmt: skip


@kernel
def _shift_at(grid: Grid, shifts: Floats, node: int, point: Floats, shift: Floats) -> float:
    """Write the shift, interpolated along each axis. Gives its length."""
    for axis in range(len(point)):
        shift[axis] = shifts[node, axis]
    for along in range(len(point)):
        cell, count = int(point[along] + 0.5), grid.counts[along]
        past = point[along] - cell
        beside = cell + (1 if past > 0 else -1)
        if grid.wraps[along]:
            cell, beside = cell % count, beside % count
        if 0 <= beside < count:
            other = node + (beside - cell) * grid.steps[along + 1]
            for axis in range(len(point)):
                shift[axis] += abs(past) * (shifts[other, axis] - shifts[node, axis])
    length = 0.0
    for axis in range(len(point)):
        length += abs(shift[axis])
    return length


@allocating_kernel
def _trace_back(entries: Longs, points: Floats, last: int, action: int) -> Floats:
    length, entry = 0, last
    while entry >= 0:
        length, entry = length + 1, entries[entry, _PARENT]
    way = np.empty((length, 2 + points.shape[1]))
    for step in range(length):
        way[step, 0], way[step, 1] = action, entries[last, _KIND]
        for axis in range(points.shape[1]):
            way[step, 2 + axis] = points[last, axis]
        last, action = entries[last, _PARENT], entries[last, _ACTION]
    return way
