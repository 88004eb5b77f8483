"""Verdicts as rewards: a mark is added to the end of each run, and pays if it succeeded."""

from collections.abc import Callable, Sequence

import numpy as np

from rm_learning.inference.verdicts.acceptor import Acceptor
from rm_learning.machine import EMPTY, RewardMachine, Trace
from rm_learning.machine.tabulation import tabulate

_END = frozenset(['\0end'])


def machine_by_end_mark(
    traces: Sequence[Trace],
    verdicts: Sequence[bool],
    from_rewards: Callable[[Sequence[Trace]], RewardMachine],
) -> RewardMachine:
    """A machine that pays on reaching the states in which the mark would be paid."""
    marked = [
        Trace((*trace.labels, _END), (0.0,) * len(trace) + (float(verdict),))
        for trace, verdict in zip(traces, verdicts, strict=True)
    ]
    machine = from_rewards(marked)
    names = machine.propositions - _END
    seen = {label & names for trace in traces for label in trace.labels}
    labels = sorted({EMPTY, *seen, *(frozenset([name]) for name in names)}, key=sorted)
    table = tabulate(machine, [*labels, _END])
    order = np.roll(np.arange(len(machine)), -machine.initial)
    moves = (table.targets[order, :-1].astype(np.int64) - machine.initial) % len(machine)
    return Acceptor(moves, table.rewards[order, -1] > 0.5).minimised().machine(labels, names)


def edge_count(machine: RewardMachine) -> int:
    """The edges, counting those that differ only in their source as one."""
    return len(
        {(term.required, edge.target) for edge in machine.edges for term in edge.guard.terms}
    )
