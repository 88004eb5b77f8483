"""Turn a formula of linear temporal logic on finite traces into its smallest machine.

A formula holds on a step according to the step's label and to *promises*, each of which says that
there is a next step and some formula holds on it. A state is a Boolean function of promises.
Reading a label replaces each promise by what it says. If the episode ends, no promise is kept.
"""

from collections.abc import Hashable

from rm_learning.errors import InputError
from rm_learning.machine.automaton import Automaton, Edge
from rm_learning.machine.bdd import FALSE, TRUE, Functions
from rm_learning.machine.formula_syntax import MAX_SYMBOLS, Formula, parse
from rm_learning.machine.guard import Guard, Term

MAX_STATES = 1000
MAX_WORK = 150_000

_FIRST_PROMISE = MAX_SYMBOLS  # The variables before it are propositions.

_Row = dict[int, int]
"""For each next state, the function of propositions on which it follows."""


def automaton_of(text: str) -> Automaton:
    """Pays 1 when the episode so far comes to satisfy the formula, and -1 when it ceases to.

    It ends the episode once nothing can change that.
    """
    return _Translation().automaton(parse(text))


class _Translation:
    def __init__(self) -> None:
        self._functions, self._work = Functions(self._spend), 0
        self._names: dict[str, int] = {}
        self._promises: dict[Hashable, int] = {}
        self._meanings: dict[int, int] = {}
        self._rows: dict[int, _Row] = {}

    def automaton(self, formula: Formula) -> Automaton:
        start = self._meaning(Formula('X', (formula,)))
        rows = self._explore(start)
        blocks = self._blocks(rows)
        kept = {block: state for state, block in reversed(blocks.items())}
        merged = {block: self._merged(rows[state], blocks) for block, state in kept.items()}
        edges = [
            Edge(
                source,
                self._guard(condition),
                target,
                self._satisfied(kept[target]) - self._satisfied(kept[source]),
                ends=list(merged[target]) == [target],
            )
            for source, row in merged.items()
            for target, condition in row.items()
            if target != source
        ]
        return Automaton(len(kept), edges)

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise _too_large(f'{MAX_WORK:,} cases')

    def _meaning(self, formula: Formula) -> int:
        """Whether it holds on a step, as a function of propositions and promises."""
        functions, operator = self._functions, formula.operator
        if operator == 'name':
            return functions.node(self._names.setdefault(formula.name, len(self._names)))
        if not formula.operands:
            return TRUE if operator == 'true' else FALSE
        left = self._meaning(formula.operands[0])
        if operator == '!':
            return functions.negation(left)
        if operator == 'X':
            self._meanings[promise := self._promise(left)] = left
            return functions.node(promise)
        if operator == 'F':
            return self._until(TRUE, left)
        if operator == 'G':
            return functions.negation(self._until(TRUE, functions.negation(left)))
        right = self._meaning(formula.operands[1])
        if operator == 'U':
            return self._until(left, right)
        if operator == '<->':
            return functions.choose(left, right, functions.negation(right))
        branches = {'&': (right, FALSE), '|': (TRUE, right), '->': (right, TRUE)}
        return functions.choose(left, *branches[operator])

    def _until(self, meanwhile: int, goal: int) -> int:
        functions, promise = self._functions, self._promise((meanwhile, goal))
        later = functions.choose(meanwhile, functions.node(promise), FALSE)
        meaning = self._meanings[promise] = functions.choose(goal, TRUE, later)
        self._promises.setdefault(meaning, promise)  # X of this formula is the same promise.
        return meaning

    def _promise(self, key: Hashable) -> int:
        return self._promises.setdefault(key, _FIRST_PROMISE + len(self._promises))

    def _satisfied(self, state: int) -> int:
        """1 if an episode that ends in `state` satisfies the formula, else 0."""
        while state > TRUE:
            state = self._functions.nodes[state].low
        return state

    def _explore(self, start: int) -> dict[int, _Row]:
        rows: dict[int, _Row] = {start: {}}
        done: dict[int, int] = {}
        for state in (queue := [start]):
            rows[state] = self._row(self._functions.substitute(state, self._meanings, done))
            queue += (new := [target for target in rows[state] if target not in rows])
            rows |= {target: {} for target in new}
            if len(rows) > MAX_STATES:
                raise _too_large(f'{MAX_STATES:,} states')
        return rows

    def _row(self, function: int) -> _Row:
        """Split a function of propositions and promises by what it leaves to the promises."""
        variable, low, high = self._functions.nodes[function]
        if variable >= _FIRST_PROMISE:
            return {function: TRUE}
        if function not in self._rows:
            off, on = self._row(low), self._row(high)
            self._spend(len(off) + len(on))
            self._rows[function] = {
                state: self._functions.node(variable, off.get(state, FALSE), on.get(state, FALSE))
                for state in off | on
            }
        return self._rows[function]

    def _blocks(self, rows: dict[int, _Row]) -> dict[int, int]:
        """A number for each state, from 0 at the start, equal where no episode parts them."""
        blocks, count = {state: self._satisfied(state) for state in rows}, 0
        while count < len(set(blocks.values())):
            count = len(set(blocks.values()))
            numbers: dict[Hashable, int] = {}
            blocks = {
                state: numbers.setdefault(
                    (blocks[state], frozenset(self._merged(row, blocks).items())), len(numbers)
                )
                for state, row in rows.items()
            }
        return blocks

    def _merged(self, row: _Row, blocks: dict[int, int]) -> _Row:
        merged: _Row = {}
        self._spend(len(row) // 4)
        for state, condition in row.items():
            block = blocks[state]
            merged[block] = self._functions.choose(merged.get(block, FALSE), TRUE, condition)
        return merged

    def _guard(self, condition: int) -> Guard:
        names, cubes = list(self._names), self._functions.cover(condition, condition)[0]
        self._spend(sum(map(len, cubes)))
        return Guard(
            Term(*(frozenset(names[v] for v, held in cube if held == on) for on in (True, False)))
            for cube in cubes
        )


def _too_large(limit: str) -> InputError:
    return InputError(
        f'formula: its machine needs more than the limit of {limit}; each goal that may come in '
        'any order doubles the states, so put some goals in order'
    )
