"""Start nodes, spin them until they are done or told to stop, and close them."""

import importlib
import math
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from rm_learning.errors import InputError
from rm_learning.experiments.stopping import stop_requests
from rm_learning.imports import require_extra
from rm_learning.ros.graphs import discovery_environment

if TYPE_CHECKING:
    from rm_learning.experiments.run import Run
    from rm_learning.ros.graph_node import GraphNode

_GRACE_SECONDS = 2.0  # launch follows SIGINT with SIGTERM after 5 s.


def run_nodes(names: Sequence[str], arguments: Sequence[str]) -> tuple['Run | None', int]:
    """Run the named nodes in this process, with ROS command-line `arguments`.

    Returns the run, if the policy node was among them and wrote one, and the number of the
    signal that stopped them, or 0.
    """
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, running nodes')
    with stop_requests() as signals, ExitStack() as stack:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        try:
            # rclpy's own handlers would shut ROS down before the nodes could say their last.
            rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(f'cannot start ROS: {str(error).splitlines()[0]}') from error
        stack.callback(rclpy.shutdown)
        executor = SingleThreadedExecutor()
        nodes = []
        for name in names:
            nodes.append(node := _make_node(name))
            stack.callback(node.destroy_node)
            stack.callback(node.close)
            executor.add_node(node)
        stack.callback(executor.shutdown)
        deadline = math.inf
        while not all(node.done for node in nodes) and monotonic() < deadline:
            if signals and deadline == math.inf:
                deadline = monotonic() + _GRACE_SECONDS
                for node in nodes:
                    node.request_stop()
            executor.spin_once(timeout_sec=0.1)
    return next((node.run for node in nodes if node.run), None), signals[0] if signals else 0


def _make_node(name: str) -> 'GraphNode':
    """The class `SomeNameNode` of the module `some_name_node`."""
    module = importlib.import_module(f'rm_learning.ros.{name}_node')
    node: GraphNode = getattr(module, name.title().replace('_', '') + 'Node')()
    return node


def main(name: str) -> None:
    """The executable of one node."""
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)  # Once the node has stopped, its exit is assured.
    for key, value in discovery_environment('localhost').items():
        os.environ.setdefault(key, value)
    try:
        run, _ = run_nodes([name], sys.argv)
    except InputError as error:
        sys.exit(f'error: {error}')
    if run:
        from rm_learning.experiments.reporting import result_text

        print(result_text(run.machine, run.summary))


simulator = partial(main, 'simulator')
labeler = partial(main, 'labeler')
inference = partial(main, 'inference')
policy = partial(main, 'policy')
