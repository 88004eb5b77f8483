"""How soon a moving robot is told to stop, and whether graphs that start together ever hang.

`python -m benchmarks.stopping [STARTS]` needs rclpy.
"""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from typing import Any

import psutil

import rm_learning
from benchmarks.report import table
from rm_learning.ros import running
from rm_learning.ros.graphs import SIMULATION_NODES, discovery_environment

TRIALS, STARTS, DEADLINE = 5, 300, 30
ROBOT = {
    'propositions': {'bumped': {'topic': 'bumper'}},
    'reward': {'proposition': {'bumped': -1}},
    'actions': {
        'twists': {'forward': {'linear': 0.1, 'seconds': 60}},
        'reset': {'confirm': False},
        'stop_on': 'bumped',
    },
}

Fault = Callable[[psutil.Process, Callable[[], None]], None]


def _actuator(graph: psutil.Process) -> psutil.Process:
    return next(child for child in graph.children() if 'actuator' in child.cmdline())


def _to_job(number: int) -> Fault:
    return lambda graph, _: os.killpg(graph.pid, number)


FAULTS: dict[str, Fault] = {
    '`stop_on`': lambda _, bump: bump(),
    'Ctrl-C': _to_job(signal.SIGINT),
    'Ctrl-Z': _to_job(signal.SIGTSTP),
    'Ctrl-\\\\': _to_job(signal.SIGQUIT),
    'SIGTERM to the command': lambda graph, _: graph.terminate(),
    'actuator killed': lambda graph, _: _actuator(graph).kill(),
    'whole graph killed': _to_job(signal.SIGKILL),
    'actuator frozen': lambda graph, _: _actuator(graph).suspend(),
}


def time_to_stop(fault: Fault, folder: Path) -> float:
    """Seconds from the fault until a zero velocity reaches the base."""
    import rclpy
    from geometry_msgs.msg import Twist
    from std_msgs.msg import Empty

    namespace = f'stop_{os.getpid()}_{folder.name}'
    (file := folder.with_suffix('.yaml')).write_text(json.dumps(ROBOT))
    node, speeds = rclpy.create_node('base', namespace=namespace), []
    node.create_subscription(Twist, 'cmd_vel', lambda twist: speeds.append(twist.linear.x), 100)
    bumper = node.create_publisher(Empty, 'bumper', 10)
    command, where = [sys.executable, '-m', 'rm_learning'], f'--namespace={namespace}'
    quiet: dict[str, Any] = {'stdout': subprocess.DEVNULL, 'stderr': subprocess.DEVNULL}
    options = [f'--detectors={file}', f'--out={folder}', '--method=q', where]
    graph = psutil.Popen(
        ['env', '--default-signal', *command, 'graph', 'robot', *options],
        start_new_session=True,
        **quiet,
    )
    try:
        subprocess.run([*command, 'robot', 'enable', '--wait=60', where], check=True, **quiet)
        while len(speeds) < 50:
            rclpy.spin_once(node)
        assert speeds[-1], 'the robot stopped before the fault'
        began = monotonic()
        fault(graph, lambda: bumper.publish(Empty()))
        while speeds[-1] and monotonic() - began < DEADLINE:
            rclpy.spin_once(node, timeout_sec=1)
        return monotonic() - began
    finally:
        sleep(0.3)
        with suppress(ProcessLookupError):
            os.killpg(graph.pid, signal.SIGCONT)
            os.killpg(graph.pid, signal.SIGTERM)
        graph.wait()
        node.destroy_node()


def start_two_graphs(folder: Path) -> str:
    """Fork eight nodes from this process, which has not started ROS, and say how they ended."""
    nodes = []
    for graph in 'ab':
        for name in SIMULATION_NODES:
            if not (pid := os.fork()):
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                sys.argv = [name, '--ros-args', '-r', f'__ns:=/start_{folder.name}{graph}']
                for setting in 'world:=vehicle', 'steps:=20', f'out:={folder / graph}':
                    sys.argv += ['-p', setting]
                sys.argv += ['--log-level', 'warn']
                try:
                    running.main(name)
                    os._exit(0)
                except SystemExit as ending:
                    print(ending, file=sys.stderr)
                finally:
                    os._exit(1)
            nodes.append(psutil.Process(pid))
    ended, hung = psutil.wait_procs(nodes, DEADLINE)
    for node in hung:
        node.kill()
    return 'hung' if hung else 'failed' if any(node.returncode for node in ended) else 'finished'


def main() -> None:
    os.environ.update(discovery_environment('localhost'))
    starts = int(sys.argv[1]) if sys.argv[1:] else STARTS
    rm_learning.train('vehicle', steps=300, out=False)
    for name in SIMULATION_NODES:
        __import__(f'rm_learning.ros.nodes.{name}')
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ['ROS_HOME'] = scratch
        endings = Counter(start_two_graphs(Path(scratch, f's{n}')) for n in range(starts))
        running.start_ros(stack, [])
        rows = []
        for number, (name, fault) in enumerate(FAULTS.items()):
            times = [time_to_stop(fault, Path(scratch, f'{number}_{n}')) for n in range(TRIALS)]
            rows.append([name, f'{median(times) * 1e3:.0f}', f'{max(times) * 1e3:.0f}'])
    table(['fault', 'median ms to the stop command', f'worst of {TRIALS}'], rows)
    kinds = ['finished', 'failed', 'hung']
    table(['starts of two graphs at once', *kinds], [[starts, *(endings[kind] for kind in kinds)]])


if __name__ == '__main__':
    main()
