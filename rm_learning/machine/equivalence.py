"""Compare machines on all label sequences, without listing the labels.

Each state's guards become an ordered decision diagram, so the work follows the guards' size
rather than the 2^P possible labels. Once a machine has ended the episode it pays nothing more.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.machine.automaton import Automaton, Outcome
from rm_learning.machine.guard import Term
from rm_learning.machine.trace import EMPTY, Label

MAX_DIAGRAM_NODES = 200_000
MAX_PROPOSITIONS_PER_STATE = 256


class _Test(NamedTuple):
    proposition: str
    if_false: int
    if_true: int


class _Diagrams:
    """The states of several machines, numbered on from each other, then one for `ended`."""

    def __init__(self, machines: Sequence[Automaton]) -> None:
        self.nodes: list[_Test | Outcome] = []  # Children come before their parents.
        self.roots: list[int] = []
        self.ended = sum(map(len, machines))
        self._build = cache(self._build_uncached)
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
                    (
                        term,
                        edge.outcome._replace(
                            target=self.ended if edge.ends else first + edge.target
                        ),
                    )
                    for edge in edges
                    for term in edge.guard.terms
                ]
                self.roots.append(self._build((*rules, (Term(), Outcome(first + state)))))
        self.roots.append(self._build(((Term(), Outcome(self.ended)),)))

    def _build_uncached(self, rules: tuple[tuple[Term, Outcome], ...]) -> int:
        node: _Test | Outcome = rules[0][1]
        if rules[0][0] != Term():
            name = min(name for term, _ in rules for name in term.required | term.forbidden)
            low, high = (self._build(tuple(_assume(rules, name, held))) for held in (False, True))
            node = _Test(name, low, high)
        if len(self.nodes) >= MAX_DIAGRAM_NODES:
            raise InputError(f'guards too involved to compare: over {MAX_DIAGRAM_NODES:,} cases')
        self.nodes.append(node)
        return len(self.nodes) - 1

    def blocks(self, output: Callable[[Outcome], Hashable]) -> list[int]:
        """A number for each state, equal where all label sequences give equal outputs."""
        blocks = [0] * len(self.roots)
        while True:
            names: dict[Hashable, int] = {}
            named: list[int] = []
            for node in self.nodes:
                if isinstance(node, Outcome):
                    named.append(names.setdefault((output(node), blocks[node.target]), len(names)))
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
        seen = set()
        while queue:
            left, right, label = queue.popleft()
            if (left, right) in seen:
                continue
            seen.add((left, right))
            a, b = self.nodes[left], self.nodes[right]
            if isinstance(a, Outcome) and isinstance(b, Outcome):
                yield label, a, b
                continue
            name = min(node.proposition for node in (a, b) if isinstance(node, _Test))
            lefts = a[1:] if a[0] == name else (left, left)
            rights = b[1:] if b[0] == name else (right, right)
            queue.appendleft((int(lefts[0]), int(rights[0]), label))
            queue.append((lefts[1], rights[1], label | {name}))


def _assume(
    rules: Sequence[tuple[Term, Outcome]], name: str, held: bool
) -> Iterator[tuple[Term, Outcome]]:
    """The rules that can still fire once the truth of `name` is known."""
    for (required, forbidden), outcome in rules:
        if name not in (forbidden if held else required):
            rest = Term(required - {name}, forbidden - {name})
            yield rest, outcome
            if rest == Term():
                return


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
    return Automaton(len(kept), edges)
