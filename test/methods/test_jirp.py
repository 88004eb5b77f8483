"""What `jirp` learns, how soon, and what it withstands."""

import json
import random

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rm_learning
from rm_learning.machine import Edge, Guard, RewardMachine, Step
from rm_learning.methods.driver import Driver
from rm_learning.methods.jirp import JIRP
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History

YARD = """
map: |
  a....b
  ..#...
  ..S.#.
  .#....
  c...d.
legend: {a: a, b: b, c: c, d: d}
slip: 0.1
"""
CASES = {
    'fatal event': """
episode_steps: 60
edges: [{from: 0, when: c, to: 1}, {from: 0, when: d, to: 2},
        {from: 1, when: d, to: 1, reward: 1, ends: true}]""",
    'ending event': 'events: [{when: c, reward: -1, ends: true}]\nsequence: [b, d]',
    'endless episode': 'sequence: [a, d, b]\nrepeat: true\nepisode_steps: 100000',
    'cost per step': 'sequence: [a, d]\nstep_reward: -0.02',
    'random starts': "sequence: [c, b]\nstart: '.'",
    'irrelevant propositions': 'sequence: [c, b]\nflicker: {radio: 0.3}',
    'decoy': """
edges: [{from: 0, when: d, to: 0, reward: 0.1, ends: true}, {from: 0, when: a, to: 1},
        {from: 1, when: b, to: 2}, {from: 2, when: c, to: 2, reward: 20, ends: true}]""",
}
MESSY = {
    'detectors': 'sequence: [a, d]\ndetectors: {missed: 0.2, spurious: 0.05}',
    'late': 'sequence: [a, d]\nrewards: {delay: [1, 4], noise: 0.05}',
    'verdict': 'sequence: [a, d]\nrewards: {at_end: true}\nepisode_steps: 40',
    'shaping': 'sequence: [a, d]\nshaping: {towards: d, reward: 0.01}',
}


class Errands(gymnasium.Env):
    """A robot whose actions are five places to drive to: pick up, deliver, then dock."""

    PLACES = ('hall', 'shelf', 'desk', 'dock', 'lab')
    action_space = observation_space = spaces.Discrete(5)

    def __init__(self, pay=lambda due, age: float(due)):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.done = self.age = 0
        return 0, {}

    def step(self, action):
        self.age += 1
        self.done += action == self.done + 1
        over = self.done == 3
        return int(action), self.pay(over, self.age), bool(over), self.age >= 30, {}

    def labeler(self, observation, action, next_observation, info):
        return {self.PLACES[next_observation]}


def greedy_errands(run):
    agent, actions = run.agent(), []
    agent.reset(0)
    for _ in range(3):
        actions.append(agent.act())
        agent.observe(actions[-1], {Errands.PLACES[actions[-1]]})
    return actions


def yard(tmp_path, task):
    (tmp_path / 'task.yaml').write_text(YARD + task)
    return tmp_path / 'task.yaml'


@pytest.mark.parametrize(('world', 'steps'), [('vehicle', 2400), ('office-2', 2500)])
def test_the_papers_tasks_are_solved_in_a_few_thousand_steps(world, steps):
    run = rm_learning.train(world, steps=steps + 500, eval_every=250, out=False)
    assert run.summary['steps_to_optimal'] <= steps


@pytest.mark.parametrize('case', CASES)
def test_one_setting_serves_every_kind_of_task(case, tmp_path):
    run = rm_learning.train(yard(tmp_path, CASES[case]), steps=2500, eval_every=500, out=False)
    assert run.summary['steps_to_optimal'] <= 2000


@pytest.mark.parametrize('seed', range(3))
def test_a_robot_with_five_goals_is_optimal_within_300_steps(seed):
    run = rm_learning.train(Errands(), steps=300, seed=seed, out=False)
    assert greedy_errands(run) == [1, 2, 3]


def test_probing_fades_but_never_stops():
    run = rm_learning.train(Errands(), steps=20_000, out=False)
    late = [trace.actions == (1, 2, 3) for trace in run.traces[-2001:-1]]
    assert 0.97 < np.mean(late) < 1


