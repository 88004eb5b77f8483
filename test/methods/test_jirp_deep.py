"""`jirp-deep` through `train`: what it takes, what it learns, and what it refuses."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import rm_learning
from rm_learning.errors import InputError
from rm_sim.points import PointRoom

pytest.importorskip('torch')
pytestmark = pytest.mark.deep

PLACES = {0: 'left', 6: 'right', 4: 'mat'}


def picture(x):
    image = np.zeros((40, 56, 3), np.uint8)
    image[:, 8 * x : 8 * x + 8] = 200
    return image


VIEWS = {
    'number': (spaces.Discrete(7), int),
    'real': (spaces.Box(-np.inf, np.inf, (1,)), lambda x: np.float32([5000 + 100 * x])),
    'grid': (spaces.Box(0, 9, (1, 7), np.int64), lambda x: 3 * np.eye(7, dtype=int)[[x]]),
    'image': (spaces.Box(0, 255, (40, 56, 3), np.uint8), picture),
    'dict': (
        spaces.Dict(
            x=spaces.Box(0, 6, (1,)),
            mission=spaces.Text(8),
            camera=spaces.Box(0, 255, (3, 40, 56), np.uint8),
            switches=spaces.MultiBinary(2),
        ),
        lambda x: {
            'x': np.float32([x]),
            'mission': 'go',
            'camera': picture(x).transpose(2, 0, 1),
            'switches': np.int8([0, 1]),
        },
    ),
}


class Corridor(gymnasium.Env):
    """Pays for reaching its right end after its left. `steps` counts those of all corridors."""

    steps = 0

    def __init__(self, view='number', box=False):
        self.observation_space, self._view = VIEWS[view]
        self.action_space = spaces.Box(10, 30, (1, 1)) if box else spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._x, self._been, self._age = int(self.np_random.integers(2, 4)), False, 0
        return self._view(self._x), {}

    def step(self, action):
        assert self.action_space.contains(action)
        Corridor.steps, self._age = Corridor.steps + 1, self._age + 1
        right = action.item() > 20 if np.ndim(action) else action == 6
        self._x = min(6, max(0, self._x + (1 if right else -1)))
        self._been |= self._x == 0
        won = self._been and self._x == 6
        return self._view(self._x), float(won), won, self._age == 30, {'x': self._x}


def labeler(observation, action, next_observation, info):
    return PLACES.get(int(info['x']))


def train(env, **settings):
    settings = {'out': False, 'units': 32, 'progress': False, **settings}
    return rm_learning.train(env, labeler, method='jirp-deep', **settings)


def successes(run, env, episodes=5):
    agent, won = run.agent(), 0
    for seed in range(episodes):
        agent.reset(env.reset(seed=seed)[0])
        for _ in range(15):
            observation, _, ended, _, info = env.step(agent.act())
            agent.observe(observation, labeler(None, None, None, info))
            if ended:
                won += 1
                break
    return won


@pytest.mark.slow
@pytest.mark.parametrize(
    ('view', 'box'), [('real', False), ('grid', False), ('image', False), ('real', True)]
)
def test_it_learns_the_machine_and_a_policy(view, box):
    def learns(seed):
        train(Corridor(view, box), steps=1500, seed=seed, out=f'run{seed}')
        run = rm_learning.load_run(f'run{seed}')
        right = [run.machine.accepts(word) for word in ([{'left'}, {'right'}], [{'right'}])]
        return right == [True, False] and successes(run, Corridor(view, box)) == 5

    assert any(map(learns, range(3)))


@pytest.mark.slow
def test_where_every_step_costs_it_learns_to_end():
    def learns(seed):
        env = gymnasium.wrappers.TransformReward(Corridor('real'), lambda _: -1.0)
        return successes(train(env, steps=1500, seed=seed), Corridor('real')) == 5

    assert any(map(learns, range(3)))


@pytest.mark.parametrize(('view', 'box'), [('dict', False), ('real', True)])
def test_a_resumed_run_takes_the_same_steps(view, box):
    train(Corridor(view, box), steps=520, out='whole')
    for steps in 290, 520:
        train(Corridor(view, box), steps=steps, out='parts', resume=True)
    whole, parts = (Path(folder, 'traces.jsonl').read_bytes() for folder in ('whole', 'parts'))
    assert whole == parts
    assert len(whole) < 520 * 1000  # A picture has 6,720 numbers.


def stable_baselines():
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([Corridor] * 3)


@pytest.mark.parametrize(
    'make',
    [
        lambda: SyncVectorEnv([Corridor] * 3),
        lambda: SyncVectorEnv([Corridor] * 3, autoreset_mode=AutoresetMode.SAME_STEP),
        stable_baselines,
    ],
)
def test_every_step_of_a_vector_is_counted_in_its_own_episode(make):
    Corridor.steps = 0
    run = train(make(), steps=400, out='run')
    assert 400 <= Corridor.steps == run.summary['steps'] == sum(map(len, run.traces)) < 403
    for trace in run.traces:
        assert trace.observations[0] in (2, 3)
        for x, action, after in zip(trace.observations, trace.actions, trace.observations[1:]):  # noqa: B905
            assert after == min(6, max(0, x + 2 * action - 1))
        assert trace.terminated == (trace.rewards[-1] == 1)
    assert train(make(), steps=500, out='run', resume=True).summary['steps'] == Corridor.steps


@pytest.mark.slow
def test_a_vector_of_environments_learns():
    def learns(seed):
        vector = SyncVectorEnv([lambda: Corridor('real')] * 4)
        return successes(train(vector, steps=1500, seed=seed), Corridor('real')) == 5

    assert any(map(learns, range(3)))


def test_it_starts_from_recorded_episodes():
    train(Corridor(box=True), steps=300, out='first')
    run = train(Corridor(box=True), steps=5, experience='first', updates=0.1)
    assert run.summary['recorded_episodes'] >= 10
    assert any(edge.reward for edge in run.machine.edges)
    with pytest.raises(InputError, match='its actions are not among'):
        train(Corridor(), steps=5, experience='first')


def test_box_actions_can_be_checked_and_their_traces_explained():
    assert rm_learning.check(
        Corridor('image', box=True), labeler, method='jirp-deep', steps=300
    ).ok
    run = train(Corridor(box=True), steps=250)
    assert rm_learning.infer(run.traces).machine.accepts([{'left'}, {'mat'}, {'right'}])


def test_a_state_function_gives_its_numbers():
    run = train(Corridor('image'), state=lambda image: (image[0, :, 0].argmax(), 0.5), steps=300)
    assert run.policy(picture(2), run.machine.initial) in (5, 6)


def unbounded():
    env = Corridor()
    env.action_space = spaces.Box(-np.inf, np.inf, (2,))
    return env


@pytest.mark.parametrize(
    ('env', 'settings', 'message'),
    [
        (PointRoom(box_actions=True), {'method': 'jirp'}, 'jirp-deep takes a Box'),
        (unbounded(), {}, 'need finite bounds'),
        (SyncVectorEnv([Corridor]), {'method': 'jirp'}, 'or train jirp-deep'),
        (SyncVectorEnv([Corridor]), {'episode_limit': 9}, 'use a TimeLimit'),
        (SyncVectorEnv([Corridor], autoreset_mode=AutoresetMode.DISABLED), {}, 'must reset'),
    ],
)
def test_what_it_cannot_take_is_named(env, settings, message):
    with pytest.raises(InputError, match=message):
        rm_learning.train(env, labeler, **{'method': 'jirp-deep', 'out': False, **settings})
