"""Success from other starts in houses with many parts: after demonstrations, and from nothing.

python -m benchmarks.parts [--first 1000] [--houses 10] [--demonstrations 5] [--steps 500]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import gymnasium

import rm_learning
from benchmarks.household import Household, demonstrate, random_house
from rm_learning.experiments.run import Run

RUNS = 40


class Play(NamedTuple):
    """One episode of a policy. `slowest` is the most CPU seconds that one choice took."""

    won: bool
    steps: int
    slowest: float


def play(run: Run, env: gymnasium.Env, seed: int) -> Play:
    """An agent that has no plan has failed."""
    agent, steps, slowest, reward, over = run.agent(strict=True), 0, 0.0, 0.0, False
    agent.reset(env.reset(seed=10**6 + seed)[0])
    while not over:
        started = time.process_time()
        try:
            action = agent.act()
        except rm_learning.NoPlanError:
            break
        slowest, steps = max(slowest, time.process_time() - started), steps + 1
        observation, reward, ended, cut, info = env.step(action)
        agent.observe(observation, info['label'])
        over = ended or cut
    return Play(reward > 0, steps, slowest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ('first', 1000), ('houses', 10), ('demonstrations', 5), ('steps', 500):
        parser.add_argument(f'--{name}', type=int, default=default)
    given, rates = parser.parse_args(), []
    for seed in range(given.first, given.first + given.houses):
        env, elsewhere = Household(random_house(seed)), Household(random_house(seed), True)
        with tempfile.TemporaryDirectory() as folder:
            shown = [demonstrate(env, 100 * seed + n) for n in range(given.demonstrations)]
            rm_learning.save_traces(shown, path := Path(folder, 'shown.jsonl'))
            run = rm_learning.train(
                env, env.labeler, steps=given.steps, experience=path if shown else None,
                seed=seed, out=False, progress=False,
            )  # fmt: skip
        plays = [play(run, elsewhere, number) for number in range(RUNS)]
        rates.append(fmean(each.won for each in plays))
        steps = fmean([each.steps for each in plays if each.won] or [0])
        expert = fmean(len(demonstrate(elsewhere, number, waste=0)) for number in range(RUNS))
        print(
            f'house {seed}: {rates[-1]:.0%} succeed, in {steps / expert:.2f} times the skills of '
            f'a program; slowest choice {1000 * max(each.slowest for each in plays):.0f} ms',
            flush=True,
        )
    print(f'{fmean(rates):.0%} of all runs succeed')


if __name__ == '__main__':
    main()
