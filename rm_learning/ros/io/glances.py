"""Tell the live page how a node is doing. While no page listens, no timer runs."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from rm_learning.machine import Label, RewardMachine
from rm_learning.machine.formats.json_format import to_json
from rm_learning.robot.glance import BEAT_SECONDS, EpisodeGlance, Follower, Glance
from rm_learning.ros.graph_node import LATEST, GraphNode

GLANCES = QoSProfile(depth=16, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Nothing is sent again, so no listener can hold a node up."""

_LOOK_SECONDS = 0.05
_SIMULATION_LOOK_SECONDS = 0.1  # There every look has news, and takes time from the steps.


class Glances:
    """Publishes what `describe` returns when it changes, and now and then if it does not."""

    def __init__(self, node: GraphNode, describe: Callable[[], Glance]) -> None:
        self._node, self._describe = node, describe
        self._publisher = node.create_publisher(String, 'glance', GLANCES)
        self._timer: Any = None
        self._machines: Any = None
        self._machine: RewardMachine | None = None
        self._follower = Follower()
        self._sent, self._next_beat = '', 0.0
        node.each_second.append(self._check_listeners)

    @property
    def watched(self) -> bool:
        return self._timer is not None

    def episode(self, labels: Sequence[Label], machine: RewardMachine | None) -> EpisodeGlance:
        """For `describe`. It also publishes the machine, if that is new."""
        if machine is not None and machine is not self._machine and machine != self._machine:
            self._machines = self._machines or self._node.create_publisher(
                String, 'machine', LATEST
            )
            self._machines.publish(String(data=to_json(machine)))
        self._machine = machine
        return self._follower.glance(labels, machine)

    def _check_listeners(self) -> None:
        listening = self._publisher.get_subscription_count()
        if listening and not self._timer:
            simulated = self._node.graph_kind == 'simulation'
            seconds = _SIMULATION_LOOK_SECONDS if simulated else _LOOK_SECONDS
            self._timer = self._node.every(seconds, self._send)
        elif self._timer and not listening:
            self._node.destroy_timer(self._timer)
            self._timer = None

    def _send(self) -> None:
        glance = self._describe()
        glance.node, glance.run = self._node.role, self._node.run
        text = glance.model_dump_json()
        if text != self._sent or monotonic() >= self._next_beat:
            self._sent, self._next_beat = text, monotonic() + BEAT_SECONDS
            self._publisher.publish(String(data=text))
