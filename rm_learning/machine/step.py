"""One step of an episode, as every part of a run passes it on."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

from rm_learning.machine.trace import SURE, Confidences, Label, Mask, Observation, Trace


class Step(NamedTuple):
    """An action, counted from 0, and what followed it.

    Attributes:
        terminated: The world ended the episode.
        truncated: The episode was cut, as by a time limit.
        confidences: How likely each proposition in doubt is to hold.
        success: The verdict on the whole episode, if its last step brings one.
        duration: The seconds that it took, where steps take time.
        mask: Which actions may come next, where not all may.
    """

    action: int
    observation: Observation
    label: Label
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    confidences: Confidences = SURE
    success: bool | None = None
    duration: float | None = None
    mask: Mask | None = None


StepFields = tuple[
    int, Observation, Label, float, bool, bool, Confidences,
    bool | None, float | None, Mask | None
]  # fmt: skip
"""A `Step`, or its fields as a plain tuple, which makes the quickest loops a tenth quicker."""


def start_of(trace: Trace) -> tuple[Observation, Label, Mask | None]:
    """How a trace that has its moves began."""
    return trace.observations[0], trace.initial_label, trace.masks[0] if trace.masks else None


def steps_of(trace: Trace, over: bool = False) -> Iterator[Step]:
    """The steps of a trace that has its moves. If it is `over`, the last one ends the episode."""
    columns = trace.actions, trace.observations[1:], trace.labels, trace.rewards
    doubts, durations = trace.confidences or repeat(SURE), trace.durations or repeat(None)
    rows = zip(*columns, doubts, durations, trace.masks[1:] or repeat(None), strict=False)
    for number, row in enumerate(rows, 1 - len(trace)):
        step = Step._make((*row[:4], False, False, row[4], None, *row[5:]))
        if number == 0:
            cut = over and not trace.terminated
            step = step._replace(terminated=trace.terminated, truncated=cut, success=trace.success)
        yield step
