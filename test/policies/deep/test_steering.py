"""Steering finds the few numbers that an event depends on, among many."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rm_learning

pytest.importorskip('torch')
pytestmark = pytest.mark.deep

MOVES = 0.1 * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])


class Chase(gymnasium.Env):
    """Of its 20 numbers, in odd units, two are the way to a ball. The others are noise."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (20,), np.float64)
    action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._way, self._age = self.np_random.uniform(-0.6, 0.6, 2), 0
        return self._observation(), {}

    def step(self, action):
        self._way, self._age = (self._way - MOVES[action]).clip(-0.7, 0.7), self._age + 1
        won = bool(abs(self._way).max() < 0.1)
        return self._observation(), float(won), won, self._age == 16, {'ball': won}

    def _observation(self):
        numbers = self.np_random.normal(size=20)
        numbers[[3, 11]] = 500 + 40 * self._way
        return numbers


def labeler(observation, action, next_observation, info):
    return {'ball': info['ball']}


def train(steps, **settings):
    """The network is too small to learn this."""
    settings = {'out': False, 'units': 1, 'updates': 1 / 16, 'progress': False, **settings}
    return rm_learning.train(Chase(), labeler, method='jirp-deep', steps=steps, **settings)


@pytest.mark.slow
def test_it_steers_where_that_wins_more_often_than_the_network():
    runs = (train(4200, seed=seed, eval_env=Chase(), eval_every=4200) for seed in range(3))
    assert any(run.summary['success'] >= 0.9 and run.greedy.steers for run in runs)


@pytest.mark.slow
def test_a_run_that_steers_resumes_with_the_same_steps():
    assert train(4400, out='whole').greedy.targets
    for steps in 4190, 4400:
        train(steps, out='parts', resume=True)
    assert Path('whole/traces.jsonl').read_bytes() == Path('parts/traces.jsonl').read_bytes()


def test_points_that_are_like_all_others_give_no_target():
    from rm_learning.policies.deep.skills.steering import _clusters

    random = np.random.default_rng(0)
    samples = (random.normal(size=(512 + count, 40)) for count in range(0, 100, 5))
    found = [any(True for _ in _clusters(x[512:], x[:512], np.ones(40, bool))) for x in samples]
    assert sum(found) <= 1
