from statistics import median

import gymnasium
import numpy as np
import pytest

import rm_learning
from benchmarks.memory_tasks import Echo, TMaze, prizes
from memory_worlds import CueCorridor, mean_return, random_traces
from rm_learning import Edge, Guard, RewardMachine, Trace
from rm_learning.machine import Step
from rm_learning.methods.driver import Driver
from rm_learning.methods.lrm import LRM
from rm_learning.methods.lrm_paper import LRM_PAPER
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.policies.lrm.predictions import Predictions

CUES = RewardMachine(3, [Edge(0, Guard.parse('cue_0'), 1), Edge(0, Guard.parse('cue_1'), 2)])
SEEDS = range(3)
QUICK_PAPER = {'warmup': 4000, 'random_steps': 500, 'search_work': 0.02}


def train(env, method='lrm', **settings):
    return rm_learning.train(env, method=method, out=False, **settings)


def usual_return(env, method='lrm', **settings):
    runs = (train(env, method, seed=seed, **settings) for seed in SEEDS)
    return median(mean_return(CueCorridor(), run) for run in runs)


def start(method, hypothesis=None, episodes=(), acts=True, **options):
    history = History(episodes)
    return Driver(
        method, Task(2), method.options(**options), history, hypothesis or Hypothesis(), acts=acts
    )


def feed(follower, word, rewards=None):
    """An episode with a letter for each label; gives the steps after which it revised."""
    revised = []
    follower.start(word[0], frozenset(word[0]))
    for step, letter in enumerate(word[1:], 1):
        reward = (rewards or {}).get(letter, 0.0)
        if follower.step(Step(0, letter, frozenset(letter), reward, False, step == len(word) - 1)):
            revised.append(follower.history.steps)
    follower.close()
    return revised


@pytest.mark.parametrize('world', ['cookie', 'symbol', 'keys'])
def test_lrm_finds_a_nearly_optimal_policy_from_scratch(world):
    ends = [train(world, steps=12_000, eval_every=12_000, seed=seed).curve[-1] for seed in SEEDS]
    assert median(point.value for point in ends) >= 0.95


def test_lrm_stops_exploring_and_collects_nearly_all_that_it_can():
    ends = [train('cookie', steps=30_000, eval_every=10_000, seed=s).curve[-1] for s in SEEDS]
    optimum = gymnasium.make('rm_sim:rm_sim/cookie-v0').unwrapped.optimum(0.9, epsilon=0.1)
    assert median(point.reward for point in ends) >= 0.93 * optimum


def test_lrm_crosses_a_corridor_of_like_cells_remembering_only_the_sign():
    runs = [train(TMaze(15), steps=15_000, seed=seed) for seed in SEEDS]
    assert median(prizes(TMaze(15), run) for run in runs) == 1
    assert median(len(run.machine) for run in runs) <= 4


def test_lrm_remembers_the_last_few_labels_where_rewards_depend_on_them():
    runs = [train(Echo(1), steps=4000, seed=seed) for seed in SEEDS]
    assert median(prizes(Echo(1), run, 5) for run in runs) >= 48
    assert len(train(Echo(1), steps=2000, max_states=6).machine) <= 6


@pytest.mark.parametrize(('method', 'options'), [('lrm', {}), ('lrm-paper', QUICK_PAPER)])
def test_a_users_memory_task_is_solved(method, options):
    assert usual_return(CueCorridor(), method, steps=12_000, **options) == 1


def test_memoryless_q_learning_fails_on_it():
    assert usual_return(CueCorridor(), 'q', steps=12_000) < 0.5


def test_lrm_copes_with_rewards_that_come_by_chance():
    assert usual_return(CueCorridor(honesty=0.85), steps=15_000) == 1


def test_lrm_keeps_a_given_machine_that_nothing_predicts_better_than():
    assert train(CueCorridor(), steps=3000, machine=CUES).machine == CUES
    assert usual_return(CueCorridor(), steps=3000, machine=CUES) == 1


def test_lrm_replaces_a_given_machine_that_forgets():
    assert usual_return(CueCorridor(), steps=8000, machine=RewardMachine(2, CUES.edges[:1])) == 1


def test_recorded_experience_gives_lrm_a_policy_at_once():
    rm_learning.save_traces(random_traces(CueCorridor(), 800), 'old.jsonl')
    assert usual_return(CueCorridor(), steps=1, experience='old.jsonl') == 1


