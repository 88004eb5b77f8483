"""Decide by SAT whether a machine of a given size fits a sample.

The variables are those of section 3 of the JIRP paper: `moves[p][q]` says that a letter takes
state p to q, `pays[p]` that p pays an output on it, and `node[p]` that a prefix ends in p. Three
things make it faster than the textbook encoding: a prefix is added only once a candidate gets it
wrong, a run of one letter is a single step, and states are numbered breadth first.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from pysat.solvers import Solver

from rm_learning.compiled import Ints
from rm_learning.inference.rewards.budget import SLICE, Budget
from rm_learning.inference.rewards.prediction import visited_cells
from rm_learning.inference.rewards.sample import Sample, Table
from rm_learning.machine import Outcome

_WORK_PER_CLAUSE = 8e-7
_WORK_PER_PROPAGATION = 6e-8
_WORK_PER_CANDIDATE = 1e-4
_WORK_PER_STEP = 4e-9
_PREFIXES_PER_CANDIDATE = 8
_ORDERED_LETTERS = 24


def solve(sample: Sample, states: int, budget: Budget) -> Iterator[Table | None]:
    """Yield None after each slice of work, then a machine of `states` states if one fits."""
    runs, first_runs = sample.runs()
    run_starts = np.cumsum(runs[:, 2]) - runs[:, 2]
    with Solver('minisat22') as solver:
        formula = _Formula(solver, states, budget)
        formula.break_symmetry(len(sample.alphabet))
        while True:
            while (satisfiable := _solve_slice(solver, budget)) is None:
                yield None
            if not satisfiable:
                return
            targets, outputs = formula.tables(len(sample.alphabet))
            cells = visited_cells(targets, 0, sample, budget)
            budget.spend(_WORK_PER_CANDIDATE + len(cells) * _WORK_PER_STEP)
            episodes, steps = sample.first(outputs.ravel()[cells] != sample.outputs)
            if not len(episodes):
                yield _table(sample, targets, outputs, np.unique(cells))
                return
            ends = np.searchsorted(run_starts, steps, 'right')
            starts = first_runs[episodes]
            for short in np.argsort(ends - starts, kind='stable')[:_PREFIXES_PER_CANDIDATE]:
                formula.add_prefix(runs[starts[short] : ends[short]].tolist())
            yield None


def _solve_slice(solver: Solver, budget: Budget) -> bool | None:
    before = solver.accum_stats()['propagations']
    solver.prop_budget(int(SLICE / _WORK_PER_PROPAGATION))
    answer: bool | None = solver.solve_limited(expect_interrupt=True)  # Leaves Ctrl-C to Python.
    budget.spend((solver.accum_stats()['propagations'] - before) * _WORK_PER_PROPAGATION)
    return answer


def _table(sample: Sample, targets: Ints, outputs: Ints, cells: Ints) -> Table:
    table = [{sample.alphabet[0]: Outcome(p, sample.values[0])} for p in range(len(targets))]
    for cell in cells.tolist():
        state, letter = divmod(cell, len(sample.alphabet))
        reward = sample.values[outputs[state, letter]]
        table[state][sample.alphabet[letter]] = Outcome(int(targets[state, letter]), reward)
    return table


class _Formula:
    """The clauses for the prefixes added so far. Variables are made when first needed."""

    def __init__(self, solver: Solver, states: int, budget: Budget) -> None:
        self._solver, self._states, self._budget = solver, range(states), budget
        self._variables = 0
        self._moves: dict[tuple[int, int], list[list[int]]] = {}
        self._pays: dict[tuple[int, int], dict[int, list[int]]] = {}
        self._children: dict[tuple[int, ...], list[int]] = {}
        self._root = self._one_of()
        self._add([[self._root[0]]])

    def break_symmetry(self, letters: int) -> None:
        """Number the states in the order of a breadth-first walk over the first letters."""
        moves = [self._move(letter, 1) for letter in range(min(letters, _ORDERED_LETTERS))]
        parent = [self._fresh() for _ in self._states]  # The first state with an edge to each.
        self._add([parent[q][:q] for q in self._states[1:]])
        for p, q in combinations(self._states, 2):
            entering = [move[p][q] for move in moves]
            if letters == len(moves):
                self._add([[-parent[q][p], *entering]])
            self._add([[-edge, *parent[q][: p + 1]] for edge in entering])
            self._add([[-parent[q][p], -earlier] for earlier in parent[q][:p]])
            if q + 1 in self._states:
                self._add([[-parent[q][p], -earlier] for earlier in parent[q + 1][:p]])
                siblings = [-parent[q][p], -parent[q + 1][p]]
                self._add(
                    [[*siblings, -move[p][q + 1], *entering[:i]] for i, move in enumerate(moves)]
                )

    def add_prefix(self, runs: list[list[int]]) -> None:
        """Require the rewards along `runs`, each a letter, an output and a number of repeats."""
        node = self._root
        for letter, output, repeats in runs:
            if (key := (node[0], letter, output, repeats)) not in self._children:
                child = self._children[key] = self._one_of()
                pays = self._pay(letter, repeats, output)
                self._add([[-node[p], pays[p]] for p in self._states])
                self._follow(node, self._move(letter, repeats), child)
            node = self._children[key]

    def tables(self, letters: int) -> tuple[Ints, Ints]:
        """The targets and outputs of the solver's model. What is still open stays and pays 0."""
        true = np.zeros(self._variables + 1, np.bool_)
        model = self._solver.get_model()
        true[1 : len(model) + 1] = np.fromiter(model, np.int32, len(model)) > 0
        targets = np.repeat(np.array(self._states, np.int32)[:, None], letters, axis=1)
        outputs = np.zeros_like(targets)
        for (letter, repeats), moves in self._moves.items():
            if repeats == 1:
                targets[:, letter] = true[moves].argmax(axis=1)
                for output, pays in self._pays.get((letter, 1), {}).items():
                    outputs[true[pays], letter] = output
        return targets, outputs

    def _move(self, letter: int, repeats: int) -> list[list[int]]:
        """Variables for where a run leads: it is its two halves, one after the other."""
        if (letter, repeats) not in self._moves:
            moves = self._moves[letter, repeats] = [self._one_of() for _ in self._states]
            for p in self._states if repeats > 1 else ():
                first = self._move(letter, repeats // 2)[p]
                self._follow(first, self._move(letter, repeats - repeats // 2), moves[p])
        return self._moves[letter, repeats]

    def _pay(self, letter: int, repeats: int, output: int) -> list[int]:
        """Variables for paying `output` all along a run."""
        known = self._pays.setdefault((letter, repeats), {})
        if output not in known:
            pays = self._fresh()
            if repeats == 1:
                self._add(
                    [[-pays[p], -other[p]] for other in known.values() for p in self._states]
                )
            else:
                half, rest = repeats // 2, repeats - repeats // 2
                first, second = self._pay(letter, half, output), self._pay(letter, rest, output)
                moves = self._move(letter, half)
                self._add([[-pays[p], first[p]] for p in self._states])
                pairs = product(self._states, repeat=2)
                self._add([[-pays[p], -moves[p][q], second[q]] for p, q in pairs])
            known[output] = pays
        return known[output]

    def _follow(self, source: list[int], moves: list[list[int]], target: list[int]) -> None:
        pairs = product(self._states, repeat=2)
        self._add([[-source[p], -moves[p][q], target[q]] for p, q in pairs])

    def _fresh(self) -> list[int]:
        self._variables += len(self._states)
        return [self._variables - p for p in self._states][::-1]

    def _one_of(self) -> list[int]:
        variables = self._fresh()
        self._add([variables, *([-a, -b] for a, b in combinations(variables, 2))])
        return variables

    def _add(self, clauses: list[list[int]]) -> None:
        self._solver.append_formula(clauses)
        self._budget.spend(len(clauses) * _WORK_PER_CLAUSE)
