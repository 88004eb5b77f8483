import importlib.util
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rm_learning
from rm_learning import Edge, Guard, InputError, RewardMachine
from rm_learning.machine import Step
from rm_learning.methods.driver import Driver
from rm_learning.methods.registry import find_method
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from toy_envs import Corridor, Treadmill, corridor_labeler

torch = pytest.importorskip('torch', reason='needs the deep extra')

DEVICES = ['cpu', *['cuda'] * torch.cuda.is_available()]
NONE, A, B = frozenset(), frozenset('a'), frozenset('b')
PAYS_ON_B = Edge(1, Guard.parse('b'), 1, 1, True)
A_THEN_B = RewardMachine(2, [Edge(0, Guard.parse('a'), 1), PAYS_ON_B])
SMALL = {'layers': 2, 'units': 32, 'learning_rate': 3e-3, 'random_steps': 100, 'target_every': 20}
QUICK = {
    'ddqn': SMALL,
    'jirp-dqrm': {**SMALL, 'batch': 2},
    'lrm-ddqn': {**SMALL, 'warmup': 300, 'max_states': 2},
    'lrm-dqrm': {**SMALL, 'warmup': 300, 'max_states': 2},
    'ppo-lstm': {'units': 16, 'learning_rate': 3e-3, 'rollout': 64},
}


def learner_of(name, hypothesis=None, actions=2, **options):
    method = find_method(name)
    task, options = Task(actions, features=(2,)), method.options(**options)
    learner = Driver(method, task, options, History(), hypothesis or Hypothesis())
    learner.prime()
    return learner


def play(learner, labels, reward=0.0, terminated=False):
    learner.start(0, NONE)
    for step, label in enumerate(labels, 1):
        learner.step(
            Step(learner.act(), 0, label, reward, terminated and step == len(labels)), wait=True
        )


def q_values(learner):
    inputs = torch.tensor([[0, 1]]), torch.ones(1, 2)
    return learner.actor.q.online.forward(*inputs)[-1][:, 0]


def lrm_hypothesis(generation, machine=A_THEN_B, successions=()):
    labels = [sorted(label) for label in (NONE, A, B)]
    details = {'generation': generation, 'labels': labels, 'successions': list(successions)}
    return Hypothesis(machine, details)


class LitCorridor(Corridor):
    """The labels show when the door opens, as LRM needs."""

    def labeler(self, observation, action, next_observation, info):
        label = corridor_labeler(observation, action, next_observation, info)
        return label | {'open'} if self.has_key and self.cell == 4 else label


def train(method, steps, **options):
    labeler = None if method.startswith('lrm') else corridor_labeler
    options = {'out': False, **QUICK[method], **options}
    return rm_learning.train(LitCorridor(), labeler, method=method, steps=steps, **options)


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('method', QUICK)
def test_every_deep_method_learns_to_fetch_the_key_first(method, device):
    env, agent = LitCorridor(), train(method, 2500, device=device).agent()
    agent.reset(env.reset()[0])
    for _ in range(6):
        cell, reward, *_ = env.step(agent.act())
        agent.observe(cell, corridor_labeler(None, None, cell, {}))
    assert reward == 1


@pytest.mark.parametrize('device', DEVICES)
@pytest.mark.parametrize('method', QUICK)
def test_a_resumed_run_ends_with_the_very_same_weights(method, device):
    options = {'device': device} | ({} if method == 'ppo-lstm' else {'replay': 150})
    train(method, 512, out='whole', **options)
    train(method, 448, out='parts', **options)
    train(method, 512, out='parts', resume=True, **options)
    whole, parts = (np.load(Path(name, 'checkpoint.npz')) for name in ('whole', 'parts'))
    arrays = [name for name in whole if name != 'document' and whole[name].dtype == np.float32]
    assert arrays
    for name in arrays:
        np.testing.assert_array_equal(whole[name], parts[name])


@pytest.mark.parametrize('method', ['ddqn', 'ppo-lstm'])
def test_global_generators_are_neither_read_nor_moved(method):
    traces = []
    for seed in 1, 2:
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        traces.append(train(method, 250).traces)
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
        assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(seed))
    assert traces[0] == traces[1] != train(method, 250, seed=1).traces


@pytest.mark.parametrize(('terminated', 'value'), [(False, 10), (True, 1)])
def test_in_double_dqn_a_cut_bootstraps_and_a_termination_does_not(terminated, value):
    options = SMALL | {'target_every': 5, 'random_steps': 0, 'memory': 'observations', 'window': 1}
    learner = learner_of('ddqn', actions=1, **options)
    for _ in range(500):
        play(learner, [NONE], 1.0, terminated)
        learner.close()
    assert q_values(learner).item() == pytest.approx(value, rel=0.03)


@pytest.mark.parametrize(('terminated', 'value'), [(False, 10), (True, 1)])
def test_in_ppo_a_cut_bootstraps_and_a_termination_does_not(terminated, value):
    learner = learner_of('ppo-lstm', actions=1, units=8, rollout=4, learning_rate=0.02)
    for _ in range(402):
        play(learner, [NONE], 1.0, terminated)
        learner.close()
    assert learner.actor.save()['rollout']['values'][0, 0] == pytest.approx(value, rel=0.1)


