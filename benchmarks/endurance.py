"""Kills at random moments, and long runs of the graph and the mock robot."""

import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import rm_learning
from benchmarks.report import table

KILLS_EACH = 10
MINUTES = 20
ENDLESS = '--steps=999999999'
KILLED = [
    ('train office-3', 'office-3', 'jirp'),
    ('train vehicle', 'vehicle', 'jirp-paper'),
    ('train keys', 'keys', 'lrm'),
    ('graph jirp_vehicle', 'vehicle', 'jirp'),
    ('graph lrm_cookie', 'cookie', 'lrm'),
]


def start(command: str, *arguments: str) -> subprocess.Popen:
    line = [sys.executable, '-m', 'rm_learning', *command.split(), *arguments]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def kill_and_resume(command: str, world: str, method: str, folder: Path) -> tuple[object, ...]:
    """Kill one run again and again, finish it, and compare it with one that was left alone."""
    chance, broken, whole = random.Random(command), folder / 'broken', folder / 'whole'
    arguments = f'--method={method}', f'--out={broken}', '--resume', '--set=eval_every=5000'
    for _ in range(KILLS_EACH):
        with start(command, *arguments, ENDLESS) as process:
            time.sleep(chance.uniform(0.3, 6))
            if process.poll() is not None:
                raise RuntimeError(f'{command} did not resume')
            process.kill()
    steps = rm_learning.load_run(broken).summary['steps'] + 100
    start(command, *arguments, f'--steps={steps}').wait()
    rm_learning.train(
        world, method=method, steps=steps, eval_every=5000, out=whole, progress=False
    )
    names = 'machine.json', 'traces.jsonl', 'curve.csv'
    same = all((broken / name).read_bytes() == (whole / name).read_bytes() for name in names)
    return f'`{command}`', f'`{method}`', KILLS_EACH, f'{steps:,}', 'yes' if same else 'NO'


def soak(command: str, folder: Path) -> tuple[object, ...]:
    """Compare the second fifth of a long run with the last."""
    marks = []
    with start(command, ENDLESS, f'--out={folder}', '--set=eval_every=100') as process:
        top = psutil.Process(process.pid)
        for _ in range(5):
            time.sleep(MINUTES * 12)
            nodes = [top, *top.children()]
            steps = int((folder / 'curve.csv').read_text().splitlines()[-1].split(',')[0])
            seconds = sum(sum(node.cpu_times()[:2]) for node in nodes)
            marks.append((steps, seconds, sum(node.memory_info().rss for node in nodes) / 1e6))
        process.send_signal(signal.SIGINT)
    early, late = (1e3 * (b[1] - a[1]) / (b[0] - a[0]) for a, b in (marks[:2], marks[3:]))
    (first, _, before), (last, _, after) = marks[0], marks[-1]
    memory = f'{before:.0f} to {after:.0f}', f'{1e6 * (after - before) / (last - first):,.0f}'
    return f'`{command}`', f'{last:,}', f'{early:.2f} to {late:.2f}', *memory


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        table(
            ['command', 'method', 'kills', 'steps', 'same bytes as an unbroken run'],
            [kill_and_resume(*case, Path(scratch, str(i))) for i, case in enumerate(KILLED)],
        )
        graphs = 'graph jirp_office', 'graph jirp_robot'
        table(
            [f'{MINUTES} minutes of', 'steps', 'CPU ms a step', 'MB, all nodes', 'bytes a step'],
            pool.map(soak, graphs, [Path(scratch, name) for name in 'ab']),
        )


if __name__ == '__main__':
    main()
