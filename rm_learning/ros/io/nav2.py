"""Nav2's goals. Without nav2_msgs they go to `goal_pose`, and ours is the first that appears."""

import math
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped
from rclpy.duration import Duration
from rclpy.node import Node

from rm_learning.robot.skills import Actions
from rm_learning.ros.graph_node import resolve
from rm_learning.ros.io.actions import ACTIVE, GoalTracker
from rm_learning.ros.io.channel import ANSWER_SECONDS, SkillResult
from rm_learning.ros.io.motion_record import Leftover

NavigateToPose: Any = None
with suppress(ImportError):
    from nav2_msgs.action import NavigateToPose  # type: ignore[no-redef]

_CLOCK_SKEW = 1.0
_MIX_UP_SECONDS = 0.1


class Nav2Channel(GoalTracker):
    """Nav2 follows one goal at a time, so another client's keeps ours from being sent."""

    server = 'the navigator'

    def __init__(self, node: Node, actions: Actions, wake: Callable[[], None]) -> None:
        super().__init__(node, actions.navigator, NavigateToPose, wake)
        self.names += (resolve(node, actions.goal_pose),)
        self._goals, self._clock = actions.goals, node.get_clock()
        self._poses = node.create_publisher(PoseStamped, actions.goal_pose, 10)
        self._sent, self._latest = 0.0, math.inf
        self._guessing = self._mixed_up = False

    @property
    def problem(self) -> str:
        if not (self._has_server or self._poses.get_subscription_count()):
            return f'no navigator subscribes to {self.names[1]}'
        if not self.can_cancel:
            return f'the action {self.names[0]} is not there, so a goal could not be cancelled'
        if any(key != self.key and goal.status in ACTIVE for key, goal in self.known.items()):
            return "the navigator is following another client's goal"
        return ''

    @property
    def _has_server(self) -> bool:
        return bool(self.client and self.client.server_is_ready())

    def prepare(self, skill: str) -> None:
        super().prepare(skill)
        self._sent, self._latest = self._clock.now().nanoseconds * 1e-9, math.inf
        self._guessing = not self._has_server
        self.begin(None if self._guessing else uuid.uuid4().bytes)

    def send(self) -> None:
        goal = self._goals[self.skill]
        assert goal.at
        pose = PoseStamped()  # No stamp: Humble looks it up again at each replan, until too old.
        pose.header.frame_id = goal.frame
        pose.pose.position.x, pose.pose.position.y = goal.at
        half = math.radians(goal.degrees) / 2
        pose.pose.orientation.z, pose.pose.orientation.w = math.sin(half), math.cos(half)
        if self._guessing:
            self._poses.publish(pose)
        else:
            self.send_goal(NavigateToPose.Goal(pose=pose))

    def leftover(self) -> Leftover:
        return super().leftover().model_copy(update={'goal_sent': self._sent})

    def take_over(self, leftover: Leftover) -> None:
        self._sent, self._latest = leftover.goal_sent, leftover.goal_sent + ANSWER_SECONDS
        self._guessing = not leftover.goal_id
        super().take_over(leftover)

    def was_delivered(self) -> bool:
        return bool(self.key or self._poses.wait_for_all_acked(Duration()))

    def judge(self, result: Any) -> SkillResult:
        code, text = getattr(result, 'error_code', 0), getattr(result, 'error_msg', '')
        reason = f'Nav2 gave error {code} {text}'.strip() if code else ''
        return SkillResult(self.status == GoalStatus.STATUS_SUCCEEDED, reason)

    def poll(self) -> str:
        trouble = super().poll()
        mixed_up, self._mixed_up = self._mixed_up, False
        return 'another client sent a goal at the same moment' if mixed_up else trouble

    def hear(self, goals: dict[bytes, Any]) -> None:
        if self._guessing and self.busy:
            stamps = {key: _seconds(goal.goal_info.stamp) for key, goal in goals.items()}
            for stamp, key in sorted((stamps[key], key) for key in goals.keys() - self.known):
                active = goals[key].status in ACTIVE
                # A latched list may come late, so a goal that ended long before is not ours.
                # After a take-over, one that has ended may be the one before, and needs no stop.
                just_ended = self._latest == math.inf and stamp >= self._sent - _CLOCK_SKEW
                if stamp > self._latest or not (active or just_ended):
                    continue
                if self.key is None:
                    self.key = key
                elif active and stamp - self._sent < _MIX_UP_SECONDS:
                    # Either may be ours, so the one that drives is the one to stop.
                    self.key, self._mixed_up = key, True
        super().hear(goals)


def _seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)
