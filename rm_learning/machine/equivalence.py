"""Compare machines on all label sequences, without listing the labels.

Each state's guards become an ordered decision diagram, so the work follows the guards' size
rather than the 2^P possible labels. Once a machine has ended the episode it pays nothing more.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.machine.automaton import Automaton, Outcome
from rm_learning.machine.guard import Term
from rm_learning.machine.trace import EMPTY, Label

MAX_PROPOSITIONS_PER_STATE = 256
FREE_CASES = 200_000
CASES_PER_LITERAL = 5

_UNDECIDED = -1


class _Test(NamedTuple):
    proposition: str
    if_false: int
    if_true: int


class _Diagrams:
    """The states of several machines, numbered on from each other, then one for `ended`.

    Propositions are tested in the order in which they first appear, which keeps those of one term
    together. The work is limited in proportion to the guards' size.
    """

    def __init__(self, machines: Sequence[Automaton]) -> None:
        self.nodes: list[_Test | Outcome] = []  # Children come before their parents.
        self.roots: list[int] = []
        self.ended = sum(map(len, machines))
        terms = [t for machine in machines for edge in machine.edges for t in edge.guard.terms]
        literals = [name for on, off in terms for name in sorted(on | off)]
        self._rank = {name: rank for rank, name in enumerate(dict.fromkeys(literals))}
        self._limit = FREE_CASES + CASES_PER_LITERAL * len(literals)
        self._numbers: dict[_Test | Outcome, int] = {}
        self._joined: dict[tuple[int, int], int] = {}
        for machine in machines:
            first = len(self.roots)
            for state, edges in enumerate(machine.outgoing):
                read = {name for edge in edges for name in edge.guard.propositions}
                if len(read) > MAX_PROPOSITIONS_PER_STATE:
                    raise InputError(
                        f'state {state} reads {len(read)} propositions; '
                        f'comparing is limited to {MAX_PROPOSITIONS_PER_STATE}'
                    )
                rules = [
                    self._rule(term, Outcome(self.ended if ends else first + target, reward, ends))
                    for _, guard, target, reward, ends in edges
                    for term in guard.terms
                ]
                self.roots.append(self._in_turn([*rules, self._node(Outcome(first + state))]))
        self.roots.append(self._node(Outcome(self.ended)))

    def _node(self, node: _Test | Outcome) -> int:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def _rule(self, term: Term, outcome: Outcome) -> int:
        """A diagram that gives `outcome` where `term` holds, and is undecided elsewhere."""
        node = self._node(outcome)
        for name in sorted(term.required | term.forbidden, key=self._rank.__getitem__)[::-1]:
            branches = (_UNDECIDED, node) if name in term.required else (node, _UNDECIDED)
            node = self._node(_Test(name, *branches))
        return node

    def _in_turn(self, rules: Sequence[int]) -> int:
        if not (half := len(rules) // 2):
            return rules[0]
        return self._or_else(self._in_turn(rules[:half]), self._in_turn(rules[half:]))

    def _or_else(self, first: int, second: int) -> int:
        """The diagram that follows `first`, and `second` where that is undecided."""
        if first in (_UNDECIDED, second):
            return second
        if second == _UNDECIDED or isinstance(self.nodes[first], Outcome):
            return first
        if (first, second) not in self._joined:
            self._check(len(self._joined))
            name, if_false, if_true = self._split(first, second)
            low, high = self._or_else(*if_false), self._or_else(*if_true)
            self._joined[first, second] = (
                low if low == high else self._node(_Test(name, low, high))
            )
        return self._joined[first, second]

    def _split(self, left: int, right: int) -> tuple[str, tuple[int, int], tuple[int, int]]:
        """The first proposition that either tests, and where both go without it and with it."""
        a, b = self.nodes[left], self.nodes[right]
        name = min((x[0] for x in (a, b) if isinstance(x, _Test)), key=self._rank.__getitem__)
        lefts = a[1:] if isinstance(a, _Test) and a.proposition == name else (left, left)
        rights = b[1:] if isinstance(b, _Test) and b.proposition == name else (right, right)
        return name, (lefts[0], rights[0]), (lefts[1], rights[1])

    def _check(self, cases: int) -> None:
        if cases > self._limit:
            raise InputError(f'guards too involved to compare: over {self._limit:,} cases')

    def blocks(self, output: Callable[[Outcome], Hashable]) -> list[int]:
        """A number for each state, equal where all label sequences give equal outputs."""
        blocks = [0] * len(self.roots)
        while True:
            names: dict[Hashable, int] = {}
            named: list[int] = []
            for node in self.nodes:
                if isinstance(node, Outcome):
                    named.append(names.setdefault((output(node), blocks[node.target]), len(names)))
                elif _UNDECIDED in node:  # It only served to build the states' diagrams.
                    named.append(_UNDECIDED)
                elif (low := named[node.if_false]) == (high := named[node.if_true]):
                    named.append(low)
                else:
                    named.append(names.setdefault((node.proposition, low, high), len(names)))
            refined = [named[root] for root in self.roots]
            if len(set(refined)) == len(set(blocks)):
                return refined
            blocks = refined

    def joint_outcomes(self, one: int, other: int) -> Iterator[tuple[Label, Outcome, Outcome]]:
        """Each pair of outcomes that two states can have together, with a smallest label."""
        queue = deque([(self.roots[one], self.roots[other], EMPTY)])
        seen: set[tuple[int, int]] = set()
        while queue:
            left, right, label = queue.popleft()
            if (left, right) in seen:
                continue
            seen.add((left, right))
            a, b = self.nodes[left], self.nodes[right]
            if isinstance(a, Outcome) and isinstance(b, Outcome):
                yield label, a, b
                continue
            self._check(len(seen))
            name, if_false, if_true = self._split(left, right)
            queue.appendleft((*if_false, label))
            queue.append((*if_true, label | {name}))


def equivalent_states(old: Automaton, new: Automaton) -> dict[int, int]:
    """Map each state of `new` to a state of `old` that pays alike ever after, where one exists.

    This is Definition 4 of the JIRP paper.
    """
    blocks = _Diagrams([old, new]).blocks(lambda outcome: outcome.reward)
    known = {blocks[state]: state for state in reversed(range(len(old)))}
    return {
        state: known[block] for state, block in enumerate(blocks[len(old) : -1]) if block in known
    }


def shortest_witness(one: Automaton, other: Automaton) -> tuple[Label, ...] | None:
    """A shortest label sequence on which the machines pay differently; None if equivalent."""
    diagrams = _Diagrams([one, other])
    start = (one.initial, len(one) + other.initial)
    queue: deque[tuple[tuple[int, int], tuple[Label, ...]]] = deque([(start, ())])
    seen = {start}
    while queue:
        pair, path = queue.popleft()
        for label, a, b in diagrams.joint_outcomes(*pair):
            if a.reward != b.reward:
                return (*path, label)
            if (successors := (a.target, b.target)) not in seen:
                seen.add(successors)
                queue.append((successors, (*path, label)))
    return None


def minimise(machine: Automaton) -> Automaton:
    """Merge states that pay and end alike, drop unreachable ones, and number from the start."""
    diagrams = _Diagrams([machine])
    blocks = diagrams.blocks(lambda outcome: (outcome.reward, outcome.ends))
    numbers = {blocks[machine.initial]: 0}
    kept = [machine.initial]
    edges = []
    for source, state in enumerate(kept):
        possible = {outcome for _, outcome, _ in diagrams.joint_outcomes(state, state)}
        row = []
        for edge in machine.outgoing[state]:
            if Outcome(diagrams.ended if edge.ends else edge.target, *edge[3:]) not in possible:
                continue
            block = blocks[state if edge.ends else edge.target]
            if block not in numbers:
                numbers[block] = len(kept)
                kept.append(edge.target)
            row.append(edge._replace(source=source, target=numbers[block]))
        while row and row[-1].outcome == Outcome(source):
            row.pop()
        edges += row
    return Automaton(len(kept), edges, 0, [machine.names[s] for s in kept if machine.names])
