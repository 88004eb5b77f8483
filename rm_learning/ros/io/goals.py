"""Nav2 goals: sent to its action, and followed on that action's status topic.

Without nav2_msgs they go to `goal_pose`. That returns no id, so ours is the first that appears.
"""

import math
import uuid
from contextlib import suppress
from time import monotonic
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.node import Node
from unique_identifier_msgs.msg import UUID

from rm_learning.robot.skills import Actions, Goal
from rm_learning.ros.graph_node import resolve
from rm_learning.ros.io.taps import Tap

NavigateToPose: Any = None
with suppress(ImportError):
    from nav2_msgs.action import NavigateToPose  # type: ignore[no-redef]

UNCONFIRMED = 'the navigator has not confirmed that the goal is cancelled'

_ANSWER_SECONDS = 5.0
_ACTIVE = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)
_RETRY_SECONDS, _PENDING_SECONDS = 0.25, 2.0
_DENIALS = 6
_NO_GOAL = b'rm_learning ping'  # 16 bytes, like any goal id. All zeros would mean every goal.
_CLOCK_SKEW = 1.0
_MIX_UP_SECONDS = 0.1


class Goals:
    """Has at most one goal, and leaves those of other clients alone.

    Call `poll` on every tick; it returns the cause if the goal has gone wrong in a way that should
    stop the robot. `sent` is by the node's clock, and `key` is the goal's id once that is known.
    """

    def __init__(self, node: Node, actions: Actions, patience: float) -> None:
        self._node, self._patience = node, max(patience, _ANSWER_SECONDS)
        self.topics = resolve(node, actions.goal_pose), resolve(node, actions.navigator)
        action = f'{self.topics[1]}/_action'
        self._poses = node.create_publisher(PoseStamped, actions.goal_pose, 10)
        self._client = NavigateToPose and ActionClient(node, NavigateToPose, self.topics[1])
        self._statuses = Tap(node, GoalStatusArray, f'{action}/status', latched=True)
        self._canceller = node.create_client(CancelGoal, f'{action}/cancel_goal')
        self._known: dict[bytes, Any] = {}
        self._begin(0.0, None)
        self._status: int | None = GoalStatus.STATUS_SUCCEEDED  # None until the goal shows up

    def _begin(self, sent: float, key: bytes | None) -> None:
        self.sent, self.key = sent, key
        self._began, self._latest, self._guessing = monotonic(), math.inf, key is None
        self._status, self._mixed_up = None, False
        self._cancelled: float | None = None
        self._acceptance: Any = None
        self._result: Any = None
        self._call: Any = None
        self._asked, self._denials = (b'', 0.0), 0

    @property
    def busy(self) -> bool:
        """Whether our goal may be moving the robot."""
        return self._status is None or self._status in _ACTIVE

    @property
    def succeeded(self) -> bool:
        return bool(self._status == GoalStatus.STATUS_SUCCEEDED)

    @property
    def error(self) -> str:
        """What Nav2 says of its last failure, in those releases that say anything."""
        result = self._result.result().result if self._result and self._result.done() else None
        code, text = getattr(result, 'error_code', 0), getattr(result, 'error_msg', '')
        return f'Nav2 gave error {code} {text}'.strip() if code else ''

    @property
    def problem(self) -> str:
        """Why no goal should be sent now."""
        if not (self._has_server or self._poses.get_subscription_count()):
            return f'no navigator subscribes to {self.topics[0]}'
        if not self.can_cancel:
            return f'the action {self.topics[1]} is not there, so a goal could not be cancelled'
        if any(key != self.key and goal.status in _ACTIVE for key, goal in self._known.items()):
            return "the navigator is following another client's goal"
        return ''

    @property
    def can_cancel(self) -> bool:
        return bool(self._canceller.service_is_ready())

    @property
    def _has_server(self) -> bool:
        return bool(self._client and self._client.server_is_ready())

    def prepare(self) -> None:
        """Fix `sent` and `key`, so that they can be noted down before `send`."""
        now = self._node.get_clock().now().nanoseconds * 1e-9
        self._begin(now, uuid.uuid4().bytes if self._has_server else None)

    def send(self, goal: Goal) -> None:
        assert goal.at
        pose = PoseStamped()  # No stamp: Humble looks it up again at each replan, until too old.
        pose.header.frame_id = goal.frame
        pose.pose.position.x, pose.pose.position.y = goal.at
        half = math.radians(goal.degrees) / 2
        pose.pose.orientation.z, pose.pose.orientation.w = math.sin(half), math.cos(half)
        if self.key:
            request, key = NavigateToPose.Goal(pose=pose), UUID(uuid=list(self.key))
            self._acceptance = self._client.send_goal_async(request, goal_uuid=key)
        else:
            self._poses.publish(pose)

    def take_over(self, sent: float, key: bytes | None) -> None:
        """Adopt the goal that another process sent."""
        known, self._known = self._known, {}
        self._begin(sent, key)
        self._latest = sent + self._patience
        self._take(known)

    def cancel(self) -> None:
        """Cancel our goal: now, or as soon as its id is known."""
        if self.busy and self._cancelled is None:
            self._cancelled = monotonic()
            self._ask_to_cancel()

    def poll(self) -> str:
        was_busy = self.busy
        for statuses, _ in self._statuses.drain():
            self._take({bytes(goal.goal_info.goal_id.uuid): goal for goal in statuses.status_list})
        if self._acceptance and self._acceptance.done():
            handle, self._acceptance = self._acceptance.result(), None
            if not handle.accepted:
                self._status = GoalStatus.STATUS_UNKNOWN
                return 'the navigator refused the goal; is it active?'
            self._result = handle.get_result_async()
        if self.busy and self._denials >= _DENIALS:
            self._known.pop(self.key or b'', None)
            self._status = GoalStatus.STATUS_UNKNOWN
        if self._mixed_up:
            self._mixed_up = False
            return 'another client sent a goal at the same moment'
        if self.busy:
            return self._follow()
        return self._conclude() if was_busy else ''

    def _follow(self) -> str:
        if self._cancelled is not None:
            self._ask_to_cancel()
            return UNCONFIRMED * (monotonic() - self._cancelled > self._patience)
        if self._status is None and monotonic() - self._began > self._patience:
            return 'the navigator did not accept the goal; is it active?'
        return ''

    def _conclude(self) -> str:
        if self._cancelled is not None:
            return ''
        if self._status == GoalStatus.STATUS_UNKNOWN:
            return 'the navigator knows nothing of the goal'
        cancelled = self._status == GoalStatus.STATUS_CANCELED
        return 'another client cancelled the goal' if cancelled else ''

    def _take(self, goals: dict[bytes, Any]) -> None:
        stamps = {key: _seconds(goal.goal_info.stamp) for key, goal in goals.items()}
        # A latched list may come late, so a goal that ended before ours was sent is not ours.
        new = sorted(
            (stamp, key)
            for key, stamp in stamps.items()
            if key not in self._known
            and stamp <= self._latest
            and (stamp >= self.sent - _CLOCK_SKEW or goals[key].status in _ACTIVE)
        )
        if self._guessing and self.busy:
            for stamp, key in new:
                if self.key is None:
                    self.key = key
                elif goals[key].status in _ACTIVE and stamp - self.sent < _MIX_UP_SECONDS:
                    # Either may be ours, so the one that drives is the one to stop.
                    self.key, self._mixed_up = key, True
        self._known = goals
        if self.key and self.busy and (self._status is not None or self.key in goals):
            ours = goals.get(self.key)
            self._status = ours.status if ours else GoalStatus.STATUS_UNKNOWN

    def _ask_to_cancel(self) -> None:
        """Ask until the goal ends, or the navigator keeps denying that there is one.

        A stalled navigator may take a goal up long after it was sent. So while ours has not shown
        up, a made-up id, which cancels nothing, finds out whether the navigator is awake.
        """
        key, pending = self.key or _NO_GOAL, self._call and not self._call.done()
        asked = key + bytes([self._status is None])
        wait = _PENDING_SECONDS if pending else _RETRY_SECONDS
        if self._asked[0] == asked and monotonic() - self._asked[1] < wait:
            return
        if pending:
            self._canceller.remove_pending_request(self._call)
        elif self._call and (answer := self._call.result()):
            delivered = self.key or self._poses.wait_for_all_acked(Duration())
            unknown = self._status is None or answer.return_code == answer.ERROR_UNKNOWN_GOAL_ID
            self._denials += bool(delivered and unknown and not answer.goals_canceling)
        if self._asked[0] != asked:
            self._denials = 0
        request = CancelGoal.Request()  # With a stamp, it would cancel all earlier goals too.
        request.goal_info.goal_id.uuid = list(key)
        self._asked, self._call = (asked, monotonic()), self._canceller.call_async(request)


def _seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)
