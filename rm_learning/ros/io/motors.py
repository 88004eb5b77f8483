"""All that moves the robot, behind one switch: start a skill, or stop."""

from collections import defaultdict
from collections.abc import Callable

from rclpy.node import Node

from rm_learning.robot.skills import Actions, Skill
from rm_learning.ros.io.actions import ActionChannel
from rm_learning.ros.io.calls import ServiceChannel, TopicChannel
from rm_learning.ros.io.channel import Channel, SkillResult
from rm_learning.ros.io.motion_record import Leftover, MotionRecord
from rm_learning.ros.io.nav2 import Nav2Channel
from rm_learning.ros.io.velocity import Velocity


class Motors:
    """Call `poll` on every tick, and when woken. Motion is noted down first, for `take_over`."""

    def __init__(
        self, node: Node, actions: Actions, wake: Callable[[], None] = lambda: None
    ) -> None:
        self._twists, self._record = actions.twists, MotionRecord(node.get_namespace())
        self._velocity = Velocity(node, actions)
        self._channel_of = _open_channels(node, actions, wake)
        self._channels = list(dict.fromkeys(self._channel_of.values()))
        self._channel: Channel | None = None
        self._in_charge = self._cancelling = False

    @property
    def topics(self) -> list[str]:
        """Every topic, service and action on which an order may go out."""
        return [*self._velocity.topics, *(name for each in self._channels for name in each.names)]

    @property
    def moving(self) -> bool:
        """Whether an order of ours may still be moving the robot."""
        return self._velocity.busy or bool(self._channel and self._channel.busy)

    @property
    def problem(self) -> str:
        """Why no skill should be started."""
        problem = next(filter(None, (channel.problem for channel in self._channels)), '')
        return problem or (self._velocity.problem if self._twists else '')

    @property
    def cannot_stop(self) -> bool:
        """Whether a stop would not arrive."""
        no_base = self._twists and self._velocity.problem
        return bool(no_base) or not all(channel.can_cancel for channel in self._channels)

    @property
    def result(self) -> SkillResult | None:
        """How the last skill ended, if it has ended by itself."""
        return self._channel.result if self._channel else None

    def start(self, skill: str) -> None:
        self._in_charge, self._channel = True, self._channel_of.get(skill)
        if self._channel:
            self._channel.prepare(skill)
            self._record.write(self._channel.leftover())
            self._channel.send()
        else:
            self._velocity.start(self._twists[skill])
            self._note()

    def repeat(self) -> None:
        """Send a twist again. Call it only once it is known that the twist may go on."""
        self._velocity.repeat()

    def stop(self, at_once: bool = True) -> None:
        """Stop what we started. The base gets no command if we started nothing."""
        if self.moving:
            self._velocity.stop(at_once)
        if self._channel and self._channel.busy:
            self._channel.cancel()
            self._cancelling = True

    def take_over(self, seconds: float = 0.0) -> bool:
        """Stop whatever a dead or frozen actuator has left moving, and say whether it had."""
        if not (leftover := self._record.read()):
            return False
        self._in_charge, self._channel = True, self._channel_of.get(leftover.skill)
        self._velocity.take_over(leftover.twist_topic, seconds)
        self._velocity.stop(at_once=True)
        if self._channel:
            self._channel.take_over(leftover)
            self.stop()
        return True

    def poll(self) -> str:
        """Carry on, and return the cause if the skill has gone wrong."""
        self._velocity.poll()
        troubles = [channel.poll() for channel in self._channels]
        if self._cancelling and self._channel and not self._channel.busy:
            self._cancelling = False
            self._velocity.stop(at_once=True)  # Its server may have sent more after our zeros.
        self._note()
        return ''.join(troubles)

    def flush(self) -> None:
        self._velocity.flush()

    def _note(self) -> None:
        if self._in_charge:
            leftover = Leftover(twist_topic=self._velocity.held_topic)
            if self._channel and self._channel.busy:
                leftover = self._channel.leftover()
            self._in_charge = self.moving
            self._record.write(leftover if self.moving else None)


def _open_channels(node: Node, actions: Actions, wake: Callable[[], None]) -> dict[str, Channel]:
    """Each skill's channel. Twists have none."""
    channels: dict[str, Channel] = {}
    if actions.goals:
        channels = dict.fromkeys(actions.goals, Nav2Channel(node, actions, wake))
    groups: dict[tuple[str | None, ...], dict[str, Skill]] = defaultdict(dict)
    for name, skill in actions.calls.items():
        groups[skill.action, skill.service, skill.topic, skill.type][name] = skill
    for (action, service, *_), skills in groups.items():
        if action or service:
            channel: Channel = (ActionChannel if action else ServiceChannel)(node, skills, wake)
        else:
            channel = TopicChannel(node, skills)
        channels |= dict.fromkeys(skills, channel)
    return channels
