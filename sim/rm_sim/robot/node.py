"""The mock robot's node. It has a Nav2 robot's topics, and a dispatcher's `reward`."""

import math
import uuid
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import qos_profile_action_status_default, qos_profile_sensor_data
from rclpy.task import Future
from rosgraph_msgs.msg import Clock

from rm_learning.ros.graph_node import LATEST, GraphNode
from rm_learning.ros.io.nav2 import NavigateToPose
from rm_learning.ros.parameters import read_parameters
from rm_sim.robot.body import Body, Errand
from rm_sim.robot.room import Room
from rm_sim.robot.sensors import CHANNELS, FRAME, Sensors, stamp_of

_ACTION = 'navigate_to_pose/_action'
_GOALS_LISTED = 5
_SLOWEST_TICK, _FASTEST_TICK = 0.05, 0.01


class MockRobotNode(GraphNode):
    """Under `use_sim_time` it publishes the clock; otherwise `mock_speed` makes it a fast robot.

    As in Nav2, a new goal aborts the one under way, and one that it cannot place is accepted and
    then aborted. It serves the whole action where nav2_msgs is installed.
    """

    def __init__(self) -> None:
        super().__init__('mock_robot')
        graph, plan = read_parameters(self)
        self._body = Body(plan.settings.seed, graph.mock_failures)
        self._sensors = Sensors(self._body, plan.settings.seed)
        self._room = Room(self, self._body, graph.mock_door)
        self._touring, self._stopping = graph.mock_tour, False
        self._goals: list[GoalStatus] = []
        self._errand: Errand | None = None
        self._topics = {
            topic: self.create_publisher(
                kind, topic, LATEST if latched else 10 if reliable else qos_profile_sensor_data
            )
            for topic, (kind, _, reliable, latched) in CHANNELS.items()
        }
        simulated = self.get_parameter('use_sim_time').value
        self._clock_topic = self.create_publisher(Clock, '/clock', 10) if simulated else None
        self._statuses = self.create_publisher(
            GoalStatusArray, f'{_ACTION}/status', qos_profile_action_status_default
        )
        self.create_service(CancelGoal, f'{_ACTION}/cancel_goal', self._on_cancel)
        self.create_subscription(PoseStamped, 'goal_pose', self._on_goal, 10)
        self._results: dict[bytes, Future] = {}
        if NavigateToPose:
            self._serve_action(NavigateToPose.Impl)
        kind = TwistStamped if graph.mock_stamped else Twist
        self.create_subscription(kind, 'cmd_vel', self._on_twist, 10)
        self._view = None
        if graph.render or graph.gif:
            from rm_sim.robot.view import View

            steps = plan.settings.steps or 1
            self._view = View(self, graph, steps, self._body, self._sensors, self._room)
        period = max(_SLOWEST_TICK / max(graph.mock_speed, 1), _FASTEST_TICK)
        self._stride = period * graph.mock_speed
        self._slowness = max(1 / graph.mock_speed, 1)  # A slow robot's sensors keep their rates.
        self.every(period, self._tick)

    def _now(self) -> Time:
        if self._clock_topic:
            return stamp_of(self._body.time)
        return self.get_clock().now().to_msg()

    def _tick(self) -> None:
        body = self._body
        if self._touring and not body.errand:
            body.roam()
        body.advance(self._stride)
        now = self._now()
        if self._clock_topic:
            self._clock_topic.publish(Clock(clock=now))
        for topic, message in self._sensors.read(body.time * self._slowness, now):
            self._topics[topic].publish(message)
        if self._errand and self._goals[-1].status == GoalStatus.STATUS_CANCELING:
            body.halt()
            self._end_goal(GoalStatus.STATUS_CANCELED)
        elif self._errand and not body.errand:
            arrived = self._errand.arrived
            self._end_goal(GoalStatus.STATUS_SUCCEEDED if arrived else GoalStatus.STATUS_ABORTED)
        if self._view:
            self._view.show()
        self.done = self._stopping and not self._errand

    def _on_twist(self, message: Any) -> None:
        twist = getattr(message, 'twist', message)
        self._body.command(twist.linear.x, twist.angular.z)

    def _serve_action(self, parts: Any) -> None:
        def accept(request: Any, response: Any) -> Any:
            self._start_goal(request.goal.pose, bytes(request.goal_id.uuid))
            response.accepted, response.stamp = True, self._goals[-1].goal_info.stamp
            return response

        async def conclude(request: Any, response: Any) -> Any:
            if result := self._results.get(bytes(request.goal_id.uuid)):
                response.status = await result
            return response

        self.create_publisher(parts.FeedbackMessage, f'{_ACTION}/feedback', 10)
        self.create_service(parts.SendGoalService, f'{_ACTION}/send_goal', accept)
        waiting = {'callback_group': ReentrantCallbackGroup()}
        self.create_service(parts.GetResultService, f'{_ACTION}/get_result', conclude, **waiting)

    def _on_goal(self, message: PoseStamped) -> None:
        self._start_goal(message, uuid.uuid4().bytes)

    def _start_goal(self, message: PoseStamped, key: bytes) -> None:
        goal = GoalStatus(status=GoalStatus.STATUS_EXECUTING)
        goal.goal_info.goal_id.uuid, goal.goal_info.stamp = list(key), self._now()
        self._results = dict(list(self._results.items())[1 - _GOALS_LISTED :]) | {key: Future()}
        if self._errand:
            self._end_goal(GoalStatus.STATUS_ABORTED, publish=False)
        self._goals = [*self._goals[1 - _GOALS_LISTED :], goal]
        point, turn = message.pose.position, message.pose.orientation
        self._body.go((point.x, point.y, 2 * math.atan2(turn.z, turn.w)))
        self._errand = self._body.errand
        if self._errand and self._room.blocks(self._errand.pose):
            self._errand.give_up = math.inf
        self._set_status(GoalStatus.STATUS_EXECUTING)
        if message.header.frame_id not in (FRAME, 'map'):
            self.get_logger().error(f'no transform from frame {message.header.frame_id!r}')
            self._body.halt()
            self._end_goal(GoalStatus.STATUS_ABORTED)

    def _on_cancel(self, request: Any, response: Any) -> Any:
        """An id names one goal, a stamp all up to then, and neither means all."""
        key, stamp = bytes(request.goal_info.goal_id.uuid), request.goal_info.stamp
        known = any(key == bytes(goal.goal_info.goal_id.uuid) for goal in self._goals)
        unknown = any(key) and not known
        response.return_code = (
            response.ERROR_UNKNOWN_GOAL_ID if unknown else response.ERROR_REJECTED
        )
        if self._errand:
            info = self._goals[-1].goal_info
            earlier = (info.stamp.sec, info.stamp.nanosec) <= (stamp.sec, stamp.nanosec)
            everything = not any(key) and stamp == Time()
            if key == bytes(info.goal_id.uuid) or earlier or everything:
                response.return_code, response.goals_canceling = response.ERROR_NONE, [info]
                self._set_status(GoalStatus.STATUS_CANCELING)
        return response

    def _end_goal(self, status: int, publish: bool = True) -> None:
        self._errand, self._goals[-1].status = None, status
        self._results[bytes(self._goals[-1].goal_info.goal_id.uuid)].set_result(status)
        if publish:
            self._set_status(status)

    def _set_status(self, status: int) -> None:
        self._goals[-1].status = status
        self._statuses.publish(GoalStatusArray(status_list=self._goals))

    def request_stop(self) -> None:
        """Stay until the goal has ended, so that whoever cancels it hears the answer."""
        self._stopping, self._touring = True, False

    def close(self) -> None:
        super().close()
        if self._view:
            self._view.close()
