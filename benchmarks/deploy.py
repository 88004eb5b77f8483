"""How soon `deploy` is ready, how soon it sends the next skill, and what it costs while idle.

`python -m benchmarks.deploy` needs rclpy.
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

LENGTH, JOBS, STARTS, IDLE_SECONDS = 20, 5, 3, 5
ROBOT = {
    'propositions': {'there': {'topic': 'place', 'equals': LENGTH}},
    'step': {'settle': 0.03},
    'episode': {'ends_on': 'there'},
    'observation': [{'topic': 'place'}],
    'actions': {
        'skills': {
            'move': {
                'topic': 'move', 'type': 'std_msgs/Int32', 'fields': {'data': '$each'},
                'each': {'back': -1, 'on': 1},
            }
        }
    },
}  # fmt: skip


class Corridor(gymnasium.Env[Any, Any]):
    """What the robot below does, to learn its policy in."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.MultiDiscrete([LENGTH + 1])

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.place = 0
        return (0,), {}

    def step(self, action: int) -> Any:
        self.place = max(0, self.place + 2 * action - 1)
        return (self.place,), float(self.place == LENGTH), self.place == LENGTH, False, {}


def measure(folder: Path, number: int) -> tuple[float, list[float], float]:
    """Seconds until it can be enabled, ms from each step to the next skill, and idle CPU."""
    import rclpy
    from std_msgs.msg import Int32, String
    from std_srvs.srv import Trigger

    from rm_learning.ros.graph_node import LATEST, STEPS
    from rm_learning.ros.io.taps import Tap

    node = rclpy.create_node('robot', namespace=(namespace := f'deploy_{os.getpid()}_{number}'))
    places, place, moved = node.create_publisher(Int32, 'place', LATEST), [0], []
    states = Tap(node, String, 'state', latched=True, depth=STEPS.depth)

    def go(to: int) -> None:
        place[0] = to
        places.publish(Int32(data=to))

    def move(step: Any) -> None:
        moved.append(time_ns())
        go(place[0] + step.data)

    def call(client: Any) -> bool:
        answer = client.call_async(Trigger.Request()) if client.wait_for_service(0.01) else None
        if answer:
            rclpy.spin_until_future_complete(node, answer)
        return bool(answer and answer.result().success)

    def wait(seconds: float) -> None:
        rclpy.spin_until_future_complete(node, rclpy.Future(), timeout_sec=seconds)

    go(0)
    node.create_subscription(Int32, 'move', move, 10)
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
                wait(0.5)
                assert call(run)
            processes = [graph, *graph.children(recursive=True)]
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


def main() -> None:
    os.environ.update(discovery_environment('localhost'))
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ['ROS_HOME'], folder = scratch, Path(scratch)
        (folder / 'robot.yaml').write_text(json.dumps(ROBOT))
        rm_learning.train(
            Corridor(), lambda *step: {'there'} if step[2] == (LENGTH,) else set(), steps=2000,
            episode_limit=200, out=folder / 'run',
        )  # fmt: skip
        start_ros(stack, [])
        ready, delays, idle = zip(*(measure(folder, n) for n in range(STARTS)), strict=True)
    every = [delay for each in delays for delay in each]
    table(
        ['seconds until ready', 'median ms to the next skill', 'at p99', 'share of a core, idle'],
        [[
            f'{median(ready):.1f}', f'{median(every):.1f}', f'{quantiles(every, n=100)[-1]:.1f}',
            f'{median(idle):.1%}',
        ]],
    )  # fmt: skip


if __name__ == '__main__':
    main()
