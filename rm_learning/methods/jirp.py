"""`jirp`, the default method: infer as soon as a prediction fails, and plan on a world model."""

import warnings
from collections.abc import Sequence

from pydantic import Field

from rm_learning import inference
from rm_learning.machine import Label, RewardMachine, Trace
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
        machine = self._hypothesis.machine
        details = {'strain': 0, **self._hypothesis.details, 'steps': sum(map(len, traces))}
        if _fits(machine, traces):
            return Hypothesis(inference.mark_endings(machine, traces), details)
        result = inference.infer(
            traces,
            effort=options.effort,
            seed=self._seed,
            start=machine,
            rivals=options.rivals,
            prove=False,
        )
        if result.interrupted:
            raise KeyboardInterrupt
        details['rivals'] = [to_document(rival) for rival in result.rivals]
        details['strain'] += 1 if result.consistent else _STRAIN_OF_NOISE
        details['diagnoses'] = list(result.diagnoses)
        if result.diagnoses and details['strain'] >= _FREE_STRAIN and 'warned' not in details:
            causes = '; also, '.join(dict.fromkeys((result.diagnoses[-1], result.diagnoses[0])))
            warnings.warn(f'jirp carries on, but {causes}', stacklevel=2)
            details['warned'] = True
        return Hypothesis(_restarting(result.machine, traces), details)


def _fits(machine: RewardMachine, traces: Sequence[Trace]) -> bool:
    return all(machine.first_misfit(trace) is None for trace in reversed(traces))


def _restarting(machine: RewardMachine, traces: Sequence[Trace]) -> RewardMachine:
    """Prefer to start where a reward leads, if that fits too: few episodes show the start."""
    for state in dict.fromkeys(e.target for e in machine.edges if e.reward > 0 and not e.ends):
        other = RewardMachine(len(machine), machine.edges, state)
        if state != machine.initial and _fits(other, traces):
            return inference.mark_endings(other, traces)
    return machine


JIRP = Method(JirpOptions, ModelBasedActor, EagerInferrer, default_steps=5000)
