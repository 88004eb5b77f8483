"""CPU seconds through Python, the command line and ROS, on a usual input and on ten times as much.

`python -m benchmarks.scaling [--seed N] [JOB...]` needs rclpy. The seed draws all the inputs.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from rosbags.rosbag2 import StoragePlugin

import rm_learning
from benchmarks import deploy, labeling
from benchmarks.report import children_seconds, cpu_seconds, table
from benchmarks.verdict_tasks import TASKS, sample
from rm_learning import RewardMachine, Trace, infer, load_traces, save_traces
from rm_learning.labeling import label_bags
from rm_learning.ros.graphs import discovery_environment
from rm_learning.ros.running import start_ros

Way = Callable[[], object] | str | None
"""How a job is done through one interface: by a call, by a command, or not at all."""

Ways = tuple[Way, Way, Way]
train = partial(rm_learning.train, 'world.yaml', progress=False)
GRAPH = 'graph jirp_vehicle --world world.yaml'


def judged_runs(random: Random, runs: int, padding: int = 0) -> list[Trace]:
    """Runs of a task with a choice and a hazard, with a twentieth of the verdicts wrong."""
    task = TASKS['hazard on one route']._replace(successes=runs // 2, failures=runs // 2)
    traces = []
    for trace in sample(task, random.getrandbits(30), 0.05)[0]:
        labels = list(trace.labels)
        for _ in range(padding):
            labels.insert(random.randint(0, len(labels)), frozenset([f'n{random.randrange(6)}']))
        traces.append(Trace.of(labels, success=trace.success))
    save_traces(traces, 'runs.jsonl')
    return traces


def write_world(random: Random, cells: int = 100) -> None:
    side = round(cells**0.5)
    marks = [*'Sabcxx', *'.' * (side * side - 6)]
    random.shuffle(marks)
    rows = ''.join(f'  {"".join(marks[at : at + side])}\n' for at in range(0, len(marks), side))
    Path('world.yaml').write_text(
        f'map: |\n{rows}legend: {{a: pick, b: scan, c: place, x: spill}}\n'
        f'sequence: [pick, scan, place]\nepisode_steps: {5 * cells}\n'
    )


def write_bags(random: Random, count: int) -> None:
    """Each has a minute of a robot's sensors, and its verdict by its folder."""
    Path('robot.yaml').write_text(labeling.ROBOT.partition('episode:')[0])
    labeling.write(Path('one'), labeling.robot(60), StoragePlugin.MCAP)
    for number in range(count):
        shutil.copytree('one', f'bags/{random.choice(["good", "good", "bad"])}/{number}')


def verdicts(random: Random, size: int) -> Ways:
    """`infer`, 100 runs with verdicts."""
    judged_runs(random, 100 * size)
    return lambda: infer(load_traces('runs.jsonl')), 'infer runs.jsonl', None


def long_runs(random: Random, size: int) -> Ways:
    """`infer`, 100 runs of 50 events."""
    judged_runs(random, 100, 50 * size)
    return lambda: infer(load_traces('runs.jsonl')), 'infer runs.jsonl', None


def event_log(random: Random, size: int) -> Ways:
    """`infer`, an event log of 1,000 runs."""
    rows = [
        f'{run},{run * 100 + step},{event},{int(bool(trace.success))}\n'
        for run, trace in enumerate(judged_runs(random, 1000 * size))
        for step, (event,) in enumerate(trace.labels)
    ]
    Path('log.csv').write_text('run,time,event,success\n' + ''.join(rows))
    return lambda: infer(load_traces('log.csv')), 'infer log.csv', None


def explain(random: Random, size: int) -> Ways:
    """`explain`, 1,000 runs."""
    machine = infer(judged_runs(random, 1000 * size)[:200]).machine
    machine.save('machine.json')

    def call() -> object:
        return [machine.explain(trace.labels) for trace in load_traces('runs.jsonl')]

    return call, 'explain machine.json runs.jsonl', None


def formula(random: Random, size: int) -> Ways:
    """`show`, a formula of 3 subgoals."""
    names = [f'p{number}' for number in random.sample(range(100), 3 * size)]
    text = f'{"&X(".join(f"F({name}" for name in names)}{")" * (2 * len(names) - 1)}&G!spill'
    return lambda: str(RewardMachine.from_formula(text)), f'show {text}', None


def export(random: Random, size: int) -> Ways:
    """`export`, a tree for 100 places."""
    write_world(random, 100 * size)
    train(steps=5000 * size, machine='F(pick & X F(scan & X F place))', out='run')
    return partial(rm_learning.export_policy, 'run', 'tree.xml'), 'export run --out tree.xml', None


