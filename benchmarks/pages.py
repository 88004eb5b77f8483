"""How quick reports and the live page are, and what an open page costs a graph.

`python -m benchmarks.pages [reports] [events] [cost]` needs chromium, playwright and rclpy.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic, sleep, time
from typing import Any

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.report import table
from rm_learning import RewardMachine, Trace, save_traces
from rm_learning.ros.graphs import discovery_environment
from rm_learning.ros.running import start_ros

COMMAND = [sys.executable, '-m', 'rm_learning']
TASK = 'F(pick & X F(scan & X F place))'
EVENTS, ROUNDS, WINDOW_SECONDS = 40, 3, 8
NAMESPACE = f'pages_{os.getpid()}'
# The time of the first frame that is painted after an element has got this text.
PAINTED = """([selector, text]) => { window.painted = new Promise((resolve) => {
  const look = () => document.querySelector(selector).textContent.includes(text)
    ? setTimeout(() => resolve(Date.now())) : requestAnimationFrame(look);
  look();
}); }"""


def episodes(count: int, steps: int, judged: bool) -> Iterator[Trace]:
    """Twenty kinds of event, of which each episode has about sixty."""
    machine, rng = RewardMachine.from_formula(TASK), random.Random(0)
    labels = [
        frozenset(),
        *(frozenset([n]) for n in ['pick', 'scan', 'place', *'abcdefghijklmnopq']),
    ]
    for _ in range(count):
        its = tuple(rng.choices(labels, [max(steps - 60, 1), *[3] * 20], k=steps))
        yield Trace(its, success=machine.accepts(its)) if judged else Trace(its, machine.run(its))


def reports(browser: Any, sizes: list[tuple[int, int, bool]]) -> None:
    rows = []
    for count, steps, judged in [(100, 100, False), *sizes]:  # The first compiles the kernels.
        save_traces(episodes(count, steps, judged), 'traces.jsonl')
        began = monotonic()
        subprocess.run([*COMMAND, 'report', 'traces.jsonl'], check=True, capture_output=True)
        written, page, file = monotonic() - began, browser.new_page(), Path('report.html')
        began = monotonic()
        page.goto(file.absolute().as_uri())
        page.locator('.row').nth(1).click()
        page.locator(
            '#episode-name', has_text=page.locator('.row b').nth(1).inner_text()
        ).wait_for()
        rows.append([
            f'{count:,}', f'{count * steps:,}', 'verdicts' if judged else 'rewards',
            f'{written:.1f}', f'{file.stat().st_size / 1e6:.1f}', f'{monotonic() - began:.2f}',
        ])  # fmt: skip
        page.close()
    header = ['episodes', 'steps', 'inferred from', 's to write', 'MB', 's to open and choose one']
    table(header, rows[1:])


@contextmanager
def running(*arguments: str) -> Iterator[Any]:
    output = {'stdout': subprocess.PIPE, 'stderr': subprocess.DEVNULL}
    # As if in a terminal of its own: Linux shares out the CPU by session.
    command = [*COMMAND, *arguments]
    with psutil.Popen(command, text=True, start_new_session=True, **output) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


@contextmanager
def viewing(browser: Any, *arguments: str) -> Iterator[Any]:
    with running('view', *arguments) as server, browser.new_page() as page:
        page.goto(server.stdout.readline().split()[-1])
        page.locator('#link', has_text='live').wait_for(timeout=120_000)
        yield page


def delays(page: Any, selector: str, cause: Any) -> list[str]:
    """The median and the most ms from `cause(number)` until the page has painted `eNUMBER`."""
    found = []
    for number in range(10, 10 + EVENTS):
        page.evaluate(PAINTED, [selector, f'e{number}'])
        sleep(random.uniform(0.2, 0.3))
        began = time()
        cause(number)
        found.append(page.evaluate('() => window.painted') - began * 1000)
    return [f'{median(found):.0f}', f'{max(found):.0f}']


def events(browser: Any, node: Any) -> None:
    from std_msgs.msg import String

    Path('robot.yaml').write_text('names: {topic: events}')
    publisher, place = node.create_publisher(String, 'events', 10), f'--namespace={NAMESPACE}'
    with running('graph', 'monitor', place, '--detectors=robot.yaml', f'--machine={TASK}'):  # noqa: SIM117
        with viewing(browser, place) as page:
            page.locator('#now', has_text='still needs').wait_for()
            heard = delays(page, '#recent', lambda n: publisher.publish(String(data=f'e{n}')))
    RewardMachine.from_formula(TASK).save('run/machine.json')
    save_traces(episodes(100, 100, False), 'run/traces.jsonl')

    def store(number: int) -> None:
        with Path('run/traces.jsonl').open('a') as file:
            file.write(json.dumps({'labels': [[f'e{number}']], 'rewards': [0]}) + '\n')

    with viewing(browser, 'run') as page:
        page.locator('.row').first.wait_for()
        stored = delays(page, '#moment', store)
    rows = [['a message on a topic', *heard], ['an episode in a run folder', *stored]]
    table(['event', 'median ms until it is painted', f'most of {EVENTS}'], rows)


def cost(browser: Any, node: Any) -> None:
    """Windows with and without a page take turns in one run of a simulation graph."""
    from diagnostic_msgs.msg import DiagnosticArray

    from rm_learning.ros.io.taps import Tap

    tap, place = Tap(node, DiagnosticArray, '/diagnostics'), f'--namespace={NAMESPACE}'

    def rate(graph: psutil.Process) -> float:
        list(tap.drain())
        counts: list[tuple[float, int]] = []
        while len(counts) <= WINDOW_SECONDS:
            sleep(0.01)
            counts += [
                (sum(graph.cpu_times()[:2]), int(status.values[0].value))
                for report, _ in tap.drain()
                for status in report.status
                if status.name == f'/{NAMESPACE}/policy'
            ]
        return (counts[-1][1] - counts[0][1]) / (counts[-1][0] - counts[0][0])

    rates: dict[bool, list[float]] = {False: [], True: []}
    with running('graph', 'jirp_office', place, '--steps=100000000', '--out=graph') as graph:
        while not rate(graph):
            pass
        began, before = monotonic(), sum(graph.cpu_times()[:2])
        for _ in range(ROUNDS):
            rates[False].append(rate(graph))
            with viewing(browser, place) as page:
                page.locator('.row').first.wait_for(timeout=120_000)
                rates[True].append(rate(graph))
            sleep(1)
        rates[False].append(rate(graph))
        share = (sum(graph.cpu_times()[:2]) - before) / (monotonic() - began)
    cells = [f'{median(its):,.0f} ({min(its):,.0f} to {max(its):,.0f})' for its in rates.values()]
    lost = 1 - median(rates[True]) / median(rates[False])
    header = ['steps a CPU second', 'with a page open', 'cost', "the graph's share of a core"]
    table(header, [[*cells, f'{lost:.1%}', f'{share:.0%}']])


def main() -> None:
    parts = sys.argv[1:] or ['reports', 'events', 'cost']
    os.environ.update(discovery_environment('localhost'))
    with TemporaryDirectory() as scratch, sync_playwright() as driver, ExitStack() as stack:
        os.chdir(scratch)
        os.environ['ROS_HOME'] = scratch
        browser = driver.chromium.launch(executable_path=shutil.which('chromium'))
        if 'reports' in parts:
            reports(browser, [(1000, 1000, False), (1000, 1000, True), (10_000, 1000, False)])
        start_ros(stack, [])
        import rclpy

        node = rclpy.create_node('benchmark', namespace=NAMESPACE)
        stack.callback(node.destroy_node)
        for part in events, cost:
            if part.__name__ in parts:
                part(browser, node)


if __name__ == '__main__':
    main()
