"""Call a robot's actuator, for users who have no `ros2 service call`."""

import os
from contextlib import ExitStack
from time import monotonic, sleep

from rm_learning.errors import InputError, suggest
from rm_learning.imports import require_extra
from rm_learning.ros.graphs import SERVICES
from rm_learning.ros.running import start_ros

_ANSWER_SECONDS = 10.0
_RETRY_SECONDS = 0.2


def call_actuator(service: str, namespace: str, wait: float) -> str:
    """The actuator's answer. A refusal is tried again for `wait` seconds, and then raised."""
    if service not in SERVICES:
        raise InputError(f'unknown request {service!r}; {suggest(service, SERVICES)}')
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, calling a robot')
    with ExitStack() as stack:
        start_ros(stack, ['--ros-args', '-r', f'__ns:=/{namespace.strip("/")}'])
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.node import Node
        from std_srvs.srv import Trigger

        node, executor = Node(f'operator_{os.getpid()}'), SingleThreadedExecutor()
        stack.callback(node.destroy_node)
        executor.add_node(node)
        stack.callback(executor.shutdown)
        client = node.create_client(Trigger, name := f'actuator/{service}')
        deadline = monotonic() + wait
        if not client.wait_for_service(max(wait, _ANSWER_SECONDS / 2)):
            raise InputError(
                f'nothing serves {node.resolve_service_name(name)}: check that the robot graph '
                'is running, and --namespace, --discovery and ROS_DOMAIN_ID'
            )
        while True:
            call = client.call_async(Trigger.Request())
            executor.spin_until_future_complete(call, _ANSWER_SECONDS)
            if not call.done():
                raise InputError(f'{service}: no answer came; ask for the status')
            if call.result().success:
                return str(call.result().message)
            if monotonic() > deadline:
                raise InputError(f'{service} was refused: {call.result().message}')
            sleep(_RETRY_SECONDS)
