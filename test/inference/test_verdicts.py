import random
from dataclasses import replace
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.verdict_tasks import TASKS, Task, sample
from machine_strategies import LABELS
from rm_learning import InputError, Trace, infer
from rm_learning.inference import score


def runs(good='', bad='', copies=1):
    """Each word is a run, and each letter an event."""
    words = [(word, its) for its, text in ((True, good), (False, bad)) for word in text.split()]
    return [Trace.of(word, success=its) for word, its in words * copies]


def padded(word, rng):
    return ''.join(''.join(rng.choices('wxyz', k=rng.randrange(3))) + event for event in word)


@pytest.mark.parametrize(('wrong', 'least'), [(0, 0.98), (0.05, 0.95)])
@pytest.mark.parametrize('name', TASKS)
def test_a_task_is_found_from_verdicts(name, wrong, least):
    samples = [sample(TASKS[name], seed, wrong) for seed in range(3, 6)]
    assert median(score(infer(seen).machine, new).accuracy for seen, new in samples) >= least


def test_the_machine_pays_on_completion_and_takes_it_back_if_that_is_undone():
    machine = infer(runs('abc xabyc axbc abcac abcx', 'abca xabca bc ac ab', copies=4)).machine
    assert machine.run('abxcxac') == (0, 0, 0, 1, 0, -1, 1)


def test_wrong_verdicts_are_named():
    traces = sample(TASKS['hazard'], 0)[0]
    for at in 3, 40:
        traces[at] = replace(traces[at], success=not traces[at].success, source=f'run{at}')
    result = infer(traces)
    assert [misfit.episode for misfit in result.misfits] == [3, 40]
    assert not result.consistent
    assert 'run3, run40' in result.diagnoses[0]


def test_successes_alone_earn_no_proof_and_no_held_out_score():
    rng = random.Random(0)
    result = infer(runs(' '.join(padded('abc', rng) for _ in range(20))))
    assert result.machine.sentences == ('a, then b, then c',)
    assert (result.consistent, result.proved, result.held_out) == (True, False, None)
    advice = [question.advice for question in result.open_questions]
    assert advice == ['b before a', 'c before b', 'without a', 'without b', 'without c']
    assert not any(result.machine.accepts(question.run) for question in result.open_questions)


def test_a_proposed_run_settles_its_question():
    rng = random.Random(0)
    traces = runs(' '.join(padded('abc', rng) for _ in range(20)))
    first = infer(traces).open_questions[0]
    failed = infer([*traces, Trace.of(first.run, success=False)])
    assert first not in failed.open_questions
    worked = infer(traces + [Trace.of(first.run, success=True)] * 4)
    assert worked.machine.sentences == ('a and b in either order, then c',)


def test_runs_that_share_nothing_give_a_machine_that_never_pays():
    rng = random.Random(1)
    result = infer([Trace.of(rng.choices('abcdef', k=6), success=True) for _ in range(40)])
    assert not result.machine.edges
    assert not result.proved
    assert 'no task was found' in result.diagnoses[0]


def test_verdicts_that_ignore_the_events_give_no_task():
    rng = random.Random(0)
    traces = [Trace.of(rng.choices('abcd', k=6), success=rng.random() < 0.5) for _ in range(60)]
    assert 'no task was found' in infer(traces).diagnoses[0]


def test_what_failures_end_with_too_is_no_part_of_the_task():
    rng = random.Random(0)
    good = ' '.join(padded('abc', rng) + 'p' for _ in range(20))
    bad = ' '.join(padded(word, rng) + 'p' for word in ['ac', 'bc', 'bac', 'ab', 'c'] * 2)
    assert infer(runs(good, bad)).machine.sentences == ('a, then b, then c',)


