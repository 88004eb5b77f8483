"""Action masks and `never` hold for every method, in training and afterwards."""

from collections import Counter
from importlib.util import find_spec

import gymnasium
import numpy as np
import pytest

import rm_learning
from rm_learning import RewardMachine
from rm_learning.methods.registry import METHODS

MOVES = (1, 0), (0, 1), (-1, 0), (0, -1)


class Ledge(gymnasium.Env):
    """Five cells by four. The goal is at the far end of the row that has the stairs."""

    action_space, observation_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(20)
    machine = RewardMachine(1, [rm_learning.Edge(0, rm_learning.Guard.parse('goal'), 0, 1, True)])

    def __init__(self, masked=False, slip=0.0):
        self.masked, self.slip, self.falls = masked, slip, Counter()

    def inside(self, move):
        return 0 <= self.cell % 5 + move[0] < 5 and 0 <= self.cell // 5 + move[1] < 4

    def info(self):
        return {'action_mask': np.int8(list(map(self.inside, MOVES)))} if self.masked else {}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 5
        return self.cell, self.info()

    def step(self, action):
        assert not self.masked or self.inside(MOVES[action])
        way, slips = (self.cell, action), self.np_random.random() < self.slip
        move = MOVES[(action + slips * self.np_random.choice([1, 3])) % 4]
        self.cell += self.inside(move) * (move[0] + 5 * move[1])
        self.falls[way] += self.cell == 2
        info = self.info() | {'duration': 0.5 + action}
        return self.cell, float(self.cell == 9), self.cell in (2, 9), False, info


def labeler(observation, action, cell, info):
    return {2: 'stairs', 9: 'goal'}.get(cell)


def train(env, **settings):
    return rm_learning.train(env, labeler, episode_limit=40, **{'out': False} | settings)


def walk(agent, env):
    cell, info = env.reset(seed=0)
    agent.reset(cell, mask=info.get('action_mask'))
    cells = [cell]
    while len(cells) < 30 and cell not in (2, 9):
        cell, _, _, _, info = env.step(agent.act())
        agent.observe(cell, labeler(None, 0, cell, info), info.get('action_mask'))
        cells.append(cell)
    return cells


@pytest.mark.parametrize('method', METHODS)
def test_every_method_obeys_the_mask_and_takes_each_way_in_once(method):
    if ('dq' in method or 'ppo' in method) and not find_spec('torch'):
        pytest.skip('needs torch')
    run = train(env := Ledge(masked=True), method=method, steps=400, never='stairs')
    walk(run.agent(), played := Ledge(masked=True))
    assert max(env.falls.values()) == 1
    assert not +(played.falls & env.falls)


@pytest.mark.parametrize('method', ['jirp', 'lrm', 'qrm'])
def test_a_masked_world_is_solved(method):
    run = train(Ledge(masked=True), method=method, steps=6000, never='stairs', gamma=0.9)
    assert walk(run.agent(strict=True), Ledge(masked=True)) == [5, 6, 7, 8, 9]


def test_a_resumed_run_remembers_the_ways_in(tmp_path):
    env, folder = Ledge(masked=True), tmp_path / 'run'
    train(env, steps=301, never='stairs', out=folder)
    (folder / 'checkpoint.npz').unlink()
    before = +env.falls
    run = train(env := Ledge(masked=True), steps=900, out=folder, resume=True)
    assert before
    assert run.traces == train(Ledge(masked=True), steps=900, never='stairs').traces
    assert not +(env.falls & before)
    first = rm_learning.load_traces(folder)[0]
    assert first.masks[0] == (True, True, False, True)
    assert first.durations == tuple(0.5 + action for action in first.actions)


@pytest.mark.parametrize('method', ['jirp', 'qrm'])
def test_with_slip_it_keeps_its_distance(method):
    settings = {'method': method, 'steps': 8000, 'never': 'stairs'}
    runs = [train(Ledge(slip=0.2), seed=seed, **settings) for seed in range(5)]
    walks = [walk(run.agent(), Ledge()) for run in runs]
    assert sum(cells[-1] == 9 and 7 not in cells for cells in walks) >= 4


def test_a_strict_agent_says_when_it_does_not_know():
    run = train(Ledge(), steps=500)
    lenient, strict = run.agent(), run.agent(strict=True)
    lenient.reset(77, mask=[0, 0, 1, 1])
    strict.reset(77)
    assert (lenient.act(), run.policy(77, 0)) == (2, 0)
    with pytest.raises(rm_learning.NoPlanError, match='77'):
        strict.act()


@pytest.mark.parametrize('never', ['stairs |', 'a | !a'])
def test_a_guard_that_cannot_be_kept_is_refused(never):
    with pytest.raises(rm_learning.InputError, match='never'):
        train(Ledge(), steps=5, never=never)


def test_a_misspelt_guard_is_pointed_out():
    with pytest.warns(UserWarning, match="'stair', which no step had; did you mean 'stairs'"):
        train(Ledge(), steps=200, never='stair')
