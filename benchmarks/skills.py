"""`jirp-deep` and Stable-Baselines3 on changing layouts, real numbers and Box actions.

`python -m benchmarks.skills [TASK...]` prints a table for each; `--only` picks one of the two.
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

import gymnasium
from minigrid.wrappers import FlatObsWrapper

import rm_learning
from benchmarks import minigrid_events, sb3_peers
from benchmarks.points import room
from benchmarks.report import table
from benchmarks.water_world import COLOURS, WaterWorld
from rm_learning.experiments.run import Run
from rm_sim.points import PLACES

FIRST_SEED, SEEDS = 3000, 5


class Task(NamedTuple):
    """`make` takes a seed. The `peers` have `budget` steps, and remember these `names`.

    `jirp-deep` has `steps`, which is 0 for the rooms that `benchmarks.points` measures.
    """

    make: Callable[[int], gymnasium.Env]
    steps: int
    peers: tuple[str, ...]
    budget: int
    names: tuple[str, ...]


def _minigrid(name: str, steps: int) -> Task:
    def make(seed: int) -> gymnasium.Env:
        return minigrid_events.Events(gymnasium.make(f'MiniGrid-{name}-v0'), lasting=seed % 2 > 0)

    return Task(make, steps, ('PPO, MiniGrid',), 150_000, ('key', 'unlocked', 'door'))


_DISCRETE = 'DQN, LunarLander', 'PPO, LunarLander'
TASKS = {
    'DoorKey-8x8': _minigrid('DoorKey-8x8', 40_000),
    'UnlockPickup': _minigrid('UnlockPickup', 40_000),
    'LavaCrossingS9N1': _minigrid('LavaCrossingS9N1', 100_000),
    'ObstructedMaze-1Dlh': _minigrid('ObstructedMaze-1Dlh', 100_000),
    'WaterWorld': Task(lambda _: WaterWorld(), 40_000, _DISCRETE, 100_000, COLOURS),
    'Box actions': Task(
        partial(room, box_actions=True), 30_000, ('SAC, MountainCarContinuous',), 60_000, PLACES
    ),
    'room': Task(room, 0, _DISCRETE, 25_000, PLACES),
    'heading': Task(partial(room, heading='angle'), 0, _DISCRETE, 50_000, PLACES),
}


def _labeler(env: gymnasium.Env) -> Callable:
    return getattr(env.unwrapped, 'labeler', minigrid_events.labeler)


def _unsolved(run: Run) -> bool:
    return len(run.curve) < 2 or min(point.success for point in run.curve[-2:]) < 0.9


def ours(name: str, seeds: range) -> list[object]:
    """Each run stops once it has succeeded at two checks in a row."""
    task, summaries = TASKS[name], []
    for seed in seeds:
        env, second = task.make(seed), task.make(seed)
        run = rm_learning.train(
            env, _labeler(env), method='jirp-deep', steps=task.steps, seed=seed, out=False,
            eval_env=second, eval_labeler=_labeler(second), eval_every=min(4000, task.steps // 10),
            callback=_unsolved, progress=False,
        )  # fmt: skip
        summaries.append(run.summary)
    reached = [each['steps_to_success'] for each in summaries]
    return [
        name,
        '; '.join(f'{steps:,}' if steps else f'not in {task.steps:,}' for steps in reached),
        f'{median(steps or float("inf") for steps in reached):,.0f}'.replace('inf', 'never'),
        f'{median(10_000 * each["seconds"] / each["steps"] for each in summaries):.0f}',
    ]


def _remembering(task: Task, seed: int) -> gymnasium.Env:
    env = task.make(seed)
    flat = FlatObsWrapper(env) if isinstance(env, minigrid_events.Events) else env
    return sb3_peers.Remembering(flat, _labeler(env), task.names)


def theirs(name: str, entry: str, seed: int) -> list[object]:
    task = TASKS[name]
    steps = sb3_peers.steps_to_success(entry, partial(_remembering, task, seed), task.budget, seed)
    return [name, entry, f'{steps:,}' if steps else f'not in {task.budget:,}']


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('tasks', nargs='*', default=list(TASKS))
    parser.add_argument('--only', choices=['ours', 'sb3'])
    parser.add_argument('--first', type=int, default=FIRST_SEED)
    given = parser.parse_args()
    if given.only != 'sb3':
        header = 'task', 'steps to 90%, by seed', 'median', 'CPU s for 10,000 steps'
        seeds = range(given.first, given.first + SEEDS)
        table(header, (ours(n, seeds) for n in given.tasks if TASKS[n].steps))
    if given.only != 'ours':
        rows = (theirs(n, entry, given.first) for n in given.tasks for entry in TASKS[n].peers)
        table(('task', "learner, and the zoo's entry", 'steps to 90%'), rows)
