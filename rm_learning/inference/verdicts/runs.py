"""Runs with verdicts as arrays, and the events that a task may speak of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby

import numpy as np

from rm_learning.compiled import Bools, Longs
from rm_learning.machine import EMPTY, Guard, Label, Term

MAX_PROPOSITIONS = 48
MAX_COMBINATIONS = 16
_STUDIED_RUNS = 500  # Of each verdict: enough to choose the events.


@dataclass(frozen=True)
class Runs:
    """A sample in which each step is a letter, that is, an index into `labels`.

    Attributes:
        words: The letters of each run.
        success: The verdict of each run.
        labels: The labels seen. The first is the empty one.
        events: Guards: each proposition, then some combinations.
        absences: For each event that lasts, the event that it is over.
        holds: Whether each event holds on each letter.
    """

    words: Sequence[Longs]
    success: Bools
    labels: Sequence[Label]
    events: Sequence[Guard]
    absences: dict[int, int]
    holds: Bools

    @classmethod
    def of(cls, runs: Sequence[Sequence[Label]], verdicts: Sequence[bool]) -> 'Runs':
        """Keep the steps on which something happens."""
        good, bad = (
            _spread([run for run, its in zip(runs, verdicts, strict=True) if its == verdict])
            for verdict in (True, False)
        )
        names = _most_telling([_term(name) for name in _names(runs)], good, bad, MAX_PROPOSITIONS)
        kept = frozenset(name for term in names for name in term.required)
        lasting = _lasting(good, kept)
        terms = names + _most_telling(_combinations(good + bad, kept), good, bad, MAX_COMBINATIONS)
        absences: dict[int, int] = {}
        for name in sorted(lasting):
            absences |= {at: len(terms) for at, term in enumerate(terms) if name in term.required}
            terms.append(Term(forbidden=frozenset([name])))
        letters = {EMPTY: 0}
        words = [
            np.array([letters.setdefault(x & kept, len(letters)) for x in _changes(run, lasting)])
            for run in runs
        ]
        events = [Guard([term]) for term in terms]
        return cls(
            [word.astype(np.int64) for word in words],
            np.array(verdicts, bool),
            list(letters),
            events,
            absences,
            _holds(events, list(letters)),
        )

    def only(self, chosen: Sequence[int] | Longs) -> 'Runs':
        """Some of the runs, with the same letters and events."""
        words = [self.words[index] for index in chosen]
        return replace(self, words=words, success=self.success[np.asarray(chosen, np.int64)])

    def speaking_of(self, events: Sequence[Guard], labels: Sequence[Label]) -> 'Runs':
        """The same runs with more events, and with letters for labels that were not seen."""
        events, labels = [*self.events, *events], list(dict.fromkeys([*self.labels, *labels]))
        return replace(self, events=events, labels=labels, holds=_holds(events, labels))

    def counts(self) -> Longs:
        """How often each event happens in each run."""
        return np.array([self.holds[:, word].sum(1) for word in self.words]).T


def _holds(events: Sequence[Guard], labels: Sequence[Label]) -> Bools:
    rows = [[event.holds(label) for label in labels] for event in events]
    return np.array(rows, bool).reshape(len(events), len(labels))


def _term(*required: str) -> Term:
    return Term(frozenset(required))


def _names(runs: Sequence[Sequence[Label]]) -> list[str]:
    return sorted(EMPTY.union(*set().union(*runs)))


def _spread(runs: list[Sequence[Label]]) -> list[Sequence[Label]]:
    return runs[:: len(runs) // _STUDIED_RUNS + 1]


def _most_telling(
    terms: list[Term], good: list[Sequence[Label]], bad: list[Sequence[Label]], most: int
) -> list[Term]:
    """Those that most successes share without their being common, or that failures set apart."""
    if len(terms) <= most:
        return terms
    seen = [set(run) for run in good], [set(run) for run in bad]
    steps = Counter(label for run in good for label in run)
    labels = set(steps).union(*bad)

    def worth(term: Term) -> float:
        holding = set(filter(term.holds, labels))
        shares = [
            sum(not holding.isdisjoint(x) for x in runs) / len(runs) for runs in seen if runs
        ]
        a_run = sum(steps[label] for label in holding) / len(good)
        return float(shares[0] ** 2 * np.exp(-a_run / 4) + abs(shares[0] - shares[-1]))

    return sorted(sorted(terms, key=worth, reverse=True)[:most], key=str)


def _combinations(runs: list[Sequence[Label]], names: Label) -> list[Term]:
    """For propositions that hold together only at times: both, and each without the other."""
    labels = {label & names for label in set().union(*runs)}
    alone = Counter(name for label in labels for name in label)
    pairs = Counter(pair for label in labels for pair in combinations(sorted(label), 2))
    terms = []
    for pair, together in sorted(pairs.items(), key=lambda x: (-x[1], x[0]))[:MAX_PROPOSITIONS]:
        terms += [_term(*pair)] * all(alone[name] > together for name in pair)
        terms += [
            Term(frozenset([one]), frozenset([other]))
            for one, other in (pair, pair[::-1])
            if alone[one] > together
        ]
    return terms


def _lasting(runs: list[Sequence[Label]], names: Label) -> Label:
    """The propositions that stay true for a while, such as being in a room.

    They hold on consecutive steps far more than chance would have it, and, unlike an event that
    the task repeats, for a number of steps that varies from run to run.
    """
    totals = [Counter(name for label in run for name in label) for run in runs]
    onsets = Counter(
        name
        for run in runs
        for old, new in zip((EMPTY, *run), run, strict=False)
        for name in new - old
    )
    steps = sum(map(len, runs))

    def lasts(name: str) -> bool:
        counts = [total[name] for total in totals if total[name]]
        held = sum(counts)
        sticky = held > 0 and held * (1 - held / steps) >= 1.4 * onsets[name]
        return sticky and max(Counter(counts).values()) < 0.6 * len(counts) + 0.5

    return frozenset(filter(lasts, names))


def _changes(run: Sequence[Label], lasting: Label) -> Iterator[Label]:
    if not lasting:
        yield from filter(None, run)
        return
    for label, steps in groupby(run):
        yield from [label] if label <= lasting else steps
