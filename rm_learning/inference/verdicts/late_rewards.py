"""Read rewards as verdicts where they come some time after the deed, as an operator's do."""

from collections.abc import Sequence
from dataclasses import replace

from rm_learning.inference.result import InferenceResult
from rm_learning.inference.verdicts.end_mark import edge_count
from rm_learning.inference.verdicts.inferring import VerdictInference
from rm_learning.machine import RewardMachine, Trace

_ENOUGH_LATE = 3  # One or two rewards can be late for some task by coincidence.
_NOTE = (
    'the rewards come some steps after what earns them, so each was read as a verdict on its '
    'whole episode, and the machine pays 1 on completion; use strict to fit their timing'
)


def or_as_verdicts(
    paid: InferenceResult, traces: Sequence[Trace], inference: VerdictInference
) -> InferenceResult:
    """`paid`, unless a task that ignores the rewards' timing fits better, or is shorter."""
    if paid.interrupted or (paid.consistent and not paid.weak_edges):
        return paid
    payments = [list(filter(None, trace.rewards)) for trace in traces]
    amounts = {reward for its in payments for reward in its}
    if len(amounts) != 1 or min(amounts) < 0 or max(map(len, payments)) > 1:
        return paid
    judged = [replace(t, success=bool(its)) for t, its in zip(traces, payments, strict=True)]
    task = replace(inference, from_rewards=None).infer(judged)
    ours, theirs = ((len(its.misfits), edge_count(its.machine)) for its in (task, paid))
    if ours < theirs and _is_paid_late(task.machine, traces):
        return replace(task, diagnoses=(_NOTE, *task.diagnoses))
    return paid


def _is_paid_late(machine: RewardMachine, traces: Sequence[Trace]) -> bool:
    """Whether several rewards come after the machine's, and hardly any before."""
    delays = [
        trace.rewards.index(max(trace.rewards)) - ours.index(1)
        for trace in traces
        if any(trace.rewards) and 1 in (ours := machine.run(trace.labels))
    ]
    early, late = sum(delay < 0 for delay in delays), sum(delay > 0 for delay in delays)
    return late >= _ENOUGH_LATE and late > 10 * early
