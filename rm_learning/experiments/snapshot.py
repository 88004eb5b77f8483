"""Where a run stands: what a checkpoint holds, and what a new run starts from."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from rm_learning.errors import InputError
from rm_learning.experiments.environments import make_env
from rm_learning.experiments.evaluation import Point
from rm_learning.experiments.settings import Settings
from rm_learning.machine import RewardMachine, Trace, load_traces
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


@dataclass
class Snapshot:
    """A run at one step. `actor` is the saved actor; a run that has not begun has none."""

    history: History
    hypothesis: Hypothesis
    log: Log = field(default_factory=Log)
    actor: Saved | None = None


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
        traces = load_traces(path)
    for trace in traces:
        if trace.labels and not (trace.actions and trace.observations and trace.rewards):
            raise InputError(
                f'{trace.source or path}: a warm start needs observations, actions and rewards, '
                'as runs record them'
            )
    return [trace for trace in traces if trace.labels]


def task_of(settings: Settings, interface: Interface) -> Task:
    """What the learner is told."""
    return Task(interface.actions, settings.gamma, settings.seed, interface.features)
