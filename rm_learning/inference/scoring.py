"""How well a machine predicts traces, and how much evidence its edges rest on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rm_learning.inference.result import Evidence, Misfit
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.verdicts.agreement import has_only_verdicts, verdict_of, wrong_verdicts
from rm_learning.machine import RewardMachine, Trace

WEAK_EPISODES = 2


class Score(NamedTuple):
    """The size of a sample, and what a machine gets wrong in it.

    Where verdicts are scored, `baseline` is how many of them are successes, which accepting
    everything would get right, and a wrong verdict counts as one wrong step.
    """

    episodes: int
    steps: int
    wrong_steps: int
    misfits: tuple[Misfit, ...]
    baseline: int | None = None

    @property
    def right(self) -> int:
        """The number of episodes with every reward right."""
        return self.episodes - len(self.misfits)

    @property
    def accuracy(self) -> float:
        """The share of episodes with every reward right."""
        return self.right / self.episodes if self.episodes else 1.0


def score(machine: RewardMachine, traces: Sequence[Trace]) -> Score:
    """The `accuracy` and `misfits` of `machine` on the rewards, or else verdicts, of `traces`."""
    if has_only_verdicts(traces):
        judged = [trace for trace in traces if verdict_of(trace) is not None]
        wrong, good = wrong_verdicts(machine, traces), sum(bool(verdict_of(t)) for t in judged)
        return Score(len(judged), sum(map(len, judged)), len(wrong), wrong, good)
    prediction = Prediction(machine, Sample.of(traces), Budget())
    return Score(
        len(traces), len(prediction.cells), int(prediction.wrong.sum()), prediction.misfits
    )


def weak_edges(machine: RewardMachine, sample: Sample) -> tuple[Evidence, ...]:
    """The edges that at most `WEAK_EPISODES` episodes take."""
    taken = Prediction(machine, sample, Budget()).taken
    steps = np.flatnonzero(taken >= 0)
    pairs = np.unique(taken[steps] * np.int64(len(sample)) + sample.episode_of(steps))
    counts = np.bincount(pairs // max(len(sample), 1), minlength=len(machine.edges)).tolist()
    evidence = map(Evidence, machine.edges, counts)
    return tuple(entry for entry in evidence if entry.episodes <= WEAK_EPISODES)
