"""Nav2 goals, sent on `goal_pose` and followed through the action's status and cancel interfaces.

That route needs no nav2_msgs, but returns no goal id: ours is the first that appears afterwards.
"""

import math
from collections.abc import Callable, Generator
from time import monotonic
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from rclpy.duration import Duration
from rclpy.node import Node

from rm_learning.robot.skills import Actions, Goal
from rm_learning.ros.graph_node import resolve
from rm_learning.ros.io.taps import Tap

UNCONFIRMED = 'the navigator has not confirmed that the goal is cancelled'

_ANSWER_SECONDS = 5.0
_ACTIVE = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)
_RETRY_SECONDS, _PENDING_SECONDS = 0.25, 2.0
_DENIALS = 6
_NO_GOAL = b'rm_learning ping'  # 16 bytes, like any goal id. All zeros would mean every goal.
_CLOCK_SKEW = 1.0


class Navigator:
    """Has at most one goal, and never cancels or replaces another client's.

    Call `poll` on every tick; it returns the cause if the goal has gone wrong in a way that should
    stop the robot. `halted` is called once a goal that this one cancelled has ended.
    """

    def __init__(
        self, node: Node, actions: Actions, patience: float, halted: Callable[[], None]
    ) -> None:
        self._node, self._timeout, self._halted = node, actions.timeout, halted
        self._patience = max(patience, _ANSWER_SECONDS)
        self.topics = resolve(node, actions.goal_pose), resolve(node, actions.navigator)
        action = f'{self.topics[1]}/_action'
        self._goals = node.create_publisher(PoseStamped, actions.goal_pose, 10)
        self._statuses = Tap(node, GoalStatusArray, f'{action}/status', latched=True)
        self._canceller = node.create_client(CancelGoal, f'{action}/cancel_goal')
        self._known: dict[bytes, Any] = {}
        self._ours: bytes | None = None
        self._status: int | None = GoalStatus.STATUS_SUCCEEDED  # None until the goal shows up
        self._sent = self._stamp = 0.0
        self._asked, self._denials = (b'', 0.0), 0
        self._cancelled: float | None = None
        self._call: Any = None

    @property
    def busy(self) -> bool:
        """Whether our goal may be moving the robot."""
        return self._status is None or self._status in _ACTIVE

    @property
    def problem(self) -> str:
        """Why no goal should be sent now."""
        if not self._goals.get_subscription_count():
            return f'no navigator subscribes to {self.topics[0]}'
        if not self._canceller.service_is_ready():
            return f'the action {self.topics[1]} is not there, so a goal could not be cancelled'
        if any(key != self._ours and goal.status in _ACTIVE for key, goal in self._known.items()):
            return "the navigator is following another client's goal"
        return ''

    def reach(self, goal: Goal, clock: Callable[[], float]) -> Generator[None, None, bool]:
        """Drive to `goal`, and return whether that succeeded. After a pause it is sent again."""
        deadline = clock() + self._timeout
        while True:
            while self.busy:
                yield
            self._send(goal)
            while self.busy:
                if clock() > deadline:
                    self.cancel()
                yield
            succeeded = self._status == GoalStatus.STATUS_SUCCEEDED
            if succeeded or self._cancelled is None or clock() > deadline:
                return bool(succeeded)

    def cancel(self) -> None:
        """Cancel our goal: now, or as soon as its id is known."""
        if self.busy and self._cancelled is None:
            self._cancelled = monotonic()
            self._ask_to_cancel()

    def poll(self) -> str:
        was_busy = self.busy
        for statuses, _ in self._statuses.drain():
            self._take({bytes(goal.goal_info.goal_id.uuid): goal for goal in statuses.status_list})
        if self.busy and self._denials >= _DENIALS:
            self._known.pop(self._ours or b'', None)
            self._status = GoalStatus.STATUS_UNKNOWN
        if self.busy:
            return self._follow()
        return self._conclude() if was_busy else ''

    def _follow(self) -> str:
        if self._cancelled is not None:
            self._ask_to_cancel()
        if self._status is None and monotonic() - self._sent > self._patience:
            return 'the navigator did not accept the goal; is it active, and is the frame right?'
        if self._cancelled is not None and monotonic() - self._cancelled > self._patience:
            return UNCONFIRMED
        return ''

    def _conclude(self) -> str:
        if self._status == GoalStatus.STATUS_UNKNOWN:
            return 'the navigator knows nothing of the goal'
        if self._cancelled is not None:
            self._halted()
        elif self._status == GoalStatus.STATUS_CANCELED:
            return 'another client cancelled the goal'
        return ''

    def _take(self, goals: dict[bytes, Any]) -> None:
        if self._status is None:
            # A latched list may come late, so a goal that ended before ours was sent is not ours.
            new = [
                (stamp, key)
                for key, goal in goals.items()
                if key not in self._known
                and (
                    (stamp := _seconds(goal.goal_info.stamp)) >= self._stamp - _CLOCK_SKEW
                    or goal.status in _ACTIVE
                )
            ]
            self._ours = min(new)[1] if new else None
        self._known = goals
        if self._ours and self.busy:
            ours = goals.get(self._ours)
            self._status = ours.status if ours else GoalStatus.STATUS_UNKNOWN

    def _send(self, goal: Goal) -> None:
        assert goal.at
        message = PoseStamped()
        message.header.frame_id = goal.frame
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.pose.position.x, message.pose.position.y = goal.at
        half = math.radians(goal.degrees) / 2
        message.pose.orientation.z, message.pose.orientation.w = math.sin(half), math.cos(half)
        self._ours = self._status = self._cancelled = self._call = None
        self._asked, self._denials = (b'', 0.0), 0
        self._sent, self._stamp = monotonic(), _seconds(message.header.stamp)
        self._goals.publish(message)

    def _ask_to_cancel(self) -> None:
        """Ask until the goal ends, or the navigator keeps denying that there is one.

        A stalled navigator may take a goal up long after it was sent. So while ours has not shown
        up, a made-up id, which cancels nothing, finds out whether the navigator is awake.
        """
        key, pending = self._ours or _NO_GOAL, self._call and not self._call.done()
        wait = _PENDING_SECONDS if pending else _RETRY_SECONDS
        if self._asked[0] == key and monotonic() - self._asked[1] < wait:
            return
        if pending:
            self._canceller.remove_pending_request(self._call)
        elif self._call and (answer := self._call.result()):
            delivered = self._ours or self._goals.wait_for_all_acked(Duration())
            self._denials += bool(delivered) and answer.return_code == answer.ERROR_UNKNOWN_GOAL_ID
        if self._asked[0] != key:
            self._denials = 0
        request = CancelGoal.Request()  # With a stamp, it would cancel all earlier goals too.
        request.goal_info.goal_id.uuid = list(key)
        self._asked, self._call = (key, monotonic()), self._canceller.call_async(request)


def _seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)