@pytest.mark.parametrize(('fewest', 'most'), [(0, 0), (1, 3), (0, 30)])
@pytest.mark.parametrize('count', [20, 100])
def test_successes_may_end_on_their_last_step_among_any_amount_of_clutter(count, fewest, most):
    def task(seed):
        rng = random.Random(seed)
        words = [
            ''.join(''.join(rng.choices('wxyz', k=rng.randint(fewest, most))) + e for e in 'abc')
            for _ in range(count)
        ]
        return infer(runs(' '.join(words))).machine.sentences

    assert [task(seed) for seed in range(5)].count(('a, then b, then c',)) >= 4


def test_failures_that_all_slip_alike_say_nothing_against_the_other_steps():
    assert infer(runs('abc', 'ac', copies=30)).machine.sentences == ('a, then b, then c',)


def test_a_step_that_many_successes_skip_is_not_needed():
    rng = random.Random(0)
    good = ' '.join(padded(word, rng) for word in ['abdc'] * 24 + ['abc'] * 6)
    result = infer(runs(good))
    assert (result.machine.sentences, result.misfits) == (('a, then b, then c',), ())


def test_propositions_may_last_and_hold_together():
    rng = random.Random(0)

    def run(word, success):
        labels = []
        for place in padded(word, rng):
            labels += [{place}] * rng.randint(2, 9) + [set()] * rng.randint(1, 4)
        lit = [label | {'lit'} if at // 7 % 2 else label for at, label in enumerate(labels)]
        return Trace.of(lit, success=success)

    traces = [run('aab', True) for _ in range(30)]
    machine = infer(traces + [run(word, False) for word in ['ab', 'aa', 'aba'] * 5]).machine
    assert machine.propositions == {'a', 'b'}
    assert machine.accepts(['a', 'a', '', 'a', 'b'])
    assert not machine.accepts(['a', 'a', 'a', 'a', 'b'])


def test_events_in_any_order_count_when_they_come_at_once():
    traces = sample(Task('(a,b)c', '(?=~a~c)~b~c', 30, 0), 0)[0]
    machine = infer(traces).machine
    first, second, last = machine.explain([]).needs
    assert machine.accepts([{first, second}, {last}])


def test_a_task_of_no_usual_shape_is_left_to_the_general_search():
    rng = random.Random(0)
    words = [rng.choices('abx', k=rng.randrange(9)) for _ in range(400)]
    traces = [Trace.of(word, success=word.count('a') % 2 == 1) for word in words]
    assert score(infer(traces[:200]).machine, traces[200:]).accuracy == 1


def test_a_late_reward_is_read_as_a_verdict():
    rng, traces = random.Random(0), []
    for word in ['abc'] * 30 + ['ac', 'bc', 'bac', 'ab'] * 5:
        events = padded(word, rng) + ''.join(rng.choices('wxyz', k=3))
        paid = events.index('c') + rng.randrange(4) if word == 'abc' else -1
        traces.append(Trace.of(events, [at == paid for at in range(len(events))]))
    result = infer(traces)
    assert result.machine.sentences == ('a, then b, then c',)
    assert 'read as a verdict' in result.diagnoses[0]


def test_held_out_runs_include_failures():
    right, episodes = infer(sample(TASKS['either way'], 0)[0]).held_out
    assert 10 < right <= episodes == 20


@pytest.mark.parametrize(
    ('traces', 'options', 'message'),
    [
        (runs(bad='a b'), {}, 'all 2 runs with a verdict are failures'),
        (runs('a'), {'strict': True}, 'leave out strict'),
    ],
)
def test_what_cannot_be_done_is_refused(traces, options, message):
    with pytest.raises(InputError, match=message):
        infer(traces, **options)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.lists(st.sampled_from(LABELS), max_size=6), st.booleans())))
def test_any_sample_gets_an_answer_whose_misfits_are_true(episodes):
    traces = [Trace.of(labels, success=its) for labels, its in [([], True), *episodes]]
    result = infer(traces, effort=0.3)
    wrong = [at for at, t in enumerate(traces) if result.machine.accepts(t.labels) != t.success]
    assert [misfit.episode for misfit in result.misfits] == wrong
    assert not result.proved
    assert all(sum(result.machine.run(trace.labels)) in (0, 1) for trace in traces)
