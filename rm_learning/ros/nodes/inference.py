"""Keeps the traces and the hypothesis, and revises it when the method says so."""

from time import process_time

from rm_learning import inference
from rm_learning.errors import InputError, suggest
from rm_learning.experiments.reporting import hypothesis_line
from rm_learning.experiments.snapshot import first_snapshot, task_of
from rm_learning.inference.dispatch import METHODS
from rm_learning.machine import Label, Trace
from rm_learning.machine.formats import json_format
from rm_learning.methods.feeding import feed, put_away
from rm_learning.methods.learner import Follower
from rm_learning.policies.contract import Hypothesis
from rm_learning.policies.history import History
from rm_learning.robot.ordering import is_sync_point
from rm_learning.robot.protocol import HypothesisMessage, Interface, StateMessage
from rm_learning.ros.nodes.following import FollowingNode
from rm_learning.ros.parameters import read_parameters


class InferenceNode(FollowingNode):
    """Publishes the hypothesis at every sync point, changed or not."""

    def __init__(self) -> None:
        super().__init__('inference')
        graph, plan = read_parameters(self)
        self._settings, self._replaying = plan.settings, graph.graph == 'replay'
        if self._replaying and (method := plan.settings.method) not in METHODS:
            raise InputError(f'a replay cannot infer by {method!r}; {suggest(method, METHODS)}')
        self._start = plan.stored or first_snapshot(plan.settings)
        self._before = self._start.hypothesis
        self._interface = Interface(actions=1)
        self._follower: Follower | None = None
        self._stopping = False
        self._send = self.output('hypothesis')

    def open(self, interface: Interface) -> None:
        self._interface = interface
        if interface.action_names:
            self._rehearse()
        self._follower = self._follow_from(self._start.hypothesis)
        if self._start.actor is None and self._start.history.episodes:
            self._revise(self._follower)

    def _rehearse(self) -> None:
        """Infer from a toy sample, so that kernels compile before the robot can be enabled."""
        words = {'ab': (0, 1), 'b': (0,), 'ba': (0, 0), 'aab': (0, 0, 1)}
        toy = History(Trace.of(word, rewards) for word, rewards in words.items())
        self._follow_from(Hypothesis(), toy).revise()

    def _follow_from(self, hypothesis: Hypothesis, history: History | None = None) -> Follower:
        method, options = self._settings.find_method()
        task = task_of(self._settings, self._interface)
        return Follower(method, task, options, history or self._start.history, hypothesis)

    def follow(self, state: StateMessage, label: Label) -> None:
        follower, live = self._follower, self._interface.live
        assert follower
        if live and state.kind == 'start':
            put_away(follower)
            self._before = follower.hypothesis
        elif state.kind == 'discard':
            follower.history.clear()
            follower = self._follower = self._follow_from(self._before)
        due = feed(follower, state, label)
        started = process_time()
        if due:
            self._revise(follower)
        if is_sync_point(state, due) or state.kind == 'discard':
            self._answer(state, follower.hypothesis, process_time() - started)
        if (state.terminated or state.truncated) and not live:
            follower.close()

    def finish(self, state: StateMessage) -> None:
        """In a live run, the last answer says that every step has been accounted for."""
        if self._follower and self._interface.live:
            hypothesis = self._follower.hypothesis
            self._answer(state, self._conclude(hypothesis) if self._replaying else hypothesis)
        super().finish(state)

    def _conclude(self, hypothesis: Hypothesis) -> Hypothesis:
        """Nothing waits on a replay's last machine, so search as `rm-learning infer` does."""
        traces = list(map(self._interface.trim, self._start.history.traces()))
        machine, method = hypothesis.machine, self._settings.method
        if traces and not self._stopping:
            result = inference.infer(traces, method=method, seed=self._settings.seed)
            machine = result.machine
            for diagnosis in result.diagnoses:
                self.get_logger().warning(diagnosis)
        predictions = (zip(machine.run(t.labels), t.rewards, strict=False) for t in traces)
        misfits = sum(ours != paid for pairs in predictions for ours, paid in pairs)
        return Hypothesis(machine, {'misfits': misfits})

    def _answer(self, state: StateMessage, hypothesis: Hypothesis, seconds: float = 0.0) -> None:
        self._send(
            HypothesisMessage(
                **state.place(),
                machine=json_format.to_document(hypothesis.machine),
                details=dict(hypothesis.details),
                seconds=seconds,
            )
        )

    def _revise(self, follower: Follower) -> None:
        before = follower.hypothesis.machine
        follower.adopt(follower.revise())
        if (machine := follower.hypothesis.machine) != before:
            self.get_logger().info(hypothesis_line(follower.history.steps, machine))

    def request_stop(self) -> None:
        self._stopping = True

    def status(self) -> dict[str, object]:
        hypothesis = (self._follower or self._start).hypothesis
        return {
            'machine states': len(hypothesis.machine),
            'episodes': len(self._start.history.episodes),
            'sample': len(hypothesis.details.get('sample', ())),
        }
