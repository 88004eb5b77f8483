"""Keeps the traces and the hypothesis, and revises it when the method says so."""

from time import process_time

from rm_learning.experiments.reporting import hypothesis_line
from rm_learning.experiments.snapshot import first_snapshot, task_of
from rm_learning.labeling.protocol import HypothesisMessage, Interface, StateMessage
from rm_learning.machine import Label, json_format
from rm_learning.methods.learner import Follower
from rm_learning.ros.following_node import FollowingNode
from rm_learning.ros.ordering import feed, is_sync_point
from rm_learning.ros.parameters import read_parameters


class InferenceNode(FollowingNode):
    """Publishes the hypothesis at every sync point, changed or not."""

    def __init__(self) -> None:
        super().__init__('inference')
        plan = read_parameters(self)[1]
        self._settings = plan.settings
        self._start = plan.stored or first_snapshot(plan.settings)
        self._follower: Follower | None = None
        self._send = self.output('hypothesis')

    def open(self, interface: Interface) -> None:
        method, options = self._settings.find_method()
        start, task = self._start, task_of(self._settings, interface)
        self._follower = Follower(method, task, options, start.history, start.hypothesis)
        if start.actor is None and start.history.episodes:
            self._revise(self._follower)

    def follow(self, state: StateMessage, label: Label) -> None:
        follower = self._follower
        assert follower
        due = feed(follower, state, label)
        started = process_time()
        if due:
            self._revise(follower)
        if is_sync_point(state, due):
            self._send(
                HypothesisMessage(
                    **state.place(),
                    machine=json_format.to_document(follower.hypothesis.machine),
                    details=dict(follower.hypothesis.details),
                    seconds=process_time() - started,
                )
            )
        if state.terminated or state.truncated:
            follower.close()

    def _revise(self, follower: Follower) -> None:
        before = follower.hypothesis.machine
        follower.adopt(follower.revise())
        if (machine := follower.hypothesis.machine) != before:
            self.get_logger().info(hypothesis_line(follower.history.steps, machine))

    def status(self) -> dict[str, object]:
        hypothesis = (self._follower or self._start).hypothesis
        return {
            'machine states': len(hypothesis.machine),
            'episodes': len(self._start.history.episodes),
            'sample': len(hypothesis.details.get('sample', ())),
        }
