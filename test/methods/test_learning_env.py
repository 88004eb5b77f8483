import copy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from rm_learning import InputError, LearningEnv, MachineLearner, ProductEnv, RewardMachine
from toy_envs import Corridor, corridor_labeler


class Slider(gymnasium.Env):
    """Real actions and observations. Touch the left end, then the right; each step costs."""

    action_space = spaces.Box(-1, 1, (1,))
    observation_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.touched, self.age = np.zeros(1, np.float32), False, 0
        return self.x, {}

    def step(self, action):
        self.x, self.age = np.clip(self.x + action, -1, 1).astype(np.float32), self.age + 1
        self.touched |= bool(self.x[0] < -0.8)
        done = self.touched and bool(self.x[0] > 0.8)
        return self.x, 1.0 if done else -0.125, done, self.age >= 20, {}

    def labeler(self, before, action, after, info):
        return {'left'} if after[0] < -0.8 else {'right'} if after[0] > 0.8 else set()


def wander(envs, steps):
    for seed, env in enumerate(envs):
        env.action_space.seed(seed)
        env.reset(seed=seed)
    for _ in range(steps):
        for env in envs:
            observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
            assert env.observation_space.contains(observation)
            if terminated or truncated:
                env.reset()


def test_environments_side_by_side_learn_one_machine_from_any_actions():
    learner = MachineLearner()
    wander([LearningEnv(Slider(), learner=learner) for _ in range(2)], 600)
    assert learner.machine.accepts([{'left'}, set(), {'right'}])
    assert not learner.machine.accepts([{'right'}, set(), {'right'}, {'left'}])
    with pytest.raises(InputError, match='one process'):
        copy.deepcopy(learner)


@pytest.mark.filterwarnings('ignore:.*WARN')
def test_it_is_a_sound_gymnasium_environment():
    check_env(LearningEnv(Corridor(), corridor_labeler), skip_render_check=True)


def test_it_learns_within_an_episode_that_never_ends():
    class Endless(Corridor):
        def step(self, action):
            cell, reward, done, _, info = super().step(action)
            self.has_key &= not done
            return cell, reward, False, False, info

    env = LearningEnv(Endless(), corridor_labeler)
    wander([env], 2100)
    assert env.machine.run([{'door'}, {'key'}, {'door'}, {'door'}])[2:] == (1, 0)


def test_a_machine_that_is_too_large_is_reported():
    with pytest.warns(UserWarning, match='max_states=1 '):
        wander([LearningEnv(Slider(), learner=MachineLearner(max_states=1))], 600)


@pytest.mark.deep
@pytest.mark.parametrize('learnt', [True, False])
def test_the_buffer_replays_each_step_truly_in_every_state(learnt):
    from stable_baselines3 import SAC
    from stable_baselines3.common.vec_env import DummyVecEnv

    from rm_learning.policies.deep.counterfactual_buffer import CounterfactualBuffer

    learner = MachineLearner()
    machine = RewardMachine.from_document({
        'format': 'rm_learning.machine', 'version': 1, 'states': 2, 'edges': [
            {'from': 0, 'when': 'left', 'to': 1},
            {'from': 1, 'when': 'right', 'to': 1, 'reward': 1.125, 'ends': True},
        ],
    })  # fmt: skip

    def make():
        return LearningEnv(Slider(), learner=learner) if learnt else ProductEnv(Slider(), machine)

    model = SAC(
        'MultiInputPolicy', DummyVecEnv([make, make]), buffer_size=1000, learning_starts=1500,
        replay_buffer_class=CounterfactualBuffer, seed=0, policy_kwargs={'net_arch': [8]},
        replay_buffer_kwargs={} if learnt else {'machine': machine},
    ).learn(1510)  # fmt: skip
    machine = learner.machine if learnt else machine
    batch = model.replay_buffer.sample(2000)
    x = batch.next_observations['observation'].numpy().ravel()
    states, targets = (
        seen['machine_state'].numpy().ravel()
        for seen in (batch.observations, batch.next_observations)
    )
    touched = machine.state_after([frozenset(['left'])])
    wins = (states == touched) & (x > 0.8)
    assert set(states) == {machine.initial, touched}
    assert np.array_equal(batch.dones.numpy().ravel(), wins)
    assert np.array_equal((targets == touched)[~wins], ((states == touched) | (x < -0.8))[~wins])
    assert np.array_equal(batch.rewards.numpy().ravel(), np.where(wins, 1, -0.125))
