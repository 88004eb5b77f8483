"""Skills that are ROS actions. A goal is followed by its id, so any process can cancel it."""

import uuid
from collections.abc import Callable
from time import monotonic
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from rclpy.action import ActionClient
from rclpy.node import Node
from unique_identifier_msgs.msg import UUID

from rm_learning.robot.skills import Skill
from rm_learning.ros.graph_node import resolve
from rm_learning.ros.io.channel import ANSWER_SECONDS, Channel, ResultReader, SkillResult
from rm_learning.ros.io.interfaces import filled, find_type
from rm_learning.ros.io.motion_record import Leftover
from rm_learning.ros.io.taps import Tap

ACTIVE = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)

_RETRY_SECONDS, _PENDING_SECONDS = 0.25, 2.0
_DENIALS = 6
_NO_GOAL = b'rm_learning ping'  # 16 bytes, like any goal id. All zeros would mean every goal.


class GoalTracker(Channel):
    """Sends one goal at a time, follows it, and leaves those of other clients alone.

    `server` is what messages call the other side. `key` is the goal's id, once that is known.
    """

    server: str

    def __init__(self, node: Node, name: str, kind: Any, wake: Callable[[], None]) -> None:
        self.names = (resolve(node, name),)
        self.client = kind and ActionClient(node, kind, self.names[0])
        self._wake, prefix = wake, f'{self.names[0]}/_action'
        self._statuses = Tap(node, GoalStatusArray, f'{prefix}/status', latched=True, depth=1)
        self._canceller = node.create_client(CancelGoal, f'{prefix}/cancel_goal')
        self.known: dict[bytes, Any] = {}
        self.begin(None)
        self.status: int | None = GoalStatus.STATUS_SUCCEEDED  # None until the goal shows up

    def begin(self, key: bytes | None) -> None:
        self.key, self.status, self._began = key, None, monotonic()
        self._cancelled: float | None = None
        self._ended: float | None = None
        self._acceptance: Any = None
        self._outcome: Any = None
        self._call: Any = None
        self._asked, self._denials = (b'', 0.0), 0

    def judge(self, result: Any) -> SkillResult:
        """How a goal that the server has ended went. `result` is None if there is none to ask."""
        raise NotImplementedError

    def was_delivered(self) -> bool:
        return True

    @property
    def busy(self) -> bool:
        return self._is_active or self._acceptance is not None or self._outcome is not None

    @property
    def can_cancel(self) -> bool:
        return bool(self._canceller.service_is_ready())

    @property
    def _is_active(self) -> bool:
        return self.status is None or self.status in ACTIVE

    def send_goal(self, goal: Any) -> None:
        self._acceptance = self.client.send_goal_async(
            goal, goal_uuid=UUID(uuid=list(self.key or b''))
        )
        self._acceptance.add_done_callback(lambda _: self._wake())

    def leftover(self) -> Leftover:
        return Leftover(skill=self.skill, goal_id=(self.key or b'').hex())

    def take_over(self, leftover: Leftover) -> None:
        super().take_over(leftover)
        self._read_statuses()
        known, self.known = self.known, {}
        self.begin(bytes.fromhex(leftover.goal_id) or None)
        self.hear(known)

    def cancel(self) -> None:
        """Cancel our goal: now, or as soon as its id is known."""
        if self.busy and self._cancelled is None:
            self._cancelled = monotonic()
            self._ask_to_cancel()

    def poll(self) -> str:
        was_busy = self.busy
        self._read_statuses()
        if self._acceptance and self._acceptance.done():
            handle, self._acceptance = self._acceptance.result(), None
            if not handle.accepted:
                self.status = GoalStatus.STATUS_UNKNOWN
                return self.refused()
            self._outcome = handle.get_result_async()
            self._outcome.add_done_callback(lambda _: self._wake())
        if self._outcome and self._outcome.done():
            answer, self._outcome = self._outcome.result(), None
            self.status = answer.status
            return self._conclude(answer.result)
        if self._is_active and self._denials >= _DENIALS:
            self.known.pop(self.key or b'', None)
            self.status = GoalStatus.STATUS_UNKNOWN
        if self._is_active:
            return self._follow()
        if self.busy:  # It is over, and only its result is still to come.
            self._ended = self._ended or monotonic()
            if self._cancelled is None or self.status == GoalStatus.STATUS_SUCCEEDED:
                if monotonic() - self._ended < ANSWER_SECONDS:
                    return ''
                self.status = GoalStatus.STATUS_UNKNOWN
            self._acceptance = self._outcome = None
        return self._conclude(None) if was_busy else ''

    def _read_statuses(self) -> None:
        for statuses, _ in self._statuses.drain():
            self.hear({bytes(goal.goal_info.goal_id.uuid): goal for goal in statuses.status_list})

    def refused(self) -> str:
        return f'{self.server} refused the goal; is it active?'

    def hear(self, goals: dict[bytes, Any]) -> None:
        """Take the server's list of its goals."""
        self.known = goals
        if self.key and self._is_active and (self.status is not None or self.key in goals):
            ours = goals.get(self.key)
            self.status = ours.status if ours else GoalStatus.STATUS_UNKNOWN

    def _follow(self) -> str:
        if self._cancelled is not None:
            self._ask_to_cancel()
            late = monotonic() - self._cancelled > ANSWER_SECONDS
            return f'{self.server} has not confirmed that the goal is cancelled' * late
        if self.status is None and monotonic() - self._began > ANSWER_SECONDS:
            return f'{self.server} did not accept the goal; is it active?'
        return ''

    def _conclude(self, result: Any) -> str:
        if self._cancelled is None and self.status == GoalStatus.STATUS_CANCELED:
            return 'another client cancelled the goal'
        if self._cancelled is None and self.status == GoalStatus.STATUS_UNKNOWN:
            return f'{self.server} knows nothing of the goal'
        if self._cancelled is None or self.status == GoalStatus.STATUS_SUCCEEDED:
            self.result = self.judge(result)
        return ''

    def _ask_to_cancel(self) -> None:
        """Ask until the goal ends, or the server keeps denying that there is one.

        A stalled server may take a goal up long after it was sent. So while ours has no id, a
        made-up one, which cancels nothing, finds out whether the server is awake.
        """
        key, pending = self.key or _NO_GOAL, self._call and not self._call.done()
        asked = key + bytes([self.status is None])
        wait = _PENDING_SECONDS if pending else _RETRY_SECONDS
        if self._asked[0] == asked and monotonic() - self._asked[1] < wait:
            return
        if pending:
            self._canceller.remove_pending_request(self._call)
        elif self._call and (answer := self._call.result()):
            unknown = self.status is None or answer.return_code == answer.ERROR_UNKNOWN_GOAL_ID
            self._denials += unknown and not answer.goals_canceling and self.was_delivered()
        if self._asked[0] != asked:
            self._denials = 0
        request = CancelGoal.Request()  # With a stamp, it would cancel all earlier goals too.
        request.goal_info.goal_id.uuid = list(key)
        self._asked, self._call = (asked, monotonic()), self._canceller.call_async(request)


