"""Time the worlds beside Gymnasium's own tabular environment, FrozenLake."""

import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium
import numpy as np

from benchmarks.report import cpu_seconds

STEPS = 100_000
RESETS = 10_000
POLICIES = 5


def step_and_reset(env: gymnasium.Env) -> tuple[float, float]:
    """Microseconds for a step of a random walk, and for a seeded reset."""
    actions = random.Random(0).choices(range(4), k=STEPS)

    def walk() -> None:
        env.reset(seed=0)
        for action in actions:
            step = env.step(action)
            if step[2] or step[3]:
                env.reset()

    def reseed() -> None:
        for seed in range(RESETS):
            env.reset(seed=seed)

    return tuple(
        min(cpu_seconds(work) for _ in range(2)) * 1e6 / count
        for work, count in ((walk, STEPS), (reseed, RESETS))
    )


def large_task(folder: str) -> Path:
    cells = np.random.default_rng(0).choice(list('#.'), (100, 100), p=[0.1, 0.9])
    cells[[50, 5, 90, 10], [50, 5, 80, 90]] = list('Sabc')
    lines = ['map: |', *('  ' + ''.join(row) for row in cells), 'legend: {a: a, b: b, c: c}']
    path = Path(folder, 'large.yaml')
    path.write_text('\n'.join([*lines, 'slip: 0.1', 'sequence: [a, b, c]']))
    return path


def row(name: str, make: Callable[[], gymnasium.Env], peer_step: float) -> str:
    start = time.process_time()
    env = make()
    built = time.process_time() - start
    world = env.unwrapped
    solved = cpu_seconds(lambda: world.optimum(0.9))
    shape = POLICIES, len(world.machine), env.observation_space.n
    policies = np.random.default_rng(0).integers(4, size=shape)
    scored = cpu_seconds(lambda: [world.evaluate(world.machine, each, 0.9) for each in policies])
    step, reset = step_and_reset(env)
    return (
        f'| {name} | {step:.2f} | {peer_step / step:.0f} | {reset:.2f} | {built * 1e3:.0f} '
        f'| {solved * 1e3:.0f} | {scored / POLICIES * 1e3:.1f} |'
    )


def main() -> None:
    warm = gymnasium.make('rm_sim:rm_sim/icarte-mail-v0').unwrapped  # Loads the kernels.
    warm.optimum(0.9)
    warm.evaluate(warm.machine, np.zeros((2, 108), np.int32), 0.9)
    peer_step, peer_reset = step_and_reset(gymnasium.make('FrozenLake8x8-v1'))
    print(
        '| world | step, µs | times as fast | seeded reset, µs | build, ms | optimum, ms '
        '| evaluate, ms |\n|---|---|---|---|---|---|---|'
    )
    print(f'| FrozenLake8x8-v1 | {peer_step:.2f} | 1 | {peer_reset:.2f} | | | |')
    for name in 'vehicle', 'office-1', 'craft-bow', 'cookie', 'symbol', 'keys':
        print(row(name, lambda name=name: gymnasium.make(f'rm_sim/{name}-v0'), peer_step))
    with tempfile.TemporaryDirectory() as folder:
        task = large_task(folder)
        print(row('100 x 100', lambda: gymnasium.make('rm_sim/grid-v0', task=task), peer_step))


if __name__ == '__main__':
    main()
