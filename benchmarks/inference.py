"""Speed and accuracy of inference. An argument names a folder of Abbadingo samples to add."""

import importlib
import importlib.util
import multiprocessing
import random
import resource
import statistics
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import Any

from benchmarks import inference_peers, ladder
from benchmarks.report import cpu_seconds, table
from rm_learning.inference import InferenceResult, infer, score
from rm_learning.machine import Trace, load_traces, save_traces
from rm_learning.machine.formats.abbadingo import load_abbadingo

SEEDS = range(100, 103)
PEER_SECONDS = 3
PEERS = {
    'textbook SAT': ('pysat', inference_peers.textbook_sat),
    'DFA-Inductor': ('dfainductor', inference_peers.dfa_inductor),
    'AALpy RPNI': ('aalpy', inference_peers.aalpy_rpni),
}


def timed(traces: Sequence[Trace], **options: Any) -> tuple[InferenceResult, float]:
    started = process_time()
    return infer(traces, **options), process_time() - started


def default_rows() -> Iterator[list[object]]:
    for name in ladder.LADDER:
        sizes, right, seconds = [], [], []
        for seed in SEEDS:
            task, sample, unseen = ladder.rung(name, seed)
            result, took = timed(sample)
            sizes.append(f'{len(result.machine)}{"" if result.consistent else " (misfits)"}')
            right.append(score(result.machine, unseen).accuracy)
            seconds.append(took)
        times = f'{statistics.median(seconds):.2f} / {max(seconds):.2f}'
        steps = f'{sum(map(len, sample)):,}'
        yield [name, steps, len(task.machine), ', '.join(sizes), f'{min(right):.1%}', times]


def capped(module: str, peer: Callable[[Sequence[Trace]], int], traces: Sequence[Trace]) -> str:
    """A peer's states and seconds, from a process that is stopped at `PEER_SECONDS`."""
    if not importlib.util.find_spec(module):
        return 'not installed'
    importlib.import_module(module)
    context = multiprocessing.get_context('fork')
    answers = context.SimpleQueue()

    def work() -> None:
        warnings.simplefilter('ignore')
        resource.setrlimit(resource.RLIMIT_CPU, (PEER_SECONDS, PEER_SECONDS))
        started = process_time()
        answers.put(f'{peer(traces)} / {process_time() - started:.3f}')

    process = context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode:
        return f'over {PEER_SECONDS}' if process.exitcode < 0 else 'failed'
    return str(answers.get())


def strict_cell(traces: Sequence[Trace], **options: Any) -> str:
    result, took = timed(traces, strict=True, **options)
    return f'{len(result.machine)} / {took:.3f}{" (proved)" * result.proved}'


def peer_rows() -> Iterator[list[object]]:
    for name in 'seq5', 'po5', 'patrol4', 'timed5', 'rand8':
        sample = ladder.rung(name, SEEDS[0])[1]
        ours = strict_cell(sample), strict_cell(sample, search='rpni')
        yield [name, *ours, *(capped(*peer, sample) for peer in PEERS.values())]


def dirty_rows() -> Iterator[list[object]]:
    for name in 'seq5', 'po5':
        for fault, episodes in ('12 irrelevant propositions', 200), ('2% of labels wrong', 500):
            true, seconds = 0, []
            for seed in SEEDS:
                task, sample, _ = ladder.rung(name, seed, episodes)
                if episodes == 200:
                    result, took = timed(ladder.flickering(sample, random.Random(seed)))
                else:
                    result, took = timed(ladder.mislabelled(task, sample, random.Random(seed)))
                true += ladder.pays_alike(task, result.machine)
                seconds.append(took)
            found = f'{true} of {len(SEEDS)}'
            yield [name, fault, episodes, found, f'{statistics.median(seconds):.2f}']


def scale_rows() -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, 'traces.jsonl')
        for episodes in 1800, 18_000:
            save_traces(ladder.rung('po13', SEEDS[0], episodes)[1], path)
            traces: list[Trace] = []
            loading = cpu_seconds(lambda traces=traces: traces.extend(load_traces(path)))
            result, took = timed(traces)
            steps = f'{sum(map(len, traces)):,}'
            yield [steps, f'{loading:.2f}', f'{took:.2f}', len(result.machine)]


def main() -> None:
    infer(ladder.rung('seq8', 0)[1])  # Compiles or loads the kernels.
    header = ['sample', 'steps', 'true states', 'states found', 'least unseen episodes right']
    table([*header, 'CPU s, median / worst'], default_rows())
    table(['states / CPU s', '`strict`', "`search='rpni'`", *PEERS], peer_rows())
    table(['task', 'fault', 'episodes', 'true machine found', 'CPU s'], dirty_rows())
    table(['steps of po13', 'load, CPU s', 'infer, CPU s', 'states'], scale_rows())
    for folder in sys.argv[1:]:
        paths = sorted(path for path in Path(folder).glob('*.txt') if path.stem != 'LICENSE')
        rows = ([path.name, strict_cell(load_abbadingo(path))] for path in paths)
        table(['Abbadingo sample', 'states / CPU s'], rows)


if __name__ == '__main__':
    main()
