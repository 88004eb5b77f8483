"""Goals to an optimal policy on the mock robot, and pulses lost by the live labeler.

`python -m benchmarks.robot [FIRST_SEED]` needs rclpy.
"""

import json
import os
import resource
import signal
import subprocess
import sys
from bisect import bisect_left
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import rm_learning
from benchmarks.report import table
from rm_learning.ros.graphs import discovery_environment
from rm_learning.ros.running import start_ros

GRAPH = (sys.executable, '-m', 'rm_learning', 'graph')
SEEDS, STEPS = 10, 300
DETECTORS, SECONDS, PULSE_EVERY = 20, 10, 25


def learn(seed: int, folder: Path) -> tuple[float, bool]:
    """The goals sent, those of resets included, before the policy stays optimal to the end."""
    arguments = ['jirp_robot', f'--seed={seed}', f'--steps={STEPS}', '--set=mock_speed=200']
    command = [*GRAPH, *arguments, f'--out={folder}']
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=600)
    run = rm_learning.load_run(folder)
    if (steps := run.summary['steps_to_optimal']) is None:
        return float('inf'), run.summary['machine_is_right']
    resets = 1 + bisect_left(list(accumulate(map(len, run.traces))), steps)
    return steps + resets, run.summary['machine_is_right']


def count_pulses(hertz: int, folder: Path) -> list[object]:
    """Publish Bools that are each true for one message in 25, and count them in the traces."""
    from rclpy.node import Node
    from std_msgs.msg import Bool

    names, namespace = [f'p{n}' for n in range(DETECTORS)], f'pulses_{os.getpid()}_{hertz}'
    file = folder.with_suffix('.yaml')
    file.write_text(json.dumps({'propositions': {name: {'topic': name} for name in names}}))
    node = Node('publisher', namespace=namespace)
    publishers = [node.create_publisher(Bool, name, 10) for name in names]
    arguments = [f'--detectors={file}', f'--out={folder}', f'--namespace={namespace}']
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with subprocess.Popen([*GRAPH, 'monitor', *arguments], stdout=subprocess.DEVNULL) as monitor:
        while not all(each.get_subscription_count() for each in publishers):
            sleep(0.1)
        began = monotonic()
        for tick in range(SECONDS * hertz):
            sleep(max(0, began + tick / hertz - monotonic()))
            for number, publisher in enumerate(publishers):
                publisher.publish(Bool(data=tick % PULSE_EVERY == number + 2))
        reached = SECONDS * hertz / (monotonic() - began)
        sleep(1)
        monitor.send_signal(signal.SIGINT)
    node.destroy_node()
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    sent = DETECTORS * SECONDS * hertz // PULSE_EVERY
    seen = sum(len(label) for trace in rm_learning.load_traces(folder) for label in trace.labels)
    return [f'{DETECTORS} at {reached:.0f} Hz', f'{sent:,}', sent - seen, f'{cpu:.1f}']


def main() -> None:
    os.environ.update(discovery_environment('localhost'))
    first = int(sys.argv[1]) if sys.argv[1:] else 100
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        runs = [learn(seed, Path(scratch, str(seed))) for seed in range(first, first + SEEDS)]
        goals = sorted(goals for goals, _ in runs)
        spread = [f'{value:g}' for value in (median(goals), goals[0], goals[-1])]
        right = f'{sum(right for _, right in runs)} of {SEEDS}'
        table(
            ['seeds', 'median goals to optimal', 'fewest', 'most', 'machine right'],
            [[f'{first} to {first + SEEDS - 1}', *spread, right]],
        )
        start_ros(stack, [])
        table(
            ['detectors', f'pulses in {SECONDS} s', 'lost', 'CPU s of monitor, with start-up'],
            [count_pulses(hertz, Path(scratch, f'pulses{hertz}')) for hertz in (100, 300)],
        )


if __name__ == '__main__':
    main()
