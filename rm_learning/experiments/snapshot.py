"""Where a run stands: what a checkpoint holds, and what a new run starts from."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from rm_learning.errors import InputError
from rm_learning.experiments.environments import make_env
from rm_learning.experiments.evaluation import Point
from rm_learning.experiments.settings import Settings
from rm_learning.labeling.run_files import load_marked
from rm_learning.machine import RewardMachine, Trace
from rm_learning.methods.registry import find_method
from rm_learning.policies.contract import Hypothesis, Saved, Task
from rm_learning.policies.history import History
from rm_learning.robot.protocol import Interface


class Log(BaseModel):
    """What has happened in a run, beyond its experience."""

    curve: list[Point] = []
    hypotheses: list[tuple[int, int]] = []
    seconds: float = 0.0
    inference_seconds: float = 0.0
    recorded_episodes: int = 0
    resumed_from_step: int | None = None
    machine_is_right: bool | None = None
    witness: list[list[str]] | None = None
    settled: bool = False
    learnt: bool | None = None
    ending: str = ''


class Place(NamedTuple):
    """How far a history had come.

    `under_way` counts the observations of its unfinished episode. `kept` counts the steps in its
    traces, which unlike `steps` include recorded experience and leave out discarded episodes.
    """

    steps: int = 0
    episodes: int = 0
    under_way: int = 0
    kept: int = 0

    @classmethod
    def of(cls, history: History) -> 'Place':
        kept = sum(map(len, history.episodes)) + len(history.labels)
        return cls(history.steps, len(history.episodes), len(history.observations), kept)

    def within(self, traces: Sequence[Trace]) -> History | None:
        """The history at this place, if `traces` lead through it."""
        history = History(traces[: self.episodes], self.steps)
        for trace in traces[self.episodes : self.episodes + bool(self.under_way)]:
            history.reopen(trace, self.under_way - 1)
        return history if Place.of(history) == self else None


class Cache(NamedTuple):
    """A learner as it was saved at `place`.

    It serves only code of the same `layout`. It has none if it is all there is of the policy.
    """

    layout: str | None
    place: Place
    hypothesis: Hypothesis
    actor: Saved
    log: Log


@dataclass
class Snapshot:
    """A run at one step. Its `cache` may be of an earlier one."""

    history: History
    hypothesis: Hypothesis
    log: Log = field(default_factory=Log)
    cache: Cache | None = None


def first_snapshot(settings: Settings, machine: RewardMachine | None = None) -> Snapshot:
    """A run before its first step, with the machine and experience that it was given."""
    if machine is None and settings.machine:
        machine = RewardMachine.load(settings.machine)
    if machine is None and find_method(settings.method).needs_machine:
        if settings.world:
            machine = getattr(make_env(settings.world).unwrapped, 'machine', None)
        if not isinstance(machine, RewardMachine):
            raise InputError(f'{settings.method} needs the true machine: give it as `machine`')
    experience = load_recording(settings.experience)
    return Snapshot(
        History(experience),
        Hypothesis(machine or RewardMachine()),
        Log(recorded_episodes=len(experience)),
    )


def load_recording(path: str | None) -> list[Trace]:
    """The episodes of a run folder, a trace file or a recorded bag; they must hold the moves."""
    if not path:
        return []
    from rm_learning import labeling

    if labeling.is_bag(Path(path)):
        labelled = labeling.label_bags([Path(path)], None)
        for problem in labelled.problems:
            warnings.warn(problem, stacklevel=2)
        traces = list(labelled.traces)
    else:
        traces = load_marked(path)
    traces = list(map(_paid, traces))
    for trace in traces:
        if trace.labels and not (trace.actions and trace.observations and trace.rewards):
            raise InputError(
                f'{trace.source or path}: a warm start needs observations, actions and rewards, '
                'as runs record them, or "success" in place of the rewards'
            )
    return [trace for trace in traces if trace.labels]


def _paid(trace: Trace) -> Trace:
    """An episode with only a verdict is paid 1 at its end if it succeeded, and else nothing."""
    if trace.rewards or trace.success is None or not trace.labels:
        return trace
    return replace(trace, rewards=(*[0.0] * (len(trace) - 1), float(trace.success)))


def task_of(settings: Settings, interface: Interface) -> Task:
    """What the learner is told."""
    return Task(
        interface.actions,
        settings.discount(interface.default_gamma),
        settings.seed,
        interface.features,
        settings.forbidden,
        interface.blocks,
        interface.box,
    )
