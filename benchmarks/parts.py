"""Success from other starts in worlds with many parts: after demonstrations, and from nothing.

python -m benchmarks.parts [--first SEED] [--taught WORLDS] [--untaught WORLDS]
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import gymnasium

import rm_learning
from benchmarks.household import Household, demonstrate, random_house
from benchmarks.machine_shop import MachineShop
from benchmarks.report import table
from rm_learning.experiments.run import Run

RUNS = 40
WORLDS = {
    'houses': lambda seed, anywhere: Household(random_house(seed), anywhere),
    'machine shops': MachineShop,
}


class Play(NamedTuple):
    """One episode of a policy."""

    won: bool
    steps: int


def play(run: Run, env: gymnasium.Env, seed: int) -> Play:
    """An agent that has no plan has failed."""
    agent, steps, reward, over = run.agent(strict=True), 0, 0.0, False
    agent.reset(env.reset(seed=10**6 + seed)[0])
    while not over:
        try:
            action = agent.act()
        except rm_learning.NoPlanError:
            break
        steps += 1
        observation, reward, ended, cut, info = env.step(action)
        agent.observe(observation, info['label'])
        over = ended or cut
    return Play(reward > 0, steps)


def measure(world: str, demonstrations: int, steps: int, seed: int) -> tuple[float, float | None]:
    """The share of runs from anywhere that succeed, and their skills to a program's."""
    env, elsewhere = WORLDS[world](seed, False), WORLDS[world](seed, True)
    with tempfile.TemporaryDirectory() as folder:
        shown = [demonstrate(env, 100 * seed + number) for number in range(demonstrations)]
        rm_learning.save_traces(shown, path := Path(folder, 'shown.jsonl'))
        run = rm_learning.train(
            env, env.labeler, steps=steps, experience=path if shown else None,
            seed=seed, out=False, progress=False,
        )  # fmt: skip
    plays = (play(run, elsewhere, number) for number in range(RUNS))
    won = [each.steps for each in plays if each.won]
    expert = fmean(len(demonstrate(elsewhere, number, waste=0)) for number in range(RUNS))
    print(f'{world} {seed}, {steps} steps: {len(won)} of {RUNS}', file=sys.stderr)
    return len(won) / RUNS, fmean(won) / expert if won else None


def row(world: str, demonstrations: int, steps: int, seeds: range) -> list[object]:
    rates, skills = zip(*(measure(world, demonstrations, steps, s) for s in seeds), strict=True)
    ratios = [ratio for ratio in skills if ratio]
    return [
        world,
        demonstrations,
        f'{steps:,}',
        f'{fmean(rates):.0%}',
        f'{sum(rate >= 0.9 for rate in rates)} of {len(seeds)}',
        f'{fmean(ratios):.2f}' if ratios else '-',
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ('first', 5000), ('taught', 20), ('untaught', 5):
        parser.add_argument(f'--{name}', type=int, default=default)
    given = parser.parse_args()
    rows = (
        row(world, demonstrations, steps, range(given.first, given.first + count))
        for demonstrations, steps, count in [(5, 500, given.taught), (0, 10_000, given.untaught)]
        for world in WORLDS
        if count
    )
    heads = ['worlds', 'demonstrations', 'steps', 'runs that succeed', 'worlds at 90% or more']
    table([*heads, "skills, to a program's"], rows)


if __name__ == '__main__':
    main()
