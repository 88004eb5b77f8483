"""Rewrite a machine's edges so that their order does not matter."""

from collections.abc import Sequence

from rm_learning.machine.automaton import Automaton, Edge, Outcome
from rm_learning.machine.guard import Guard, Term

MAX_TERMS = 64
MAX_TERMS_A_STATE = 1000


def disjoint_edges(machine: Automaton) -> list[Edge] | None:
    """Edges that behave as the machine's do, of which at most one holds in a state on any label.

    Edges that stay and pay 0, to shadow others, go. The result is None if guards grow too long.
    """
    edges: list[Edge] = []
    for state, row in enumerate(machine.outgoing):
        if len(row) < 2:
            edges += row
            continue
        rules = [(term, edge.outcome) for edge in row for term in edge.guard.terms]
        cases: dict[Outcome, list[Term]] = {}
        if len(rules) > MAX_TERMS_A_STATE:
            return None
        for at, (term, outcome) in enumerate(rules):
            pieces = [] if outcome == Outcome(state) else [term]
            for earlier, its in rules[:at]:
                if its != outcome and len(pieces := _minus(pieces, earlier)) > MAX_TERMS:
                    return None
            cases.setdefault(outcome, []).extend(pieces)
        edges += [
            Edge(state, Guard(_shortest(terms)), *outcome)
            for outcome, terms in cases.items()
            if terms
        ]
    return edges


def _minus(terms: Sequence[Term], taken: Term) -> list[Term]:
    """Terms that hold where one of `terms` does and `taken` does not."""
    left = []
    for on, off in terms:
        if on & taken.forbidden or off & taken.required:
            left.append(Term(on, off))
        else:
            left += [Term(on, off | {name}) for name in sorted(taken.required - on)]
            left += [Term(on | {name}, off) for name in sorted(taken.forbidden - off)]
    return _shortest(left) if 1 < len(left) <= 8 * MAX_TERMS else left


def _shortest(terms: Sequence[Term]) -> list[Term]:
    """Without the terms that add nothing to a shorter one."""
    kept: list[Term] = []
    for term in sorted(terms, key=lambda term: len(term.required) + len(term.forbidden)):
        if not any(on <= term.required and off <= term.forbidden for on, off in kept):
            kept.append(term)
    return kept
