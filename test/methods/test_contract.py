"""What every method promises, checked on each of them."""

import importlib.util

import gymnasium
import numpy as np
import pytest

import rm_learning
from rm_learning.methods.registry import METHODS, find_method

QUICK = {'warmup': 300, 'warm_up': 300, 'learning_starts': 100, 'random_steps': 100}
TABULAR = METHODS[: METHODS.index('jirp-dqrm')]


@pytest.fixture(params=METHODS)
def settings(request):
    method = request.param
    if method not in TABULAR and not importlib.util.find_spec('torch'):
        pytest.skip('needs the deep extra')
    known = find_method(method).options.model_fields
    options = {name: value for name, value in QUICK.items() if name in known}
    steps = 1500 if method in TABULAR else 600
    return {'method': method, 'seed': 3, 'steps': steps, 'eval_every': 300, **options}


def world_for(settings):
    return 'symbol' if settings['method'].startswith('lrm') else 'vehicle'


def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(settings, tmp_path):
    world, steps = world_for(settings), settings['steps']
    whole = rm_learning.train(world, out='whole', **settings)
    np.random.seed(1)  # noqa: NPY002
    rm_learning.train(world, out='parts', **{**settings, 'steps': 37})
    for stop in (steps // 3 + 1, steps - 50, steps):
        parts = rm_learning.train(world, out='parts', resume=True, steps=stop)
    assert parts.summary['resumed_from_step'] == steps - 50
    assert sum(map(len, whole.traces)) == steps
    for name in ('traces.jsonl', 'machine.json', 'curve.csv'):
        assert (tmp_path / 'parts' / name).read_bytes() == (tmp_path / 'whole' / name).read_bytes()


def test_a_loaded_run_acts_as_the_trained_one_even_where_it_has_never_been(settings):
    world = world_for(settings)
    trained = rm_learning.train(world, out='run', **{**settings, 'steps': 400})
    env = gymnasium.make(f'rm_sim:rm_sim/{world}-v0')
    agents = trained.agent(), rm_learning.load_run('run').agent()
    for agent in agents:
        agent.reset(env.reset(seed=0)[0])
    for observation in range(env.observation_space.n):
        first, second = (agent.act() for agent in agents)
        assert first == second
        assert env.action_space.contains(first)
        for agent in agents:
            agent.observe(observation, {'never seen'} if observation % 2 else set())
