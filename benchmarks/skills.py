"""`jirp-deep` and Stable-Baselines3 on changing layouts, Box actions and WaterWorld.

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
from benchmarks.report import table
from benchmarks.water_world import COLOURS, WaterWorld
from rm_sim.points import PLACES, PointRoom

FIRST_SEED, SEEDS, POINTS = 3000, 5, 10


class Task(NamedTuple):
    """`make` takes a seed. The `peers` have `budget` steps, and remember these `names`."""

    make: Callable[[int], gymnasium.Env]
    steps: int
    peers: tuple[str, ...]
    budget: int
    names: tuple[str, ...]


def _minigrid(name: str, steps: int, budget: int) -> Task:
    def make(seed: int) -> gymnasium.Env:
        return minigrid_events.Events(gymnasium.make(f'MiniGrid-{name}-v0'))

    return Task(make, steps, ('PPO, MiniGrid',), budget, ('key', 'unlocked', 'door'))


def _box_room(seed: int) -> gymnasium.Env:
    return PointRoom(seed, ('door', 'screen', 'zigzag')[seed % 3], box_actions=True)


TASKS = {
    'DoorKey-8x8': _minigrid('DoorKey-8x8', 40_000, 200_000),
    'UnlockPickup': _minigrid('UnlockPickup', 40_000, 200_000),
    'box-actions': Task(_box_room, 30_000, ('SAC, MountainCarContinuous',), 75_000, PLACES),
    'WaterWorld': Task(
        lambda _: WaterWorld(), 40_000, ('DQN, LunarLander', 'PPO, LunarLander'), 150_000, COLOURS
    ),
}


def _labeler(env: gymnasium.Env) -> Callable:
    return getattr(env.unwrapped, 'labeler', minigrid_events.labeler)


def ours(name: str, seeds: range) -> list[object]:
    task, summaries = TASKS[name], []
    for seed in seeds:
        env, second = task.make(seed), task.make(seed)
        run = rm_learning.train(
            env, _labeler(env), method='jirp-deep', steps=task.steps, seed=seed, out=False,
            eval_env=second, eval_labeler=_labeler(second), eval_every=task.steps // POINTS,
            progress=False,
        )  # fmt: skip
        summaries.append(run.summary)
    reached = sorted(each['steps_to_success'] or float('inf') for each in summaries)
    return [
        name,
        f'{task.steps:,}',
        ', '.join(f'{each["success"]:.0%}' for each in summaries),
        f'{median(reached):,.0f}'.replace('inf', 'never'),
        f'{median(each["seconds"] for each in summaries):.0f}',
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
    parser.add_argument('--only', choices=['jirp-deep', 'sb3'])
    parser.add_argument('--first', type=int, default=FIRST_SEED)
    given = parser.parse_args()
    if given.only != 'sb3':
        header = 'task', 'steps', 'success at the end', 'median steps to 90%', 'CPU s'
        table(header, (ours(n, range(given.first, given.first + SEEDS)) for n in given.tasks))
    if given.only != 'jirp-deep':
        rows = (theirs(n, entry, given.first) for n in given.tasks for entry in TASKS[n].peers)
        table(('task', "learner, and the zoo's entry", 'steps to 90%'), rows)
