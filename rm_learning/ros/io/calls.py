"""Skills that are a call of a service, or a published message."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from rclpy.node import Node

from rm_learning.robot.skills import Skill
from rm_learning.ros.graph_node import resolve
from rm_learning.ros.io.channel import ANSWER_SECONDS, Channel, ResultReader, SkillResult
from rm_learning.ros.io.interfaces import filled, find_type
from rm_learning.ros.io.motion_record import Leftover


class ServiceChannel(Channel):
    """A call cannot be cancelled. It counts as motion until it is answered or its server goes."""

    def __init__(self, node: Node, skills: dict[str, Skill], wake: Callable[[], None]) -> None:
        name, first = next(iter(skills.items()))
        kind = find_type(first.type, 'srv', name)
        self.names = (resolve(node, first.service or ''),)
        self._requests = {
            n: filled(kind.Request, s.fields, f'{n}.fields') for n, s in skills.items()
        }
        self._readers = {n: ResultReader(s, kind.Response, n) for n, s in skills.items()}
        self._client, self._wake = node.create_client(kind, self.names[0]), wake
        self._call: Any = None
        self._cancelled: float | None = None

    @property
    def busy(self) -> bool:
        return self._call is not None

    @property
    def problem(self) -> str:
        return '' if self._client.service_is_ready() else f'nothing serves {self.names[0]}'

    def send(self) -> None:
        self._call, self._cancelled = self._client.call_async(self._requests[self.skill]), None
        self._call.add_done_callback(lambda _: self._wake())

    def cancel(self) -> None:
        self._cancelled = self._cancelled or monotonic()

    def poll(self) -> str:
        if self._call is None:
            return ''
        if self._call.done():
            self.result, self._call = self._readers[self.skill](self._call.result()), None
        elif problem := self.problem:
            self._client.remove_pending_request(self._call)
            self._call = None
            return problem
        elif self._cancelled and monotonic() - self._cancelled > ANSWER_SECONDS:
            return f'{self.names[0]} has not answered, and cannot be cancelled'
        return ''


class TopicChannel(Channel):
    """Publishes once, and waits the skill's `seconds`. To cancel, it publishes its `stop`."""

    def __init__(self, node: Node, skills: dict[str, Skill]) -> None:
        name, first = next(iter(skills.items()))
        kind = find_type(first.type, 'msg', name)
        self.names = (resolve(node, first.topic or ''),)
        self._skills, self._clock = skills, node.get_clock()
        self._messages = {n: filled(kind, s.fields, f'{n}.fields') for n, s in skills.items()}
        self._stops = {
            n: filled(kind, s.stop, f'{n}.stop') for n, s in skills.items() if s.stop is not None
        }
        self._publisher = node.create_publisher(kind, self.names[0], 10)
        self._until: float | None = None
        self._stopping = False

    @property
    def busy(self) -> bool:
        return self._until is not None

    @property
    def problem(self) -> str:
        heard = self._publisher.get_subscription_count()
        return '' if heard else f'nothing subscribes to {self.names[0]}'

    @property
    def can_cancel(self) -> bool:
        return not (self._stops and self.problem)

    def send(self) -> None:
        self._until, self._stopping = self._now() + self._skills[self.skill].seconds, False
        self._publisher.publish(self._messages[self.skill])

    def cancel(self) -> None:
        self._stopping = self.skill in self._stops
        self.poll()

    def take_over(self, leftover: Leftover) -> None:
        super().take_over(leftover)
        self._until = 0.0

    def poll(self) -> str:
        if self._until is not None and (self._stopping or self._now() >= self._until):
            if self.skill in self._stops:
                if self.problem:
                    return self.problem
                self._publisher.publish(self._stops[self.skill])
            self._until, self.result = None, None if self._stopping else SkillResult(True)
        return ''

    def _now(self) -> float:
        return float(self._clock.now().nanoseconds * 1e-9)
