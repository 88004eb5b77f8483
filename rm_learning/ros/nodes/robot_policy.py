"""The policy node of a robot: it acts on the latest hypothesis, and does not wait for the next."""

import os
import threading
from copy import deepcopy

from rm_learning.errors import InputError
from rm_learning.experiments.environments import make_env
from rm_learning.experiments.evaluation import Evaluator
from rm_learning.machine import Label
from rm_learning.methods.feeding import feed, put_away
from rm_learning.methods.simulation import Env
from rm_learning.policies.contract import Hypothesis, Saved
from rm_learning.robot.ordering import WINDOW
from rm_learning.robot.protocol import HealthMessage, Interface, StateMessage
from rm_learning.ros.graph_node import HEARTBEAT_SECONDS
from rm_learning.ros.nodes.policy import PolicyNode


class TwinEvaluator(Evaluator):
    """Scores on a solved world whose `observations[n]` is what the robot would observe."""

    def __init__(self, env: Env, gamma: float) -> None:
        super().__init__(env, gamma)
        self._observations = env.get_wrapper_attr('observations')


class RobotPolicyNode(PolicyNode):
    """An episode that has ended stays open until the next begins, so it can still be discarded.

    A thread sends the heartbeat, so compiling or saving does not look like death.
    """

    def __init__(self) -> None:
        super().__init__()
        self._state: StateMessage | None = None
        self._answered: int | None = None
        self._acting = False
        self._before: tuple[Saved, Hypothesis] | None = None
        self._discarded_at = 0
        self._send_health = self.output('health')
        self._closing = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _beat(self) -> None:
        while not self._closing.wait(HEARTBEAT_SECONDS):
            if state := self._state:
                problem = 'waiting for the inference node' * (self._answered is None)
                self._send_health(HealthMessage(**state.place(), node='policy', problem=problem))

    def evaluator(self, interface: Interface) -> Evaluator | None:
        settings, before = self._plan.settings, self._plan.interface
        if before and before.action_names != interface.action_names:
            raise InputError(
                f'cannot resume: the run has the actions {", ".join(before.action_names)}, '
                f'the detector file {", ".join(interface.action_names)}'
            )
        if not settings.world:
            return None
        env = make_env(settings.world)
        if getattr(env.unwrapped, 'action_names', None) != interface.action_names:
            raise InputError(f'{settings.world} has other actions than this robot: unset `world`')
        return TwinEvaluator(env, settings.gamma)

    def ready(self) -> bool:
        """Only an inference node so far behind that it would lose steps holds the robot up."""
        return not self._state or self._state.sequence - (self._answered or 0) < WINDOW // 2

    def follow(self, state: StateMessage, label: Label) -> None:
        session = self.session
        self._state, self._acting = state, False
        if state.kind == 'start':
            put_away(session.learner)
            self._before = deepcopy(session.learner.actor.save()), session.learner.hypothesis
        elif state.kind == 'discard' and self._before:
            session.rewind(*self._before)
            self._before, self._discarded_at = None, state.sequence
        feed(session.learner, state, label)
        self._take_answer()
        if state.kind == 'step':
            session.tick()
        over = state.kind in ('end', 'discard') or state.terminated or state.truncated
        if over:
            self._save()
        if self._stopping or session.history.steps >= session.steps:
            self._answer(state, None)
        elif not over:
            self._acting = True
            machine = session.learner.hypothesis.machine
            self._machine_state = machine.state_after(session.history.labels)
            self._answer(state, session.learner.act())

    def _take_answer(self) -> None:
        """Adopt what accounts for steps already seen, but never between an action and its step."""
        if not (state := self._state):
            return
        for run, sequence in sorted(self._answers):
            if run == state.run and sequence <= state.sequence:
                self._answered = sequence
                if not self._acting:
                    answer = self._answers.pop((run, sequence))
                    if sequence >= self._discarded_at:
                        self.session.adopt(*answer)
        self.done = state.kind == 'finish' and self._answered == state.sequence

    def _save(self) -> None:
        """Checkpoint, and see that the new file's name outlasts a loss of power too."""
        self.session.checkpoint()
        assert self.session.folder
        folder = os.open(self.session.folder.path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def finish(self, state: StateMessage) -> None:
        self._state, self._acting = state, False
        self._take_answer()

    def request_stop(self) -> None:
        super().request_stop()
        if self._state:
            self._answer(self._state, None)

    def close(self) -> None:
        self._closing.set()
        self._heart.join()
        try:
            if self._session and self._orderly:
                put_away(self.session.learner)
                self.write_results()
        finally:
            super().close()

    @property
    def _orderly(self) -> bool:
        """After an error the learner may be half way through a step: keep the last checkpoint."""
        return self.done or self._stopping
