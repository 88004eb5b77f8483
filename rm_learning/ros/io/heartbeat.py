"""The heartbeat of whichever node chooses a robot's actions."""

import threading
from collections.abc import Callable

from rm_learning.robot.protocol import HealthMessage, StateMessage
from rm_learning.ros.graph_node import HEARTBEAT_SECONDS, GraphNode


class Heartbeat:
    """Beats in a thread from the first `state` on, so that a busy node does not look dead."""

    def __init__(self, node: GraphNode, problem: Callable[[], str] = lambda: '') -> None:
        self.state: StateMessage | None = None
        self._send, self._problem = node.output('health'), problem
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _beat(self) -> None:
        while not self._closing.wait(HEARTBEAT_SECONDS):
            if state := self.state:
                self._send(HealthMessage(**state.place(), node='policy', problem=self._problem()))
