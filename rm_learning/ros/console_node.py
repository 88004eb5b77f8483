"""The live page's place in a graph: it hears glances, and passes on an operator's orders."""

import os
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

from rm_learning.errors import InputError
from rm_learning.experiments.pages.feed import Feed
from rm_learning.files import parse_json
from rm_learning.machine import RewardMachine
from rm_learning.robot.console import STOPS, TICKET_SECONDS, Console
from rm_learning.robot.glance import Glance
from rm_learning.robot.protocol import decode
from rm_learning.robot.supervisor import RefusedError
from rm_learning.ros.graph_node import LATEST
from rm_learning.ros.graphs import SERVICES
from rm_learning.ros.io.glances import GLANCES

_SPIN_SECONDS = 0.1
# An order to move that is held up on its way must not be carried out later.
_PERISHABLE = QoSProfile(depth=1, lifespan=Duration(seconds=TICKET_SECONDS))

Answer = tuple[bool, str]


class ConsoleNode(Node):
    """It spins in a thread until `stack` closes. Unless it `may_move`, it has no way to."""

    def __init__(self, stack: ExitStack, may_move: bool, feed: Feed) -> None:
        super().__init__(f'view_{os.getpid()}')
        self.console = Console(self.get_namespace(), may_move)
        self._feed = feed
        self._folder: Path | None = None
        self._callers = {name: self.create_client(Trigger, f'actuator/{name}') for name in STOPS}
        if may_move:
            services = {name: f'actuator/{name}' for name in SERVICES if name not in STOPS}
            for name, service in (services | {'run': 'policy/run'}).items():
                self._callers[name] = self.create_client(Trigger, service, qos_profile=_PERISHABLE)
            self._teach = self.create_publisher(String, 'teach', _PERISHABLE)
        self.create_subscription(String, 'glance', self._on_glance, GLANCES)
        self.create_subscription(String, 'machine', self._on_machine, LATEST)
        self.create_subscription(String, 'run_folder', lambda m: self._show(Path(m.data)), LATEST)
        self._spinner, closing = SingleThreadedExecutor(), threading.Event()
        self._spinner.add_node(self)
        (thread := threading.Thread(target=self._spin, args=[closing], daemon=True)).start()
        for step in self.destroy_node, self._spinner.shutdown, thread.join, closing.set:
            stack.callback(step)

    def view(self) -> dict[str, Any]:
        return self.console.view(monotonic())

    def order(self, order: str, ticket: object) -> 'Future[Answer]':
        """Whether it was carried out, and the robot's words."""
        answer: Future[Answer] = Future()
        answer.set_running_or_notify_cancel()
        try:
            self.console.grant(order, ticket, monotonic())
            if order in self._callers:
                self._spinner.create_task(partial(self._call, order, answer))
            else:
                self._teach.publish(String(data=self.console.line_for(order)))
                answer.set_result((True, ''))
        except RefusedError as refusal:
            answer.set_result((False, str(refusal)))
        return answer

    def _call(self, order: str, answer: 'Future[Answer]') -> None:
        client = self._callers[order]
        if not client.service_is_ready():
            answer.set_result(
                (False, f'nothing serves {self.resolve_service_name(client.srv_name)}')
            )
            return
        call = client.call_async(Trigger.Request())
        if order == 'run':  # It answers when the job is over, which the page sees for itself.
            answer.set_result((True, 'the job was asked for'))
        else:
            call.add_done_callback(
                lambda done: answer.set_result((done.result().success, done.result().message))
            )

    def _spin(self, closing: threading.Event) -> None:
        topic = self.resolve_topic_name('glance')
        while not closing.is_set():
            self._spinner.spin_once(_SPIN_SECONDS)
            self.console.publishers = self.count_publishers(topic)

    def _on_glance(self, text: String) -> None:
        with suppress(InputError):  # Another program may use a topic of this name.
            glance = decode(Glance, text.data)
            self.console.hear(glance, monotonic(), self._feed.machines)
            if glance.job is not None and self._folder:  # It is an earlier graph's.
                self._show(None)

    def _show(self, folder: Path | None) -> None:
        self._folder = folder
        self._feed.hear(folder)

    def _on_machine(self, text: String) -> None:
        with suppress(InputError):
            self._feed.hear(RewardMachine.from_document(parse_json(text.data, 'machine')))
