"""Start nodes, spin them until they are done or told to stop, and close them."""

import importlib
import math
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from rm_learning.errors import InputError
from rm_learning.experiments.stopping import stop_requests
from rm_learning.imports import require_extra
from rm_learning.ros.graphs import discovery_environment

if TYPE_CHECKING:
    from rm_learning.ros.graph_node import GraphNode, Result

PARENT = 'RM_LEARNING_PARENT'
"""The variable that holds the id of the process without which a node should not go on."""

_GRACE_SECONDS = 2.0  # launch follows SIGINT with SIGTERM after 5 s.
_WATCH_SECONDS = 0.1

Maker = str | Callable[[], 'GraphNode']
"""One of this package's nodes by name, or what makes another."""


def run_nodes(
    makers: Sequence[Maker],
    arguments: Sequence[str],
    watch: Callable[[], None] = lambda: None,
    on_stop: Callable[[], None] = lambda: None,
) -> tuple['Result | None', int]:
    """Run nodes in this process, with ROS command-line `arguments`.

    `watch` is called regularly, and may raise; `on_stop` is called on the first signal. Returns
    the result, if one of the nodes gave one, and the number of that signal, or 0.
    """
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, running nodes')
    with stop_requests(on_stop) as signals, ExitStack() as stack:
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # As when an ssh session drops.
            stack.callback(signal.signal, signal.SIGHUP, signal.SIG_DFL)
            signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
        start_ros(stack, arguments)
        from rclpy.executors import SingleThreadedExecutor

        executor = SingleThreadedExecutor()
        nodes = []
        for maker in makers:
            nodes.append(node := _make_node(maker) if isinstance(maker, str) else maker())
            stack.callback(node.destroy_node)
            stack.callback(node.close)
            executor.add_node(node)
        stack.callback(executor.shutdown)
        for number in signal.SIGINT, signal.SIGTERM:  # Closing stops the robot and saves.
            stack.callback(signal.signal, number, signal.SIG_IGN)
        deadline, next_watch = math.inf, 0.0
        while not all(node.done for node in nodes) and (now := monotonic()) < deadline:
            if signals and deadline == math.inf:
                deadline = now + _GRACE_SECONDS
                for node in nodes:
                    node.request_stop()
            elif now >= next_watch and not signals:
                next_watch = now + _WATCH_SECONDS
                watch()
            executor.spin_once(timeout_sec=0.1)
    result = next((node.result for node in nodes if node.result), None)
    return result, signals[0] if signals else 0


def start_ros(stack: ExitStack, arguments: Sequence[str]) -> None:
    """Initialise rclpy until `stack` closes. Unless the environment says otherwise, stay local."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    for key, value in discovery_environment('localhost').items():
        os.environ.setdefault(key, value)
    try:
        # rclpy's own handlers would shut ROS down before the nodes could say their last.
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f'cannot start ROS: {str(error).splitlines()[0]}') from error
    stack.callback(rclpy.shutdown)


def _make_node(name: str) -> 'GraphNode':
    """The class `SomeNameNode` of the module `nodes.some_name`."""
    module = importlib.import_module(f'rm_learning.ros.nodes.{name}')
    node: GraphNode = getattr(module, name.title().replace('_', '') + 'Node')()
    return node


def _require_parent() -> None:
    if os.environ.get(PARENT, str(os.getppid())) != str(os.getppid()):
        raise InputError('the command that started this node has gone')


def main(maker: Maker) -> None:
    """The executable of one node."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)  # Once the node has stopped, its exit is assured.
    try:
        result, _ = run_nodes([maker], sys.argv, _require_parent)
    except InputError as error:
        sys.exit(f'error: {error}')
    if result:
        print(result.text)


simulator = partial(main, 'simulator')
labeler = partial(main, 'labeler')
inference = partial(main, 'inference')
policy = partial(main, 'policy')
detector = partial(main, 'detector')
player = partial(main, 'player')
monitor = partial(main, 'monitor')
robot_labeler = partial(main, 'robot_labeler')
robot_policy = partial(main, 'robot_policy')
actuator = partial(main, 'actuator')
