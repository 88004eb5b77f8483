import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import Autoreset
from hypothesis import given
from hypothesis import strategies as st

from rm_learning import Edge, Guard, InputError, ProductEnv, RewardMachine
from toy_envs import Corridor, ResetsItself, corridor_labeler

KEY_PAYS = RewardMachine(
    2, [Edge(0, Guard.parse('key'), 1, 5), Edge(1, Guard.parse('key'), 1, 0, True)]
)


@pytest.mark.filterwarnings('ignore:.*different from the unwrapped')
def test_it_is_an_ordinary_environment():
    world = gymnasium.make('rm_sim:rm_sim/office-1-v0')
    check_env(ProductEnv(world, world.unwrapped.machine), skip_render_check=True)


@pytest.mark.parametrize(
    ('own', 'rewards', 'ended'), [(False, [0, 0, 0], False), (True, [0, 5, 0], True)]
)
def test_it_tracks_the_machine_and_pays_as_asked(own, rewards, ended):
    env = ProductEnv(Corridor(), KEY_PAYS, corridor_labeler, machine_rewards=own)
    assert env.reset()[0] == {'observation': 2, 'machine_state': 0}
    steps = [env.step(-1) for _ in range(3)]
    assert [step[0]['machine_state'] for step in steps] == [0, 1, 1]
    assert [step[1] for step in steps] == rewards
    assert steps[-1][2:] == (ended, False, {'label': ['key']})


def test_it_needs_a_labeler():
    with pytest.raises(InputError, match='no labeler'):
        ProductEnv(Corridor(), KEY_PAYS)


KEY_THEN_DOOR = RewardMachine(
    2, [Edge(0, Guard.parse('key'), 1), Edge(1, Guard.parse('door'), 1, 1, True)]
)
SOLUTION = [-1, -1, 1, 1, 1, 1]


def play(env, actions):
    """The cell, machine state, reward and label of each step."""
    steps = [env.step(action) for action in actions]
    return [(*seen.values(), reward, info['label']) for seen, reward, _, _, info in steps]


@given(st.lists(st.sampled_from([-1, 1]), max_size=30), st.sampled_from([KEY_PAYS, KEY_THEN_DOOR]))
def test_autoreset_inside_it_equals_autoreset_around_it(actions, machine):
    inside = ProductEnv(Autoreset(Corridor()), machine, corridor_labeler, machine_rewards=True)
    around = Autoreset(ProductEnv(Corridor(), machine, corridor_labeler, machine_rewards=True))
    assert inside.reset() == around.reset()
    for action in SOLUTION + actions:
        assert inside.step(action)[:4] == around.step(action)[:4]


def test_a_reset_within_the_last_step_is_followed():
    env = ProductEnv(ResetsItself(), KEY_THEN_DOOR, corridor_labeler, machine_rewards=True)
    env.reset()
    play(env, SOLUTION[:-1])
    assert env.step(1) == (
        {'observation': 2, 'machine_state': 0}, 1, True, False,
        {'final_obs': {'observation': 4, 'machine_state': 1}, 'label': ['door']},
    )  # fmt: skip
    assert play(env, [1, 1]) == [(3, 0, 0, []), (4, 0, 0, ['door'])]


@pytest.mark.deep
def test_stable_baselines_learns_on_a_nested_observation():
    baselines = pytest.importorskip('stable_baselines3')
    space = spaces.Dict(
        {
            'pose.x': spaces.Tuple([spaces.Discrete(16), spaces.Discrete(16, start=-8)]),
            'grid': spaces.MultiDiscrete([[2, 2], [2, 2]]),
            'mission': spaces.Text(9),
        }
    )
    world = gymnasium.wrappers.TransformObservation(
        gymnasium.make('FrozenLake-v1'),
        lambda x: {'pose.x': (x, x - 8), 'grid': np.eye(2, dtype=int), 'mission': 'go'},
        space,
    )
    with pytest.warns(UserWarning, match='leaves out observation/mission'):
        env = ProductEnv(world, KEY_PAYS, lambda *_: None)
    seen, _ = env.reset()
    assert (seen['observation/pose_x/0'], seen['observation/pose_x/1']) == (0, -8)
    learner = baselines.PPO('MultiInputPolicy', env, n_steps=8, batch_size=8, device='cpu')
    assert learner.learn(16).num_timesteps == 16
