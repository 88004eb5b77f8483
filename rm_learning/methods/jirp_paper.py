"""JIRP as printed (Algorithms 2 and 3), and QRM with the machine given."""

import re
import warnings

from pydantic import Field

from rm_learning import inference
from rm_learning.machine import Label
from rm_learning.methods.contract import Inferrer, Method
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.policies.tabular.qrm import QrmActor, QrmOptions
from rm_learning.schema import Schema


class BatchOptions(Schema):
    """Settings of the paper's inference loop.

    `batch` is below the paper's 100, as 100 office episodes can take most of the paper's budget.
    """

    batch: int = Field(10, ge=1, description='Episodes between inferences; 1 is Algorithm 2.')
    search: str = Field(
        'auto',
        pattern='^(auto|sat|rpni)$',
        description='auto or sat find a smallest machine; rpni is the polynomial heuristic.',
    )


class JirpPaperOptions(QrmOptions, BatchOptions):
    """Settings of `jirp-paper`."""


class _BatchDetails(Schema):
    """The counterexamples among the first `checked` episodes."""

    sample: list[int] = Field([])
    checked: int = 0


class BatchInferrer(Inferrer):
    """After each batch of episodes, adds its counterexamples to the sample and infers again."""

    def __init__(self, task: Task, history: History, options: BatchOptions) -> None:
        self._seed = task.seed
        self._history = history
        self._options = options
        self._hypothesis = Hypothesis()

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._hypothesis = hypothesis

    def begin(self) -> None:
        pass

    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        over = terminated or truncated
        return over and (len(self._history.episodes) + 1) % self._options.batch == 0

    def revise(self) -> Hypothesis:
        machine, traces = self._hypothesis.machine, self._history.traces()
        known = _BatchDetails(**self._hypothesis.details)
        batch = range(known.checked, len(traces))
        counterexamples = [i for i in batch if machine.first_misfit(traces[i]) is not None]
        sample, diagnoses = [*known.sample, *counterexamples], self._hypothesis.diagnoses
        if counterexamples:
            result = inference.infer(
                [traces[index] for index in sample],
                strict=True,
                search=self._options.search,
                time_limit=None,
                seed=self._seed,
                start=machine,
            )
            machine = result.machine
            for diagnosis in result.diagnoses[-1:]:
                if _kind(diagnosis) not in map(_kind, diagnoses):
                    warnings.warn(
                        f'the machine must fit every reward, but {diagnosis}', stacklevel=2
                    )
                    diagnoses = (*diagnoses, diagnosis)
        details = _BatchDetails(sample=sample, checked=len(traces))
        return Hypothesis(
            machine, details.model_dump(), diagnoses, obstacle=''.join(diagnoses[-1:])
        )


def _kind(diagnosis: str) -> str:
    """A diagnosis without its figures, so that each cause is reported once."""
    return re.sub(r'[-\d.,]+', '', diagnosis)


JIRP_PAPER = Method(JirpPaperOptions, QrmActor, BatchInferrer, default_steps=100_000)
QRM = Method(QrmOptions, QrmActor, needs_machine=True, default_steps=100_000)
