"""Start nodes, spin them until they are done or told to stop, and close them."""

import importlib
import math
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import metadata
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from rm_learning.errors import InputError
from rm_learning.imports import require_extra
from rm_learning.ros.graphs import discovery_environment
from rm_learning.ros.signals import SUSPENDING, SignalWatcher, leaving, signal_name

if TYPE_CHECKING:
    from rm_learning.ros.graph_node import GraphNode, GraphResult

PARENT = 'RM_LEARNING_PARENT'
"""The variable that holds the id of the process without which a node should not go on."""

_GRACE_SECONDS = 2.0  # launch follows SIGINT with SIGTERM after 5 s.
_WATCH_SECONDS = 0.02
_LEAVING_SECONDS = 4
_KILTED_RCLPY = 8
_PROFILE_VARIABLES = {2: 'FASTRTPS_DEFAULT_PROFILES_FILE', 3: 'FASTDDS_DEFAULT_PROFILES_FILE'}

Maker = str | Callable[[], 'GraphNode']
"""One of this package's nodes by name, or what makes another."""

Report = Callable[['GraphResult | None', int], int]
"""Shows a result, given the signal that stopped the nodes or 0, and returns the exit status."""


def _report(result: 'GraphResult | None', signal_number: int) -> int:
    if result:
        print(result.text)
    return 0


def run_nodes(
    makers: Sequence[Maker],
    arguments: Sequence[str],
    report: Report = _report,
    watch: Callable[[], None] = lambda: None,
    on_stop: Callable[[], None] = lambda: None,
) -> int:
    """Run nodes in this process, with ROS command-line `arguments`, and return an exit status.

    `watch` is called regularly, and may raise; `on_stop` is called on the first signal. Until the
    nodes are made there is nothing to stop or save, so a signal ends the process as it would any.
    All is said before ROS is shut down.
    """
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, running nodes')
    nodes: list[GraphNode] = []

    def on_signal(number: int) -> None:
        for node in nodes:
            node.on_signal(signal_name(number))
        if number not in SUSPENDING:
            on_stop()

    signals, status = SignalWatcher(on_signal), 1
    with ExitStack() as watching:
        ros = ExitStack()
        try:
            with ExitStack() as closing:
                start_ros(ros, arguments)
                from rclpy.executors import SingleThreadedExecutor

                executor = SingleThreadedExecutor()
                for maker in makers:
                    nodes.append(node := _make_node(maker) if isinstance(maker, str) else maker())
                    ros.callback(node.destroy_node)
                    closing.callback(node.close)
                    executor.add_node(node)
                closing.callback(executor.shutdown)
                closing.callback(signals.stay, saving=True)
                watching.enter_context(signals)
                _spin(executor, nodes, signals, watch)
            reported = report(next((n.result for n in nodes if n.result), None), signals.number)
            if failure := '; '.join(filter(None, (node.failure for node in nodes))):
                raise InputError(failure)
            status = reported
        except InputError as error:
            print(f'error: {error}', file=sys.stderr, flush=True)
        finally:
            nodes.clear()
            with leaving(_LEAVING_SECONDS, status):
                ros.close()
    return status


def _spin(
    executor: Any, nodes: list['GraphNode'], signals: SignalWatcher, watch: Callable[[], None]
) -> None:
    deadline, next_watch = math.inf, 0.0
    while not all(node.done for node in nodes) and (now := monotonic()) < deadline:
        if signals.insisted:
            return
        if signals.number:
            signals.stay()
            if deadline == math.inf:
                deadline = now + _GRACE_SECONDS
                for node in nodes:
                    node.request_stop()
            if any(node.has_backlog() for node in nodes):
                deadline = monotonic() + _GRACE_SECONDS
        elif now >= next_watch:
            next_watch = now + _WATCH_SECONDS
            watch()
        executor.spin_once(timeout_sec=0.1)


def configure_middleware() -> None:
    """Unless the environment says otherwise, stay local, and give Fast DDS our settings."""
    for key, value in discovery_environment('localhost').items():
        os.environ.setdefault(key, value)
    if not any(map(os.environ.get, _PROFILE_VARIABLES.values())):
        major = 2 if int(metadata.version('rclpy').split('.')[0]) < _KILTED_RCLPY else 3
        os.environ[_PROFILE_VARIABLES[major]] = str(
            Path(__file__).with_name(f'fastdds{major}.xml')
        )
        os.environ.setdefault('FASTDDS_BUILTIN_TRANSPORTS', 'UDPv4')


def start_ros(stack: ExitStack, arguments: Sequence[str]) -> None:
    """Initialise rclpy until `stack` closes."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    configure_middleware()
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
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        status = run_nodes([maker], sys.argv, watch=_require_parent)
    except InputError as error:
        sys.exit(f'error: {error}')
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)  # Once the node has stopped, its exit is assured.
    if status:
        sys.exit(status)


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
teacher = partial(main, 'teacher')
deployer = partial(main, 'deployer')
