import os
import subprocess
import sys

import pytest

from benchmarks import ladder
from rm_learning import InputError, RewardMachine, Trace, infer, save_traces
from rm_learning.inference import score
from rm_learning.inference.rewards.budget import Budget, OutOfTimeError
from rm_learning.machine import tabulation

COFFEE = [Trace.of(['office', 'coffee', 'office'], [0, 0, 1])]


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'method': 'jrip'}, "did you mean 'jirp'"),
        ({'search': 'SAT!'}, 'search: unknown'),
        ({'time_limit': float('nan')}, 'time_limit: should be a finite number'),
        ({'effort': -1}, 'effort: should be'),
        ({'max_states': 0}, 'greater than or equal to 1'),
        ({'seed': 1.5}, 'seed: should be a valid integer'),
        ({'method': 'lrm', 'strict': True}, 'strict: lrm has no such option'),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        infer(COFFEE, **options)


@pytest.mark.parametrize(
    ('traces', 'message'),
    [
        ('traces.jsonl', 'load_traces'),
        ([{'labels': []}], 'list of Trace'),
        ([Trace.of(['a'])], 'episode 0 has no rewards: add'),
        ([Trace.of(['a'], [float('inf')])], 'finite'),
    ],
)
def test_bad_traces_are_named(traces, message):
    with pytest.raises(InputError, match=message):
        infer(traces)


@pytest.mark.parametrize('traces', [[], [Trace.of([])], [Trace.of(['a', ''], [0, 0])]])
def test_without_a_reward_the_machine_never_pays(traces):
    result = infer(iter(traces), strict=True)
    assert result.machine == RewardMachine()
    assert result.proved
    assert result.weak_edges == ()


@pytest.mark.parametrize('search', ['auto', 'local', 'sat', 'merge', 'rpni'])
def test_each_search_works_alone(search):
    result = infer(COFFEE, search=search, time_limit=60)
    assert result.proved
    assert result.machine.run(COFFEE[0].labels) == (0, 0, 1)


def test_lrm_methods_are_passed_on():
    assert infer([Trace.of(['a', 'b'])], method='lrm-paper', max_states=2, effort=0.01).cost >= 0


def test_ctrl_c_returns_the_best_machine_so_far():
    def stop_once_it_fits(now):
        if now.stage == 'proof' and now.states == 9:
            raise KeyboardInterrupt

    result = infer(ladder.rung('po9', 1)[1], strict=True, progress=stop_once_it_fits)
    assert result.interrupted
    assert result.consistent
    assert len(result.machine) == 9


@pytest.mark.parametrize('search', ['auto', 'sat'])
def test_a_time_limit_ends_a_search_that_would_not_end(search):
    sample = ladder.rung('seq12', 1, 100)[1]
    result = infer(sample, strict=True, search=search, time_limit=0.2)
    assert not result.proved
    assert result.misfits == score(result.machine, sample).misfits


def test_a_budget_raises_once_its_time_is_up():
    with pytest.raises(OutOfTimeError):
        Budget(0).spend(1)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tabulation, 'MAX_CELLS', 5)
    with pytest.raises(InputError, match='over the limit of 5'):
        score(RewardMachine(2), COFFEE)


def test_the_machine_does_not_depend_on_the_hash_seed():
    sample = ladder.rung('po5', 1, 12)[1]
    save_traces(sample, 'traces.jsonl')
    code = "import rm_learning as r; print(r.infer(r.load_traces('traces.jsonl')).machine)"
    environment = os.environ | {'PYTHONHASHSEED': '5'}
    printed = subprocess.check_output([sys.executable, '-c', code], env=environment, text=True)
    assert printed.strip() == str(infer(sample).machine)
