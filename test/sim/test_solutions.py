import random
from itertools import product
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rm_sim
from rm_learning import Edge, Guard, InputError, RewardMachine
from rm_sim.catalogue import make_world
from rm_sim.rules import Move, Rules


def world(name):
    return gymnasium.make(f'rm_sim/{name}-v0').unwrapped


def machine(states, *edges):
    return RewardMachine(states, [Edge(u, Guard.parse(when), *rest) for u, when, *rest in edges])


def grid(text):
    Path('task.yaml').write_text(text)
    return gymnasium.make('rm_sim/grid-v0', task='task.yaml')


def sample(env, memory, actions, episodes, epsilon=0.0):
    chance, played = random.Random(0), []
    for seed in range(episodes):
        observation, state, rewards, over = env.reset(seed=seed)[0], memory.initial, [], False
        while not over:
            explores = chance.random() < epsilon
            action = chance.randrange(4) if explores else actions[state, observation]
            observation, reward, terminated, truncated, info = env.step(action)
            state, over = memory.step(state, info['label'])[0], terminated or truncated
            rewards.append(reward)
        played.append(rewards)
    return played


@pytest.mark.parametrize(
    ('name', 'optimum', 'random_success'),
    [
        ('vehicle', 0.387420, 0.0125),
        ('office-1', 0.014578, 0.0352),
        ('office-2', 0.045666, 0.1253),
        ('office-3', 0.040473, 0.1336),
        ('craft-plank', 0.227057, 0.1686),
        ('craft-stick', 0.214368, 0.3906),
        ('craft-bow', 0.041828, 0.0490),
        ('craft-bridge', 0.104394, 0.0543),
    ],
)
def test_tasks_have_their_reference_values(name, optimum, random_success):
    env = world(name)
    assert env.optimum(0.9) == pytest.approx(optimum, abs=1e-6)
    anything = np.zeros((1, env.observation_space.n), np.int32)
    success = env.evaluate(RewardMachine(), anything, 0.9, epsilon=1)[1]
    assert success == pytest.approx(random_success, abs=1e-4)


@pytest.mark.parametrize(
    ('name', 'steps'), [('coffee', 15), ('mail', 29), ('both', 29), ('patrol', 30)]
)
def test_icartes_tasks_have_their_shortest_routes(name, steps):
    assert world(f'icarte-{name}').optimum(0.9) == pytest.approx(0.9 ** (steps - 1))


@pytest.mark.parametrize(
    ('name', 'exploring', 'greedy'),
    [('cookie', 200.4, 225.6), ('symbol', 480.1, 537.7), ('keys', 138.3, 154.1)],
)
def test_lrm_worlds_have_their_reference_rates(name, exploring, greedy):
    assert world(name).optimum(0.9, epsilon=0.1) == pytest.approx(exploring, abs=0.05)
    assert world(name).optimum(0.9) == pytest.approx(greedy, abs=0.05)


@pytest.mark.parametrize('name', ['cookie', 'symbol', 'keys'])
def test_the_exact_rate_is_what_the_environment_pays(name):
    env = gymnasium.make(f'rm_sim/{name}-v0')
    solved = env.unwrapped
    actions = np.zeros((len(solved.machine), env.observation_space.n), np.int32)
    actions[0] = 1  # Head east until something is known, then north.
    rate, _ = solved.evaluate(solved.machine, actions, 0.9, epsilon=0.8)
    played = sample(env, solved.machine, actions, 200 if name == 'symbol' else 20, epsilon=0.8)
    assert solved.measure(played, 0.9) == pytest.approx(rate, rel=0.25, abs=0.5)


NOISY = """
map: |
  aS.
  S*b
legend: {a: a, b: [b, wet], '*': [pit]}
slip: 0.3
flicker: {noise: 0.3, hum: 0.5}
sequence: [a, b & !noise]
repeat: true
events: [{when: pit & hum, reward: -0.5, ends: true}]
step_reward: -0.01
episode_steps: 20
"""


