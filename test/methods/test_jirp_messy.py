"""What `jirp` makes of erring detectors, awkward rewards, doors and changes."""

import random

import gymnasium
import pytest
from gymnasium import spaces

import rm_learning
from benchmarks import messy
from rm_learning import Trace

YARD = """
map: |
  a....#.b
  ..#..D..
  ..S..#..
  .#...###
  c...d...
legend: {a: a, b: b, c: c, d: d, D: []}
slip: 0.05
episode_steps: 200
gamma: 0.95
"""
ERRAND = 'sequence: [a, d, b]\n'
WORLDS = {
    'wrong detections': (ERRAND + 'detectors: {missed: 0.2, spurious: 0.05}', 2500),
    'confidences': (ERRAND + 'detectors: {blur: 0.3}', 2000),
    'shaping': (ERRAND + 'shaping: {towards: b, reward: 0.01}', 1500),
    'half paid': (ERRAND + 'rewards: {chance: 0.5}', 2000),
    'late': (ERRAND + 'rewards: {delay: [1, 4]}', 2000),
    'noise': (ERRAND + 'rewards: {noise: 0.2}', 2500),
    'verdict': (ERRAND + 'rewards: {at_end: true}', 6000),
    'door': (ERRAND + 'doors: {D: c}', 3000),
    'fatal order': ('sequence: [d, a, b, c]\nstrict: true', 4000),
    'new task': (ERRAND + 'change: {after: 1500, sequence: [c, a]}', 5000),
}


def world(tmp_path, task):
    (tmp_path / 'task.yaml').write_text(YARD + task)
    return messy.make(tmp_path / 'task.yaml')


@pytest.mark.parametrize('name', WORLDS)
def test_a_messy_world_is_solved_in_most_seeds(name, tmp_path, monkeypatch):
    monkeypatch.setattr(messy, 'EPISODES', 20)
    (task, steps), solved = WORLDS[name], 0
    for seed in range(3):
        env = world(tmp_path, task)
        run = rm_learning.train(env, steps=steps, eval_every=steps, seed=seed, out=False)
        solved += messy.success(run, env) >= messy.SOLVED
        if solved == 2:
            break
    assert solved == 2


def test_error_rates_are_reported_and_the_stored_policy_corrects_them_too(tmp_path):
    env = world(tmp_path, WORLDS['wrong detections'][0])
    run = rm_learning.train(env, steps=4000, eval_every=4000, out='run')
    assert run.summary['error_rates']['a'] == pytest.approx(
        {'missed': 0.2, 'spurious': 0.05}, abs=0.1
    )
    assert messy.success(rm_learning.load_run('run'), env) == messy.success(run, env)


class Depot(gymnasium.Env):
    """Actions are places. A parcel is on the shelf one time in three, and pays at the desk."""

    PLACES = ('hall', 'shelf', 'desk', 'yard')
    action_space = observation_space = spaces.Discrete(4)

    def __init__(self, cost=0.0, chance=1 / 3):
        self.cost, self.chance = cost, chance

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.age = self.holding = 0
        return 0, {}

    def step(self, action):
        found = action == 1 and self.np_random.random() < self.chance
        done = bool(self.holding and action == 2)
        reward = done - self.cost * abs(action - self.place)
        self.place, self.age, self.holding = int(action), self.age + 1, self.holding or found
        return self.place, reward, done, self.age >= 30, {'found': found}

    def labeler(self, observation, action, next_observation, info):
        return {self.PLACES[next_observation]} | ({'parcel'} if info['found'] else set())


@pytest.mark.parametrize('seed', range(3))
def test_a_label_that_really_is_random_is_not_smoothed_away(seed):
    run = rm_learning.train(Depot(), steps=1000, seed=seed, out=False)
    assert run.machine.run([['shelf'], ['desk'], ['shelf', 'parcel'], ['desk']]) == (0, 0, 0, 1)
    assert 'parcel' not in run.summary['error_rates']


@pytest.mark.parametrize('seed', range(3))
def test_a_cost_per_metre_stays_out_of_the_machine_though_every_step_has_a_label(seed):
    run = rm_learning.train(Depot(cost=0.07, chance=1), steps=1000, seed=seed, out=False)
    assert len(run.machine) == 2
    assert {edge.reward for edge in run.machine.edges} == {0, 1}


def test_the_agent_weighs_the_confidence_of_a_random_event():
    run = rm_learning.train(Depot(), steps=1000, out=False)
    actions = []
    for confidence in 0.02, 0.98:
        agent = run.agent()
        agent.reset(0)
        assert agent.act() == 1
        agent.observe(1, {'shelf': 1.0, 'parcel': confidence})
        actions.append(agent.act())
    assert actions == [1, 2]


class Gamble(gymnasium.Env):
    """The shortcut pays 2, or -1000 one time in 50. The road pays 1."""

    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        shortcut = -1000.0 if self.np_random.random() < 0.02 else 2.0
        return 1 + action, 1.0 if action else shortcut, True, False, {}


@pytest.mark.parametrize('names', [('shortcut', 'road'), ('', '')])
def test_a_rare_large_penalty_counts_whether_or_not_a_label_shows_it(names):
    run = rm_learning.train(Gamble(), lambda o, a, n, i: names[a], steps=1500, out=False)
    assert run.policy(0, run.machine.initial) == 1


def test_a_closed_corridor_is_forgotten_rather_than_averaged(tmp_path):
    ring = 'map: |\n  S.a\n  .#.\n  ...\nlegend: {a: a}\nsequence: [a]\nepisode_steps: 50\n'
    (tmp_path / 'task.yaml').write_text(ring + 'change: {after: 2000, map: "S#a\\n.#.\\n..."}')
    env = messy.make(tmp_path / 'task.yaml')
    run = rm_learning.train(env, steps=2200, eval_every=2200, out=False)
    assert messy.success(run, env) == 1
    assert 'has changed' in ' '.join(run.summary['diagnoses'])


def test_rewards_that_differ_only_by_rounding_are_one_value():
    rng, traces = random.Random(0), []
    for _ in range(50):
        labels, total, held, rewards = rng.choices(['', 'key', 'door'], k=30), 0.0, False, []
        for label in labels:
            before, total = total, total + 0.1 * (held and label == 'door')
            rewards.append(total - before)
            held = label == 'key' or (held and label != 'door')
        traces.append(Trace.of(labels, rewards))
    result = rm_learning.infer(traces)
    assert result.proved
    assert (len(result.machine), result.machine.run(['key', 'door'])) == (2, (0, 0.1))
