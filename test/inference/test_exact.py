import random
from itertools import count, product

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from benchmarks import ladder
from rm_learning import Trace, infer
from rm_learning.inference.rewards import sat
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.merging import Merger
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import Outcome, from_table, shortest_witness

STEPS = st.tuples(st.sampled_from(['', 'a', 'a', 'b']), st.sampled_from([0, 0, 1, -2.5]))
SAMPLES = st.lists(st.lists(STEPS, max_size=6), max_size=3)


def traces_of(episodes):
    return [Trace.of([a for a, _ in steps], [r for _, r in steps]) for steps in episodes]


def contradictory(episodes):
    paid = {}
    prefixes = [steps[:end] for steps in episodes for end in range(1, len(steps) + 1)]
    return any(paid.setdefault(tuple(a for a, _ in p), p[-1][1]) != p[-1][1] for p in prefixes)


def fewest_states(episodes):
    """Try every target for every edge, as the episodes come to it."""
    steps = [(i == 0, *step) for episode in episodes for i, step in enumerate(episode)]

    def fits(size, at, state, table):
        if at == len(steps):
            return True
        first, label, reward = steps[at]
        key = 0 if first else state, label
        options = [table[key]] if key in table else product(range(size), [reward])
        return any(
            paid == reward and fits(size, at + 1, target, table | {key: (target, paid)})
            for target, paid in options
        )

    return next(size for size in count(1) if fits(size, 0, 0, {}))


@settings(max_examples=120)
@given(SAMPLES, st.sampled_from(['auto', 'auto', 'sat', 'merge']))
@example([[('a', 0), ('a', 0), ('', 0), ('a', 1)]], 'auto')
@example([[('a', 0), ('b', 1)], [('a', 0), ('a', 0), ('b', 0)]], 'auto')
@example([[('', 0)] * 5 + [('', 1)]], 'sat')
def test_strict_inference_agrees_with_brute_force(episodes, search):
    traces = traces_of(episodes)
    result = infer(traces, strict=True, search=search)
    fits = all(result.machine.run(trace.labels) == trace.rewards for trace in traces)
    assert result.consistent == fits == result.proved == (not contradictory(episodes))
    assert bool(result.conflicts) == contradictory(episodes)
    if fits:
        assert len(result.machine) == result.lower_bound == fewest_states(episodes)


@given(SAMPLES.filter(lambda e: not contradictory(e)), st.sampled_from(['auto', 'rpni']))
def test_every_clean_sample_is_fitted_and_its_bound_is_true(episodes, search):
    result = infer(traces_of(episodes), search=search, effort=0.1)
    assert result.consistent
    assert result.lower_bound <= fewest_states(episodes) <= len(result.machine)


@pytest.mark.parametrize('letters', [3, 27])
def test_sat_and_exhaustive_merging_rule_out_the_same_sizes(letters):
    rng = random.Random(letters)
    names = [f'p{index:02}' for index in range(letters)]
    for _ in range(10):
        paying = [[(name, 0)] for name in names[:-3]]
        episodes = [[(rng.choice(names[-3:]), rng.randrange(2)) for _ in range(9)], *paying]
        sample, smallest = Sample.of(traces_of(episodes)), fewest_states(episodes[:1])
        for size in range(max(smallest - 1, 1), smallest + 1):
            merger = Merger(Sample.of(traces_of(episodes[:1])), Budget(20))
            tables = sat.solve(sample, size, Budget(20)), merger.exhaust(size)
            assert [any(search) for search in tables] == [size == smallest] * 2


@pytest.mark.parametrize('name', ['seq5', 'po5', 'patrol4', 'timed5', 'rand8'])
def test_small_tasks_are_proved(name):
    task, sample, _ = ladder.rung(name, 1)
    result = infer(sample, method='jirp-paper')
    assert result.proved
    assert len(result.machine) <= len(task.machine)


def test_a_proof_that_hits_the_wall_is_bounded_by_work():
    result = infer(ladder.rung('po9', 1)[1], strict=True, effort=0.2)
    assert result.consistent
    assert not result.proved
    assert 3 <= result.lower_bound < len(result.machine) <= 9


@pytest.mark.parametrize('search', ['auto', 'merge'])
def test_a_large_machine_with_many_rewards_is_recovered(search):
    rng = random.Random(3)
    labels = [frozenset([name]) for name in 'abcde']
    true = from_table(
        [{a: Outcome(rng.randrange(80), rng.randrange(6)) for a in labels} for _ in range(80)]
    )
    words = [rng.choices(labels, k=30) for _ in range(1000)]
    result = infer([Trace.of(w, true.run(w)) for w in words], search=search, prove=False)
    assert len(result.machine) == len(true.minimised())
    assert all(result.machine.run(w) == true.run(w) for w in (word[::-1] for word in words))


def test_too_few_states_give_the_closest_machine_and_say_so():
    result = infer(ladder.rung('po5', 1)[1], max_states=2, effort=0.2)
    assert len(result.machine) <= 2
    assert not result.consistent
    assert 'allow more' in result.diagnoses[0]


def test_a_start_that_is_too_large_is_shrunk():
    sample = ladder.rung('seq5', 1)[1]
    swollen = infer(sample, search='rpni').machine
    result = infer(sample, start=swollen, strict=True)
    assert len(result.machine) < len(swollen)
    assert shortest_witness(result.machine, swollen)
