"""Whether `jirp` solves messy worlds within a multiple of the steps that clean ones take.

Each seed has a random layout of its own. A seed is solved when the greedy policy succeeds in 90 of
100 fresh episodes, with the same detectors, and a row when nine seeds in ten are.
"""

import argparse
import json
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from random import Random
from time import process_time
from typing import Any, NamedTuple

import gymnasium

import rm_learning
from benchmarks.report import table
from rm_learning.errors import InputError
from rm_learning.experiments.run import Run
from rm_sim.rules import DATA
from rm_sim.task_file import load_task

SOLVED = 0.9
EPISODES = 100
TRIAL_STEPS = 300
CLEAN_STEPS = 12_000
CLEAN_EVERY = 250
CHANGE_AFTER = 6000

ERRAND = {
    'legend': {'a': 'a', 'b': 'b', 'f': 'coffee', 'm': 'mail', 'o': 'office', 'x': 'pit'},
    'events': [{'when': 'pit', 'reward': -1, 'ends': True}],
    'sequence': ['coffee', 'mail', 'office'],
    'slip': 0.05,
}
PATROL = {
    'legend': {**{c: c for c in 'abcd'}, 'f': 'coffee', 'm': 'mail', 'o': 'office', 'x': 'plant'},
    'events': [{'when': 'plant', 'ends': True}],
    'sequence': list('abcd'),
    'episode_steps': 250,
}
SUBGOALS = 'abcdefghijkl'


class Row(NamedTuple):
    """The clean world that it starts from, the task-file keys that spoil it, and its budget."""

    base: str
    keys: Mapping[str, Any]
    times: float = 0
    steps: int = 0


ROWS = {
    'clean': Row('office', {}, 1),
    'missed-5': Row('office', {'detectors': {'missed': 0.05, 'spurious': 0.01}}, 1.5),
    'shaping': Row('office', {'shaping': {'towards': 'office', 'reward': 0.01}}, 1.5),
    'step-cost': Row('pit', {'step_reward': -0.01}, 1.5),
    'confidences': Row('office', {'detectors': {'blur': 0.2}}, 2),
    'door': Row('closet', {'doors': {'D': 'b'}}, 2),
    'half-paid': Row('office', {'rewards': {'chance': 0.5}}, 2),
    'late': Row('office', {'rewards': {'delay': [1, 4]}}, 2),
    'missed-20': Row('office', {'detectors': {'missed': 0.2, 'spurious': 0.05}}, 3),
    'reward-noise': Row('office', {'rewards': {'noise': 0.2}}, 4),
    'verdict': Row('short', {'rewards': {'at_end': True}}, 4),
    'strict-patrol': Row('patrol', {'strict': True}, steps=8000),
    'subgoals-12': Row('subgoals', {}, steps=40_000),
    'corridor-closes': Row('office', {'change': {'after': CHANGE_AFTER}}, 2, CHANGE_AFTER),
    'task-changes': Row(
        'office',
        {'change': {'after': CHANGE_AFTER, 'sequence': ['mail', 'a', 'office']}},
        2,
        CHANGE_AFTER,
    ),
}


def _scatter(lines: list[list[str]], marks: str, random: Random) -> None:
    free = [(r, c) for r, line in enumerate(lines) for c, mark in enumerate(line) if mark == '.']
    for mark, (row, column) in zip(marks, random.sample(free, len(marks)), strict=True):
        lines[row][column] = mark


def _layout(base: str, random: Random) -> dict[str, Any]:
    if base == 'subgoals':
        lines = [['.'] * 10 for _ in range(10)]
        _scatter(lines, 'S' + SUBGOALS, random)
        task = {'legend': {c: c for c in SUBGOALS}, 'sequence': list(SUBGOALS), 'slip': 0.05}
        return {**task, 'map': '\n'.join(map(''.join, lines))}
    walls = (DATA / 'office.txt').read_text(encoding='utf-8').splitlines()
    lines = [[mark if mark in '+-| ' else '.' for mark in line] for line in walls]
    marks = {'patrol': 'Sabcdffmoxxxxxx', 'pit': 'Sabfmoxx', 'closet': 'Sabfm'}.get(base, 'Sabfmo')
    if base == 'closet':  # The two middle rooms have one way in each, from the north.
        column = random.choice([9, 15])
        room = [(r, c) for r in (7, 9, 11) for c in (column - 2, column, column + 2)]
        for cell in room:
            lines[cell[0]][cell[1]] = ','
        row, place = random.choice(room[3:])
        lines[7][column], lines[row][place] = 'D', 'o'
    _scatter(lines, marks, random)
    task = {**(PATROL if base == 'patrol' else ERRAND), 'map': '\n'.join(map(''.join, lines))}
    task['map'] = task['map'].replace(',', '.')
    task['legend'] = {**task['legend'], 'D': []}
    return {**task, 'episode_steps': 150} if base == 'short' else task


def _with_busiest_gap_closed(path: Path) -> str:
    """The map with a wall across the doorway whose loss hurts most, of those that leave a way."""
    task, maps = json.loads(path.read_text()), []
    for at, mark in enumerate(text := task['map']):
        line = text.index('\n') + 1
        in_wall = text[at - 1 : at + 2] == '- -' or text[at - line :: line][:3] == '| |'
        if mark == ' ' and in_wall:
            closed = f'{text[:at]}+{text[at + 1 :]}'
            path.write_text(json.dumps({**task, 'map': closed}))
            try:
                maps.append((make(path).unwrapped.optimum(0.9), closed))
            except InputError:
                continue
    return min(maps)[1]


