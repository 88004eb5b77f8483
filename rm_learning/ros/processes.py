"""`rm-learning graph`: run a graph's nodes without `launch`."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from rm_learning.errors import InputError
from rm_learning.files import read_yaml
from rm_learning.imports import require_extra
from rm_learning.ros.graphs import MOCK, Graph, find_graph
from rm_learning.ros.running import PARENT, Report, run_nodes

_EXIT_SECONDS = 10.0


def graph_of(config: Path) -> Graph:
    """The graph that a parameter file names under `/**`; by default, a simulation."""
    document = read_yaml(config)
    try:
        return find_graph(str(document['/**']['ros__parameters']['graph']))
    except (KeyError, TypeError):
        return find_graph('simulation')


def run_graph(graph: Graph, arguments: Sequence[str], report: Report) -> int:
    """Run the nodes in this process; but with an actuator, each has a process of its own.

    Nothing that one node computes may hold up the node that stops the robot.
    """
    require_extra('ros', 'rclpy', 'without a sourced ROS 2, running nodes')
    first, *others = graph.nodes
    if first == MOCK:
        os.execv(sys.executable, _command(first, arguments))
    if 'actuator' not in others:
        return run_nodes(graph.nodes, arguments, report)
    children = _Children(others, arguments)

    def report_last(result: Any, signal_number: int) -> int:
        children.end()
        status = report(result, signal_number)
        if failure := children.failure(only=1):
            raise InputError(failure)
        return status

    try:
        return run_nodes([first], arguments, report_last, children.check, children.stop)
    finally:
        children.end()


def _command(node: str, arguments: Sequence[str]) -> list[str]:
    module = ['rm_sim.robot'] if node == MOCK else ['rm_learning.ros', node]
    return [sys.executable, '-m', *module, *arguments]


class _Children:
    """Node processes. They stop by themselves if this process is killed."""

    def __init__(self, nodes: Sequence[str], arguments: Sequence[str]) -> None:
        environment = {**os.environ, PARENT: str(os.getpid())}
        self._processes = {
            node: subprocess.Popen(_command(node, arguments), stdout=2, env=environment)
            for node in nodes
        }
        self._stopped = False

    def failure(self, only: int | None = None) -> str:
        """Which node has ended with a failing status, or with the status `only`."""
        for node, process in self._processes.items():
            if (status := process.poll()) and only in (None, status):
                return f'the {node} node ended with status {status}'
        return ''

    def check(self) -> None:
        if failure := self.failure():
            raise InputError(failure)

    def stop(self) -> None:
        if not self._stopped:  # A second signal would cut a node's orderly stop short.
            self._stopped = True
            for process in self._processes.values():
                process.terminate()
                process.send_signal(signal.SIGCONT)

    def end(self) -> None:
        self.stop()
        deadline = monotonic() + _EXIT_SECONDS
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - monotonic(), 0))
            process.kill()
            process.wait()