@pytest.mark.parametrize(
    ('pay', 'cause'),
    [
        (lambda due, age: float(due != (random.random() < 0.02)), 'do not follow from the labels'),
        (lambda due, age: due * (1 - age / 50), 'shrinks with the step count'),
        (lambda due, age: due + random.gauss(0, 0.01), 'carry noise'),
    ],
)
def test_odd_rewards_are_named_and_neither_states_nor_hypotheses_pile_up(pay, cause):
    random.seed(0)
    run = rm_learning.train(Errands(pay), steps=5000, out=False)
    assert cause in ' '.join(run.summary['diagnoses'])
    assert len(run.machine) <= 4
    assert len(run.summary['hypotheses']) < 60
    assert greedy_errands(run) == [1, 2, 3]


def test_an_ending_that_no_label_explains_costs_no_state_and_leaves_no_mark():
    class Stairs(Errands):
        def step(self, action):
            fell = action == 4 and self.np_random.random() < 0.5
            observation, reward, terminated, *rest = super().step(action)
            return observation, reward, terminated or bool(fell), *rest

    run = rm_learning.train(Stairs(), steps=1500, out=False)
    assert (len(run.machine), greedy_errands(run)) == (3, [1, 2, 3])
    assert not run.machine.ends(0, {'lab'})


def chain(*names):
    edges = [Edge(u, Guard.parse(name), u + 1) for u, name in enumerate(names)]
    return RewardMachine(len(names) + 1, [*edges[:-1], edges[-1]._replace(reward=1)])


def test_a_known_machine_is_kept_and_learns_its_endings():
    known = chain('shelf', 'desk', 'dock')
    run = rm_learning.train(Errands(), machine=known, steps=100, out=False)
    assert [edge[:4] for edge in run.machine.edges] == [edge[:4] for edge in known.edges]
    assert run.machine.ends(2, {'dock'})
    assert greedy_errands(run) == [1, 2, 3]


@pytest.mark.parametrize('names', [('desk', 'dock'), ('lab', 'shelf', 'desk', 'dock')])
def test_a_wrong_first_machine_is_replaced_even_if_its_own_route_pays(names):
    run = rm_learning.train(Errands(), machine=chain(*names), steps=300, out=False)
    assert greedy_errands(run) == [1, 2, 3]


def test_a_known_machine_and_another_tasks_world_model_need_no_steps():
    rm_learning.train('office-1', steps=2500, out='first')
    machine = gymnasium.make('rm_sim:rm_sim/office-3-v0').unwrapped.machine
    run = rm_learning.train('office-3', machine=machine, world_model='first', steps=1, out=False)
    assert run.summary['value'] >= 0.95


def drive(learner, env, steps, restart_every):
    """Step by hand, and now and then rebuild the learner from what a checkpoint would hold."""
    task, options, history = Task(4, seed=1), JIRP.options(), learner.history
    for step in range(steps):
        if step % restart_every == restart_every - 1:
            saved = json.loads(
                json.dumps(
                    learner.actor.save(), default=lambda a: {'$': [a.tolist(), a.dtype.str]}
                ),
                object_hook=lambda d: np.array(*d['$']) if '$' in d else d,
            )
            learner.actor.policy()
            learner = Driver(JIRP, task, options, history, learner.hypothesis)
            learner.actor.restore(saved, learner.hypothesis)
        if not history.observations:
            learner.start(env.reset(seed=len(history.episodes))[0], frozenset())
        action = learner.act()
        observation, reward, terminated, truncated, info = env.step(action)
        label = frozenset(info['label'])
        learner.step(Step(action, observation, label, reward, terminated, truncated))
    return history.traces(), learner.hypothesis


@pytest.mark.parametrize('case', ['fatal event', 'endless episode', 'decoy', *MESSY])
def test_a_learner_restored_at_any_step_carries_on_exactly(tmp_path, case):
    env = gymnasium.make('rm_sim:rm_sim/grid-v0', task=yard(tmp_path, (CASES | MESSY)[case]))
    results = []
    for restart_every in (10**9, 23):
        learner = Driver(JIRP, Task(4, seed=1), JIRP.options(), History(), Hypothesis())
        learner.prime()
        results.append(drive(learner, env, 900, restart_every))
    assert results[0] == results[1]
