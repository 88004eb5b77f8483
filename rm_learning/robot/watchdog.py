"""Whether the nodes that a moving robot depends on are alive and well."""

import math

from rm_learning.robot.protocol import HealthMessage

_WATCHED = ('labeler', 'policy')


class Watchdog:
    """Times are those of a steady clock. ROS's own notice of a dead node takes far too long."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._heard: dict[str, tuple[HealthMessage, float]] = {}
        self._clash = -math.inf

    def hear(self, health: HealthMessage, now: float) -> None:
        if health.node in _WATCHED:
            if any(other.run != health.run for other, _ in self._heard.values()):
                self._clash = now
            self._heard[health.node] = health, now

    @property
    def labeler(self) -> HealthMessage | None:
        """The labeler's last word, which says where the run has got to."""
        return self._heard['labeler'][0] if 'labeler' in self._heard else None

    def problem(self, now: float) -> str:
        if now - self._clash < self._patience:
            return 'nodes of two runs share this namespace'
        for node in _WATCHED:
            if node not in self._heard:
                return f'waiting for the {node} node'
            health, time = self._heard[node]
            if now - time > self._patience:
                return f'the {node} node has been silent for {now - time:.1f} s'
            if health.problem:
                return health.problem
        return ''