def test_ppo_trains_on_the_chances_and_values_that_it_acted_on():
    learner = learner_of('ppo-lstm', units=8, rollout=12)
    for labels in [A, B, NONE], [B] * 5, [NONE, A, A, B]:
        play(learner, labels)
        learner.close()
    model = learner.actor._model
    (steps,) = model.rollout_buffer.get()
    real = steps.mask > 0
    stock = type(model.policy).__base__.evaluate_actions
    for evaluate in type(model.policy).evaluate_actions, stock:
        given = steps.actions.long().flatten(), steps.lstm_states, steps.episode_starts
        values, chances, _ = evaluate(model.policy, steps.observations, *given)
        torch.testing.assert_close(values.flatten()[real], steps.old_values[real])
        torch.testing.assert_close(chances[real], steps.old_log_prob[real])


def test_a_step_teaches_each_state_its_own_edge_and_the_present_one_what_happened():
    lesson = learner_of('jirp-dqrm', Hypothesis(A_THEN_B)).actor.lesson
    np.testing.assert_allclose(lesson(0, NONE, A, 3.0, False), [[1, 3, 0.9, 1], [1, 0, 0.9, 1]])
    np.testing.assert_allclose(lesson(1, NONE, B, 1.0, True), [[0, 0, 0.9, 1], [1, 1, 0, 1]])
    np.testing.assert_allclose(lesson(0, NONE, A, 0.0, True), [[1, 0, 0, 1], [1, 0, 0, 1]])


def test_lrm_dqrm_trains_no_other_state_on_a_step_that_it_holds_impossible():
    hypothesis = lrm_hypothesis(1, successions=[[0, 0, 1], [0, 0, 2], [1, 0, 2]])
    lesson = learner_of('lrm-dqrm', hypothesis).actor.lesson
    assert lesson(0, NONE, A, 0.0, False)[:, 3].tolist() == [1, 0]
    assert lesson(0, NONE, B, 0.0, False)[:, 3].tolist() == [1, 1]


def test_jirp_keeps_the_networks_of_equivalent_states_only():
    learner = learner_of('jirp-dqrm', Hypothesis(A_THEN_B))
    old = q_values(learner)
    learner.adopt(Hypothesis(RewardMachine(2, [Edge(0, Guard.parse('c'), 1), PAYS_ON_B])))
    assert (q_values(learner) == old).all(dim=1).tolist() == [False, True]


@pytest.mark.parametrize(('generation', 'kept'), [(1, True), (2, False)])
def test_lrm_keeps_its_networks_until_the_transitions_change(generation, kept):
    learner = learner_of('lrm-dqrm', lrm_hypothesis(1))
    old = q_values(learner)
    learner.adopt(lrm_hypothesis(generation, successions=[[0, 0, 1]]))
    assert torch.equal(q_values(learner), old) == kept


def test_a_discarded_episode_is_not_learnt_from():
    learner = learner_of('ddqn', random_steps=10, memory='observations', window=1)
    play(learner, [NONE] * 10, reward=1e6)
    learner.history.clear()
    learner.running = False
    play(learner, [NONE] * 100)
    assert q_values(learner).abs().max() < 1


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'device': 'gpu'}, "cannot use 'gpu'"),
        ({'device': 'cuda:99'}, "cannot use 'cuda:99'"),
        ({'device': 'meta'}, "cannot use 'meta'"),
        ({'window': 1000, 'units': 2048}, 'weights are over the limit'),
        ({'window': 1000, 'replay': 10**7}, 'replay: .* over the limit'),
    ],
)
def test_settings_that_cannot_work_are_refused_before_the_first_step(options, message):
    with pytest.raises(InputError, match=message):
        train('ddqn', 10, **options)


def test_ppo_says_what_to_install_without_sb3_contrib(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, 'find_spec', lambda name: None if name == 'sb3_contrib' else find(name)
    )
    with pytest.raises(InputError, match=r'pip install ".\[deep\]"'):
        rm_learning.train(Treadmill(), lambda *_: (), method='ppo-lstm', steps=1, out=False)


def test_a_world_evaluates_lrm_ddqn_in_every_machine_state_at_once():
    policy = learner_of('lrm-ddqn', lrm_hypothesis(1), actions=50, units=256).actor.policy()
    table = policy.actions([0, 1, 0])
    for state, label in (0, NONE), (1, A):
        for position, observation in enumerate([0, 1, 0]):
            agent = policy.agent()
            agent.reset(0, NONE)
            agent.observe(observation, label)
            assert agent.act() == table[state, position]
    assert len(set(table.flat)) > 1


def test_the_continuous_example_learns_its_task():
    example = runpy.run_path(str(Path(__file__).parents[2] / 'examples/continuous_courier.py'))
    env = example['make_env']()
    assert isinstance(env.observation_space, gymnasium.spaces.Box)
    run = rm_learning.train(env, example['labeler'], method='jirp-dqrm', steps=10_000, out=False)
    assert run.machine.run([{'desk'}, {'shelf'}, {'charger'}, {'desk'}]) == (0, 0, 0, 1)
    times = [example['delivery_time'](run.agent(), seed) or 100 for seed in range(20)]
    assert np.median(times) <= 16
