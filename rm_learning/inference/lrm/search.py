"""Iterated tabu search: short tabu runs, each from a damaged copy of a good machine."""

import math

import numpy as np

from rm_learning.compiled import Bools, Ints, Longs
from rm_learning.errors import InputError
from rm_learning.inference.lrm.flat_sample import rooted
from rm_learning.inference.lrm.incremental import accept_trial, new_run
from rm_learning.inference.lrm.objective import Problem
from rm_learning.inference.lrm.tabu import TOLERANCE, all_moves, choose_move, write_move
from rm_learning.inference.rewards.budget import SLICE, Budget

MAX_STATES = 60  # Sets of states are the bits of one integer.

_MOST_CLIMBS, _RUNS_PER_CLIMB = 2, 20
_TENURE = 8
_MOST_KICKS = 2
_HEAT = 3.0
_HOPELESS, _STALE_RUNS = 5.0, 60
_THOROUGH_HOPELESS, _THOROUGH_STALE_RUNS = 20.0, 200
_SMALL_TREE = 4000
_LEAST_PRICE = 1e-3  # Among machines that predict alike, the plainest wins.
_CHEAP_PRICE, _CHEAP_STATES = 1.0, 8
_NODE_WORK, _CELL_WORK, _MOVE_WORK, _CALL_WORK = 6e-9, 2e-9, 1e-6, 3e-5


