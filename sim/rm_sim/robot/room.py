"""The mock robot's gripper, its parcel and the door of the lab."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from std_msgs.msg import Bool, Empty
from std_srvs.srv import Trigger

from rm_learning.ros.graph_node import LATEST, GraphNode
from rm_sim.robot.body import STATIONS, Body, Pose

LAB_RADIUS = 0.7


class Room:
    """The parcel starts on the shelf. The button in the kitchen takes an empty hand.

    Without `has_door`, the lab is always open.
    """

    def __init__(self, node: GraphNode, body: Body, has_door: bool) -> None:
        self._body, self.has_door = body, has_door
        self.parcel, self.is_open = 'shelf', not has_door
        self._holding = node.create_publisher(Bool, 'gripper/holding', LATEST)
        self._door = node.create_publisher(Bool, 'door/is_open', LATEST)
        node.create_subscription(Empty, 'door/button', self._press, 10)
        for name, handle in {
            'gripper/pick': self._pick,
            'gripper/place': self._place,
            'find_parcel': lambda: True,
            'reset_room': self._reset,
        }.items():
            node.create_service(Trigger, name, partial(self._serve, handle))
        self._publish()

    def blocks(self, goal: Pose) -> bool:
        return not self.is_open and math.dist(goal[:2], STATIONS['lab']) < LAB_RADIUS

    def _serve(self, handle: Callable[[], bool], _: Any, response: Any) -> Any:
        response.success, response.message = handle(), self.parcel
        self._publish()
        return response

    def _pick(self) -> bool:
        if there := self.parcel == self._body.station:
            self.parcel = 'gripper'
        return there

    def _place(self) -> bool:
        if self.parcel != 'gripper' or not self._body.station:
            return False
        self.parcel = self._body.station
        return True

    def _press(self, _: Empty) -> None:
        self.is_open |= self._body.station == 'kitchen' and self.parcel != 'gripper'
        self._publish()

    def _reset(self) -> bool:
        """As someone would who tidies up, and carries the robot back."""
        self.parcel, self.is_open = 'shelf', not self.has_door
        self._body.put_on_dock()
        return True

    def _publish(self) -> None:
        self._holding.publish(Bool(data=self.parcel == 'gripper'))
        self._door.publish(Bool(data=self.is_open))
