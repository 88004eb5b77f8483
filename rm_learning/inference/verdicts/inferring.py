"""Infer from traces with verdicts, and say how far the answer can be trusted."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rm_learning.errors import InputError
from rm_learning.inference.result import HeldOut, InferenceResult, Misfit
from rm_learning.inference.verdicts.agreement import verdict_of, wrong_verdicts
from rm_learning.inference.verdicts.costs import VerdictCosts
from rm_learning.inference.verdicts.deadline import Deadline
from rm_learning.inference.verdicts.end_mark import edge_count, machine_by_end_mark
from rm_learning.inference.verdicts.questions import open_questions
from rm_learning.inference.verdicts.rules import load_kernel
from rm_learning.inference.verdicts.runs import Runs
from rm_learning.inference.verdicts.task import LearntTask, learn_task
from rm_learning.machine import RewardMachine, Trace

MIN_HELD_OUT_EPISODES = 10
TOO_MANY_WRONG = 0.12
_NAMED = 5


@dataclass(frozen=True)
class VerdictInference:
    """`from_rewards` infers a machine from traces with rewards, for tasks of unusual shapes."""

    effort: float
    seed: int
    time_limit: float | None
    from_rewards: Callable[[Sequence[Trace]], RewardMachine] | None

    def infer(self, traces: Sequence[Trace]) -> InferenceResult:
        judged = [trace for trace in traces if verdict_of(trace) is not None]
        verdicts = [bool(verdict_of(trace)) for trace in judged]
        if not any(verdicts):
            raise InputError(
                f'all {len(judged):,} runs with a verdict are failures; add some that succeeded'
            )
        runs = Runs.of([trace.labels for trace in judged], verdicts)
        if self.time_limit is not None:
            load_kernel()
        deadline = Deadline(self.time_limit)
        task = learn_task(runs, self.effort, self.seed, deadline)
        machine, questions = task.machine, tuple(open_questions(task))
        if _is_no_better_than_guessing(task):
            machine, questions = RewardMachine(), ()
        with deadline:
            if other := self._of_another_shape(task, judged, deadline):
                machine, questions = other, ()
        misfits = wrong_verdicts(machine, traces)
        return InferenceResult(
            machine,
            consistent=not misfits,
            misfits=misfits,
            interrupted=deadline.interrupted,
            diagnoses=tuple(_diagnoses(machine, traces, misfits, len(judged), deadline)),
            open_questions=questions,
            from_verdicts=True,
            validate=partial(self._held_out, judged),
        )

    def _of_another_shape(
        self, task: LearntTask, traces: Sequence[Trace], deadline: Deadline
    ) -> RewardMachine | None:
        """Any machine at all, if plans and rules leave much unexplained and it costs less."""
        tolerated = 3 + TOO_MANY_WRONG * len(traces) if self.effort <= 1 else 0
        if not self.from_rewards or task.wrong <= tolerated or deadline.passed:
            return None
        if task.runs.success.all():
            return None
        machine = machine_by_end_mark(traces, task.runs.success.tolist(), self.from_rewards)
        wrong = len(wrong_verdicts(machine, traces))
        edge = math.log(len(machine) * (1 + len(task.runs.events)))
        cost = edge * edge_count(machine) + VerdictCosts(len(traces))(wrong, len(traces))
        return (
            machine if wrong < task.wrong and cost < min(task.cost, _guessing_cost(task)) else None
        )

    def _held_out(self, traces: Sequence[Trace]) -> HeldOut | None:
        """Infer again without every fourth run of each verdict, and test on those.

        A score needs a failure among them, or accepting everything would earn full marks.
        """
        good, bad = ([t for t in traces if verdict_of(t) == its] for its in (True, False))
        if len(traces) < MIN_HELD_OUT_EPISODES or min(len(good), len(bad)) < 4:
            return None
        held = good[3::4] + bad[3::4]
        del good[3::4], bad[3::4]
        result = self.infer(good + bad)
        if result.interrupted:
            raise KeyboardInterrupt
        return HeldOut(len(held) - len(wrong_verdicts(result.machine, held)), len(held))


def _guessing_cost(task: LearntTask) -> float:
    """The cost of the verdicts to someone who knows only how many are successes."""
    total, good = len(task.runs.success), int(task.runs.success.sum())
    return math.lgamma(total + 2) - math.lgamma(good + 1) - math.lgamma(total - good + 1)


def _is_no_better_than_guessing(task: LearntTask) -> bool:
    """If a quarter of the verdicts or fewer are disputed, what the successes share may stand."""
    return task.wrong > 1 + len(task.runs.words) / 4 and task.cost > _guessing_cost(task)


def _diagnoses(
    machine: RewardMachine,
    traces: Sequence[Trace],
    misfits: Sequence[Misfit],
    judged: int,
    deadline: Deadline,
) -> Iterator[str]:
    if judged < len(traces):
        yield f'{len(traces) - judged:,} of {len(traces):,} runs lack a verdict and were left out'
    if deadline.passed and not deadline.interrupted:
        yield 'the time limit ended the search; allow more time'
    if not machine.edges:
        yield (
            'no task was found: the successes share nothing beyond chance that sets them apart, '
            'so this machine never pays; add runs, above all failures, or detect more events'
        )
    elif len(misfits) > 1 + TOO_MANY_WRONG * judged:
        yield (
            f'the machine disagrees with {len(misfits):,} of {judged:,} verdicts, too many to be '
            'slips; the task may depend on something that no proposition shows'
        )
    elif misfits:
        names = [traces[at].source or f'episode {at}' for at, _ in misfits[:_NAMED]]
        more = f' and {len(misfits) - _NAMED:,} more' * (len(misfits) > _NAMED)
        yield f'the verdict or the labels look wrong in {", ".join(names)}{more}'
