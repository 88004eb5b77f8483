"""`jirp`, the default method: infer as soon as a prediction fails, and plan on a world model."""

from collections.abc import Sequence

from pydantic import Field

from rm_learning import inference
from rm_learning.machine import Label, Outcome, Trace, from_table
from rm_learning.machine.json_format import to_document
from rm_learning.methods.contract import Inferrer, Method
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.explorer import ExplorationOptions
from rm_learning.policies.history import History
from rm_learning.policies.model_based import ModelBasedActor

_FREE_STRAIN = 40
_STRAIN_OF_NOISE = 5


class JirpOptions(ExplorationOptions):
    """Settings of `jirp`."""

    rivals: int = Field(2, ge=0, le=20, description='Other plausible machines to test.')
    effort: float = Field(0.05, gt=0, description='Work per inference; 1 is about a second.')


class EagerInferrer(Inferrer):
    """Revises on the first wrong prediction, unless revising has not been helping.

    Each revision adds to `details['strain']`, and more so if its machine leaves rewards
    unexplained. Past a free allowance, the next revision waits until the history has grown by a
    share that rises with the strain. So noise costs a logarithmic number of revisions.
    """

    def __init__(self, task: Task, history: History, options: JirpOptions) -> None:
        self._seed, self._history, self._options = task.seed, history, options

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._hypothesis, details = hypothesis, hypothesis.details
        self._outcome = hypothesis.machine.outcome
        self._revised, strain = details.get('steps', 0), details.get('strain', 0)
        self._quiet_until = self._revised * (1 + min(0.5, (strain - _FREE_STRAIN) / 250))
        self._steps, self._surprised = 0, False
        self._taken: set[tuple[int, Label]] = set()
        for trace in (*self._history.episodes, self._history.current()):
            self.begin()
            for step, (label, reward) in enumerate(zip(trace.labels, trace.rewards, strict=False)):
                self.observe(label, reward, trace.terminated and step == len(trace) - 1, False)

    def begin(self) -> None:
        self._state = self._hypothesis.machine.initial

    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        edge = self._state, label
        self._state, predicted, ends = self._outcome(*edge)
        self._steps += 1
        # An ending on an edge that has been taken without one is the world's doing.
        if predicted != reward or (ends != terminated and (ends or edge not in self._taken)):
            self._surprised = self._surprised or self._steps > self._revised
        self._taken.add(edge)
        return self._surprised and self._steps >= self._quiet_until

    def revise(self) -> Hypothesis:
        traces, options = self._history.traces(), self._options
        machine, details = self._hypothesis.machine, {'strain': 0, **self._hypothesis.details}
        if any(machine.first_misfit(trace) is not None for trace in traces):
            result = inference.infer(
                traces,
                time_limit=None,
                effort=options.effort,
                seed=self._seed,
                start=machine,
                rivals=options.rivals,
                prove=False,
            )
            machine = result.machine
            details['rivals'] = [to_document(rival) for rival in result.rivals]
            details['strain'] += 1 if result.consistent else _STRAIN_OF_NOISE
        return Hypothesis(_marked(machine, traces), {**details, 'steps': sum(map(len, traces))})


def _marked(machine, traces: Sequence[Trace]):
    table = [{} for _ in range(len(machine))]
    for trace in traces:
        state = machine.initial
        for step, label in enumerate(trace.labels):
            target, reward, _ = machine.outcome(state, label)
            ends = trace.terminated and step == len(trace) - 1
            if label in table[state]:
                ends = ends and table[state][label].ends
            table[state][label] = Outcome(target, reward, ends)
            state = target
    for label in {label for row in table for label in row}:
        for state, row in enumerate(table):
            row.setdefault(label, machine.outcome(state, label))
    return from_table(table, machine.initial)


JIRP = Method(JirpOptions, ModelBasedActor, EagerInferrer, default_steps=5000)
