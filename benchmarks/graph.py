"""The ROS graph beside an empty rclpy graph of the same shape, in steps per second."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from benchmarks.report import table
from rm_learning.ros.graphs import SIMULATION_NODES, discovery_environment

SHORT, LONG = 1000, 11_000


def empty_nodes(names: Sequence[str], steps: int) -> None:
    """Nodes that only pass a number round the four topics."""
    import rclpy
    from rclpy.duration import Duration
    from rclpy.executors import SingleThreadedExecutor
    from std_msgs.msg import String

    from rm_learning.ros.graph_node import STEPS

    wiring = {
        'simulator': (['action'], 'state'),
        'labeler': (['state'], 'labels'),
        'inference': (['state', 'labels'], 'hypothesis'),
        'policy': (['state', 'labels', 'hypothesis'], 'action'),
    }
    rclpy.init()
    executor, finished = SingleThreadedExecutor(), []

    def add(name: str) -> None:
        inputs, output = wiring[name]
        node = rclpy.create_node(name, namespace=f'empty_{os.getppid()}')
        publisher, heard = node.create_publisher(String, output, STEPS), []

        def receive(message: String) -> None:
            heard.append(message)
            if len(heard) == len(inputs):
                heard.clear()
                step = int(message.data) + (name == 'simulator')
                publisher.publish(String(data=str(step)))
                if step >= steps:
                    finished.append(publisher)

        for topic in inputs:
            node.create_subscription(String, topic, receive, STEPS)
        executor.add_node(node)
        if name == 'simulator':
            publisher.publish(String(data='0'))

    for name in names:
        add(name)
    while len(finished) < len(names):
        executor.spin_once()
    for publisher in finished:
        publisher.wait_for_all_acked(Duration(seconds=1))


def run(groups: Sequence[Sequence[str]], method: str | None, steps: int) -> tuple[float, float]:
    """Wall seconds and the largest peak in MB, with one process for each group of nodes."""
    with tempfile.TemporaryDirectory() as folder:
        parameters = {'world': 'vehicle', 'method': method, 'steps': steps, 'out': f'{folder}/run'}
        jobs = [json.dumps([names, parameters]) for names in groups]
        started = time.perf_counter()
        command = [sys.executable, '-m', 'benchmarks.graph']
        processes = [subprocess.Popen([*command, job], stderr=subprocess.DEVNULL) for job in jobs]
        ends = [os.wait4(process.pid, 0) for process in processes]
        seconds = time.perf_counter() - started
    if any(status for _, status, _ in ends):
        raise RuntimeError(f'a node of {method} failed')
    return seconds, max(usage.ru_maxrss for _, _, usage in ends) / 1024


def rate(groups: Sequence[Sequence[str]], method: str | None) -> tuple[float, float]:
    """The difference between a long and a short run leaves start-up out."""
    short = min(run(groups, method, SHORT)[0] for _ in range(2))
    long, peak = run(groups, method, LONG)
    return (LONG - SHORT) / (long - short), peak


def host(names: Sequence[str], parameters: dict[str, object]) -> None:
    from rm_learning.ros.running import run_nodes

    if not parameters['method']:
        empty_nodes(names, parameters['steps'])
        return
    arguments = ['--ros-args', '-r', f'__ns:=/benchmark_{os.getppid()}']
    run_nodes(names, arguments + [x for k, v in parameters.items() for x in ('-p', f'{k}:={v}')])


def main() -> None:
    os.environ.update(discovery_environment('localhost'))
    shapes = {'four': [[name] for name in SIMULATION_NODES], 'one': [SIMULATION_NODES]}
    rows = []
    for shape, groups in shapes.items():
        empty, _ = rate(groups, None)
        for method in ('jirp', 'jirp-paper'):
            ours, peak = rate(groups, method)
            figures = f'{ours:,.0f}', f'{empty:,.0f}', f'{ours / empty:.0%}', f'{peak:.0f}'
            rows.append((shape, f'`{method}`', *figures))
    table(['processes', 'method', 'steps per s', 'empty graph', 'ratio', 'peak MB'], rows)


if __name__ == '__main__':
    host(*json.loads(sys.argv[1])) if sys.argv[1:] else main()
