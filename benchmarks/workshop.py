"""Teach, practise and deploy on pyrobosim, through ROS, with only a detector file.

`python -m benchmarks.workshop WORLDS [ROW...] [--seed N]` needs pyrobosim_ros and pyrobosim_msgs.
WORLDS has world1.yaml to world4.yaml of the ROSCon 2024 deliberation workshop.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import sleep
from typing import Any

import rm_learning
from benchmarks.report import table
from rm_learning.ros.graphs import discovery_environment
from rm_learning.ros.running import start_ros

EXAMPLE = Path(__file__).parents[1] / 'examples/pyrobosim.yaml'
COMMAND = (sys.executable, '-m', 'rm_learning')
RUNS = 40
SERVE = """
import copy, sys, rclpy
from pyrobosim.core import WorldYamlLoader
from pyrobosim.utils.graph_types import Node
from pyrobosim_ros.ros_interface import WorldROSWrapper
from rclpy.action import ActionServer
# For each sample, its RRT copies a whole tree and uses one node. A shut door then takes seconds.
Node.__deepcopy__ = lambda node, memo: copy.copy(node)
# Each status message lists the goals of the last 15 minutes, which at this pace are thousands.
ActionServer.__init__.__kwdefaults__['result_timeout'] = 15
rclpy.init()
world = WorldYamlLoader().from_file(sys.argv[1])
WorldROSWrapper(world, dynamics_rate=1.0, state_pub_rate=1.0).start()
"""


def fetch(thing: str, source: str, target: str) -> str:
    return f'navigate_{source} pick_{thing} navigate_{target} just_place'


def at(place: str, verb: str) -> str:
    return f'navigate_{place} just_{verb}'


def serve(thing: str, store: str) -> str:
    return f'{at(store, "open")} just_detect pick_{thing} {at("table", "place")}'


WASTE = ' '.join([
    at('hall_dining_trash', 'open'), at('dumpster', 'open'), fetch('waste0', 'desk', 'dumpster'),
    fetch('waste1', 'bin', 'dumpster'), 'just_close', at('hall_dining_trash', 'close'),
])  # fmt: skip
BREAKFAST = ' '.join([
    serve('bread0', 'pantry'), serve('butter0', 'fridge'),
    at('fridge', 'close'), at('pantry', 'close'),
])  # fmt: skip
DUMPED = 'waste0_dumped & waste1_dumped & !dumpster_open'
SERVED = 'bread_served & butter_served & !fridge_open & !pantry_open'
PROBLEMS = {
    1: ('snacks_served', fetch('snacks0', 'pantry', 'table')),
    2: (DUMPED, WASTE),
    3: (SERVED, BREAKFAST),
    4: (
        f'{DUMPED} & {SERVED}',
        f'{BREAKFAST} {at("hall_closet_dining", "open")} navigate_charger {WASTE}',
    ),
}
"""Each problem's goal, and the order of skills in which the workshop solves it."""

ROWS = [(1, 5, 500), (2, 5, 500), (3, 5, 500), (1, 0, 300), (4, 10, 2000)]


@contextmanager
def running(*command: object, **options: Any) -> Iterator['subprocess.Popen[str]']:
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def teach(graph: list[str], plan: str, runs: int, out: Path) -> list[rm_learning.Trace]:
    """Type the plan as an operator would, trying each skill again until it works."""
    pipes = {'stdin': subprocess.PIPE, 'stderr': subprocess.PIPE, 'stdout': subprocess.DEVNULL}
    with running(*COMMAND, 'graph', 'teach', *graph, f'--out={out}', **pipes) as process:

        def say(command: str, answer: str) -> str:
            assert process.stdin
            assert process.stderr
            print(command, file=process.stdin, flush=True)
            return next(line for line in process.stderr if re.match(answer, line))

        while 'refused' in say('enable', 'enable'):
            pass
        for _ in range(runs):
            heard = ''
            for skill in plan.split():
                while not re.search('reward|flat', heard):
                    if 'goal_failed' not in (heard := say(skill, f'{skill}:')):
                        break
            say('success' if 'reward' in heard else 'failure', 'Kept')
        process.communicate('quit\n')
    return rm_learning.load_traces(out)


