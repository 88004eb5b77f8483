"""A machine as an array of rules, the form that the local search edits.

A rule is a row (source, required, forbidden, target), whose guard is two bit masks over the
propositions. A state follows its first rule that holds. Rewards are not part of a rule: in each
state, a rule pays whatever the sample most often pays there.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, product

import numpy as np

from rm_learning.compiled import Longs
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import Edge, Guard, Outcome, RewardMachine, Term

SOURCE, REQUIRED, FORBIDDEN, TARGET = range(4)
ANY = -1
"""As a source: the rule applies in every state."""
STAY = -1
"""As a target: the rule only pays."""

MAX_RULES = 254
MAX_STATES = 64
MAX_PROPOSITIONS = 62
_MAX_WHOLE_LABELS = 64


class Vocabulary:
    """The propositions that rules may read, each with its bit."""

    def __init__(self, sample: Sample) -> None:
        self._values = sample.values
        self._present = sample.holding.keys()
        self._bits = {name: 1 << bit for bit, name in enumerate(_most_telling(sample))}
        self.letters = np.zeros(len(sample.alphabet), np.int64)
        for name, bit in self._bits.items():
            self.letters[sample.holding[name]] |= bit
        self.guards = np.array(self._first_guards(), np.int64)

    def __len__(self) -> int:
        return len(self._bits)

    def _first_guards(self) -> list[tuple[int, int]]:
        """What a new rule may start from: a proposition, `true`, or one label of a few."""
        guards = [(bit, 0) for bit in self._bits.values()]
        labels = sorted(set(self.letters.tolist()))
        if len(labels) <= _MAX_WHOLE_LABELS:
            guards += sorted({self._singling_out(label, labels) for label in labels} - {*guards})
        return [*guards, (0, 0)]

    def _singling_out(self, label: int, labels: list[int]) -> tuple[int, int]:
        """A guard with no needless literal that holds on `label` alone."""
        read = (1 << len(self)) - 1
        for bit in sorted(self._bits.values(), key=lambda bit: bool(label & bit)):
            if all((label ^ other) & read & ~bit for other in labels if other != label):
                read &= ~bit
        return label & read, ~label & read

    def rules(self, machine: RewardMachine) -> Longs:
        """The rules of `machine`, whose initial state becomes 0."""
        swapped = {0: machine.initial, machine.initial: 0}
        rules = []
        for source, guard, target, *_ in machine.edges:
            onward = STAY if target == source else swapped.get(target, target)
            rules += [
                (swapped.get(source, source), self._mask(required), self._mask(forbidden), onward)
                for required, forbidden in guard.terms
                if required <= self._present
            ]
        return np.array(rules, np.int64).reshape(-1, 4)

    def machine(
        self, rules: Longs, paid: dict[tuple[int, int], int], met: list[tuple[int, int, int]]
    ) -> RewardMachine:
        """The machine in which rule `r` pays the output `paid[state, r]`.

        Where a rule for every state was never taken, it pays what it does elsewhere, if that is
        always the same. A rule that does nothing is kept only if it shields a later one from a
        label that it `met`, given as (state, rule, mask).
        """
        states = int(rules[:, TARGET].max(initial=0)) + 1
        labels = defaultdict(list)
        for state, rule, label in met:
            labels[state, rule].append(label)
        rows: list[list[tuple[Outcome, Term]]] = [[] for _ in range(states)]
        later: list[list[tuple[int, int]]] = [[] for _ in range(states)]
        for rule, (source, required, forbidden, target) in reversed(
            list(enumerate(rules.tolist()))
        ):
            term = Term(self._names(required), self._names(forbidden))
            outputs = {paid[p, rule] for p in range(states) if (p, rule) in paid}
            for state in range(states) if source == ANY else [source]:
                output = paid.get((state, rule), min(outputs) if len(outputs) == 1 else 0)
                pairs = product(labels[state, rule], later[state])
                shields = (label & (on | off) == on for label, (on, off) in pairs)
                if target not in (STAY, state) or output or any(shields):
                    outcome = Outcome(state if target == STAY else target, self._values[output])
                    rows[state].insert(0, (outcome, term))
                    later[state].append((required, forbidden))
        edges = []
        for state, row in enumerate(rows):
            usual = [(Outcome(state, self._values[0]), Term())] if self._values[0] else []
            for outcome, run in groupby(row + usual, key=lambda entry: entry[0]):
                edges.append(Edge(state, Guard(term for _, term in run), *outcome))
        return RewardMachine(states, edges).minimised()

    def _mask(self, names: Iterable[str]) -> int:
        return sum(self._bits.get(name, 0) for name in names)

    def _names(self, mask: int) -> frozenset[str]:
        return frozenset(name for name, bit in self._bits.items() if mask & bit)


def _most_telling(sample: Sample) -> list[str]:
    """All propositions, or of too many, those that say most about the unusual rewards."""
    names = list(sample.holding)
    if len(names) <= MAX_PROPOSITIONS:
        return names
    paying = sample.outputs != 0
    ends = sample.starts[:-1].copy()
    episodes, steps = sample.first(paying)
    ends[episodes] = steps
    before_pay = np.arange(len(paying)) < np.repeat(ends, np.diff(sample.starts))
    counts = np.bincount(sample.letters, minlength=len(sample.alphabet))
    surprise = np.zeros(len(names))
    for marked in paying, before_pay:
        hits = np.bincount(sample.letters[marked], minlength=len(counts))
        for index, letters in enumerate(sample.holding.values()):
            expected = counts[letters].sum() * marked.mean()
            surprise[index] += (hits[letters].sum() - expected) ** 2 / (expected + 1)
    return [names[i] for i in sorted(np.argsort(-surprise, kind='stable')[:MAX_PROPOSITIONS])]
