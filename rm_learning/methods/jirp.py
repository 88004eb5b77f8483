"""`jirp`, the default method: infer as soon as a prediction fails, and plan on a world model."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from rm_learning import inference
from rm_learning.machine import Label, RewardMachine, Trace
from rm_learning.machine.formats.json_format import to_document
from rm_learning.methods.contract import PLANNING_GAMMA, Inferrer, Method
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.exploration.explorer import ExplorationOptions
from rm_learning.policies.history import History
from rm_learning.policies.planning.actor import ModelBasedActor
from rm_learning.schema import Schema

_FREE_STRAIN = 40
_STRAIN_OF_NOISE = 4


class JirpOptions(ExplorationOptions):
    """Settings of `jirp`."""

    rivals: int = Field(2, ge=0, le=20, description='Other plausible machines to test.')
    effort: float = Field(0.05, gt=0, description='Work per inference; 1 is about a second.')


class _Details(Schema):
    """`steps` is the length of the history at the last revision."""

    steps: int = 0
    fits: bool = True
    strain: int = 0
    rivals: list[dict[str, Any]] = Field([])
    warned: bool = False


class EagerInferrer(Inferrer):
    """Revises on the first wrong prediction, unless revising has not been helping.

    Each revision adds to the strain, and more so if its machine leaves rewards
    unexplained. Past a free allowance, the next revision waits until the history has grown by a
    share that rises with the strain. So noise costs a logarithmic number of revisions. A machine
    that misfits is also revised each time the history doubles.
    """

    def __init__(self, task: Task, history: History, options: JirpOptions) -> None:
        self._seed, self._history, self._options = task.seed, history, options

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._diagnoses = hypothesis.diagnoses
        self._machine, self._details = hypothesis.machine, _Details(**hypothesis.details)
        self._outcome = hypothesis.machine.outcome
        self._revised, strain = self._details.steps, self._details.strain
        self._quiet_until = self._revised * (1 + min(0.5, (strain - _FREE_STRAIN) / 250))
        self._retry_at = math.inf if self._details.fits else 2 * self._revised
        self._steps, self._surprised = 0, False
        self._taken: set[tuple[int, Label]] = set()
        for trace in (*self._history.episodes, self._history.current()):
            self.begin()
            for step, (label, reward) in enumerate(zip(trace.labels, trace.rewards, strict=False)):
                self.observe(label, reward, trace.terminated and step == len(trace) - 1, False)

    def begin(self) -> None:
        self._state = self._machine.initial

    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        edge = self._state, label
        self._state, predicted, ends = self._outcome(*edge)
        self._steps += 1
        # An ending on an edge that has been taken without one is the world's doing.
        if predicted != reward or (ends != terminated and (ends or edge not in self._taken)):
            self._surprised = self._surprised or self._steps > self._revised
        self._taken.add(edge)
        return self._steps >= (self._quiet_until if self._surprised else self._retry_at)

    def revise(self) -> Hypothesis:
        traces, machine = self._history.traces(), self._machine
        steps, strain = sum(map(len, traces)), self._details.strain + 1
        details = self._details.model_copy(update={'steps': steps, 'strain': strain, 'fits': True})
        if _fits(machine, traces):
            return Hypothesis(
                inference.mark_endings(machine, traces), details.model_dump(), self._diagnoses
            )
        result = inference.infer(
            traces,
            effort=self._options.effort,
            seed=self._seed + strain,
            start=machine,
            rivals=self._options.rivals,
            prove=False,
        )
        if result.interrupted:
            raise KeyboardInterrupt
        found, fits = _choose(result, steps)
        strain += 0 if fits else _STRAIN_OF_NOISE
        warns = bool(result.diagnoses) and not fits and strain >= _FREE_STRAIN
        if warns and not details.warned:
            warnings.warn(f'jirp carries on, but {result.diagnoses[-1]}', stacklevel=2)
        details = _Details(
            steps=steps, fits=fits, strain=strain, warned=details.warned or warns,
            rivals=[to_document(rival) for rival in result.rivals if fits],
        )  # fmt: skip
        if not fits:
            found = _closer(inference.mark_endings(machine, traces), found, traces)
        return Hypothesis(
            _restarting(found, traces) if fits else found,
            details.model_dump(),
            tuple(result.diagnoses),
        )


def _choose(result: inference.InferenceResult, steps: int) -> tuple[RewardMachine, bool]:
    """The machine to adopt, and whether it fits: not one that fits only by recording noise.

    Such a machine grows in proportion to the history, while a true one does not grow.
    """
    if result.sketch and len(result.machine) > len(result.sketch) + 2 + steps**0.5 / 20:
        return result.sketch, False
    return result.machine, result.consistent


def _closer(old: RewardMachine, new: RewardMachine, traces: Sequence[Trace]) -> RewardMachine:
    """Of two machines that misfit, the nearer to the rewards; a state costs two wrong ones."""
    rewards = np.concatenate([trace.rewards for trace in traces])

    def cost(machine: RewardMachine) -> float:
        paid = np.concatenate([machine.run(trace.labels) for trace in traces])
        return float(np.abs(paid - rewards).sum() + 2 * len(machine) * np.abs(rewards).max())

    return min(old, new, key=cost)


def _fits(machine: RewardMachine, traces: Sequence[Trace]) -> bool:
    return all(machine.first_misfit(trace) is None for trace in reversed(traces))


def _restarting(machine: RewardMachine, traces: Sequence[Trace]) -> RewardMachine:
    """Prefer to start where a reward leads, if that fits too: few episodes show the start."""
    for state in dict.fromkeys(e.target for e in machine.edges if e.reward > 0 and not e.ends):
        other = RewardMachine(len(machine), machine.edges, state)
        if state != machine.initial and _fits(other, traces):
            return inference.mark_endings(other, traces)
    return machine


JIRP = Method(
    JirpOptions, ModelBasedActor, EagerInferrer, default_steps=5000, default_gamma=PLANNING_GAMMA
)
