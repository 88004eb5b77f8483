"""`jirp` on a few real numbers, with no `state` function and the machine learnt.

python -m benchmarks.points [TASK...] [--first 3000] [--seeds 5]
"""

import argparse
import math
from collections.abc import Callable
from functools import partial
from statistics import median

import gymnasium
import numpy as np

import rm_learning
from benchmarks.point_worlds import Hall, MountainCar
from benchmarks.report import table
from rm_sim.points import PointRoom

CURVE_POINTS = 10


def room(seed: int, **settings: object) -> gymnasium.Env:
    return PointRoom(seed, ('door', 'screen', 'zigzag')[seed % 3], **settings)


_PIXELS = {'corner': (-300, 1200), 'width': 640, 'depth': 0.75, 'dtype': np.float32}
_anywhere = partial(Hall, random_starts=True)

TASKS: dict[str, tuple[Callable[[int], gymnasium.Env], int]] = {
    'room': (room, 5000),
    'heading': (partial(room, heading='angle'), 25_000),
    'exact': (Hall, 5000),
    'sliding': (partial(_anywhere, moves=8, walls='slide', noise=0.2, **_PIXELS), 5000),
    'slipping': (partial(Hall, slip=0.15, noise=0.1, lamp=True, step_cost=0.002), 5000),
    'small-goals': (
        partial(_anywhere, thickness=0.01, walls='stop', noise=0.05, radius=0.04, lasting=False),
        5000,
    ),
    'arcs': (
        partial(_anywhere, heading='waves', moves=4 * math.pi, arcs=True, walls='slide'),
        25_000,
    ),
    'MountainCar': (lambda _: MountainCar(), 10_000),
}
"""What makes each world from a seed, and its budget of steps."""


def row(name: str, seeds: range) -> list[object]:
    (make, steps), summaries = TASKS[name], []
    for seed in seeds:
        env, second = make(seed), make(seed)
        run = rm_learning.train(
            env, env.labeler, steps=steps, seed=seed, out=False, progress=False, eval_env=second,
            eval_labeler=second.labeler, eval_every=steps // CURVE_POINTS,
        )  # fmt: skip
        summaries.append(run.summary)
    reached = [each['steps_to_success'] or math.inf for each in summaries]
    return [
        name,
        f'{steps:,}',
        ', '.join(f'{each["success"]:.0%}' for each in summaries),
        *(f'{pick(reached):,.0f}'.replace('inf', 'never') for pick in (median, max)),
        f'{median(each["seconds"] for each in summaries):.1f}',
    ]


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('tasks', nargs='*', default=list(TASKS))
    parser.add_argument('--first', type=int, default=3000)
    parser.add_argument('--seeds', type=int, default=5)
    given = parser.parse_args()
    header = 'world', 'steps', 'success at the end', 'median steps to 90%', 'slowest', 'CPU s'
    table(header, (row(n, range(given.first, given.first + given.seeds)) for n in given.tasks))
