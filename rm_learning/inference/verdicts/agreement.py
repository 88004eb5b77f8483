"""What a trace's verdict is, and whether a machine agrees with it."""

from collections.abc import Sequence

from rm_learning.inference.result import Misfit
from rm_learning.machine import RewardMachine, Trace


def has_only_verdicts(traces: Sequence[Trace]) -> bool:
    """Whether verdicts are what the sample has to offer: rewards are missing, or all 0."""
    return any(trace.success is not None for trace in traces) and (
        any(len(trace) and not trace.rewards for trace in traces)
        or not any(any(trace.rewards) for trace in traces)
    )


def verdict_of(trace: Trace) -> bool | None:
    """A trace's verdict, or else whether it was paid, if it has rewards."""
    if trace.success is None and trace.rewards:
        return max(trace.rewards) > 0
    return trace.success


def wrong_verdicts(machine: RewardMachine, traces: Sequence[Trace]) -> tuple[Misfit, ...]:
    """The episodes that the machine judges otherwise, each with its last step."""
    return tuple(
        Misfit(episode, max(0, len(trace) - 1))
        for episode, trace in enumerate(traces)
        if verdict_of(trace) not in (None, machine.accepts(trace.labels))
    )
