"""A node that takes the policy's place on a robot, and learns nothing."""

from collections.abc import Callable
from typing import Any

from std_srvs.srv import Trigger

from rm_learning.robot.protocol import ActionMessage, StateMessage
from rm_learning.ros.graphs import SERVICES
from rm_learning.ros.io.heartbeat import Heartbeat
from rm_learning.ros.nodes.following import FollowingNode
from rm_learning.ros.parameters import read_parameters


class PilotNode(FollowingNode):
    """A subclass sets `state` as it follows, and answers it with `act` or `judge`."""

    def __init__(self) -> None:
        super().__init__('policy')
        self.graph, plan = read_parameters(self)
        self.settings = plan.settings
        self._send = self.output('action')
        self._actuator = {s: self.create_client(Trigger, f'actuator/{s}') for s in SERVICES}
        self._heartbeat = Heartbeat(self)

    @property
    def state(self) -> StateMessage | None:
        return self._heartbeat.state

    @state.setter
    def state(self, state: StateMessage) -> None:
        self._heartbeat.state = state

    def act(self, action: int) -> None:
        self._answer(action=action)

    def judge(self, success: bool) -> None:
        """End the episode here."""
        self._answer(action=None, success=success)

    def ask_actuator(self, service: str, then: Callable[[bool, str], None]) -> None:
        if not self._actuator[service].service_is_ready():
            then(False, 'waiting for the actuator node')
            return
        call = self._actuator[service].call_async(Trigger.Request())
        call.add_done_callback(lambda done: then(done.result().success, done.result().message))

    def request_stop(self) -> None:
        self._answer(action=None)

    def close(self) -> None:
        self._heartbeat.close()
        super().close()

    def _answer(self, **fields: Any) -> None:
        if self.state:
            self._send(ActionMessage(**self.state.place(), **fields))
