"""A run under way, for `train` and the policy node alike: a learner, its curve and its folder."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from time import monotonic, process_time
from typing import Any

from rm_learning.errors import InputError
from rm_learning.experiments.evaluation import Evaluator, Point
from rm_learning.experiments.run import Run
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.experiments.settings import Settings, resolve
from rm_learning.experiments.snapshot import Snapshot, load_recording, task_of
from rm_learning.files import PathLike
from rm_learning.machine import Trace
from rm_learning.methods.driver import Driver, Observer
from rm_learning.policies.contract import Hypothesis
from rm_learning.robot.protocol import Interface

CHECKPOINT_SECONDS = 2.0


@dataclass(frozen=True)
class Plan:
    """What a run is to do, and where it stands if it is being resumed."""

    settings: Settings
    folder: RunFolder | None
    stored: Snapshot | None = None
    interface: Interface | None = None


def plan_run(given: Mapping[str, Any], out: PathLike | None, resume: bool, claim: bool) -> Plan:
    """Resolve the settings against the folder. Only the process that writes it should `claim`."""
    folder = RunFolder(out) if out else RunFolder.latest(given.get('world')) if resume else None
    if folder is None or not (resume and folder.holds_run()):
        return Plan(resolve(given), folder)
    if claim:
        folder.claim(resume=True)
    with _released_on_error(folder):
        stored, interface = folder.read_settings()
        return Plan(resolve(given, stored), folder, folder.read_snapshot(), interface)


@contextmanager
def _released_on_error(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except BaseException:
        folder.release()
        raise


class Session(Observer):
    """Holds a run's driver, and watches it to keep the curve and the folder."""

    def __init__(
        self,
        plan: Plan,
        interface: Interface,
        start: Snapshot,
        evaluator: Evaluator | None,
    ) -> None:
        if plan.interface and plan.interface.actions != interface.actions:
            raise InputError(
                f'the run has {plan.interface.actions} actions, this world {interface.actions}'
            )
        self.settings = settings = plan.settings.with_length(interface.default_steps)
        self.steps, self._every = settings.steps or 0, settings.eval_every or 1
        self.interface, self.log, self.history = interface, start.log, start.history
        self.folder: RunFolder | None = None
        self.next_checkpoint = math.inf
        self._evaluator = evaluator
        self._clock = process_time()
        method, options = settings.find_method()
        task = task_of(settings, interface)
        self.driver = Driver(
            method, task, options, start.history, start.hypothesis, live=interface.live
        )
        self.driver.observers.append(self)
        if start.actor is None:
            recorded = load_recording(settings.world_model)
            _check_actions(chain(recorded, start.history.episodes), interface.actions)
            self.driver.prime(recorded)
        else:
            self.driver.actor.restore(start.actor, start.hypothesis)
            self.log.resumed_from_step = self.history.steps
            self.log.machine_is_right = self.log.witness = None
            if self.history.steps < self.steps:  # Drop the closing point of an interrupted run.
                self.log.curve = [p for p in self.log.curve if p.step % self._every == 0]

    def store_in(self, folder: RunFolder) -> None:
        """Keep the run in a claimed folder from now on."""
        self.folder = folder
        folder.write_settings(self.settings, self.interface)
        self.checkpoint()

    def adopted(self, before: Hypothesis, seconds: float) -> None:
        self.log.inference_seconds += seconds
        if (machine := self.driver.hypothesis.machine) != before.machine:
            self.log.hypotheses.append((self.history.steps, len(machine)))

    def ended(self) -> None:
        if self.driver.live:  # A robot's episodes cannot be had again.
            self.checkpoint()

    def stepped(self) -> int:
        if self.history.steps % self._every == 0:
            self._add_point()
        if monotonic() >= self.next_checkpoint:
            self.checkpoint()
        return (self.history.steps // self._every + 1) * self._every

    def checkpoint(self) -> None:
        self.log.seconds += (now := process_time()) - self._clock
        self._clock = now
        if self.folder:
            actor = self.driver.actor.save()
            self.folder.write_snapshot(
                Snapshot(self.history, self.driver.hypothesis, self.log, actor)
            )
            self.next_checkpoint = monotonic() + CHECKPOINT_SECONDS

    def finish(self, state: Callable[[Any], Any] | None = None) -> Run:
        """Close the curve, compare the machine with the true one, and write everything."""
        self._add_point()
        hypothesis = self.driver.hypothesis
        if self._evaluator and self.driver.inferrer:
            witness = self._evaluator.world.witness(hypothesis.machine)
            self.log.machine_is_right = witness is None
            self.log.witness = None if witness is None else [sorted(label) for label in witness]
        self.checkpoint()
        snapshot = Snapshot(self.history, hypothesis, self.log)
        path = self.folder.path if self.folder else None
        run = Run(self.settings, self.interface, snapshot, path, state, self.driver.actor)
        if self.folder:
            self.folder.write_results(self.history, run.summary)
        return run

    def _add_point(self) -> None:
        history, curve = self.history, self.log.curve
        elapsed = history.steps - (curve[-1].step if curve else 0)
        if not elapsed:
            return
        newest_first = chain(
            [history.rewards], (trace.rewards for trace in reversed(history.episodes))
        )
        reward = math.fsum(islice(chain.from_iterable(map(reversed, newest_first)), elapsed))
        evaluator = self._evaluator
        scores = evaluator.score(self.driver.actor.policy()) if evaluator else (None, None)
        episodes = len(history.episodes) - self.log.recorded_episodes
        curve.append(
            Point(history.steps, episodes, reward, *scores, len(self.driver.hypothesis.machine))
        )


def _check_actions(traces: Iterable[Trace], actions: int) -> None:
    for trace in traces:
        if not 0 <= min(trace.actions) <= max(trace.actions) < actions:
            raise InputError(f'{trace.source}: its actions are not among these 0 to {actions - 1}')
