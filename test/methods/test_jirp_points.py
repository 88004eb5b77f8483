"""`jirp` on observations that are a few real numbers."""

import math
from dataclasses import dataclass, replace
from statistics import median

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

import rm_learning
from rm_learning import InputError
from rm_learning.experiments.job import Job
from rm_sim.points import PointRoom

SEEDS = range(3)


@dataclass
class Room(PointRoom):
    """Its labels are in `info`. It can forbid moves that leave the room's lower side."""

    masked: bool = False

    def reset(self, **arguments):
        return super().reset(**arguments)[0], self._info()

    def step(self, action):
        return *super().step(action)[:4], self._info()

    def _info(self):
        mask = {'action_mask': np.int8([1, 1, 1, self.position[1] > 0.12])} if self.masked else {}
        return {'label': self._places_here(), **mask}


def labeler(observation, action, next_observation, info):
    return info['label']


def train(env, steps, **settings):
    settings = {'out': False, 'progress': False} | settings
    return rm_learning.train(env, labeler, steps=steps, **settings)


def seen_as(env, space, function):
    return TransformObservation(env, function, space)


def unbounded(size):
    return spaces.Box(-np.inf, np.inf, (size,), np.float64)


def play(run, env, seed):
    """The labels of a greedy episode, and whether it succeeded."""
    agent, labels, over = run.agent(), [], False
    agent.reset(env.reset(seed=seed)[0])
    while not over:
        observation, reward, ended, cut, info = env.step(agent.act())
        agent.observe(observation, info['label'])
        labels.append(info['label'])
        over = ended or cut
    return labels, reward > 0


def success(run, env):
    return np.mean([play(run, env, 1000 + episode)[1] for episode in range(10)])


WORLDS = {
    'other units': lambda seed: Room(seed, 'zigzag', scale=640, offset=-3000, directions=8),
    'exact moves': lambda seed: Room(seed, 'screen', noise=0),
    'beside other parts': lambda seed: seen_as(
        room := Room(seed),
        spaces.Dict(done=spaces.Discrete(4), pose=unbounded(3)),
        lambda pose: {'done': room._done, 'pose': np.array([*pose, 0.5])},
    ),
    'angle': lambda seed: Room(seed, 'screen', heading='angle', stride=0.1),
}


@pytest.mark.parametrize('world', WORLDS)
def test_three_subgoals_are_learnt_with_no_state_function(world):
    make = WORLDS[world]
    runs = [train(make(seed), 2000, seed=seed) for seed in SEEDS]
    assert median(success(run, make(seed)) for seed, run in zip(SEEDS, runs, strict=True)) >= 0.9
    assert not any(run.summary['diagnoses'] for run in runs)


def test_floats_that_no_space_declares_are_charted_unless_they_are_rounded():
    raw = train(Room(), 1500, state=lambda pose: ('hall', *map(float, pose)))
    assert raw.greedy.kind == 'points'
    assert raw.machine.accepts([{'a'}, {'b'}, {'c'}])
    assert train(Room(), 300, state=lambda pose: pose.round(1)).greedy.kind == 'table'


def test_a_reading_that_is_missing_at_times_is_passed_over():
    def state(pose):
        return (None, None) if round(1000 * pose[0]) % 40 == 0 else tuple(pose.tolist())

    assert train(Room(), 1500, state=state).machine.accepts([{'a'}, {'b'}, {'c'}])


@pytest.mark.parametrize('state', [None, tuple], ids=['declared', 'undeclared'])
def test_a_resumed_run_is_the_unbroken_one(state, tmp_path):
    room = Room(1, heading='cos-sin' if state is None else None, stride=0.1, limit=150)
    train(replace(room), 1200, out='whole', state=state, eval_every=300)
    train(replace(room), 23, out='parts', state=state, eval_every=300)
    for stop in 101, 517, 1100, 1200:
        train(replace(room), stop, out='parts', state=state, resume=True)
    for name in 'traces.jsonl', 'machine.json':
        assert (tmp_path / 'parts' / name).read_bytes() == (tmp_path / 'whole' / name).read_bytes()


