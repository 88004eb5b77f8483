"""How soon `deploy` is ready, how soon it sends the next skill, and what it costs while idle.

`python -m benchmarks.deploy [table] [parts]` needs rclpy.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import monotonic, time_ns
from typing import Any

import gymnasium
import psutil

import rm_learning
from benchmarks.report import table
from rm_learning.ros.graphs import discovery_environment
from rm_learning.ros.running import start_ros

LAMPS, JOBS, STARTS, IDLE_SECONDS = 6, 8, 5, 2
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
        'actions': {'skills': {'switch': switch | {'each': list(range(LAMPS))}}},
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


def measure(folder: Path, number: int) -> tuple[float, list[float], float]:
    """Seconds until it can be enabled, ms from each step to the next skill, and idle CPU."""
    import rclpy
    from std_msgs.msg import Int32, Int32MultiArray, String
    from std_srvs.srv import Trigger

    from rm_learning.ros.graph_node import LATEST, STEPS
    from rm_learning.ros.io.taps import Tap

    node = rclpy.create_node('robot', namespace=(namespace := f'deploy_{os.getpid()}_{number}'))
    shown, lamps, moved = node.create_publisher(Int32MultiArray, 'lamps', LATEST), [0], []
    states = Tap(node, String, 'state', latched=True, depth=STEPS.depth)

    def go(to: int) -> None:
        lamps[0] = to
        shown.publish(Int32MultiArray(data=published(to)))

    def switch(lamp: Any) -> None:
        moved.append(time_ns())
        go(lamps[0] ^ 1 << lamp.data)

    def call(client: Any) -> bool:
        answer = client.call_async(Trigger.Request()) if client.wait_for_service(0.01) else None
        if answer:
            rclpy.spin_until_future_complete(node, answer)
        return bool(answer and answer.result().success)

    def wait(seconds: float) -> None:
        rclpy.spin_until_future_complete(node, rclpy.Future(), timeout_sec=seconds)

    go(0)
    node.create_subscription(Int32, 'switch', switch, 10)
    enable, run = (node.create_client(Trigger, name) for name in ('actuator/enable', 'policy/run'))
    command = [sys.executable, '-m', 'rm_learning', 'graph', 'deploy', f'--namespace={namespace}']
    command += [f'--detectors={folder}/robot.yaml', f'--policy={folder}/run']
    began = monotonic()
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as graph:
        try:
            while not call(enable):
                wait(0.02)
            ready = monotonic() - began
            for _ in range(JOBS):
                go(0)
                wait(0.1)
                assert call(run)
            processes = [graph, *graph.children(recursive=True)]
            loaded = {part.path for each in processes for part in each.memory_maps()}
            assert not any('llvmlite' in path or 'libtorch' in path for path in loaded)
            before = sum(sum(each.cpu_times()[:2]) for each in processes)
            wait(IDLE_SECONDS)
            idle = (sum(sum(each.cpu_times()[:2]) for each in processes) - before) / IDLE_SECONDS
        finally:
            graph.terminate()
    documents = ((json.loads(text.data), facts) for text, facts in states.drain())
    closed = [
        facts['source_timestamp']
        for state, facts in documents
        if state['kind'] in ('start', 'step') and not state.get('terminated')
    ]
    node.destroy_node()
    return ready, [(sent - at) / 1e6 for at, sent in zip(closed, moved, strict=True)], idle


def row(kind: str, folder: Path) -> list[str]:
    folder.mkdir()
    (folder / 'robot.yaml').write_text(json.dumps(detector_file(kind)))
    run = rm_learning.train(
        Lamps(kind), lambda *step: {'lit'} if step[3]['lit'] else set(), steps=1000,
        episode_limit=200, out=folder / 'run',
    )  # fmt: skip
    assert run.greedy.kind == kind
    ready, delays, idle = zip(*(measure(folder, n) for n in range(STARTS)), strict=True)
    every = [delay for each in delays for delay in each]
    figures = median(ready), max(ready), median(every), quantiles(every, n=100)[-1]
    return [kind, *(f'{figure:.1f}' for figure in figures), f'{median(idle):.1%}']


def main() -> None:
    os.environ.update(discovery_environment('localhost'))
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ['ROS_HOME'] = scratch
        start_ros(stack, [])
        rows = [row(kind, Path(scratch, kind)) for kind in sys.argv[1:] or READ]
    ready, skill = ['seconds until ready', 'at most'], ['ms to the next skill', 'at p99']
    table(['policy', *ready, *skill, 'share of a core, idle'], rows)


if __name__ == '__main__':
    main()
