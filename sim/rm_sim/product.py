"""The reachable part of world x task x memory, and the two recurrences solved on it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rm_learning.compiled import Floats, Ints, Longs, allocating_kernel, kernel
from rm_sim.machine_pairs import MachinePairs
from rm_sim.tables import Dynamics, Tables

_NEGLIGIBLE = 1e-13  # A chance this small is not followed further.
_PRECISION = 1e-9


class Product(NamedTuple):
    """Nodes with `width` actions each. Node 0 is the end of the episode; the starts follow it.

    The edges of row `node * width + action` start at `first[row]`.
    """

    width: int
    start: Floats
    first: Ints
    chance: Floats
    node: Ints
    reward: Floats


def product(tables: Tables, pairs: MachinePairs, weights: Floats) -> Product:
    """Follow the actions that have weight in `weights[memory state, world state, action]`."""
    chances, states, *_ = zip(*tables.starts, strict=True)
    start = np.bincount(states, chances).astype(np.float64)
    room = 1 << 14
    while True:
        first, node = np.zeros(room, np.int32), np.empty(room, np.int32)
        chance, reward = np.empty(room), np.empty(room)
        queue = np.empty(len(pairs.memory_state) * len(tables.states) + 1, np.int64)
        numbers = np.zeros(len(queue), np.int32)
        graph = Product(tables.actions, start, first, chance, node, reward)
        rows, edges = _explore(tables.dynamics, pairs, weights, graph, queue, numbers)
        if max(rows, edges) < room:
            start = np.concatenate([[0], start, np.zeros(rows // tables.actions - len(start) - 1)])
            return graph._replace(start=start, first=first[: rows + 1], chance=chance[:edges])
        room = max(rows, edges) + 1


@kernel
def _explore(
    world: Dynamics,
    pairs: MachinePairs,
    weights: Floats,
    out: Product,
    queue: Longs,
    numbers: Ints,
) -> tuple[int, int]:
    """Breadth-first search that fills `out` as far as it has room. Counts rows and edges."""
    states, room = weights.shape[1], len(out.node)
    labels = (len(pairs.first) - 1) // len(pairs.memory_state)
    for state in range(len(out.start)):
        numbers[state], queue[state + 1] = state + 1, state
    found, rows, edges = len(out.start) + 1, out.width, 0
    while rows < found * out.width:
        key, action = queue[rows // out.width], rows % out.width
        pair, state = key // states, key % states
        weight = weights[pairs.memory_state[pair], state, action]
        row = state * out.width + action
        for move in range(world.first[row], world.first[row + 1] if weight > 0 else 0):
            reading = pair * labels + world.label[move]
            for branch in range(pairs.first[reading], pairs.first[reading + 1]):
                key = pairs.pair[branch] * states + world.state[move]
                ends = world.ends[move] | pairs.ends[branch]
                if not ends and numbers[key] == 0:
                    numbers[key], queue[found] = found, key
                    found += 1
                if edges < room:
                    out.chance[edges] = weight * world.chance[move] * pairs.chance[branch]
                    out.node[edges] = 0 if ends else numbers[key]
                    out.reward[edges] = world.reward[move] + pairs.reward[branch]
                edges += 1
        rows += 1
        if rows < room:
            out.first[rows] = edges
    return rows, edges


def episode_figures(chain: Product, steps: int, gamma: float) -> tuple[float, float, float]:
    """An episode's expected return, its expected length and its chance of a positive reward."""
    mass = np.zeros((2, len(chain.start), 2))
    mass[0] = chain.start[:, None]
    # Unsigned indices spare the kernel its checks for negative ones.
    first = np.ascontiguousarray(chain.first[:: chain.width]).view(np.uint32)
    edges = first, chain.chance, chain.node.view(np.uint32), chain.reward
    return _propagate(*edges, mass[0], mass[1], steps, gamma)


@kernel
def _propagate(
    first: NDArray[np.uint32],
    chance: Floats,
    target: NDArray[np.uint32],
    reward: Floats,
    now: Floats,
    then: Floats,
    steps: int,
    gamma: float,
) -> tuple[float, float, float]:
    """`now[node]` is the chance of being there, and of being there with nothing won yet."""
    value = length = success = paid = alive = 0.0
    discount, settled = 1.0, False
    for step in range(steps):
        if not settled:
            paid = alive = won = change = 0.0
            for node in range(1, len(now)):
                mass, hoping = now[node, 0], now[node, 1]
                if mass > _NEGLIGIBLE:
                    alive += mass
                    hoping = hoping if hoping > _NEGLIGIBLE else 0.0
                    for edge in range(first[node], first[node + 1]):
                        then[target[edge], 0] += mass * chance[edge]
                        paid += mass * chance[edge] * reward[edge]
                        if reward[edge] > 0:
                            won += hoping * chance[edge]
                        else:
                            then[target[edge], 1] += hoping * chance[edge]
            for node in range(1, len(now)):
                change += abs(then[node, 0] - now[node, 0]) + abs(then[node, 1] - now[node, 1])
                now[node, 0] = now[node, 1] = 0.0
            now, then = then, now
            success += won
            settled = change * (steps - step) < _PRECISION
        value += discount * paid
        length += alive
        discount *= gamma if discount > 1e-300 else 0.0
    return value, length, success


def best_return(
    process: Product, steps: int, gamma: float, epsilon: float, step_cost: float = 0.0
) -> float:
    """The best expected return when a share `epsilon` of the actions is random."""
    values = np.zeros((2, len(process.start)))
    last = _iterate(process, values[0], values[1], steps, gamma, epsilon, step_cost)
    return float(process.start @ last)


@allocating_kernel
def _iterate(
    process: Product,
    old: Floats,
    new: Floats,
    steps: int,
    gamma: float,
    epsilon: float,
    step_cost: float,
) -> Floats:
    """Value iteration. Its precision is relative, since far goals have tiny values."""
    for _ in range(steps):
        settled = True
        for node in range(1, len(old)):
            best, total = -np.inf, 0.0
            for row in range(node * process.width, (node + 1) * process.width):
                value = -step_cost
                for edge in range(process.first[row], process.first[row + 1]):
                    onward = process.reward[edge] + gamma * old[process.node[edge]]
                    value += process.chance[edge] * onward
                best = max(best, value)
                total += value
            new[node] = (1 - epsilon) * best + epsilon * total / process.width
            settled &= abs(new[node] - old[node]) <= 1e-3 * _PRECISION * abs(new[node])
        old, new = new, old
        if settled:
            break
    return old
