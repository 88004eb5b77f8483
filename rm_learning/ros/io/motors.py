"""All that moves the robot, behind one switch: start a skill, or stop."""

from rclpy.node import Node

from rm_learning.robot.skills import Actions
from rm_learning.ros.io.goals import Goals
from rm_learning.ros.io.motion_record import Leftover, MotionRecord
from rm_learning.ros.io.velocity import Velocity


class Motors:
    """Call `poll` on every tick. Motion is noted down before it starts, for `take_over`."""

    def __init__(self, node: Node, actions: Actions, patience: float) -> None:
        self._actions, self._record = actions, MotionRecord(node.get_namespace())
        self._velocity = Velocity(node, actions)
        self._goals = Goals(node, actions, patience) if actions.goals else None
        self._in_charge = self._cancelling = False

    @property
    def topics(self) -> list[str]:
        """Every topic and action on which an order may go out."""
        return [*self._velocity.topics, *(self._goals.topics if self._goals else ())]

    @property
    def moving(self) -> bool:
        """Whether an order of ours may still be moving the robot."""
        return self._velocity.busy or bool(self._goals and self._goals.busy)

    @property
    def problem(self) -> str:
        """Why no skill should be started."""
        problem = self._goals.problem if self._goals else ''
        return problem or (self._velocity.problem if self._actions.twists else '')

    @property
    def cannot_stop(self) -> bool:
        """Whether a stop would not arrive."""
        no_base = self._actions.twists and self._velocity.problem
        return bool(no_base or (self._goals and not self._goals.can_cancel))

    @property
    def result(self) -> tuple[bool, str]:
        """Whether the last goal succeeded, and if not, any word of why."""
        return (self._goals.succeeded, self._goals.error) if self._goals else (True, '')

    def start(self, skill: str) -> None:
        self._in_charge = True
        if self._goals and skill in self._actions.goals:
            self._goals.prepare()
            self._note()
            self._goals.send(self._actions.goals[skill])
        else:
            self._velocity.start(self._actions.twists[skill])
            self._note()

    def repeat(self) -> None:
        """Send a twist again. Call it only once it is known that the twist may go on."""
        self._velocity.repeat()

    def stop(self, at_once: bool = True) -> None:
        """Stop what we started. The base gets no command if we started nothing."""
        if self.moving:
            self._velocity.stop(at_once)
        if self._goals and self._goals.busy:
            self._goals.cancel()
            self._cancelling = True

    def take_over(self) -> bool:
        """Stop whatever a dead or frozen actuator has left moving, and say whether it had."""
        if not (leftover := self._record.read()):
            return False
        self._in_charge = True
        self._velocity.take_over(leftover.twist_topic)
        if self._goals and leftover.goal_sent is not None:
            self._goals.take_over(leftover.goal_sent, bytes.fromhex(leftover.goal_id) or None)
        self._velocity.stop(at_once=True)
        self.stop()
        return True

    def poll(self) -> str:
        """Carry on, and return the cause if the skill has gone wrong."""
        self._velocity.poll()
        trouble = self._goals.poll() if self._goals else ''
        if self._cancelling and self._goals and not self._goals.busy:
            self._cancelling = False
            self._velocity.stop(at_once=True)  # Nav2 may have sent a command after our zeros.
        self._note()
        return trouble

    def flush(self) -> None:
        self._velocity.flush()

    def _note(self) -> None:
        if not self._in_charge:
            return
        leftover = Leftover(twist_topic=self._velocity.held_topic)
        if self._goals and self._goals.busy:
            leftover.goal_sent, leftover.goal_id = self._goals.sent, (self._goals.key or b'').hex()
        self._in_charge = self.moving
        self._record.write(leftover if self.moving else None)
