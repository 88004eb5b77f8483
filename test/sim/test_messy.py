from pathlib import Path
from statistics import mean, stdev

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from rm_learning import Edge, Guard, InputError, RewardMachine

UP, RIGHT, DOWN, LEFT = range(4)
TASK = 'map: aS.b\nlegend: {a: a, b: b}\nsequence: [a, b]\nepisode_steps: 10\n'
ROUTE = [LEFT, RIGHT, RIGHT, RIGHT]


def make(extra, task=TASK):
    Path('task.yaml').write_text(task + extra)
    return gymnasium.make('rm_sim:rm_sim/grid-v0', task='task.yaml', render_mode='rgb_array')


def play(env, actions=ROUTE + [LEFT] * 9, seed=0):
    env.reset(seed=seed)
    steps = []
    for action in actions:
        steps.append(env.step(action))
        if any(steps[-1][2:4]):
            break
    return steps


def paying(reward):
    edges = [Edge(0, Guard.parse('a'), 1), Edge(1, Guard.parse('b'), 1, reward, ends=True)]
    return RewardMachine(2, edges)


def test_a_messy_world_is_a_valid_environment_that_a_seed_repeats():
    env = make('detectors: {missed: 0.2, blur: 0.1}\nrewards: {noise: 1, delay: [0, 3]}')
    check_env(env.unwrapped)
    assert play(env, seed=1) == play(env, seed=1) != play(env, seed=2)


def test_detectors_err_at_their_rates_and_the_task_reads_the_truth():
    env = make('detectors: {missed: 0.2, spurious: 0.05}')
    episodes = [play(env, seed=seed) for seed in range(1000)]
    assert {(len(steps), steps[-1][1]) for steps in episodes} == {(4, 1)}
    for name, rate in ('a', 0.8), ('b', 0.05):
        assert mean(name in s[0][4]['label'] for s in episodes) == pytest.approx(rate, abs=0.04)


def test_blurred_detectors_give_confidences():
    env = make('detectors: {blur: 0.1}')
    seen = [env.unwrapped.labeler(1, LEFT, 0, play(env, seed=s)[0][4]) for s in range(300)]
    assert mean(each['a'] for each in seen) == pytest.approx(0.92, abs=0.02)
    assert mean(each['b'] for each in seen) == pytest.approx(0.08, abs=0.02)


def test_rewards_may_be_noisy_and_paid_only_sometimes():
    env = make('rewards: {noise: 0.2, chance: 0.5}')
    episodes = [play(env, seed=seed) for seed in range(1000)]
    assert stdev(steps[0][1] for steps in episodes) == pytest.approx(0.2, abs=0.02)
    assert mean(steps[3][1] for steps in episodes) == pytest.approx(0.5, abs=0.07)
    assert env.unwrapped.witness(paying(0.45)) is None
    assert env.unwrapped.witness(paying(1))


@pytest.mark.parametrize(('delay', 'lengths'), [('[1, 4]', {5, 6, 7, 8}), (2, {6}), (50, {10})])
def test_a_late_reward_is_paid_once_and_ends_the_episode(delay, lengths):
    env = make(f'rewards: {{delay: {delay}}}')
    episodes = [play(env, ROUTE + [RIGHT] * 9, seed) for seed in range(60)]
    assert set(map(len, episodes)) == lengths
    assert {(sum(s[1] for s in steps), *steps[-1][1:3]) for steps in episodes} == {(1, 1, True)}


def test_a_verdict_comes_only_on_the_last_step():
    env = make('rewards: {at_end: true}')
    won, lost = play(env), play(env, [UP] * 10)
    assert [step[1] for step in won] == [0] * 9 + [1]
    assert [step[4].get('is_success') for step in won] == [None] * 9 + [True]
    assert (lost[-1][1], lost[-1][4]['is_success']) == (0, False)


def test_shaping_pays_for_progress_and_is_left_out_of_a_trial():
    env = make('shaping: {towards: b, reward: 0.25}')
    assert [step[1] for step in play(env)] == [-0.25, 0.25, 0.25, 1.25]
    assert env.unwrapped.trial(0).unwrapped.optimum(0.9) == pytest.approx(0.9**3)


def test_a_trial_keeps_the_detectors_errors_and_claims_nothing_exact():
    trial = make('detectors: {missed: 1}\nrewards: {noise: 1}').unwrapped.trial(0)
    assert [(s[1], s[4]['label']) for s in play(trial)] == [(0, ())] * 3 + [(1, ())]
    assert not hasattr(trial.unwrapped, 'evaluate')


def test_a_machine_may_leave_out_the_cost_of_a_step():
    world = make('step_reward: -0.01').unwrapped
    assert world.witness(world.machine) is world.witness(paying(1.01)) is None
    assert world.witness(paying(0.9))


def test_a_strict_sequence_ends_on_a_guard_out_of_turn():
    env = make('strict: true')
    assert play(env)[-1][1:3] == (1, True)
    assert play(env, [RIGHT, RIGHT])[-1][1:3] == play(env, [LEFT, LEFT])[-1][1:3] == (0, True)


def test_a_door_opens_after_its_button_and_does_not_show_it():
    env = make('doors: {D: a}', TASK.replace('.', 'D').replace('[a, b]', '[b]'))
    assert [step[0] for step in play(env, [RIGHT, *ROUTE])] == [1, 0, 1, 2, 3]
    assert [step[0] for step in play(env, [RIGHT])] == [1]
    shut = env.render()
    play(env, [LEFT, RIGHT])
    assert (env.render() != shut).any()
    assert env.unwrapped.optimum(0.9) == pytest.approx(0.9**3)


def test_a_world_changes_between_episodes_and_keeps_its_numbers():
    env = make("change: {after: 6, map: '#S.b', sequence: [b]}")
    cells = [[step[0] for step in play(env, ROUTE)] for _ in range(3)]
    assert cells == [[0, 1, 2, 3], [0, 1, 2, 3], [1, 2, 3]]
    optima = [env.unwrapped.trial(steps).unwrapped.optimum(0.5) for steps in (5, 6)]
    assert optima == [0.125, 0.5]
    assert env.unwrapped.witness(paying(1), 0) is None
    assert env.unwrapped.witness(paying(1))


def test_a_world_may_name_its_discount():
    assert make('').unwrapped.default_gamma is None
    assert make('gamma: 0.95\nrewards: {noise: 1}').unwrapped.default_gamma == 0.95
    for name in 'vehicle', 'office-1', 'craft-bow', 'icarte-both', 'cookie':
        assert gymnasium.make(f'rm_sim/{name}-v0').unwrapped.default_gamma == 0.9


@pytest.mark.parametrize(
    ('extra', 'message'),
    [
        ('detectors: {mised: 0.1}', "did you mean 'missed'"),
        ('detectors: {missed: 5}', 'less than or equal to 1'),
        ('rewards: {delay: [4, 1]}', r'\[fewest, most\]'),
        ('rewards: {delay: 1, at_end: true}', 'not both'),
        ('doors: {D: a}', 'the map has no D'),
        ('shaping: {towards: c, reward: 1}', 'c holds on no cell'),
        ('change: {sequence: [b]}', 'change.after: is missing'),
        ('change: {after: 5, sequence: [c]}', "change.sequence.0: 'c' is not in the legend"),
    ],
)
def test_a_fault_is_named_with_its_line(extra, message):
    with pytest.raises(InputError, match=f'^task.yaml:5: .*{message}'):
        make(extra)
