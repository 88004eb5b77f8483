"""The policy node of a robot: it acts on the latest hypothesis, and does not wait for the next."""

from rm_learning.errors import InputError
from rm_learning.experiments.demonstrations import require_same_skills
from rm_learning.experiments.environments import make_env
from rm_learning.experiments.evaluation import Evaluator
from rm_learning.machine import Step
from rm_learning.methods.simulation import Env
from rm_learning.robot.ordering import WINDOW
from rm_learning.robot.protocol import Interface, StateMessage
from rm_learning.ros.io.heartbeat import Heartbeat
from rm_learning.ros.nodes.policy import PolicyNode


class TwinEvaluator(Evaluator):
    """Scores on a solved world whose `observations[n]` is what the robot would observe."""

    def __init__(self, env: Env, gamma: float) -> None:
        super().__init__(env, gamma)
        self._observations = env.get_wrapper_attr('observations')


class RobotPolicyNode(PolicyNode):
    """An episode that has ended stays open until the next begins, so it can still be discarded."""

    def __init__(self) -> None:
        super().__init__()
        self._state: StateMessage | None = None
        self._answered: int | None = None
        self._acting = self._finished = False
        self._discarded_at = 0
        self._heartbeat = Heartbeat(
            self, lambda: 'waiting for the inference node' * (self._answered is None)
        )

    def evaluator(self, interface: Interface) -> Evaluator | None:
        settings, before = self._plan.settings, self._plan.interface
        if before and before.action_names != interface.action_names:
            raise InputError(
                f'cannot resume: the run has the actions {", ".join(before.action_names)}, '
                f'the detector file {", ".join(interface.action_names)}'
            )
        for source in () if before else (settings.experience, settings.world_model):
            require_same_skills(source, interface.action_names)
        if not settings.world:
            return None
        env = make_env(settings.world)
        if getattr(env.unwrapped, 'action_names', None) != interface.action_names:
            raise InputError(f'{settings.world} has other actions than this robot: unset `world`')
        return TwinEvaluator(env, settings.discount(interface.default_gamma))

    def ready(self) -> bool:
        """Only an inference node so far behind that it would lose steps holds the robot up."""
        return not self._state or self._state.sequence - (self._answered or 0) < WINDOW // 2

    def follow(self, state: StateMessage, step: Step) -> None:
        driver = self.session.driver
        self._state, self._acting, discards = state, False, driver.discards
        self._heartbeat.state = state
        driver.follow(state.kind, step)
        if driver.discards > discards:
            self._discarded_at = state.sequence
        self._take_answer()
        driver.settle()
        if self._stopping or driver.history.steps >= self.session.steps:
            self._answer(state, None)
        elif driver.running:
            self._acting = True
            self._answer(state, driver.act())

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
                        self.session.driver.adopt(*answer)
        self.done = self._finished and self._answered == state.sequence

    def finish(self, state: StateMessage) -> None:
        self._state, self._acting, self._finished = state, False, True
        self._take_answer()

    def request_stop(self) -> None:
        super().request_stop()
        if self._state:
            self._answer(self._state, None)

    def close(self) -> None:
        self._heartbeat.close()
        try:
            if self._session and self._orderly:
                self.session.driver.close()
                self.write_results()
        finally:
            super().close()

    @property
    def _orderly(self) -> bool:
        """After an error the learner may be half way through a step: keep the last checkpoint."""
        return self.done or self._stopping
