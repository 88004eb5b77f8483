import math
import random
import time
from collections import defaultdict
from dataclasses import replace
from itertools import groupby, pairwise

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rm_learning
from memory_worlds import CueCorridor, LeverCorridor, play, random_traces
from rm_learning import InputError, RewardMachine, Trace
from rm_learning.inference.lrm import infer_memory, memory_cost
from rm_learning.inference.lrm.flat_sample import MAX_LABELS, FlatSample
from rm_learning.inference.lrm.incremental import accept_trial, new_run
from rm_learning.inference.lrm.problems import likelihood_problem, paper_problem
from rm_learning.inference.lrm.search import TabuSearch
from rm_learning.inference.lrm.tabu import all_moves, choose_move, write_move
from rm_learning.inference.rewards.budget import Budget

words = st.lists(st.text('abcd', min_size=2, max_size=14), min_size=1, max_size=6)


def traces_of(words):
    return [Trace.of(word[1:], initial_label=word[0]) for word in words]


def printed_cost(machine, traces):
    """The paper's objective, as it is written."""
    sets, visits = defaultdict(set), defaultdict(int)
    for trace in traces:
        labels = [label for label, _ in groupby([trace.initial_label, *trace.labels])]
        state = machine.initial
        for label, following in pairwise(labels):
            sets[state, label].add(following)
            visits[state, label] += 1
            state = machine.step(state, following)[0]
    return sum(visits[key] * math.log(len(sets[key])) for key in sets)


def remembers_the_cue(machine):
    left, right = (machine.state_after([frozenset([f'cue_{n}']), frozenset()]) for n in (0, 1))
    return len({machine.initial, left, right}) == 3


def test_the_cost_counts_each_run_of_equal_labels_once():
    traces = traces_of(['aaabbaccc', 'ab'])
    assert memory_cost(RewardMachine(), traces, 'lrm-paper') == pytest.approx(3 * math.log(2))


@settings(max_examples=40)
@given(words, st.integers(1, 5))
def test_a_result_has_the_printed_cost_and_keeps_the_papers_constraints(words, max_states):
    traces = traces_of(words)
    result = infer_memory(traces, method='lrm-paper', max_states=max_states, effort=0.01)
    machine = result.machine
    assert result.cost == pytest.approx(printed_cost(machine, traces))
    assert result.cost <= printed_cost(RewardMachine(), traces) + 1e-9
    assert len(machine) <= max_states
    assert all(machine.step(0, trace.initial_label)[0] == 0 for trace in traces)
    for label in set(''.join(words)):
        for state in range(len(machine)):
            target = machine.step(state, label)[0]
            assert machine.step(target, label)[0] == target


@pytest.mark.parametrize('build', [paper_problem, likelihood_problem])
@settings(max_examples=8)
@given(seed=st.integers(0, 1000))
def test_a_moves_incremental_change_is_that_of_a_full_replay(build, seed):
    problem = build(FlatSample(random_traces(CueCorridor(), 12, seed))).priced(0.0)
    tree, objective, replay = problem.tree, problem.objective, new_run(problem, 5)
    moves = np.random.default_rng(seed).permutation(all_moves(*replay.table.shape))
    free, cost, taken = (
        np.zeros(replay.table.shape, bool),
        accept_trial(tree, objective, replay),
        0,
    )
    for position in range(len(moves)):
        found, change, _, _ = choose_move(
            tree, objective, replay, moves[position:][:1], free, 0.0, math.inf
        )
        if found == 0:
            write_move(objective, replay, moves[position])
            before, cost = cost, accept_trial(tree, objective, replay)
            assert cost - before == pytest.approx(change, abs=1e-6)
            taken += 1
    assert taken


def test_a_tabu_entry_changes_only_for_a_change_below_the_aspiration():
    problem = paper_problem(FlatSample(traces_of(['xaxb', 'xcxd'] * 3)))
    tree, objective, replay = problem.tree, problem.objective, new_run(problem, 3)
    accept_trial(tree, objective, replay)
    moves, tabu = all_moves(*replay.table.shape), np.ones(replay.table.shape, bool)
    assert choose_move(tree, objective, replay, moves, tabu, -1e9, 5.0)[0] == -1
    assert choose_move(tree, objective, replay, moves, tabu, 0.0, 5.0)[1] < 0


@pytest.mark.parametrize('world', ['cookie', 'symbol', 'keys'])
def test_the_search_reaches_the_perfect_machines_cost(world):
    traces = rm_learning.train(
        world, method='lrm-paper', steps=60_000, eval_every=60_000, out=False
    ).traces
    perfect = gymnasium.make(f'rm_sim:rm_sim/{world}-v0').unwrapped.machine
    assert memory_cost(perfect, traces, 'lrm-paper') == pytest.approx(
        printed_cost(perfect, traces)
    )
    found = rm_learning.infer(traces, method='lrm-paper')
    assert found.cost <= memory_cost(perfect, traces, 'lrm-paper') + 1e-6
    assert not found.proved


@pytest.mark.parametrize(
    'env',
    [CueCorridor(), CueCorridor(honesty=0.85), CueCorridor(noise=0.1)],
    ids=['plain', 'chancy', 'noisy'],
)
def test_lrm_finds_just_the_memory_that_is_needed(env):
    machine = infer_memory(random_traces(env, 1500), effort=0.2).machine
    assert len(machine) == 3
    assert remembers_the_cue(machine)


