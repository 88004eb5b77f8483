import pytest

import rm_learning
from rm_learning.machine import Trace
from rm_learning.methods.jirp_paper import BatchInferrer, BatchOptions
from rm_learning.policies.contract import Task
from rm_learning.policies.history import History


@pytest.mark.parametrize('search', ['auto', 'sat', 'rpni'])
def test_the_sample_gains_only_counterexamples_and_the_hypothesis_fits_it(search):
    history = History([Trace.of('b', [0]), Trace.of('ab', [0, 1])])
    inferrer = BatchInferrer(Task(2), history, BatchOptions(search=search))
    inferrer.adopt(first := inferrer.revise())
    assert (first.details['sample'], first.machine.run('ab')) == ([1], (0, 1))
    history.episodes += [Trace.of('ab', [0, 1]), Trace.of('bbab', [0, 0, 0, 1])]
    second = inferrer.revise()
    assert second.details['sample'] == [1, 3]
    assert (len(second.machine), second.machine.run('bbab')) == (2, (0, 0, 0, 1))


def test_hypotheses_change_only_at_the_end_of_a_batch():
    run = rm_learning.train('vehicle', method='jirp-paper', batch=7, steps=30_000, out=False)
    ends = {sum(map(len, run.traces[:count])) for count in range(7, len(run.traces), 7)}
    steps = {step for step, _ in run.summary['hypotheses']}
    assert steps
    assert steps <= ends


def test_the_defaults_learn_a_slippery_task_within_the_papers_budget():
    run = rm_learning.train('office-2', method='jirp-paper', steps=150_000, out=False)
    assert run.summary['success'] > 0.95


def test_a_reward_that_shrinks_with_time_is_named():
    history = History(
        Trace.of([[]] * wait + [['a']], [0] * wait + [1 - wait / 10]) for wait in range(6)
    )
    inferrer = BatchInferrer(Task(1), history, BatchOptions())
    with pytest.warns(UserWarning, match='shrinks with the step count'):
        assert len(inferrer.revise().diagnoses) == 1
