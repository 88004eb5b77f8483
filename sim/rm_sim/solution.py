"""The exact optimum of a world and the exact value of a policy, time limit included."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.errors import InputError
from rm_learning.machine import RewardMachine
from rm_sim.machine_pairs import pair_machines
from rm_sim.product import Product, best_return, episode_figures, product
from rm_sim.rules import Move, Rules
from rm_sim.tables import Tables

RATE_STEPS = 10_000
"""Partially observable worlds are scored by the reward in this many steps."""

_Belief = tuple[tuple[int, float], ...]


class Solution:
    """The figures of `SolvedWorld`."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._by_rate = tables.rules.partially_observable
        self._observation_of = np.array(tables.observation_of)
        self._last: tuple[object, tuple[float, float]] = None, (0.0, 0.0)

    def optimum(self, gamma: float, epsilon: float) -> float:
        return _optimum(self._tables, 1.0 if self._by_rate else float(gamma), float(epsilon))

    def evaluate(
        self, memory: RewardMachine, actions: Ints, gamma: float, epsilon: float
    ) -> tuple[float, float]:
        tables, actions = self._tables, np.asarray(actions, np.int32)
        if actions.shape != (shape := (len(memory), len(tables.observations))):
            raise InputError(f'actions should have the shape {shape}, found {actions.shape}')
        if actions.min() < 0 or actions.max() >= tables.actions:
            raise InputError(f'actions should lie between 0 and {tables.actions - 1}')
        if (question := (memory, actions.tobytes(), gamma, epsilon)) != self._last[0]:
            mixes = (1 - epsilon) * np.eye(tables.actions) + epsilon / tables.actions
            weights = np.ascontiguousarray(mixes[actions[:, self._observation_of]])
            value, length, success = episode_figures(
                product(tables, pair_machines(tables, memory), weights),
                tables.rules.episode_steps,
                1.0 if self._by_rate else float(gamma),
            )
            value *= RATE_STEPS / length if self._by_rate else 1
            self._last = question, (value, min(success, 1.0))
        return self._last[1]

    def measure(self, episodes: list[list[float]], gamma: float) -> float:
        if self._by_rate:
            return RATE_STEPS * sum(map(sum, episodes)) / max(1, sum(map(len, episodes)))
        returns = [gamma ** np.arange(len(rewards)) @ rewards for rewards in episodes]
        return float(sum(returns)) / max(1, len(episodes))


@lru_cache(maxsize=32)
def _optimum(tables: Tables, gamma: float, epsilon: float) -> float:
    steps = tables.rules.episode_steps
    if not tables.rules.partially_observable:
        return best_return(_process(tables), steps, gamma, epsilon)
    try:
        beliefs = Tables(_Beliefs(tables))
    except InputError as error:
        raise InputError(f'no exact optimum: with beliefs as states, {error}') from error
    return RATE_STEPS * _best_rate(_process(beliefs), steps, epsilon)


def _process(tables: Tables) -> Product:
    every_action = np.ones((1, len(tables.states), tables.actions))
    return product(tables, pair_machines(tables, RewardMachine()), every_action)


def _best_rate(process: Product, steps: int, epsilon: float) -> float:
    """The cost per step at which the best episode just breaks even, by the secant method."""
    cost, surplus = 0.0, best_return(process, steps, 1.0, epsilon)
    change = surplus / steps
    while abs(change) > 1e-9 * abs(cost):
        cost += change
        previous, surplus = surplus, best_return(process, steps, 1.0, epsilon, cost)
        change *= surplus / (previous - surplus) if surplus != previous else 0
    return cost


class _Beliefs(Rules[_Belief]):
    """The fully observable world whose states are what an ideal agent believes."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.action_names = tables.rules.action_names

    def starts(self) -> Iterator[Move]:
        return self._told_apart(Move(*move) for move in self._tables.starts)

    def moves(self, state: _Belief, action: int) -> Iterator[Move]:
        total = sum(weight for _, weight in state)
        return self._told_apart(
            move._replace(chance=move.chance * weight / total)
            for hidden, weight in state
            for move in self._tables.moves(hidden, action)
        )

    def _told_apart(self, moves: Iterable[Move]) -> Iterator[Move]:
        """One move for each thing that the agent can see, to the belief that it leads to."""
        groups: dict[Any, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for chance, state, label, reward, ends in moves:
            groups[self._tables.observation_of[state], label, reward, ends][state] += chance
        for (_, label, reward, ends), chances in groups.items():
            most = max(chances.values())
            belief = tuple((state, round(chances[state] / most, 9)) for state in sorted(chances))
            yield Move(sum(chances.values()), belief, label, reward, ends)