def test_lrm_remembers_what_changes_only_the_next_observation():
    machine = infer_memory(random_traces(LeverCorridor(), 600), effort=0.2).machine
    assert len(machine) == 2
    assert machine.step(0, {'lever'})[0] == 1


def test_lrm_does_not_learn_the_policy_but_the_papers_objective_does():
    class Plain(CueCorridor):
        def step(self, action):
            self.age += 1
            return action, 0, False, self.age >= 30, {'label': [str(action)]}

    def habit():
        return iter([0, 1, 0, 2, 0, 3] * 5).__next__

    traces = [play(Plain(), habit(), seed) for seed in range(30)]
    assert len(infer_memory(traces, effort=0.1).machine) == 1
    assert len(infer_memory(traces, method='lrm-paper', effort=0.1).machine) > 1


def test_hidden_state_that_changes_only_probabilities_is_seen_by_lrm_alone():
    traces = [
        replace(Trace.of(word), observations=(0, 1, 2, 3), actions=(0, 0, 0))
        for word in ['axl'] * 85 + ['axr'] * 15 + ['bxl'] * 15 + ['bxr'] * 85
    ]
    assert len(infer_memory(traces, effort=0.1).machine) == 2
    assert len(infer_memory(traces, method='lrm-paper', effort=0.1).machine) == 1


def test_lrm_does_not_fit_noise():
    noise = random.Random(0)
    traces = [
        replace(trace, labels=tuple(frozenset(noise.choice('xyz')) for _ in trace.labels))
        for trace in random_traces(LeverCorridor(), 100)
    ]
    traces = [replace(trace, observations=(0,) * 31) for trace in traces]
    assert len(infer_memory(traces, effort=0.3).machine) == 1


@pytest.mark.parametrize('observed', ['nothing', 'real numbers'])
def test_lrm_works_from_labels_alone_where_observations_are_no_use(observed):
    noise, traces = random.Random(0), traces_of(['xaxyb', 'xcxyd'] * 60)
    if observed == 'real numbers':
        traces = [
            replace(t, observations=tuple(noise.random() for _ in range(5)), actions=(0,) * 4)
            for t in traces
        ]
    machine = infer_memory(traces, effort=0.1).machine
    assert machine.state_after(traces[0].labels[:3]) != machine.state_after(traces[1].labels[:3])


def test_edges_pay_mean_rewards_and_other_rewards_are_named():
    traces = [
        Trace.of([]),
        Trace.of(['a', 'b'], [1 / 3, 1], terminated=True),
        Trace.of(['a', 'b'], [1 / 3, 3], terminated=True),
        Trace.of(['a', 'b'], terminated=True),
    ]
    result = infer_memory(traces, effort=0.01)
    assert result.machine.run(['a', 'b']) == (1 / 3, 2)
    assert result.machine.ends(0, 'b')
    assert not result.machine.ends(0, 'a')
    assert (result.consistent, result.misfits) == (False, ((1, 1), (2, 1)))


@pytest.mark.parametrize('method', ['lrm', 'lrm-paper'])
@pytest.mark.parametrize('traces', [[], [Trace.of([])], [Trace.of([[]])]])
def test_a_sample_with_nothing_to_predict_gives_one_state(method, traces):
    result = infer_memory(traces, method=method, effort=0.01)
    assert (result.machine, result.cost) == (RewardMachine(), 0)


def test_a_seed_has_one_answer():
    traces = random_traces(CueCorridor(), 60)
    first, second = (infer_memory(traces, method='lrm-paper', effort=0.1, seed=4) for _ in 'ab')
    assert first == second


def test_the_time_limit_ends_a_search_with_the_best_so_far(monkeypatch):
    traces, ticks = random_traces(CueCorridor(), 60), iter(range(10**6))
    monkeypatch.setattr(time, 'monotonic', lambda: next(ticks))
    result = infer_memory(traces, method='lrm-paper', time_limit=200)
    assert next(ticks) < 200
    assert result.cost < memory_cost(RewardMachine(), traces, 'lrm-paper')


@pytest.mark.parametrize('method', ['lrm', 'lrm-paper'])
def test_ctrl_c_gives_the_best_so_far(monkeypatch, method):
    def spend(budget, work):
        budget.spent += work
        if budget.spent > 0.01:
            raise KeyboardInterrupt

    monkeypatch.setattr(Budget, 'spend', spend)
    traces = random_traces(CueCorridor(), 600)
    result = infer_memory(traces, method=method)
    assert result.interrupted
    assert result.cost < memory_cost(RewardMachine(), traces, method)


def test_a_start_that_breaks_the_constraints_is_repaired():
    search = TabuSearch(paper_problem(FlatSample(traces_of(['xaxb', 'xcxd']))), 3, 0, Budget())
    search.run(1e-9, np.array([[1] * 6, [2] * 6, [0] * 6], np.int32))
    assert (np.take_along_axis(search.best, search.best, 0) == search.best).all()


def test_bad_input_is_refused_with_its_cause():
    traces = traces_of(['ab'])
    with pytest.raises(InputError, match="did you mean 'lrm-paper'"):
        infer_memory(traces, method='lrm-papr')
    with pytest.raises(InputError, match='1 to 60 states, found 61'):
        infer_memory(traces, max_states=61)
    with pytest.raises(InputError, match='at most 60 states'):
        memory_cost(RewardMachine(61), traces)
    with pytest.raises(InputError, match='distinct labels is over the limit'):
        infer_memory([Trace.of([str(number)] for number in range(MAX_LABELS))])
