"""A world's rules, written out for every reachable state."""

from collections.abc import Hashable
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints
from rm_learning.errors import InputError
from rm_learning.machine import Label
from rm_sim.rules import Move, Rules

MAX_STATES = 100_000

ActionResults = list[tuple[float, int, Label, float, bool]]
"""The fields of some `Move`s, with states as numbers."""


class Dynamics(NamedTuple):
    """All moves as columns. Those of row `state * actions + action` start at `first[row]`."""

    first: Ints
    chance: Floats
    state: Ints
    label: Ints
    reward: Floats
    ends: Bools


class Tables:
    """States are numbered in the order in which a search from the starts finds them."""

    def __init__(self, rules: Rules[Any]) -> None:
        self.rules = rules
        self.actions = len(rules.action_names)
        self.states: list[Any] = []
        self._numbers: dict[Hashable, int] = {}
        self.starts = self._row(rules.starts(), 'the starts')
        self.rows = [
            self._row(rules.moves(state, action), (state, action))
            for state in self.states  # Grows as it is read.
            for action in range(self.actions)
        ]
        seen = [rules.observe(state) for state in self.states]
        self.observations = sorted({*seen, *rules.other_observations})
        numbers = {observation: number for number, observation in enumerate(self.observations)}
        self.observation_of = [numbers[observation] for observation in seen]

    def _row(self, moves: Any, origin: object) -> ActionResults:
        row, total = [], 0.0
        for chance, state, label, reward, ends in moves:
            if chance > 0:
                if (number := self._numbers.get(state)) is None:
                    number = self._add(state)
                row.append((chance, number, frozenset(label), float(reward), ends))
                total += chance
        if abs(total - 1) > 1e-6:
            raise InputError(f'the chances of {origin} add up to {total:g}, not 1')
        return row

    def _add(self, state: Hashable) -> int:
        if len(self.states) == MAX_STATES:
            raise InputError(f'the world has more than the limit of {MAX_STATES:,} states')
        self._numbers[state] = len(self.states)
        self.states.append(state)
        return self._numbers[state]

    def moves(self, state: int, action: int) -> list[Move]:
        return [Move(*move) for move in self.rows[state * self.actions + action]]

    @cached_property
    def labels(self) -> list[Label]:
        """The labels of the moves, without flicker."""
        return sorted({move[2] for row in self.rows for move in row}, key=sorted)

    @cached_property
    def dynamics(self) -> Dynamics:
        moves = [move for row in self.rows for move in row]
        numbers = {label: number for number, label in enumerate(self.labels)}
        return Dynamics(
            np.array([0, *accumulate(map(len, self.rows))], np.int32),
            np.array([move[0] for move in moves], np.float64),
            np.array([move[1] for move in moves], np.int32),
            np.array([numbers[move[2]] for move in moves], np.int32),
            np.array([move[3] for move in moves], np.float64),
            np.array([move[4] for move in moves], np.bool_),
        )


@lru_cache(maxsize=16)
def tables_of(rules: Rules[Any]) -> Tables:
    """The tables of `rules`, shared by the environments that follow them."""
    return Tables(rules)
