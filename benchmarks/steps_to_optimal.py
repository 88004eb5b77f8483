"""How many steps `jirp` takes to an optimal policy, and what a step costs as the map grows."""

import resource
import tempfile
from pathlib import Path
from statistics import median
from time import process_time, thread_time

import gymnasium
import numpy as np

import rm_learning
from benchmarks.report import cpu_seconds, table
from rm_learning.machine import Step
from rm_learning.methods.driver import Driver
from rm_learning.methods.jirp import JIRP
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History

FIRST_SEED = 1000
RUN_STEPS = {
    'vehicle': 5000,
    **dict.fromkeys(('office-1', 'office-2', 'office-3'), 10_000),
    **dict.fromkeys(('craft-plank', 'craft-stick', 'craft-bow', 'craft-bridge'), 20_000),
}
HEADER = 'task', 'run', 'median', 'slowest', 'median per pair', 'right machine', 'CPU s'
SCALING_STEPS = 150_000


def measure(world: str | Path, env: gymnasium.Env, steps: int, seeds: int) -> list[object]:
    """A row of the table. CPU time is that of a run that stops at the step found."""
    needed, seconds, right = [], [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        summary = rm_learning.train(
            world, steps=steps, seed=seed, eval_every=100, out=False
        ).summary
        needed.append(summary['steps_to_optimal'] or np.inf)
        right += summary['machine_is_right']
        short = {'steps': min(steps, needed[-1]), 'eval_every': steps, 'seed': seed, 'out': False}
        seconds.append(cpu_seconds(lambda short=short: rm_learning.train(world, **short)))
    pairs = env.observation_space.n * env.action_space.n
    return [
        Path(world).stem,
        f'{steps:,}',
        *('never' if n == np.inf else f'{n:,.0f}' for n in (median(needed), max(needed))),
        f'{median(needed) / pairs:.1f}',
        f'{right} of {seeds}',
        f'{median(seconds):.2f}',
    ]


def open_map(side: int, folder: Path) -> gymnasium.Env:
    """A square with scattered walls and three things to visit in order, the same at any size."""
    rng = np.random.default_rng(side)
    cells = np.where(rng.random((side, side)) < 0.05, '#', '.')
    for mark, place in zip('Sabc', ((0.5, 0.5), (0.2, 0.3), (0.7, 0.8), (0.8, 0.2)), strict=True):
        cells[tuple(int(side * share) for share in place)] = mark
    (folder / 'map.txt').write_text('\n'.join(map(''.join, cells)))
    (folder / 'task.yaml').write_text(
        'map_file: map.txt\nlegend: {a: a, b: b, c: c}\nslip: 0.1\nsequence: [a, b, c]\n'
        f'episode_steps: {40 * side}'
    )
    return gymnasium.make('rm_sim:rm_sim/grid-v0', task=folder / 'task.yaml')


def cost_of_steps(env: gymnasium.Env, steps: int) -> tuple[float, float, int]:
    """CPU time per step, with inference and world; the 99th percentile of `act`; the rewards."""
    history, latencies, rewards = History(), [], 0
    learner = Driver(JIRP, Task(int(env.action_space.n)), JIRP.options(), history, Hypothesis())
    learner.prime()
    started = process_time()
    while history.steps < steps:
        if not history.observations:
            learner.start(env.reset(seed=len(history.episodes))[0], frozenset())
        asked = thread_time()
        action = learner.act()
        latencies.append(thread_time() - asked)
        observation, reward, terminated, truncated, info = env.step(action)
        rewards += reward > 0
        label = frozenset(info['label'])
        learner.step(Step(action, observation, label, reward, terminated, truncated))
    return (process_time() - started) / steps, float(np.quantile(latencies, 0.99)), rewards


def scaling() -> None:
    rows, first = [], None
    with tempfile.TemporaryDirectory() as folder:
        for side in 21, 100:
            seconds, latency, rewards = cost_of_steps(open_map(side, Path(folder)), SCALING_STEPS)
            first = first or seconds
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            figures = f'{seconds * 1e6:.0f}', f'{seconds / first:.1f}', f'{latency * 1e3:.2f}'
            rows.append([f'{side} x {side}', f'{rewards:,}', *figures, f'{peak:.0f}'])
    header = 'map', 'rewards', 'CPU µs per step', 'ratio', 'ms to act, 99th percentile', 'peak MB'
    table(header, rows)


def main() -> None:
    rm_learning.train('office-1', steps=2000, out=False)  # Loads the kernels.
    table(
        HEADER,
        (
            measure(name, gymnasium.make(f'rm_sim:rm_sim/{name}-v0'), steps, 30)
            for name, steps in RUN_STEPS.items()
        ),
    )
    table(
        HEADER,
        (
            measure(path, gymnasium.make('rm_sim:rm_sim/grid-v0', task=path), 12_000, 10)
            for path in sorted((Path(__file__).parent / 'tasks').glob('*.yaml'))
        ),
    )
    scaling()


if __name__ == '__main__':
    main()
