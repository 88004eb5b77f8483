"""Whether the nodes that a moving robot depends on are alive and well."""

from time import monotonic
from typing import Any

from std_msgs.msg import String

from rm_learning.errors import InputError
from rm_learning.robot.protocol import HealthMessage, decode
from rm_learning.ros.graph_node import GraphNode
from rm_learning.ros.io.taps import Tap

_WATCHED = ('labeler', 'policy')


class Watchdog:
    """Reads `health` by the steady clock. ROS's own notice of a dead node takes far too long."""

    def __init__(self, node: GraphNode, patience: float) -> None:
        self._drop, self._patience = node.drop, patience
        self._tap = Tap(node, String, 'health')
        self._heard: dict[str, tuple[HealthMessage, float]] = {}
        self._now, self._clash = 0.0, -patience

    def poll(self) -> None:
        self._now = monotonic()
        for text, _ in self._tap.drain():
            try:
                health = decode(HealthMessage, text.data)
            except InputError as error:
                self._drop(f'health: {error}')
                continue
            if health.node in _WATCHED:
                if any(other.run != health.run for other, _ in self._heard.values()):
                    self._clash = self._now
                self._heard[health.node] = health, self._now

    @property
    def place(self) -> dict[str, Any]:
        """Where the labeler has got to, if it has been heard."""
        return self._heard['labeler'][0].place() if 'labeler' in self._heard else {}

    @property
    def run(self) -> str:
        return str(self.place.get('run', ''))

    @property
    def problem(self) -> str:
        if self._now - self._clash < self._patience:
            return 'nodes of two runs share this namespace'
        for node in _WATCHED:
            if node not in self._heard:
                return f'waiting for the {node} node'
            health, time = self._heard[node]
            if self._now - time > self._patience:
                return f'the {node} node has been silent for {self._now - time:.1f} s'
            if health.problem:
                return health.problem
        return ''
