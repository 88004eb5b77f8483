"""LRM: the search for the paper's objective, and both methods on the partially observable worlds.

A folder of further samples may be given. Its `costs.json` maps each trace file's name to the
costs `perfect_machine` and `lowest_known`.
"""

import argparse
import json
import runpy
import tracemalloc
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import gymnasium
import numpy as np

import rm_learning
from benchmarks.memory_tasks import Echo, TMaze, prizes
from benchmarks.report import cpu_seconds, table
from rm_learning.inference.lrm import memory_cost
from rm_learning.inference.lrm.flat_sample import FlatSample
from rm_learning.inference.lrm.problems import paper_problem
from rm_learning.inference.lrm.search import TabuSearch, cost_of
from rm_learning.inference.rewards.budget import Budget, OutOfTimeError
from rm_learning.machine import Trace

WORLDS = 'cookie', 'symbol', 'keys'
FIRST_SEED = 1000
WINDOW = 10_000
SEARCH_SEEDS = 10


def _world(name: str) -> Any:
    return gymnasium.make(f'rm_sim:rm_sim/{name}-v0').unwrapped


def _random_traces(world: str, steps: int) -> Sequence[Trace]:
    return rm_learning.train(
        world, method='lrm-paper', warmup=steps + 1, steps=steps, eval_every=steps,
        seed=FIRST_SEED, out=False,
    ).traces  # fmt: skip


def _seconds_to_reach(traces: Sequence[Trace], cost: float, seed: int, limit: float) -> float:
    """The CPU time from traces in memory to a machine of that cost; infinite past `limit`."""
    started, seen, reached = process_time(), None, np.inf
    problem = paper_problem(FlatSample(traces))

    class Watch(Budget):
        def spend(self, work: float) -> None:
            nonlocal seen, reached
            if search.best is not seen and cost_of(problem, seen := search.best) < cost + 0.005:
                reached = process_time() - started
            if reached < np.inf or process_time() - started > limit:
                raise OutOfTimeError

    search = TabuSearch(problem, 10, seed, Watch(), thorough=True)
    try:
        search.run(np.inf)
    except OutOfTimeError:
        return reached
    raise AssertionError('an unbounded search ended')


def _reaching(traces: Sequence[Trace], cost: float, limit: float) -> str:
    times = np.array([_seconds_to_reach(traces, cost, s, limit) for s in range(SEARCH_SEEDS)])
    median = f', median {np.median(times):.2f} s' if np.median(times) <= limit else ''
    return f'{(times <= limit).sum()} of {len(times)}{median}'


def _search_rows() -> Iterator[Sequence[object]]:
    for world in WORLDS:
        small, large = (_random_traces(world, steps) for steps in (200_000, 2_000_000))
        infer = partial(rm_learning.infer, method='lrm-paper')
        perfect, found = memory_cost(_world(world).machine, small, 'lrm-paper'), infer(small).cost
        short, long = (cpu_seconds(partial(infer, traces)) for traces in (small, large))
        tracemalloc.start()
        infer(large, effort=0.01)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield (
            world,
            f'{perfect:.0f}',
            _reaching(small, perfect, 0.25),
            f'{found:.0f} in {short:.2f} s',
            f'{long / short:.1f} times as long, {peak / 1e6:.0f} MB',
        )


def _file_rows(folder: Path) -> Iterator[Sequence[object]]:
    for name, costs in json.loads((folder / 'costs.json').read_text()).items():
        traces = rm_learning.load_traces(folder / name)
        perfect, lowest = costs['perfect_machine'], costs['lowest_known']
        yield name, _reaching(traces, perfect, 0.25), _reaching(traces, lowest, 2.0)


