"""What a run says of itself, its discount, and stopping once it has settled."""

import re
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import gymnasium
import numpy as np
import pytest

from rm_learning import RewardMachine, Trace, load_run, train
from rm_learning.experiments.ending import ending_of
from rm_learning.experiments.evaluation import Point, steps_to_optimal
from rm_learning.experiments.evidence import PolicyEvidence
from rm_learning.experiments.reporting import result_text
from rm_learning.experiments.settings import Settings
from rm_learning.policies.contract import Hypothesis, TablePolicy
from rm_learning.policies.history import History

SEEDS = range(3)
COSTLY = """
map: |
  xS.......g
legend: {g: goal, x: pit}
sequence: [goal]
step_reward: -0.1
episode_steps: 60
events: [{when: pit, reward: 0, ends: true}]
"""


def unknown(world):
    """A built-in world that the run cannot ask for scores."""
    return gymnasium.Wrapper(gymnasium.make(f'rm_sim:rm_sim/{world}-v0'))


def assert_names_only_real_settings(ending):
    named = set(re.findall(r'`(\w+)`', ending))
    assert named
    assert named <= {*Settings.model_fields, 'resume'}


def test_by_default_finishing_beats_quitting_and_a_quitter_is_not_called_optimal():
    Path('costly.yaml').write_text(COSTLY)
    runs = [train('costly.yaml', steps=3000, seed=seed, out=False) for seed in SEEDS]
    assert sum(run.learnt and run.summary['success'] == 1 for run in runs) >= 2
    quitter = train('costly.yaml', method='qrm', gamma=0.8, steps=3000, out=False)
    assert (quitter.learnt, quitter.summary['steps_to_optimal']) == (False, None)
    assert 'optimal' not in result_text(quitter.machine, quitter.summary)
    quitters = [train('costly.yaml', steps=3000, gamma=0.8, seed=s, out=False) for s in SEEDS]
    assert sum('Quitting pays best' in run.ending for run in quitters) >= 2
    assert_names_only_real_settings(quitters[0].ending)


def test_a_point_without_success_is_not_optimal():
    assert steps_to_optimal([Point(1, 0, 0, 1, 0, 1), Point(2, 0, 0, 1, 0.8, 1)]) == 2


def test_a_world_names_its_discount_and_a_resumed_run_keeps_its_own():
    assert train('vehicle', steps=10, out=False).settings.gamma == 0.9
    Path('costly.yaml').write_text(COSTLY)
    first = train('costly.yaml', steps=10, out='run').settings.gamma
    Path('costly.yaml').write_text(COSTLY + 'gamma: 0.5')
    assert train('costly.yaml', steps=20, out='run', resume=True).settings.gamma == first > 0.99


@pytest.mark.parametrize('seed', SEEDS)
@pytest.mark.parametrize(('method', 'steps'), [('jirp', 300), ('jirp', 3000), ('q', 20_000)])
def test_judging_by_episodes_never_contradicts_the_exact_score(method, steps, seed):
    settings = {'method': method, 'steps': steps, 'seed': seed, 'out': False, 'eval_every': steps}
    judged, scored = train(unknown('office-1'), **settings), train('office-1', **settings)
    assert judged.traces == scored.traces
    success = scored.summary['success']
    assert judged.learnt is None or (success > 0.5 if judged.learnt else success < 0.9)


def test_a_run_that_has_learnt_says_so_and_one_that_has_not_is_never_silent(capsys):
    runs = [train(unknown('vehicle'), steps=3000, seed=seed, out=False) for seed in SEEDS]
    assert sum(run.ending.startswith('The task was learnt') for run in runs) >= 2
    run = train(unknown('office-3'), steps=50, out='run')
    assert 'no reward was seen' in run.ending
    assert run.ending in capsys.readouterr().err
    assert (load_run('run').learnt, load_run('run').ending) == (False, run.ending)
    assert_names_only_real_settings(run.ending)


def test_a_clock_in_the_observation_is_named_as_the_cause():
    clock = iter(range(10**6))
    run = train('office-3', state=lambda place: (place, next(clock)), steps=300, out=False)
    assert 'Most observations are new' in run.ending
    assert_names_only_real_settings(run.ending)


def test_a_run_stops_once_it_has_settled_and_only_then():
    settings = {'until_settled': True, 'eval_every': 1000}
    runs = [train('vehicle', steps=30_000, seed=s, out=f'run{s}', **settings) for s in SEEDS]
    stopped = [run for run in runs if run.summary['settled']]
    assert len(stopped) >= 2
    for run in stopped:
        assert run.summary['steps'] == sum(map(len, run.traces)) < 30_000
        assert (run.summary['finished'], run.learnt) == (True, True)
    hopeless = train('office-3', method='q', steps=5000, out=False, **settings)
    assert (hopeless.summary['settled'], hopeless.summary['steps']) == (False, 5000)
    steps = stopped[0].summary['steps'] + 2000
    longer = train(None, out=stopped[0].folder, resume=True, until_settled=False, steps=steps)
    assert longer.summary['steps'] == steps


@pytest.mark.parametrize('mess', ['detectors: {missed: 0.05}', 'rewards: {delay: 2}'])
def test_a_messy_world_is_scored_in_its_trials(mess):
    Path('messy.yaml').write_text(COSTLY + mess)
    summary = train('messy.yaml', steps=600, out=False).summary
    assert 0 <= summary['success'] <= 1
    assert (summary['value'] is None) == ('detectors' in mess)
    assert summary['machine_is_right'] is not None


class Doors(gymnasium.Env):
    """Each of many starts has one right action."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, starts):
        self.observation_space = gymnasium.spaces.Discrete(starts + 1)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.start = int(self.np_random.integers(1, self.observation_space.n))
        return self.start, {}

    def step(self, action):
        return 0, float(action == self.start % 2), True, False, {}


@pytest.mark.parametrize(('starts', 'steps'), [(10, 400), (300, 150), (300, 400)])
def test_starts_that_a_table_has_not_met_count_against_it(starts, steps):
    for seed in SEEDS:
        settings = {'method': 'q', 'steps': steps, 'seed': seed, 'out': False, 'progress': False}
        run = train(Doors(starts), lambda *_: set(), **settings)
        right = fmean(run.policy(start, 0) == start % 2 for start in range(1, starts + 1))
        assert bool(run.learnt) == (right >= 0.9)


def test_what_the_learner_has_allowed_for_is_not_blamed():
    def labeler(before, action, after, info):
        return {'pickup'} if after // 4 % 5 == 4 != before // 4 % 5 else set()

    run = train(gymnasium.make('Taxi-v4'), labeler, steps=1000, out=False, progress=False)
    assert any('moves have costs' in each for each in run.summary['diagnoses'])
    assert not run.learnt
    assert 'moves have costs' not in run.ending


def test_gamma_is_not_blamed_where_success_costs_nothing():
    shown = replace(Trace.of([set(), {'goal'}], [0, 1]), observations=(0, 1, 2), actions=(1, 1))
    idle = replace(Trace.of([set()] * 2, [0.7, 0.7]), observations=(0, 0, 0), actions=(0, 0))
    policy = TablePolicy(RewardMachine(), {0: 0}, np.zeros((1, 1), np.int32))
    history = History([replace(shown, terminated=True), idle, idle, idle])
    evidence = PolicyEvidence(history, policy, RewardMachine())
    ending = ending_of(evidence, None, Hypothesis(), Settings(method='q', gamma=0.9))
    assert ending.learnt is False
    assert 'gamma' not in ending.words