@pytest.fixture(scope='module')
def stored(tmp_path_factory):
    return train(Room(), 2000, out=tmp_path_factory.mktemp('points') / 'run', eval_env=Room())


def test_a_stored_policy_acts_as_the_trained_one_anywhere(stored):
    loaded = rm_learning.load_run(stored.folder)
    assert stored.learnt
    assert play(loaded, Room(), 5) == play(stored, Room(), 5)
    for pose in [*np.random.default_rng(0).uniform(-1, 2, (50, 2)), [math.inf, 0.0], [0.5]]:
        assert loaded.policy(pose, 1) == stored.policy(pose, 1) in range(4)


def test_a_run_can_be_reported_but_not_exported(stored, cli):
    assert cli('report', stored.folder, '--out', 'report.html').returncode == 0
    refused = cli('export', stored.folder, '--out', 'policy.json')
    assert refused.returncode == 1
    assert 'reads real numbers' in refused.stderr


def test_recorded_episodes_are_enough_to_act_on(stored):
    run = train(Room(), 1, experience=stored.folder / 'traces.jsonl')
    assert success(run, Room()) >= 0.9


def test_masks_are_obeyed():
    run = train(Room(masked=True), 800)
    steps = [each for t in run.traces for each in zip(t.observations, t.actions, strict=False)]
    low = [action for (_, y), action in steps if y < 0.119]
    assert low
    assert 3 not in low


def test_a_forbidden_region_is_seldom_entered_again():
    def visits(seed, **settings):
        run = train(Room(seed, 'none'), 1500, seed=seed, **settings)
        return sum('d' in label for trace in run.traces for label in trace.labels)

    assert 2 * sum(visits(seed, never='d') for seed in SEEDS) < sum(map(visits, SEEDS))


def test_too_many_real_numbers_are_refused_at_once():
    wide = seen_as(Room(), unbounded(8), lambda pose: np.tile(pose, 4).astype(float))
    with pytest.raises(InputError, match=r'8 real numbers.*jirp-deep'):
        train(wide, 10**6)
    with pytest.raises(InputError, match=r'8 real numbers.*jirp-deep'):
        train(Room(), 10**6, state=lambda pose: np.tile(pose, 4))
    with pytest.raises(InputError, match='jirp-deep'):
        train(Room(box_actions=True), 10**6)


def test_check_does_not_ask_for_a_state_function():
    report = rm_learning.check(Room(), labeler, steps=1000)
    assert report.ok
    assert 'state function' not in str(report)


def test_a_run_that_cannot_learn_says_so():
    def blind():
        random = np.random.default_rng(0)
        return seen_as(Room(walls='zigzag'), unbounded(2), lambda _: random.random(2))

    run = train(blind(), 900, eval_env=blind(), eval_every=900, eval_episodes=5)
    assert run.learnt is False
    assert 'jirp-deep' in run.ending


def test_a_car_with_momentum_climbs_its_hill():
    def flag(observation, action, next_observation, info):
        return {'flag'} if next_observation[0] >= 0.5 else set()

    def paying():
        env = gymnasium.make('MountainCar-v0')
        return gymnasium.wrappers.TransformReward(env, lambda _: env.unwrapped.state[0] >= 0.5)

    runs = [
        rm_learning.train(
            paying(), flag, steps=4000, seed=seed, eval_env=paying(), eval_every=4000,
            eval_episodes=5, out=False, progress=False,
        )
        for seed in SEEDS
    ]  # fmt: skip
    assert median(run.summary['success'] for run in runs) == 1


def test_a_job_refuses_a_never_that_the_chart_was_not_trained_with():
    run = train(Room(), 200, never='d | b')
    assert Job(run, 4, 'd', None).machine == run.machine
    with pytest.raises(InputError, match='is new: train with it'):
        Job(run, 4, 'd | a', None)
