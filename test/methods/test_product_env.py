import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from rm_learning import Edge, Guard, InputError, ProductEnv, RewardMachine
from toy_envs import Corridor, corridor_labeler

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
