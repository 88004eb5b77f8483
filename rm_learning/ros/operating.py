"""Call a robot's actuator, for users who have no `ros2 service call`."""

import os
from contextlib import ExitStack
from time import monotonic, sleep

from rm_learning.errors import InputError, suggest
from rm_learning.imports import require_extra
from rm_learning.ros.graphs import NOT_STARTED, SERVICES
from rm_learning.ros.running import start_ros
from rm_learning.ros.signals import hang_limit

_ANSWER_SECONDS = 10.0
_RETRY_SECONDS = 0.2


def call_actuator(service: str, namespace: str, wait: float) -> str:
    """The actuator's answer. A refusal is tried again for `wait` seconds, and then raised."""
    if service not in (known := (*SERVICES, 'run')):
        raise InputError(f'unknown request {service!r}; {suggest(service, known)}')
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, calling a robot')
    job = service == 'run'
    with ExitStack() as timing, ExitStack() as stack:
        start_ros(stack, ['--ros-args', '-r', f'__ns:=/{namespace.strip("/")}'])
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.node import Node
        from std_srvs.srv import Trigger

        node, executor = Node(f'operator_{os.getpid()}'), SingleThreadedExecutor()
        stack.callback(node.destroy_node)
        executor.add_node(node)
        stack.callback(executor.shutdown)
        stack.callback(lambda: timing.enter_context(hang_limit(_ANSWER_SECONDS)))
        client = node.create_client(
            Trigger, name := f'{"policy" if job else "actuator"}/{service}'
        )
        deadline = monotonic() + wait
        if not client.wait_for_service(max(wait, _ANSWER_SECONDS / 2)):
            raise InputError(
                f'nothing serves {node.resolve_service_name(name)}: check that the robot graph '
                'is running, and --namespace, --discovery and ROS_DOMAIN_ID'
            )
        while True:
            call = client.call_async(Trigger.Request())
            executor.spin_until_future_complete(call, _ANSWER_SECONDS)
            while job and not call.done() and client.service_is_ready():
                executor.spin_until_future_complete(call, 1.0)
            if not call.done():
                raise InputError(f'{service}: no answer came; ask for the status')
            if call.result().success:
                return str(call.result().message)
            if job and not call.result().message.startswith(NOT_STARTED):
                raise InputError(f'the job failed: {call.result().message}')
            if monotonic() > deadline:
                raise InputError(f'{service} was refused: {call.result().message}')
            sleep(_RETRY_SECONDS)