def write_task(base: str, keys: Mapping[str, Any], seed: int, folder: Path) -> Path:
    """The task file of a seed. Its layout is the first in which the task can be done reliably."""
    path, random = folder / f'{base}-{seed}.yaml', Random(f'{base} {seed}')
    while True:
        task = _layout(base, random)
        hardest = {'strict': base == 'patrol', 'doors': {'D': 'b'} if base == 'closet' else {}}
        path.write_text(json.dumps({**task, **hardest}))
        try:
            load_task(path)
        except InputError:
            continue
        if base != 'pit' or make(path).unwrapped.optimum(1) > 0.96:
            break
    if keys.get('change', {}).keys() == {'after'}:
        keys = {'change': {**keys['change'], 'map': _with_busiest_gap_closed(path)}}
    path.write_text(json.dumps({**task, **keys}))
    return path


def make(path: Path) -> gymnasium.Env:
    return gymnasium.make('rm_sim:rm_sim/grid-v0', task=path)


def success(run: Run, env: gymnasium.Env) -> float:
    """The share of fresh episodes that the run's agent wins. It stops once too many are lost."""
    world, agent, lost = env.unwrapped, run.agent(), 0
    trial = world.trial(run.summary['steps']) if hasattr(world, 'trial') else env
    for episode in range(1, EPISODES + 1):
        observation, info = trial.reset(seed=(1 << 31) + episode)
        agent.reset(observation, info.get('initial_label'))
        for _ in range(TRIAL_STEPS):
            before, action = observation, agent.act()
            observation, reward, ended, cut, info = trial.step(action)
            agent.observe(observation, world.labeler(before, action, observation, info))
            if reward > 0 or ended or cut:
                break
        lost += reward <= 0
        if lost > round((1 - SOLVED) * EPISODES):
            break
    return 1 - lost / episode


class Result(NamedTuple):
    """How one seed did, and the CPU time of its training."""

    success: float
    right: bool
    states: int
    seconds: float


def attempt(path: Path, seed: int, steps: int, method: str) -> Result:
    env, started = make(path), process_time()
    run = rm_learning.train(
        env, method=method, steps=steps, seed=seed, eval_every=steps, out=False
    )
    seconds = process_time() - started
    right = env.unwrapped.witness(run.machine) is None
    return Result(success(run, env), right, len(run.machine), seconds)


@cache
def clean_steps(base: str, seeds: range, method: str, folder: Path) -> int:
    """The first step at which nine seeds in ten are solved, and stay so, in the clean world."""
    needed = []
    for seed in seeds:
        options = {'steps': CLEAN_STEPS, 'eval_every': CLEAN_EVERY, 'method': method, 'out': False}
        curve = rm_learning.train(write_task(base, {}, seed, folder), seed=seed, **options).curve
        failing = [point.step for point in curve if point.success < SOLVED]
        needed.append(min(CLEAN_STEPS, max(failing, default=0) + CLEAN_EVERY))
    return sorted(needed)[math.ceil(SOLVED * len(seeds)) - 1]


def measure(name: str, given: argparse.Namespace, folder: Path) -> list[object]:
    row, seeds = ROWS[name], range(given.first, given.first + given.seeds)
    clean = row.times and (given.clean or clean_steps(row.base, seeds, given.method, folder))
    steps = round(given.stretch * (row.steps + row.times * clean))
    results, relapses, clean_seconds = [], 0, 0.0
    for seed in seeds:
        if given.cpu:
            path = write_task(row.base, {}, seed, folder)
            clean_seconds += attempt(path, seed, steps, given.method).seconds
        path = write_task(row.base, row.keys, seed, folder)
        results.append(result := attempt(path, seed, steps, given.method))
        if given.relapse and result.success >= SOLVED:
            relapses += attempt(path, seed, 10 * steps, given.method).success < SOLVED
        if given.verbose:
            print(name, f'seed {seed}', f'{steps} steps', result, flush=True)
    seconds = sum(result.seconds for result in results)
    return [
        name,
        f'{clean:,}' if clean else '',
        f'{steps:,}',
        f'{sum(result.success >= SOLVED for result in results)} of {len(seeds)}',
        sum(result.right for result in results),
        relapses if given.relapse else '',
        f'{seconds / len(seeds):.2f}',
        f'{seconds / clean_seconds:.1f}' if given.cpu else '',
    ]


def rows(given: argparse.Namespace) -> Iterator[Sequence[object]]:
    with tempfile.TemporaryDirectory() as folder:
        for name in given.rows or ROWS:
            yield measure(name, given, Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add('--rows', nargs='+', choices=ROWS, metavar='ROW', help=', '.join(ROWS))
    add('--seeds', type=int, default=20, help='how many seeds')
    add('--first', type=int, default=1000, help='the first seed')
    add('--method', default='jirp')
    add('--clean', type=int, help='take this as the steps of a clean world, without measuring')
    add('--stretch', type=float, default=1, help='multiply every budget')
    add('--relapse', action=switch, default=True, help='run solved seeds for ten times the steps')
    add('--cpu', action=switch, default=True, help='time clean runs of the same length')
    add('--verbose', action='store_true', help='print each seed')
    add('--write', type=Path, metavar='FOLDER', help='only write the task files')
    given = parser.parse_args()
    if given.write:
        for name in given.rows or ROWS:
            (folder := given.write / name).mkdir(parents=True, exist_ok=True)
            for seed in range(given.first, given.first + given.seeds):
                print(write_task(ROWS[name].base, ROWS[name].keys, seed, folder))
        return
    rm_learning.train('office-1', method=given.method, steps=2000, out=False)  # Loads the kernels.
    header = 'world', 'clean steps', 'budget', 'solved', 'right machine', 'relapses', 'CPU s'
    table((*header, 'times clean CPU'), rows(given))


if __name__ == '__main__':
    main()