@settings(max_examples=8)
@given(st.lists(st.integers(0, 3), min_size=12, max_size=12))
def test_the_exact_value_is_what_the_environment_pays(choices):
    env, actions = grid(NOISY), np.array(choices, np.int32).reshape(2, 6)
    memory = machine(2, (0, 'noise | a', 1), (1, 'hum', 0))
    value, success = env.unwrapped.evaluate(memory, actions, 0.9)
    played = sample(env, memory, actions, 1500)
    assert env.unwrapped.measure(played, 0.9) == pytest.approx(value, abs=0.03)
    assert np.mean([max(rewards) > 0 for rewards in played]) == pytest.approx(success, abs=0.04)
    assert value <= env.unwrapped.optimum(0.9)


def test_the_best_of_all_policies_reaches_the_optimum():
    env = grid('map: aSb\nlegend: {a: a, b: b}\nslip: 0.2\nsequence: [a, b]').unwrapped
    policies = (np.array(actions).reshape(2, 3) for actions in product([1, 3], repeat=6))
    best = max(env.evaluate(env.machine, actions, 0.9) for actions in policies)
    assert best == pytest.approx((env.optimum(0.9), 1))


def test_a_task_that_never_ends_is_valued_up_to_its_time_limit():
    env = grid('map: S\nevents: [{when: true, reward: 1}]\nepisode_steps: 5').unwrapped
    assert env.optimum(0.9) == pytest.approx((1 - 0.9**5) / 0.1)
    assert env.evaluate(env.machine, [[0]], 0.9) == pytest.approx((env.optimum(0.9), 1))


def test_a_far_goal_keeps_its_precision():
    env = grid(f'map: S{"." * 250}g\nlegend: {{g: goal}}\nsequence: [goal]').unwrapped
    value, _ = env.evaluate(env.machine, np.ones((1, 252), np.int32), 0.5)
    assert value == env.optimum(0.5) == 0.5**250


@pytest.mark.parametrize('actions', [np.zeros((1, 55)), np.full((1, 56), 4), np.full((1, 56), -1)])
def test_a_policy_that_does_not_fit_is_refused(actions):
    with pytest.raises(InputError, match='actions should'):
        world('vehicle').evaluate(RewardMachine(), actions, 0.9)


@pytest.mark.parametrize('name', rm_sim.EPISODE_STEPS)
def test_only_a_wrong_machine_has_a_witness(name):
    env = world(name)
    assert env.witness(env.machine) is None
    assert env.witness(RewardMachine())


def test_a_witness_is_shortest_and_shows_the_fault():
    env, hasty = world('vehicle'), machine(1, (0, 'B', 0, 1, True))
    witness = env.witness(hasty)
    assert len(witness) == 9
    assert (hasty.run(witness)[-1], env.machine.run(witness)[-1]) == (1, 0)


def test_sequences_that_cannot_happen_are_no_witness():
    env = grid('map: Sab\nlegend: {a: a, b: b}\nsequence: [a, b]').unwrapped
    assert env.witness(machine(1, (0, 'b', 0, 1))) is None
    assert env.witness(machine(1, (0, 'a', 0, 0, True), (0, 'b', 0, 1))) == ({'a'}, {'b'})


def test_a_machine_that_leans_on_flicker_has_a_witness():
    env = grid('map: Sa\nlegend: {a: a}\nflicker: {hum: 0.01}\nsequence: [a]').unwrapped
    assert env.witness(machine(1, (0, 'a & !hum', 0, 1))) == ({'a', 'hum'},)


def test_under_partial_observability_only_predictions_count():
    env = world('cookie')
    unpaid = RewardMachine(4, [edge._replace(reward=0) for edge in env.machine.edges])
    assert env.witness(unpaid) is None
    forgetful = machine(2, (0, 'on_button', 1), (1, 'eat_cookie', 0))
    assert {'east', 'on_button'} in env.witness(forgetful)


class Rumours(Rules):
    """Each step gives a noisy hint at a hidden bit, so beliefs never repeat."""

    action_names = ('listen',)
    partially_observable = True

    def starts(self):
        return [Move(0.5, 0), Move(0.5, 1)]

    def moves(self, state, action):
        return [Move(0.6, state, {str(state)}), Move(0.4, state, {str(1 - state)})]

    def observe(self, state):
        return 0


def test_a_world_with_too_many_beliefs_says_so(monkeypatch):
    monkeypatch.setattr('rm_sim.tables.MAX_STATES', 20)
    env = make_world(Rumours(), 'rgb_array')
    assert env.unwrapped.render() is None
    with pytest.raises(InputError, match='no exact optimum'):
        env.unwrapped.optimum(0.9)