def deploy(graph: list[str], policy: Path, node: Any) -> list[int]:
    """The skills of each job that succeeded."""
    import rclpy
    from pyrobosim_msgs.srv import ResetWorld
    from std_srvs.srv import Trigger

    def call(client: Any) -> Any:
        assert client.wait_for_service(60)
        rclpy.spin_until_future_complete(
            node, answer := client.call_async(client.srv_type.Request())
        )
        return answer.result()

    reset = node.create_client(ResetWorld, 'reset_world')
    enable, run = (node.create_client(Trigger, name) for name in ('actuator/enable', 'policy/run'))
    skills = []
    with running(*COMMAND, 'graph', 'deploy', *graph, f'--policy={policy}', stdout=2):
        for _ in range(RUNS):
            call(reset)
            while not call(enable).success or (job := call(run)).message.startswith('not started'):
                sleep(0.2)
            skills += [int(job.message.split()[2])] * job.success
    return skills


def measure(worlds: Path, row: int, folder: Path, seed: int = 0) -> list[object]:
    import rclpy

    problem, shown, practice = ROWS[row]
    goal, plan = PROBLEMS[problem]
    (file := folder / 'robot.yaml').write_text(
        EXAMPLE.read_text().replace(f"'{SERVED}'", f"'{goal}'")
    )
    namespace = f'workshop_{os.getpid()}_{row}'
    graph = [f'--detectors={file}', f'--namespace={namespace}', '--set=watchdog=10']
    world = [worlds / f'world{problem}.yaml', '--ros-args', '-r', f'__ns:=/{namespace}']
    quiet = {'stdout': subprocess.DEVNULL, 'stderr': subprocess.DEVNULL}
    with running(sys.executable, '-c', SERVE, *world, **quiet):
        by_hand = teach(graph, plan, RUNS // 2 if problem > 2 else 5, folder / 'by_hand')
        options = [f'--steps={practice}', f'--out={folder / "run"}', '--set=episode_limit=150']
        options.append(f'--seed={seed}')
        if shown:
            rm_learning.save_traces(by_hand[:shown], folder / 'shown.jsonl')
            options.append(f'--experience={folder / "shown.jsonl"}')
        with running(*COMMAND, 'graph', 'robot', *graph, *options, stdout=2) as learner:
            subprocess.run(
                [*COMMAND, 'robot', 'enable', graph[1], '--wait=200'], check=True, **quiet
            )
            learner.wait()
        skills = deploy(
            graph, folder / 'run', rclpy.create_node('dispatcher', namespace=namespace)
        )
    theirs = [len(trace) for trace in by_hand if trace.success]
    ratio = f'{fmean(skills) / fmean(theirs):.2f}' if skills and theirs else '-'
    return [
        problem,
        shown,
        practice,
        f'{len(skills)} of {RUNS}',
        ratio,
        f'{len(theirs)} of {len(by_hand)}',
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('worlds', type=Path)
    parser.add_argument('rows', type=int, nargs='*', default=range(len(ROWS)))
    parser.add_argument('--seed', type=int, default=0)
    given = parser.parse_args()
    os.environ.update(discovery_environment('localhost'))
    rows = []
    with ExitStack() as stack:
        start_ros(stack, [])
        for row in given.rows:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            rows.append(measure(given.worlds.absolute(), row, folder, given.seed))
            print(rows[-1], file=sys.stderr)
    heads = ['problem', 'demonstrations', 'skills of practice', 'deployed jobs that succeed']
    table([*heads, "skills, to the workshop's", "the workshop's succeed"], rows)


if __name__ == '__main__':
    main()
