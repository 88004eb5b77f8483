"""Turn a table over the labels that were seen into a machine with short guards."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice

from rm_learning.machine.automaton import Edge, Outcome
from rm_learning.machine.guard import Guard, Term
from rm_learning.machine.reward_machine import RewardMachine
from rm_learning.machine.trace import EMPTY, Label

_SEEDS_PER_OUTCOME = 4
_OUTCOMES_COMPARED = 8


def from_table(table: Sequence[Mapping[Label, Outcome]], initial: int = 0) -> RewardMachine:
    """The machine in which each `state` does `table[state][label]`.

    Labels missing from a row go wherever the short guards send them, except that the empty label
    stays and pays 0. To keep another label in place, list it with `Outcome(state)`.
    """
    edges = []
    for state, row in enumerate(table):
        rules = _decision_list({EMPTY: Outcome(state), **row}, Outcome(state))
        for outcome, run in groupby(rules, key=lambda rule: rule[1]):
            edges.append(Edge(state, Guard(term for term, _ in run), *outcome))
    return RewardMachine(len(table), edges, initial)


def _decision_list(row: Mapping[Label, Outcome], stay: Outcome) -> Iterator[tuple[Term, Outcome]]:
    """Greedy cover. A set of labels is an integer with one bit for each."""
    labels = sorted(row, key=lambda label: (len(label), sorted(label)))
    holding: dict[str, int] = defaultdict(int)
    wanting: dict[Outcome, int] = defaultdict(int)
    for index, label in enumerate(labels):
        wanting[row[label]] |= 1 << index
        for name in sorted(label):
            holding[name] |= 1 << index
    remaining = (1 << len(labels)) - 1
    wanting.pop(stay, None)
    while candidates := [
        (*_grow_term(labels[seed], wanted & remaining, remaining & ~wanted, holding), outcome)
        for outcome, wanted in islice(_still_wanted(wanting, remaining), _OUTCOMES_COMPARED)
        for seed in islice(_members(wanted & remaining), _SEEDS_PER_OUTCOME)
    ]:
        term, covered, outcome = min(candidates, key=_awkwardness)
        yield term, outcome
        remaining &= ~covered


def _still_wanted(wanting: dict[Outcome, int], remaining: int) -> Iterator[tuple[Outcome, int]]:
    return ((outcome, wanted) for outcome, wanted in wanting.items() if wanted & remaining)


def _awkwardness(candidate: tuple[Term, int, Outcome]) -> tuple[float, int]:
    (required, forbidden), covered, _ = candidate
    return (len(required) + 1.5 * len(forbidden)) / covered.bit_count(), len(forbidden)


def _grow_term(seed: Label, wanted: int, others: int, holding: dict[str, int]) -> tuple[Term, int]:
    """A short term that holds on `seed` and none of `others`, and what it covers of `wanted`."""
    agreeing = {name: held if name in seed else ~held for name, held in holding.items()}

    def gain(name: str) -> tuple[float, bool]:
        excluded = (others & ~agreeing[name]).bit_count()
        return excluded * (wanted & agreeing[name]).bit_count(), name in seed

    def passing(labels: int, names: Sequence[str]) -> int:
        for name in names:
            labels &= agreeing[name]
        return labels

    chosen: list[str] = []
    all_wanted, all_others = wanted, others
    while others:
        chosen.append(max(agreeing, key=gain))
        wanted &= agreeing[chosen[-1]]
        others &= agreeing[chosen[-1]]
    for name in sorted(chosen, key=lambda name: name in seed):
        rest = [other for other in chosen if other != name]
        if not passing(all_others, rest):
            chosen = rest
    return Term(seed.intersection(chosen), frozenset(chosen) - seed), passing(all_wanted, chosen)


def _members(labels: int) -> Iterator[int]:
    while labels:
        lowest = labels & -labels
        yield lowest.bit_length() - 1
        labels ^= lowest
