"""Bags that only succeeded or failed."""

from pathlib import Path

import pytest

from bag_making import detector_file, labelled, told, write_mcap
from rm_learning import InputError, load_traces

NAMES = 'names: {topic: /events}\n'
ROUNDS = NAMES + 'episode: {ends_on: z}\n'


def run(name, letters='ab', *more):
    """An event every ten seconds."""
    rows = [(10 * time, '/events', letter) for time, letter in enumerate(letters)]
    return write_mcap(f'{name}.mcap', sorted([*rows, *more], key=lambda row: row[0]))


def verdicts(result):
    assert not any(trace.rewards for trace in result.traces)
    return [trace.success for trace in result.traces]


@pytest.mark.parametrize(
    ('name', 'text'),
    [
        ('a.yaml', '007: 1\nrun b: 0'),
        ('a.yaml', 'runs/007.mcap: Success\nrun b.mcap: no'),
        ('a.yaml', 'success: [7]\nfailure: [run b]'),
        ('a.csv', '007,true\nrun b,FALSE\n'),
        (
            'a.csv',
            '\ufeffTrials;;\r\n\r\nNotes;Outcome;Bag name\r\na, b;PASS;7\r\n;fail; run b\r\n;;',
        ),
        ('a.tsv', 'run\tsuccess\nruns\\007\t1.0\nrun b\t0,0\n'),
    ],
)
def test_a_file_of_outcomes_gives_verdicts(name, text):
    run('runs/007'), run('runs/run b')
    Path(name).write_text(text, encoding='utf-8')
    for source in 'verdict', 'reward':
        assert verdicts(labelled(f'{NAMES}{source}: {{file: {name}}}', 'runs')) == [True, False]
    assert verdicts(labelled(NAMES, 'runs', outcomes=name)) == [True, False]


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('bag,success\na,1\nb,maybe', "o.csv:3: 'maybe' is no outcome"),
        ('bag,success\na,n/a\na,1', 'earlier episode'),
        ('bag,success\na,7', '7 is no verdict'),
        ('x,y,z\na,1,0', 'name two of its columns'),
        ('', 'no outcomes'),
    ],
)
def test_a_bad_file_of_outcomes_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        labelled(NAMES, run('a'), outcomes=detector_file(text, 'o.csv'))


def test_rows_for_the_episodes_of_a_bag_go_by_their_numbers():
    table = detector_file('bag,episode,result\na,10,pass\na,8,pass\na,9,fail', 'o.csv')
    assert verdicts(labelled(ROUNDS, run('a', 'azazaza'), outcomes=table)) == [True, False, True]


def test_a_name_that_fits_two_bags_judges_neither():
    run('all/may/one'), run('all/june/one'), run('all/july/one')
    result = labelled(NAMES, 'all', outcomes=detector_file('one: 1\nmay/one: 0', 'o.yaml'))
    assert verdicts(result) == [False]
    assert told(result, 'fits 2 bags')


def test_folders_named_for_success_and_failure_give_verdicts():
    files = run('demos/Failed_runs/may/a'), run('demos/success/b'), run('demos/unsorted/c')
    assert verdicts(labelled(NAMES, 'demos')) == verdicts(labelled(NAMES, *files)) == [0, 1, None]
    assert told(labelled(NAMES, 'demos'), 'c.mcap: it has no verdict')
    assert labelled(NAMES + 'reward: {proposition: b}', 'demos').traces[0].success is None


def test_a_flag_calls_every_whole_run_a_success(cli):
    arguments = run('a', 'azbzc'), '--detectors', detector_file(ROUNDS), '--out', 'out.jsonl'
    done = cli('label', *arguments, '--all-succeeded')
    assert 'successes: 2; failures: 0' in done.stdout
    assert 'episode 2 is left out' in done.stderr
    assert [trace.success for trace in load_traces('out.jsonl')] == [True, True]
    assert verdicts(labelled(NAMES + 'verdict: {all: failure}', 'a.mcap')) == [False]


def test_a_proposition_judges_its_episode_and_a_failure_outweighs_it():
    bag = run('a', 'awzazxwzaz', (0, '/done', True), (1, '/done', False), (95, '/done', True))
    text = ROUNDS + 'propositions: {done: {topic: /done, hidden: true}}\n'
    rule = 'verdict: {proposition: w | done, failure: x}'
    assert verdicts(labelled(text + rule, bag)) == [True, False, False, True]
    assert verdicts(labelled(text + 'verdict: {failure: x}', bag)) == [True, True, False, True]


@pytest.mark.parametrize(
    ('said', 'wanted'),
    [
        ({12: True, 32: False, 900: True}, [True, False, True]),
        ({100: 'good', 101: 'bad', 102: 'yes'}, [True, False, True]),
        ({48: 1.0}, [False, True, False]),
        ({8: 1.0, 48: 1.0}, [True, False, True]),
        ({12: True, 13: False, 32: True, 33: True}, [False, True]),
        ({t: 28 <= t < 38 for t in range(55)}, [False, True, False]),
    ],
    ids=['prompt', 'all at the end', 'late', 'hasty', 'corrected', 'a steady flag'],
)
def test_an_operators_word_judges_a_whole_episode_however_late(said, wanted):
    bag = run('a', 'azazaz', *((time, '/thumb', word) for time, word in said.items()))
    assert verdicts(labelled(ROUNDS + 'verdict: {topic: /thumb}', bag)) == wanted


def test_a_misspelt_topic_of_verdicts_is_refused():
    with pytest.raises(InputError, match="did you mean '/thumb'"):
        labelled(NAMES + 'verdict: {topic: /thumbs}', run('a', 'ab', (1, '/thumb', True)))


def test_one_late_reward_an_episode_is_a_verdict_unless_a_window_is_given():
    for number in range(4):
        run(f'runs/{number}', 'abc', *[(17 + number, '/thumb', 1.0)] * (number < 3))
    result = labelled(NAMES + 'reward: {topic: /thumb}', 'runs')
    assert verdicts(result) == [True, True, True, False]
    assert told(result, 'read as verdicts')
    for look, rewards in ('both', (0, 0, 1)), ('back', (0, 1, 0)):
        text = f'{NAMES}reward: {{topic: /thumb, window: 8, look: {look}}}'
        assert labelled(text, 'runs').traces[0].rewards == rewards


@pytest.mark.parametrize(
    ('amount', 'jitter', 'failure'),
    [(1.0, 0, 'abc'), (1.0, 1, 'ac'), (10.0, 1, 'abc'), (-1.0, 1, 'abc')],
    ids=['a timer', 'one event earns it', 'an amount', 'a penalty'],
)
def test_late_rewards_that_are_no_thumb_stay_rewards(amount, jitter, failure):
    for number in range(3):
        run(f'runs/{number}', 'abc', (16 + jitter * number, '/pay', amount))
    run('runs/3', failure)
    traces = labelled(NAMES + 'reward: {topic: /pay}', 'runs').traces
    assert [(sum(t.rewards), t.success) for t in traces] == [(amount, None)] * 3 + [(0, None)]


def test_late_rewards_in_many_bags_get_one_cure_that_serves_them_all():
    for number in range(3):
        run(f'runs/{number}', 'ab', (12 + number, '/pay', 5.0))
    (problem,) = labelled(NAMES + 'reward: {topic: /pay}', 'runs').problems
    result = labelled(NAMES + f'reward: {{topic: /pay, {problem.split("`")[1]}}}', 'runs')
    assert ([trace.rewards for trace in result.traces], result.problems) == ([(0, 5)] * 3, [])
