"""How soon `deploy` is ready, how soon it sends the next skill, and what it costs while idle.

`python -m benchmarks.deploy [table] [parts]` needs rclpy.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import monotonic, time_ns
from typing import Any
from uuid import uuid4

import gymnasium
import psutil

import rm_learning
from benchmarks.report import table
from rm_learning.ros.graphs import discovery_environment
from rm_learning.ros.running import start_ros

LAMPS, JOBS, STARTS, IDLE_SECONDS = 6, 8, 5, 6
ALL_ON = 2**LAMPS - 1
READ = {'table': range(1), 'parts': range(1, LAMPS + 1)}
"""Which of the numbers that the robot publishes each kind of policy observes."""


def published(lamps: int) -> list[int]:
    """All lamps as one number, and then each by itself."""
    return [lamps, *(lamps >> lamp & 1 for lamp in range(LAMPS))]


def detector_file(kind: str) -> dict[str, Any]:
    switch = {'topic': 'switch', 'type': 'std_msgs/Int32', 'fields': {'data': '$each'}}
    return {
        'propositions': {'lit': {'topic': 'lamps', 'field': 'data[0]', 'equals': ALL_ON}},
        'step': {'settle': 0.03},
        'episode': {'ends_on': 'lit'},
        'observation': [{'topic': 'lamps', 'field': f'data[{index}]'} for index in READ[kind]],
        'actions': {
            'skills': {'switch': switch | {'each': list(range(LAMPS))}},
            'reset': {'skill': {'topic': 'off', 'type': 'std_msgs/Empty'}, 'confirm': False},
        },
    }


class Lamps(gymnasium.Env[Any, Any]):
    """What the robot below does, to learn its policy in: each skill switches a lamp."""

    action_space = gymnasium.spaces.Discrete(LAMPS)

    def __init__(self, kind: str) -> None:
        self.read = READ[kind]
        self.observation_space = gymnasium.spaces.MultiDiscrete([ALL_ON + 1] * len(self.read))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.lamps = 0
        return (0,) * len(self.read), {}

    def step(self, action: int) -> Any:
        self.lamps ^= 1 << action
        lit, numbers = self.lamps == ALL_ON, published(self.lamps)
        return tuple(numbers[index] for index in self.read), float(lit), lit, False, {'lit': lit}


class Robot:
    """The lamps as a ROS node, which runs while one of its methods does."""

    def __init__(self, folder: Path, kind: str) -> None:
        import rclpy
        from std_msgs.msg import Empty, Int32, Int32MultiArray

        from rm_learning.ros.graph_node import LATEST

        self.node = rclpy.create_node('robot', namespace=f'lamps_{uuid4().hex[:8]}')
        self.moved: list[int] = []
        self._spin, self._never = rclpy.spin_until_future_complete, rclpy.Future
        self._shown = self.node.create_publisher(Int32MultiArray, 'lamps', LATEST)
        self._clients: dict[str, Any] = {}
        self._file = folder / 'robot.yaml'
        self._file.write_text(json.dumps(detector_file(kind)))
        self.node.create_subscription(Int32, 'switch', self._switch, 10)
        self.node.create_subscription(Empty, 'off', lambda _: self.show(0), 10)
        self.show(0)

    def show(self, lamps: int) -> None:
        self._lamps = lamps
        self._shown.publish(self._shown.msg_type(data=published(lamps)))

    def _switch(self, lamp: Any) -> None:
        self.moved.append(time_ns())
        self.show(self._lamps ^ 1 << lamp.data)

    def wait(self, seconds: float) -> None:
        self._spin(self.node, self._never(), timeout_sec=seconds)

    def call(self, service: str) -> bool:
        from std_srvs.srv import Trigger

        if service not in self._clients:
            self._clients[service] = self.node.create_client(Trigger, service)
        if not self._clients[service].wait_for_service(0.01):
            return False
        self._spin(self.node, answer := self._clients[service].call_async(Trigger.Request()))
        return bool(answer.result().success)

    def enable(self) -> None:
        while not self.call('actuator/enable'):
            self.wait(0.02)

    def do_jobs(self, count: int) -> None:
        for _ in range(count):
            self.show(0)
            self.wait(0.1)
            assert self.call('policy/run')

    @contextmanager
    def graph(self, *arguments: str) -> Iterator[psutil.Popen]:
        command = [sys.executable, '-m', 'rm_learning', 'graph', *arguments]
        command += [f'--namespace={self.node.get_namespace()}', f'--detectors={self._file}']
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as graph:
            try:
                yield graph
            finally:
                if graph.poll() is None:
                    graph.terminate()


def learn(kind: str, out: Path) -> None:
    run = rm_learning.train(
        Lamps(kind), lambda *step: {'lit'} if step[3]['lit'] else set(), steps=1000,
        episode_limit=200, out=out, progress=False,
    )  # fmt: skip
    assert run.greedy.kind == kind


def measure(folder: Path, kind: str) -> tuple[float, list[float], float]:
    """Seconds until it can be enabled, ms from each step to the next skill, and idle CPU."""
    from std_msgs.msg import String

    from rm_learning.ros.graph_node import STEPS
    from rm_learning.ros.io.taps import Tap

    robot = Robot(folder, kind)
    states = Tap(robot.node, String, 'state', latched=True, depth=STEPS.depth)
    began = monotonic()
    with robot.graph('deploy', f'--policy={folder / kind}') as graph:
        robot.enable()
        ready = monotonic() - began
        robot.do_jobs(JOBS)
        processes = [graph, *graph.children(recursive=True)]
        loaded = {part.path for each in processes for part in each.memory_maps()}
        assert not any('llvmlite' in path or 'libtorch' in path for path in loaded)
        before = sum(sum(each.cpu_times()[:2]) for each in processes)
        robot.wait(IDLE_SECONDS)
        idle = (sum(sum(each.cpu_times()[:2]) for each in processes) - before) / IDLE_SECONDS
    documents = ((json.loads(text.data), facts) for text, facts in states.drain())
    closed = [
        facts['source_timestamp']
        for state, facts in documents
        if state['kind'] in ('start', 'step') and not state.get('terminated')
    ]
    robot.node.destroy_node()
    return ready, [(sent - at) / 1e6 for at, sent in zip(closed, robot.moved, strict=True)], idle


def row(kind: str, folder: Path) -> list[str]:
    learn(kind, folder / kind)
    ready, delays, idle = zip(*(measure(folder, kind) for _ in range(STARTS)), strict=True)
    every = [delay for each in delays for delay in each]
    figures = median(ready), max(ready), median(every), quantiles(every, n=100)[-1]
    return [kind, *(f'{figure:.1f}' for figure in figures), f'{median(idle):.1%}']


def main() -> None:
    os.environ.update(discovery_environment('localhost'))
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ['ROS_HOME'] = scratch
        start_ros(stack, [])
        rows = [row(kind, Path(scratch)) for kind in sys.argv[1:] or READ]
    ready, skill = ['seconds until ready', 'at most'], ['ms to the next skill', 'at p99']
    table(['policy', *ready, *skill, 'share of a core, idle'], rows)


if __name__ == '__main__':
    main()
