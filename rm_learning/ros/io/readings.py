"""Services that tell how things stand, asked on behalf of the detectors."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

from rclpy.node import Node

from rm_learning.robot.skills import ServiceReading
from rm_learning.ros.graph_node import resolve
from rm_learning.ros.io.channel import ANSWER_SECONDS
from rm_learning.ros.io.interfaces import filled, find_type


class Readings:
    """After `ask`, `answers` gives what has come, until none is `awaited`."""

    def __init__(
        self, node: Node, readings: dict[str, ServiceReading], wake: Callable[[], None]
    ) -> None:
        self._wake, self._asked = wake, 0.0
        self._clients: dict[str, tuple[Any, Any]] = {}
        self._calls: dict[str, Any] = {}
        for name, reading in readings.items():
            kind = find_type(reading.type, 'srv', name)
            request = filled(kind.Request, reading.fields, f'{name}.fields')
            self._clients[name] = node.create_client(kind, resolve(node, reading.service)), request

    @property
    def awaited(self) -> bool:
        return bool(self._calls)

    @property
    def age(self) -> float:
        """Seconds since they were last asked."""
        return monotonic() - self._asked

    @property
    def problem(self) -> str:
        for name, (client, _) in self._clients.items():
            if not client.service_is_ready():
                return f'nothing serves {client.srv_name}'
            if name in self._calls and self.age > ANSWER_SECONDS:
                return f'{client.srv_name} has not answered for {self.age:.0f} s'
        return ''

    def ask(self) -> None:
        """An answer to an earlier question would be out of date, and is dropped."""
        for name, call in self._calls.items():
            self._clients[name][0].remove_pending_request(call)
        self._asked, self._calls = monotonic(), {}
        for name, (client, request) in self._clients.items():
            if client.service_is_ready():
                self._calls[name] = call = client.call_async(request)
                call.add_done_callback(lambda _: self._wake())

    def answers(self) -> Iterator[tuple[str, Any]]:
        for name in [name for name, call in self._calls.items() if call.done()]:
            yield name, self._calls.pop(name).result()
