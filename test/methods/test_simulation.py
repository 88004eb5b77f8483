"""Old-style and oddly typed environments work, or get a message that names the cause."""

from pathlib import Path
from types import MappingProxyType

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from hypothesis import given
from hypothesis import strategies as st

import rm_learning
from rm_learning import InputError
from toy_envs import Corridor, corridor_labeler


class Altered(Corridor):
    """Functions change its observations, and the places in what `step` returns."""

    def __init__(self, observe=lambda cell: cell, space=Corridor.observation_space, **changes):
        super().__init__()
        self.observe, self.observation_space, self.changes = observe, space, changes

    def reset(self, *, seed=None, options=None):
        cell, info = super().reset(seed=seed)
        return self.changes.get('reset', tuple)((self.observe(cell), info))

    def step(self, action):
        cell, *rest = super().step(action)
        names = 'reward', 'flag', 'flag', 'info'
        rest = [self.changes.get(n, lambda x: x)(x) for n, x in zip(names, rest, strict=True)]
        return self.changes.get('step', tuple)((self.observe(cell), *rest))

    def labeler(self, *_):
        return corridor_labeler(None, None, self.cell, None)


class Seedless(Altered):
    def reset(self):
        return super().reset()


class Tensor:
    def __init__(self, value):
        self.value = value

    def __array__(self, dtype=None, copy=None):
        return np.array(self.value)


def experience(env, **settings):
    run = rm_learning.train(env, method='q', steps=300, out=False, **settings)
    return [(trace.labels, trace.rewards, trace.terminated) for trace in run.traces]