def training(steps: int, **settings: str) -> Ways:
    options = ''.join(f' --set {key}={value}' for key, value in settings.items())
    options = f'--steps {steps}{options}'
    call = partial(train, steps=steps, **settings)
    return call, f'train world.yaml {options}', f'{GRAPH} {options}'


def experience(random: Random, size: int) -> Ways:
    """`experience` of 3,000 steps."""
    write_world(random)
    traces = train(steps=3000 * size, out=False).traces
    save_traces([replace(t, rewards=(), success=t.terminated) for t in traces], 'shown.jsonl')
    return training(200, experience='shown.jsonl')


def never(random: Random, size: int) -> Ways:
    """`never`, 2,000 steps."""
    write_world(random)
    return training(2000 * size, never='spill')


def eval_env(random: Random, size: int) -> Ways:
    """`eval_env`, 2,000 steps."""
    write_world(random)
    return training(2000 * size, eval_env='world.yaml')


def resume(random: Random, size: int) -> Ways:
    """`resume` after 5,000 steps."""
    write_world(random)
    train(steps=5000 * size, out='run')
    more = [f'--out run --resume --steps {5000 * size + steps}' for steps in (200, 300)]
    call = partial(train, out='run', resume=True, steps=5000 * size + 100)
    return call, f'train world.yaml {more[0]}', f'{GRAPH} {more[1]}'


def bags(random: Random, size: int) -> Ways:
    """`infer`, 10 bags of a minute."""
    write_bags(random, 10 * size)
    return (
        lambda: infer(label_bags(['bags'], 'robot.yaml').traces),
        'infer bags --detectors robot.yaml',
        'graph replay --bag bags --detectors robot.yaml',
    )


def report(random: Random, size: int) -> Ways:
    """`report`, a run of 5,000 steps."""
    write_world(random)
    train(steps=5000 * size, out='run')
    return None, 'report run', None


def view(random: Random, size: int) -> Ways:
    """`view` until it serves, a run of 5,000 steps."""
    report(random, size)

    def call() -> None:
        command = [sys.executable, '-m', 'rm_learning', 'view', 'run']
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline().startswith(b'Open')
            server.terminate()

    return None, call, None


def teach(random: Random, size: int) -> Ways:
    """`teach`, 5 runs."""
    lines = ['enable']
    for _ in range(5 * size):
        lines += [*map(str, random.sample(range(deploy.LAMPS), deploy.LAMPS)), 'success']
    Path('lines').write_text('\n'.join(lines))

    def call() -> None:
        robot = deploy.Robot(Path.cwd(), 'parts')
        with robot.graph('teach', '--set=commands=lines', '--out=shown') as graph:
            while graph.poll() is None:
                robot.wait(0.1)
        assert len(load_traces('shown')) == 5 * size

    return None, None, call


def jobs(random: Random, size: int) -> Ways:
    """`deploy`, 5 jobs."""
    deploy.learn('parts', Path('run'))

    def call() -> None:
        robot = deploy.Robot(Path.cwd(), 'parts')
        with robot.graph('deploy', '--policy=run'):
            robot.enable()
            robot.do_jobs(5 * size)

    return None, None, call


JOBS = (
    verdicts, long_runs, event_log, explain, formula, bags, export, experience, never, eval_env,
    resume, report, view, teach, jobs,
)  # fmt: skip


def seconds(way: Way) -> float | None:
    """CPU time, of this process and of all that it starts."""
    if isinstance(way, str):
        command = [sys.executable, '-m', 'rm_learning', *way.split()]
        way = partial(subprocess.run, command, capture_output=True, check=True)
    before = children_seconds()
    return way and cpu_seconds(way) + children_seconds() - before


def row(job: Callable[[Random, int], Ways], seed: int, scratch: str) -> list[object]:
    """A first, untimed call loads the modules and kernels, which the commands do each time."""
    times = []
    for folder, size in ('warm', 1), ('usual', 1), ('large', 10):
        (place := Path(scratch, job.__name__, folder)).mkdir(parents=True)
        os.chdir(place)
        ways = job(Random(seed), size)
        times.append(list(map(seconds, ways[:1] if folder == 'warm' else ways)))
    cells = [
        f'{usual:.2f}/{large:.2f}' if usual and large else ''
        for usual, large in zip(*times[1:], strict=True)
    ]
    return [job.__doc__.rstrip('.'), *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('jobs', nargs='*')
    given = parser.parse_args()
    chosen = [job for job in JOBS if job.__name__ in given.jobs] or JOBS
    os.environ.update(discovery_environment('localhost'))
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        os.environ['ROS_HOME'] = scratch
        stack.callback(os.chdir, Path.cwd())
        start_ros(stack, [])
        header = ['CPU s for this / ten times it', 'Python', 'command', 'ROS']
        table(header, (row(job, given.seed, scratch) for job in chosen))


if __name__ == '__main__':
    main()