class ActionChannel(GoalTracker):
    """The skills that share an action server."""

    def __init__(self, node: Node, skills: dict[str, Skill], wake: Callable[[], None]) -> None:
        name, first = next(iter(skills.items()))
        kind = find_type(first.type, 'action', name)
        self._goals = {n: filled(kind.Goal, s.fields, f'{n}.fields') for n, s in skills.items()}
        self._readers = {n: ResultReader(s, kind.Result, n) for n, s in skills.items()}
        super().__init__(node, first.action or '', kind, wake)
        self.server = f'the action {self.names[0]}'

    @property
    def problem(self) -> str:
        return '' if self.client.server_is_ready() else f'{self.server} is not there'

    def prepare(self, skill: str) -> None:
        super().prepare(skill)
        self.begin(uuid.uuid4().bytes)

    def send(self) -> None:
        self.send_goal(self._goals[self.skill])

    def refused(self) -> str:
        """A server may refuse what it cannot do now, so that is a failure and no fault."""
        self.result = SkillResult(False, f'{self.server} refused the goal')
        return ''

    def judge(self, result: Any) -> SkillResult:
        if self.status != GoalStatus.STATUS_SUCCEEDED or result is None:
            return SkillResult(False, f'{self.server} aborted the goal')
        return self._readers[self.skill](result)
