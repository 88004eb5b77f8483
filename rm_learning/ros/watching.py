"""Join a graph for the live page."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from rm_learning.experiments.pages.feed import Feed
from rm_learning.imports import require_extra
from rm_learning.ros.running import start_ros
from rm_learning.ros.signals import leaving

if TYPE_CHECKING:
    from rm_learning.ros.console_node import ConsoleNode

_LEAVING_SECONDS = 4


def join(stack: ExitStack, namespace: str, may_move: bool, feed: Feed) -> 'ConsoleNode':
    """Until `stack` closes, tell `feed` of the graph's folder and of each machine it uses."""
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, watching a graph')
    from rm_learning.ros.console_node import ConsoleNode

    timing = stack.enter_context(ExitStack())
    start_ros(stack, ['--ros-args', '-r', f'__ns:=/{namespace.strip("/")}'])
    node = ConsoleNode(stack, may_move, feed)
    stack.callback(lambda: timing.enter_context(leaving(_LEAVING_SECONDS, 0)))
    return node
