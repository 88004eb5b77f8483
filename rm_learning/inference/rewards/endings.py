"""Learn which edges end the episode."""

from collections.abc import Iterator, Sequence

import numpy as np

from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import Edge, Guard, Label, Outcome, RewardMachine, Term, Trace, from_table

_FEW_LABELS = 64
_SHORT_GUARD = 2


def mark_endings(machine: RewardMachine, traces: Sequence[Trace]) -> RewardMachine:
    """`machine` with `ends` set just where every use of a state and label ended the episode.

    Its states, moves and rewards stay as they are.
    """
    return with_endings(machine, Sample.of(traces))


def with_endings(machine: RewardMachine, sample: Sample) -> RewardMachine:
    """See `mark_endings`."""
    machine = unmarked(machine)
    last = np.flatnonzero(sample.ended)
    if not len(last):
        return machine
    prediction = Prediction(machine, sample, Budget())
    uses = prediction.uses
    ending = (np.bincount(prediction.cells[last], minlength=uses.size) == uses.ravel()) & (
        uses.ravel() > 0
    )
    ending = ending.reshape(uses.shape)
    ending[:, 0] &= uses[:, 0] > 2  # Nothing happening is seldom the cause.
    going_on = (uses > 0) & ~ending
    taken, edges = prediction.edges.reshape(uses.shape), []
    stays = [Edge(state, Guard([Term()]), state) for state in range(len(machine))]
    for index, edge in [*enumerate(machine.edges), *((-1, stay) for stay in stays)]:
        mine = taken[edge.source] == index
        ends, others = mine & ending[edge.source], mine & going_on[edge.source]
        if index >= 0 and ends.any() and not others.any():
            edge = edge._replace(ends=True)  # noqa: PLW2901
        elif ends.any():
            others |= going_on.any(axis=0) & ~ends
            labels = ([sample.alphabet[i] for i in np.flatnonzero(x)] for x in (ends, others))
            if terms := list(_terms(edge.guard, *labels)):
                edges.append(edge._replace(guard=Guard(terms), ends=True))
        if index >= 0:
            edges.append(edge)
    return RewardMachine(len(machine), edges, machine.initial)


def unmarked(machine: RewardMachine) -> RewardMachine:
    """The machine without its marks, and without the last edges that held nothing else."""
    edges = []
    for state, outgoing in enumerate(machine.outgoing):
        row = [edge._replace(ends=False) for edge in outgoing]
        while row and row[-1].outcome == Outcome(state):
            row.pop()
        edges += row
    return RewardMachine(len(machine), edges, machine.initial)


def _terms(guard: Guard, ending: list[Label], others: list[Label]) -> Iterator[Term]:
    """The part of `guard` that holds on `ending` and not on `others`.

    Among many labels, a long term would only describe a coincidence, and is left out.
    """
    row = dict.fromkeys(others, Outcome(0)) | dict.fromkeys(ending, Outcome(0, ends=True))
    for edge in from_table([row]).edges:
        for required, forbidden in edge.guard.terms:
            if len(row) <= _FEW_LABELS or len(required | forbidden) <= _SHORT_GUARD:
                yield from (Term(required | on, forbidden | off) for on, off in guard.terms)