def test_a_world_model_teaches_lrm_moves_but_not_rewards():
    def episode(action, reward):
        return Trace((frozenset(),), (reward,), True, frozenset(), ('here', 'there'), (action,))

    learner = start(LRM, episodes=[episode(1, 1.0)])
    learner.prime([episode(0, 100.0), episode(1, -100.0)])
    assert learner.actor.policy().actions(['here']).tolist() == [[1]]


def test_lrm_values_what_lies_beyond_a_time_limit():
    class CashOrWage(gymnasium.Env):
        observation_space, action_space = (
            gymnasium.spaces.Discrete(1),
            gymnasium.spaces.Discrete(2),
        )

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, (3, 1)[action], action == 0, False, {}

    run = train(CashOrWage(), labeler=lambda *_: (), steps=600, episode_limit=1, gamma=0.9)
    assert run.policy(0, 0) == 1


def test_lrm_wastes_no_steps_on_actions_that_a_mask_rules_out():
    class Masked(CueCorridor):
        def reset(self, **options):
            return super().reset(**options)[0], {'action_mask': [1, 1, 0, 0]}

        def step(self, action):
            *step, info = super().step(action)
            return *step, {**info, 'action_mask': [1, 1, *[self.cell == 4] * 2]}

    runs = [train(Masked(), steps=8000, seed=seed) for seed in SEEDS]
    lengths = [np.mean([len(trace) for trace in run.traces[-50:]]) for run in runs]
    assert median(lengths) < 9  # The shortest way takes 7 steps.


def test_lrm_revises_ever_more_rarely_until_a_new_label_or_reward_comes():
    follower = start(LRM, acts=False)
    assert feed(follower, 'ab' * 5000) == [200, 400, 600, 1000, 1800, 3400, 6600]
    assert feed(follower, 'ab' * 1000 + 'c') == [11_999]
    assert feed(follower, 'ab' * 1000) == [13_198]


def test_the_paper_warms_up_and_then_relearns_only_after_surprises():
    follower = start(LRM_PAPER, acts=False, warmup=8, search_work=0.01)
    assert follower.revise() == Hypothesis()
    assert feed(follower, 'xaxyb') == []
    assert feed(follower, 'xcxyd') == [8]
    assert feed(follower, 'xaxyb') == []
    assert feed(follower, 'xaxydx') == [17]
    assert follower.hypothesis.details['surprising'] == [3]
    assert feed(follower, 'xaxydx') == []


def test_the_paper_keeps_its_machine_unless_another_costs_less():
    follower = start(LRM_PAPER, acts=False, warmup=1, search_work=0.01)
    feed(follower, 'ab')
    assert feed(follower, 'abc', {'c': 2.0}) == [3]
    assert Predictions(follower.hypothesis).generation == 1
    assert follower.hypothesis.machine.run('bc') == (0, 2)


def predicting(successions, generation=1):
    details = {
        'generation': generation,
        'labels': [[c] for c in 'xabc'],
        'successions': successions,
    }
    machine = RewardMachine(2, [Edge(0, Guard.parse('a'), 1, 1), Edge(1, Guard.parse('a'), 1, 1)])
    return Hypothesis(machine, details)


def test_prediction_sets_allow_repeats_and_a_labels_only_successor():
    possible = Predictions(predicting([[0, 0, 1], [1, 0, 2], [0, 3, 0]])).possible
    x, a, b, c = map(frozenset, 'xabc')
    assert [possible(0, x, label) for label in (x, a, b, c)] == [True, True, False, False]
    assert possible(1, c, x)
    assert not possible(0, a, x)


@pytest.mark.parametrize(('successions', 'trained'), [([[1, 0, 1]], True), ([[1, 0, 2]], False)])
def test_a_step_trains_another_state_only_if_it_is_possible_there(successions, trained):
    learner = start(LRM_PAPER, predicting([[0, 0, 1], [0, 0, 3], *successions]))
    learner.prime()
    learner.start('start', frozenset('x'))
    learner.step(Step(0, 'next', frozenset('a'), 1.0, False, False), wait=True)
    q = learner.actor.save()['q'][0, :, 0]
    assert (q > 0).tolist() == [True, trained]
    learner.adopt(predicting([[0, 0, 1]]))
    assert np.array_equal(learner.actor.save()['q'][0, :, 0], q)
    learner.adopt(predicting([[0, 0, 1]], generation=2))
    assert not learner.actor.save()['q'].any()