@pytest.mark.parametrize(
    'env',
    [
        Altered(np.uint8), Altered(float), Altered(np.array), Altered(lambda x: np.array([x])),
        Altered(Tensor), Altered(lambda x: [x, True], spaces.MultiDiscrete([5, 2])),
        Altered(lambda x: np.array([x], object), spaces.Box(0, 4, (1,), np.uint8)),
        Altered(lambda x: {'at': (x,)}, spaces.Dict(at=spaces.Tuple([spaces.Discrete(5)]))),
        Altered(reward=lambda x: np.array([x], np.float32)), Altered(reward=bool),
        Altered(flag=int), Altered(flag=lambda x: np.array([x])),
        Altered(flag=lambda x: x or None),
        Altered(info=lambda _: None, reset=lambda pair: (pair[0], None)),
        Altered(info=MappingProxyType), Altered(info=lambda _: {'final_obs': None}),
        Altered(step=list, reset=list),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings('ignore:Conversion of an array')
def test_odd_types_give_the_same_experience(env):
    assert experience(env) == experience(Altered())


def test_a_reward_function_makes_one_number_of_a_vector():
    env = Altered(reward=lambda x: np.array([x, -1]))
    assert experience(env, reward=lambda pair: pair[0]) == experience(Altered())
    with pytest.raises(InputError, match=r'a reward must be one number.*reward function'):
        experience(env)


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize(
    'wrap',
    [
        lambda env: env,
        lambda env: gymnasium.wrappers.TimeLimit(env, 50),
        lambda env: gymnasium.make(EnvSpec('Odd-v0', lambda: env, max_episode_steps=50)),
    ],
    ids=['bare', 'wrapped', 'made'],
)
@pytest.mark.parametrize(
    ('env', 'message'),
    [
        (Seedless(), 'reset takes no seed'),
        (Altered(reset=lambda pair: pair[0]), r'reset must return \(observation, info\)'),
        (Altered(step=lambda five: five[:3] + five[4:]), "old Gym's four values"),
        (Altered(step=lambda _: None), 'step must return|step result to be a tuple'),
        (Altered(reward=lambda _: None), 'a reward must be one number, found None'),
        (Altered(flag=lambda x: np.array([x, x])), 'true or false'),
        (Altered(info=lambda _: 'fine'), 'info.* must be a'),
    ],
)
def test_another_interface_is_named(wrap, env, message):
    with pytest.raises(InputError, match=message):
        experience(wrap(env))


@pytest.mark.parametrize(
    ('env', 'message'),
    [
        (Altered, 'call it'),
        (gymnasium.vector.SyncVectorEnv([Altered]), 'a vector of environments'),
        (type('Env', (), {'__module__': 'gym.core'})(), 'old Gym'),
        (type('Duck', (), {'step': None})(), 'derive Duck from gymnasium.Env'),
        (Altered(space=None), 'needs an observation_space'),
        (Altered(space=range(5)), 'from gymnasium.spaces, found a builtins.range'),
        (Altered(lambda x: x + 1), r'observation 5 is not in its declared space, Discrete\(5\)'),
        (Altered(lambda x: x / 4), 'observation 0.5 is not in'),
        (Altered(lambda x: (x, 0)), r'observation \(2, 0\) is not in'),
        (Altered(str), "observation '2' is not in"),
        (Altered(lambda x: {'at': -x}, spaces.Dict(at=spaces.Discrete(5))), r"\['at'\] -2 is not"),
        (Altered(lambda x: {'a': x}, spaces.Dict(at=spaces.Discrete(5))), "{'a': 2} is not in"),
        (Altered(lambda _: np.array([np.nan])), 'holds NaN'),
    ],
)
def test_what_is_no_environment_or_leaves_its_space_is_named(env, message):
    with pytest.raises(InputError, match=message):
        experience(env)


def test_a_state_function_stands_in_for_the_space_and_is_checked_itself():
    env = Altered(lambda x: x / 4, None)
    assert experience(env, state=lambda x: int(4 * x)) == experience(Altered())
    with pytest.raises(InputError, match='holds NaN'):
        experience(env, state=lambda _: [np.array([np.nan])])
    with pytest.raises(InputError, match='a state function takes one argument'):
        experience(env, state=lambda x, info: x)


def test_a_misfit_that_no_learner_minds_gets_one_warning():
    with pytest.warns(UserWarning, match='not in its declared space') as caught:
        experience(Altered(lambda x: f'cell {x}', spaces.Text(2)))
    assert len(caught) == 1


SPACES = st.recursive(
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-2, 2))
    | st.sampled_from(
        [
            spaces.MultiBinary((2, 2)),
            spaces.MultiDiscrete([[2, 3]], start=[[-1, 4]]),
            spaces.Box(-3, 3, (2,), np.int8),
            spaces.Box(0, 255, (), np.uint8),
        ]
    ),
    lambda part: (
        st.lists(part, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from('ba'), part, min_size=1).map(spaces.Dict)
    ),
    max_leaves=4,
)


@given(SPACES)
def test_whatever_a_space_holds_is_taken_and_has_a_flat_product(space):
    space.seed(0)
    env = Altered(lambda _: space.sample(), space)
    assert 'declared' not in str(rm_learning.check(env, steps=8))
    product = rm_learning.ProductEnv(env, rm_learning.RewardMachine())
    assert product.reset()[0] in product.observation_space
    for part in product.observation_space.values():
        assert not isinstance(part, spaces.Dict | spaces.Tuple)
        assert not np.any(getattr(part, 'start', 0))


@pytest.mark.parametrize(
    ('name', 'status', 'message'),
    [('ready', 0, ''), ('sized', 1, 'with no arguments'), ('nothing', 1, 'found None')],
)
def test_a_world_is_named_by_itself_or_by_what_makes_it(cli, name, status, message):
    Path('worlds.py').write_text(
        'import gymnasium\nready = gymnasium.make("rm_sim:rm_sim/vehicle-v0")\n'
        'def sized(size): ...\ndef nothing(): ...'
    )
    done = cli('train', f'worlds.py:{name}', '--method', 'q', '--steps', 5)
    assert done.returncode == status
    assert message in done.stderr
