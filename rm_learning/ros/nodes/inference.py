"""Keeps the traces and the hypothesis, and revises it when the method says so."""

from rm_learning import inference
from rm_learning.errors import InputError, suggest
from rm_learning.experiments.reporting import hypothesis_line
from rm_learning.experiments.resuming import Resumption
from rm_learning.experiments.snapshot import first_snapshot, task_of
from rm_learning.inference.dispatch import METHODS
from rm_learning.inference.verdicts.agreement import has_only_verdicts, wrong_verdicts
from rm_learning.machine import Step, Trace
from rm_learning.machine.formats import json_format
from rm_learning.methods.driver import Driver, Observer
from rm_learning.policies.contract import Hypothesis
from rm_learning.policies.history import History
from rm_learning.robot.ordering import is_sync_point
from rm_learning.robot.protocol import HypothesisMessage, Interface, StateMessage
from rm_learning.ros.nodes.following import FollowingNode
from rm_learning.ros.parameters import read_parameters


class InferenceNode(FollowingNode, Observer):
    """Publishes the hypothesis at every sync point, changed or not."""

    def __init__(self) -> None:
        super().__init__('inference')
        graph, plan = read_parameters(self)
        self._settings, self._replaying = plan.settings, graph.graph == 'replay'
        if self._replaying and (method := plan.settings.method) not in METHODS:
            raise InputError(f'a replay cannot infer by {method!r}; {suggest(method, METHODS)}')
        self._start = plan.stored or first_snapshot(plan.settings)
        self._interface = Interface(actions=1)
        self._driver: Driver | None = None
        self._seconds = 0.0
        self._stopping = False
        self._send = self.output('hypothesis')

    def open(self, interface: Interface) -> None:
        self._interface = interface
        if interface.action_names:
            self._rehearse()
        self._driver = Resumption(self._settings, interface, self._start, acts=False).catch_up()
        self._driver.observers.append(self)

    def _rehearse(self) -> None:
        """Infer from a toy sample, so that kernels compile before the robot can be enabled."""
        words = {'ab': (0, 1), 'b': (0,), 'ba': (0, 0), 'aab': (0, 0, 1)}
        toy = History(Trace.of(word, rewards) for word, rewards in words.items())
        method, options = self._settings.find_method()
        task = task_of(self._settings, self._interface)
        Driver(method, task, options, toy, Hypothesis(), acts=False).revise()

    def follow(self, state: StateMessage, step: Step) -> None:
        driver = self._driver
        assert driver
        self._seconds, discards = 0.0, driver.discards
        if due := driver.follow(state.kind, step):
            driver.revise()
        if is_sync_point(state, due) or driver.discards > discards:
            self._answer(state, driver.hypothesis)
        driver.settle()

    def adopted(self, before: Hypothesis, seconds: float) -> None:
        assert self._driver
        self._seconds = seconds
        if (machine := self._driver.hypothesis.machine) != before.machine:
            self.get_logger().info(hypothesis_line(self._driver.history.steps, machine))

    def finish(self, state: StateMessage) -> None:
        """In a live run, the last answer says that every step has been accounted for."""
        if self._driver and self._interface.live:
            hypothesis, self._seconds = self._driver.hypothesis, 0.0
            if self._replaying:
                self._answer(state, *self._conclude(self._driver))
            else:
                self._answer(state, hypothesis)
        super().finish(state)

    def _conclude(self, driver: Driver) -> tuple[Hypothesis, int]:
        """Nothing waits on a replay's last machine, so search as `rm-learning infer` does."""
        traces = list(map(self._interface.trim, driver.history.traces()))
        machine, method = driver.hypothesis.machine, self._settings.method
        judged = has_only_verdicts(traces)
        if traces and not self._stopping:
            result = inference.infer(traces, method=method, seed=self._settings.seed)
            machine, judged = result.machine, result.from_verdicts
            for diagnosis in result.diagnoses:
                self.get_logger().warning(diagnosis)
            for question in result.open_questions[:3]:
                self.get_logger().info(f'left open: {question}')
        if judged:
            return Hypothesis(machine), len(wrong_verdicts(machine, traces))
        predictions = (zip(machine.run(t.labels), t.rewards, strict=False) for t in traces)
        misfits = sum(ours != paid for pairs in predictions for ours, paid in pairs)
        return Hypothesis(machine), misfits

    def _answer(self, state: StateMessage, hypothesis: Hypothesis, misfits: int = 0) -> None:
        self._send(
            HypothesisMessage(
                **state.place(),
                machine=json_format.to_document(hypothesis.machine),
                details=dict(hypothesis.details),
                diagnoses=list(hypothesis.diagnoses),
                error_rates=dict(hypothesis.error_rates),
                obstacle=hypothesis.obstacle,
                misfits=misfits,
                seconds=self._seconds,
            )
        )

    def request_stop(self) -> None:
        self._stopping = True

    def status(self) -> dict[str, object]:
        now = self._driver or self._start
        return {
            'machine states': len(now.hypothesis.machine),
            'episodes': len(now.history.episodes),
        }