def _learning_row(world: str, method: str, steps: int, seeds: int, **options: Any) -> list[object]:
    optimum = _world(world).optimum(0.9, epsilon=0.1)
    rewards, right, seconds = [], 0, []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        started = process_time()
        run = rm_learning.train(
            world, method=method, steps=steps, seed=seed, eval_every=WINDOW, out=False, **options
        )
        seconds.append(process_time() - started)
        rewards.append([point.reward for point in run.curve])
        right += bool(run.summary.get('machine_is_right'))
    good = np.flatnonzero(np.median(rewards, axis=0) >= 0.95 * optimum)
    final = np.mean(np.array(rewards)[:, -steps // WINDOW // 10 :], axis=1)
    return [
        f'`{method}`',
        world,
        f'{steps:,}',
        f'{(good[0] + 1) * WINDOW:,}' if len(good) else 'never',
        f'{np.median(final):.1f} of {optimum:.1f}',
        f'{(final >= 0.9 * optimum).sum()} of {seeds}',
        f'{right} of {seeds}' if method != 'q' else '',
        f'{np.median(seconds):.1f} s',
    ]


def _learning_rows(seeds: int) -> Iterator[Sequence[object]]:
    for world in WORLDS:
        yield _learning_row(world, 'lrm', 200_000, seeds)
    for world in WORLDS:
        yield _learning_row(world, 'lrm-paper', 1_000_000, max(1, seeds // 3))
    for world in WORLDS:
        yield _learning_row(world, 'q', 500_000, max(1, seeds // 10), epsilon=0.1)


def _greedy_rows(seeds: int) -> Iterator[Sequence[object]]:
    for world in WORLDS:
        first, lasting = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            run = rm_learning.train(
                world, method='lrm', steps=15_000, seed=seed, eval_every=250, out=False
            )
            first.append(next((p.step for p in run.curve if p.value >= 0.95), np.inf))
            lasting.append(run.summary['steps_to_optimal'] or np.inf)
        yield world, *(f'{np.median(steps):,.0f}' for steps in (first, lasting))


def _memory_rows(seeds: int) -> Iterator[Sequence[object]]:
    tasks = {f'T-maze of length {length}': (TMaze(length), 1) for length in (10, 20, 30)}
    for name, (env, most) in {**tasks, 'the suit three cards ago': (Echo(3), 50)}.items():
        runs = [
            rm_learning.train(env, method='lrm', steps=50_000, seed=seed, out=False)
            for seed in range(FIRST_SEED, FIRST_SEED + seeds)
        ]
        solved = sum(prizes(env, run) >= 0.95 * most for run in runs)
        sizes = [len(run.machine) for run in runs]
        yield name, f'{solved} of {seeds}', f'{np.median(sizes):.0f}', max(sizes)


def _tea_room_rows(seeds: int) -> Iterator[Sequence[object]]:
    room = runpy.run_path(str(Path(__file__).parents[1] / 'examples' / 'tea_room.py'))
    for method, count in ('lrm', seeds), ('q', max(1, seeds // 5)):
        runs = (
            rm_learning.train(
                room['make'](), room['labeler'], method=method, steps=50_000, seed=seed, out=False
            )
            for seed in range(FIRST_SEED, FIRST_SEED + count)
        )
        served = np.array([room['served'](run, 100) for run in runs])
        yield f'`{method}`', f'{np.median(served):.0%}', f'{(served >= 0.95).sum()} of {count}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folder', nargs='?', type=Path, help='time the search on these alone')
    parser.add_argument('--seeds', type=int, default=30)
    arguments = parser.parse_args()
    rm_learning.train('cookie', method='lrm', steps=5000, out=False)  # Loads the kernels.
    perfect = 'Seeds at the perfect cost in 0.25 s'
    if arguments.folder:
        rm_learning.infer([Trace.of([['a'], ['b']])], method='lrm-paper', effort=0.01)
        header = ['Sample', perfect, 'Seeds at the lowest known cost in 2 s']
        table(header, _file_rows(arguments.folder))
        return
    header = ['`lrm`, 15,000 steps', 'Greedy policy first at 95%', 'At 95% from then on']
    table(header, _greedy_rows(arguments.seeds))
    header = ['`lrm`, 50,000 steps', 'Seeds at 95%', 'Median states', 'Most states']
    table(header, _memory_rows(arguments.seeds // 3 or 1))
    header = ['Method', 'World', 'Steps', 'Steps to 95%', 'Final reward', 'Seeds ending at 90%']
    table([*header, 'Perfect machines', 'CPU a run'], _learning_rows(arguments.seeds))
    header = ['Tea room, 50,000 steps', 'Right tea, median', 'Seeds at 95%']
    table(header, _tea_room_rows(arguments.seeds // 3 or 1))
    header = ['200,000 random steps', 'Perfect cost', perfect, '`infer`', '2,000,000 steps']
    table(header, _search_rows())


if __name__ == '__main__':
    main()
