"""How each action shifts a point where nothing is in the way, and which moves fell short of it."""

from itertools import combinations_with_replacement

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs
from rm_learning.policies.points.lattice import Lattice

_MOST_MOVES = 400
_WORTHWHILE = 0.7  # The share of the error that a richer formula may leave.
_SOME_NODES = 97  # A prime, so that every such node makes a fair sample.
_EXACT = 0.01  # In strides.
_FEWEST_MOVES = 4
_GATHERED = 0.3  # The share of a start's distance from the usual one that a destination leaves.


def destinations(count: int, starts: Floats, actions: Longs, ends: Floats) -> Floats:
    """By [action, axis]: where it leads from anywhere, as a navigator's goal does; else NaN."""
    found = np.full((count, starts.shape[1]), np.nan)
    for action in np.flatnonzero(np.bincount(actions) >= _FEWEST_MOVES):
        own = np.flatnonzero(actions == action)
        some = own[:: 1 + len(own) // _MOST_MOVES]
        points = np.array([starts[some], ends[some]])
        middles = np.sort(points, axis=1)[:, len(some) // 2]
        before, after = np.abs(points - middles[:, None])
        unusual = before >= before.max(axis=0) / 2
        gathered = (unusual & (after < _GATHERED * before)).sum(axis=0)
        found[action] = np.where(gathered > 0.7 * unusual.sum(axis=0), middles[1], np.nan)
    return found


class Motion:
    """For each action, the simplest formula that fits most of its moves.

    A formula is a constant; or also depends on angles and kinds; or is linear; or a polynomial.
    Along an axis on which the action has a destination, it needs none.

    Attributes:
        shifts: By [action, node, axis].
        homing: For each action, whether it has a destination.
        errors: For each action, the usual distance in strides between its formula and a move.
    """

    def __init__(
        self, lattice: Lattice, count: int, kinds: Longs, starts: Floats, actions: Longs,
        shifts: Floats,
    ) -> None:  # fmt: skip
        self._lattice = lattice
        goals = destinations(count, starts, actions, lattice.confined(starts + shifts))
        self._relative = np.isnan(goals)
        self.homing: Bools = np.asarray(~self._relative.all(axis=1))
        shifts = shifts * self._relative[actions]
        terms, sizes = self._terms(kinds, starts)
        weights = np.zeros((count, terms.shape[1], len(lattice.axes)))
        self.errors, self.expected = np.zeros(count), np.zeros_like(shifts)
        for action in np.unique(actions):
            own = np.flatnonzero(actions == action)
            some = own[:: 1 + len(own) // _MOST_MOVES]
            fitted, self.errors[action] = _simplest(
                terms[some], sizes, shifts[some] / lattice.strides
            )
            weights[action, : len(fitted)] = fitted * lattice.strides
            self.expected[own] = terms[own] @ weights[action]
        used = 1 + int(np.flatnonzero(weights.any(axis=(0, 2))).max(initial=0))
        terms = self._terms(lattice.cells[:, 0], lattice.cells[:, 1:].astype(float), used)[0]
        self.shifts: Floats = np.ascontiguousarray(terms @ weights[:, : terms.shape[1]])
        for action in np.flatnonzero(self.homing):
            ways = lattice.between(lattice.cells[:, 1:].astype(float), goals[action])
            self.shifts[action] = np.where(self._relative[action], self.shifts[action], ways)

    def _terms(self, kinds: Longs, points: Floats, most: float = np.inf) -> tuple[Floats, Longs]:
        """The terms of the richest formula, or the first of them; and how many each one has."""
        lattice = self._lattice
        shares = (points / lattice.counts).T
        lines = list(2 * shares[~lattice.wraps] - 1)
        waves = [f(2 * np.pi * row) for row in shares[lattice.wraps] for f in (np.cos, np.sin)]
        terms = [np.ones(len(kinds)), *waves, *(kinds == k for k in range(1, len(lattice.kinds)))]
        sizes = [1, len(terms), len(terms) + len(lines)]
        terms += lines
        if len(terms) < most:
            terms += [a * b for a, b in combinations_with_replacement(waves + lines, 2)]
            terms += [line**power for line in lines for power in (3, 4, 5)]
        return np.column_stack(terms), np.unique([*sizes, len(terms)])

    @property
    def turns(self) -> list[float]:
        """For each action, the cells by which it turns the heading, if it does nothing else."""
        lattice, some = self._lattice, self.shifts[:, ::_SOME_NODES]
        alone = (np.abs(some / lattice.strides)[..., ~lattice.heading] < 0.1).all(axis=(1, 2))
        turns: list[float] = (some.mean(axis=1) @ lattice.heading * alone).tolist()
        return turns

    @property
    def still(self) -> Bools:
        """For each action, whether it moves nothing."""
        return np.asarray(np.abs(self.shifts[:, ::_SOME_NODES]).max(axis=(1, 2)) < 0.05)

    def fell_short(self, actions: Longs, expected: Floats, shifts: Floats) -> Bools:
        """Whether something stopped each move, wholly or along an axis. A slip goes elsewhere."""
        lattice = self._lattice
        scale = ~lattice.wraps / lattice.strides * self._relative[actions]
        meant, made = expected * scale, shifts * scale
        halted = ((np.abs(meant) > 0.3) & (np.abs(made) < 0.03 * np.abs(meant))).any(axis=-1)
        missing = np.linalg.norm(meant - made, axis=-1)
        behind = (meant * (meant - made)).sum(axis=-1) > 0
        margin = 0.2 + 3 * self.errors[actions]
        slipped = (made * (made - meant)).sum(axis=-1) > margin
        short: Bools = (halted | (behind & (missing > margin))) & ~slipped
        return short


def _middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _simplest(terms: Floats, sizes: Longs, shifts: Floats) -> tuple[Floats, float]:
    """Moves that go nowhere are left out, unless the action hardly has others."""
    lengths = np.linalg.norm(shifts, axis=1)
    going = lengths > _EXACT
    if 8 * going.sum() > len(going):
        terms, shifts = terms[going], shifts[going]
    best, least = np.median(shifts, axis=0)[None], np.inf
    errors = np.linalg.norm(shifts - best, axis=1)
    for size in sizes.tolist():
        if least <= _EXACT or (size > 1 and len(shifts) < 2 * size):
            break
        some, left = terms[:, :size], errors
        for _ in range(3):
            near = left <= 2.5 * _middle(left) + _EXACT
            gram = some[near].T @ some[near] + 1e-3 * np.eye(size)
            fitted = np.linalg.solve(gram, some[near].T @ shifts[near])
            left = np.linalg.norm(shifts - some @ fitted, axis=1)
        error = _middle(left)
        if error * len(shifts) / max(1, len(shifts) - size) < _WORTHWHILE * least:
            best, least, errors = fitted, error, left
    return best, least