class TabuSearch:
    """Holds the `best` table so far, so that it outlives a time limit or Ctrl-C.

    A move that starts badly is dropped half way, though it might have ended well. A `thorough`
    search is slower to drop one, or on a small tree never does, and is slower to start afresh.
    """

    def __init__(
        self,
        problem: Problem,
        max_states: int,
        seed: int,
        budget: Budget,
        *,
        thorough: bool = False,
    ) -> None:
        if not 1 <= max_states <= MAX_STATES:
            raise InputError(f'a memory has 1 to {MAX_STATES} states, found {max_states}')
        self._tree, self._objective, _ = problem.priced(
            max(problem.objective.edge_cost, _LEAST_PRICE)
        )
        self._run = new_run(problem, max_states)
        self._empty = self._run.table.copy()
        self._budget = budget
        self._random = np.random.default_rng(seed)
        self._moves = self._random.permutation(all_moves(*self._empty.shape))
        self._position = 0
        self._move_work = _MOVE_WORK + _CELL_WORK * self._run.counts.size
        self._replay_work = _NODE_WORK * (len(self._tree.parent) + len(self._tree.event))
        self._hopeless, self._stale_runs = _HOPELESS, _STALE_RUNS
        if thorough:
            small = len(self._tree.parent) <= _SMALL_TREE
            self._hopeless = math.inf if small else _THOROUGH_HOPELESS
            self._stale_runs = _THOROUGH_STALE_RUNS
        self._until = math.inf
        self.best, self._lowest = self._empty, math.inf

    def step_work(self, states: int) -> float:
        """About the work of trying every move of a machine with so many states."""
        moves = (states + 1) * (states + 2) * self._empty.shape[1]
        return float(moves * (self._move_work + self._replay_work / 50))

    def run(self, work: float, start: Ints | None = None, patience: float = math.inf) -> None:
        """Search from `start` for `work`, or until `patience` runs in a row find no better."""
        self._until = self._budget.spent + work
        table = base = self._empty if start is None else self._repaired(start)
        base_cost = record = math.inf
        stale = fruitless = 0
        while self._budget.spent < self._until:
            lowest = self._lowest
            table, cost = self._tabu_run(table, min(_MOST_CLIMBS, stale // _RUNS_PER_CLIMB))
            if self._lowest < lowest:
                table, cost = self._reshaped(table, cost)
            fruitless = 0 if self._lowest < lowest else fruitless + 1
            if fruitless >= patience:
                break
            stale = 0 if cost < record - TOLERANCE else stale + 1
            record = min(record, cost)
            if cost < base_cost + _HEAT * self._random.exponential():
                base, base_cost = table, cost
            table = base
            for _ in range(1 + self._random.integers(_MOST_KICKS)):
                table = self._repaired(self._kicked(table))
            if stale >= self._stale_runs:
                table, base_cost, record = self._empty, math.inf, math.inf

    def _tabu_run(self, table: Ints, climbs: int) -> tuple[Ints, float]:
        """Descend, take up to `climbs` steps uphill, and give the best machine on the way."""
        run, budget = self._run, self._budget
        run.trial_table[:] = table
        free_from = np.zeros(table.shape, np.int64)
        lowest, step = math.inf, 0
        while True:
            if (cost := self._accept()) < lowest - TOLERANCE:
                table, lowest = run.table.copy(), cost
            step += 1
            move, change = self._next_move(free_from > step, lowest - cost - TOLERANCE)
            climbs -= change > 0
            if move is None or climbs < 0:
                return table, lowest
            budget.call(write_move, self._objective, run, move)
            if change > 0:
                free_from[run.table != run.trial_table] = step + _TENURE

    def _reshaped(self, table: Ints, cost: float) -> tuple[Ints, float]:
        """Try what no move can do: merge the two ends of an edge, or start at the far one."""
        edges = {
            (source, table[source, label]) for source, label in np.argwhere(table != self._empty)
        }
        shapes = [_merged(table, max(edge), min(edge)) for edge in sorted(edges)]
        shapes += [rooted(table, target) for target in sorted({target for _, target in edges})]
        for shape in shapes:
            self._run.trial_table[:] = self._repaired(shape)
            if (lower := self._accept()) < cost - TOLERANCE:
                table, cost = self._run.table.copy(), lower
        return table, cost

    def _accept(self) -> float:
        cost = self._budget.call(accept_trial, self._tree, self._objective, self._run)
        if cost < self._lowest - TOLERANCE:
            self.best, self._lowest = self._run.table.copy(), cost
        self._budget.spend(self._replay_work + _CALL_WORK)
        return cost

    def _next_move(self, tabu: Bools, aspiration: float) -> tuple[Longs | None, float]:
        """Go round the moves from where the last step stopped, a slice of work at a time."""
        best, lowest, left = None, math.inf, len(self._moves)
        batch = 1 + int(SLICE / (self._replay_work + self._move_work))
        while left and lowest > 0 and self._budget.spent < self._until:
            moves = self._moves[self._position : self._position + min(batch, left)]
            found, change, tried, visited = self._budget.call(
                choose_move, self._tree, self._objective, self._run, moves, tabu, aspiration,
                self._hopeless,
            )  # fmt: skip
            if change < lowest:
                best, lowest = moves[found], change
            passed = found + 1 if change < 0 else len(moves)
            self._position = (self._position + passed) % len(self._moves)
            left -= passed
            self._budget.spend(tried * self._move_work + visited * _NODE_WORK)
        return best, lowest

    def _kicked(self, table: Ints) -> Ints:
        """A copy of `table` with a random change, at or beside a random edge."""
        table, random = table.copy(), self._random
        edges = np.argwhere(table != self._empty)
        source, label = edges[random.integers(len(edges))] if len(edges) else (0, 0)
        target = table[source, label]
        any_state, any_label = random.integers(table.shape)
        match random.integers(10):
            case 0:
                return _merged(table, target or source, source)
            case 1 | 2:
                return _merged(table, target or source, any_state)
            case 3:
                return rooted(table, target)
            case 4:
                table[source, label] = source
            case 5:
                table[:, label] = self._empty[:, label]
            case 6 | 7:
                table[:, any_label] = target if random.integers(2) else any_state
            case _:
                table[[source, any_state], any_label] = any_state
        return table

    def _repaired(self, table: Ints) -> Ints:
        """`table` at full size, without the edges that break the constraints."""
        full = self._empty.copy()
        full[: len(table)] = table
        full[0, self._objective.pinned] = 0
        return np.where(np.take_along_axis(full, full, 0) == full, full, self._empty)


def cheap_edge_search(problem: Problem, max_states: int, seed: int, budget: Budget) -> TabuSearch:
    """A search with few states and cheap edges, whose best table is a good start for `problem`.

    An edge may pay only together with others, and the full price would stop the first of them.
    """
    return TabuSearch(problem.priced(_CHEAP_PRICE), min(max_states, _CHEAP_STATES), seed, budget)


def _merged(table: Ints, gone: int, heir: int) -> Ints:
    """`table` with the edges into `gone` led to `heir`, which takes the edges that it lacks."""
    table = np.where(table == gone, heir, table).astype(np.int32)
    table[heir] = np.where(table[heir] == heir, table[gone], table[heir])
    table[gone] = gone
    return table


def cost_of(problem: Problem, table: Ints) -> float:
    """The objective's value for a table in which a repeated label changes nothing."""
    run = new_run(problem, len(table))
    run.trial_table[:] = table
    return accept_trial(problem.tree, problem.objective, run)


def renumbered(table: Ints) -> Ints:
    """`table` without its unused states, numbered breadth first."""
    order = [0]
    for state in order:
        order += [target for target in dict.fromkeys(table[state].tolist()) if target not in order]
    numbers = np.zeros(len(table), np.int32)
    numbers[order] = np.arange(len(order))
    return numbers[table[order]]
