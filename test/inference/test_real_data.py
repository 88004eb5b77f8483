import random
from dataclasses import replace

import pytest

from benchmarks import ladder
from rm_learning import Trace, infer
from rm_learning.inference.result import Conflict, Misfit


def repaid(traces, change):
    return [replace(t, rewards=tuple(map(change, t.rewards, range(len(t))))) for t in traces]


@pytest.mark.parametrize('strict', [False, True])
def test_contradictory_episodes_are_named_and_the_majority_is_fitted(strict):
    good, bad = (Trace.of(['b', 'a', 'b'], [0, 0, paid]) for paid in (1, 0))
    traces = [replace(t, source=f'f:{n}') for n, t in enumerate([good, bad, good], 1)]
    result = infer(traces, strict=strict)
    assert result.conflicts == (Conflict(0, 1, 2),)
    assert 'f:1 and f:2 have the same labels up to step 2 but pay 1 and 0' in result.diagnoses[0]
    assert result.misfits == (Misfit(1, 2),)
    assert not result.consistent
    assert not result.proved


@pytest.mark.parametrize('name', ['seq5', 'po5'])
def test_a_few_wrong_labels_leave_the_true_machine(name):
    task, sample, _ = ladder.rung(name, 1, 500)
    result = infer(ladder.mislabelled(task, sample, random.Random(1)), effort=0.5)
    assert ladder.pays_alike(task, result.machine)
    assert not result.consistent
    assert 10 < len(result.misfits) < 150


def test_a_few_wrong_rewards_leave_the_true_machine_unless_strict():
    rng = random.Random(0)
    task, sample, _ = ladder.rung('po5', 1, 300)
    flipped = repaid(
        sample, lambda paid, step: 1 - paid if rng.random() < 0.02 * (step > 45) else paid
    )
    assert ladder.pays_alike(task, infer(flipped, effort=0.5).machine)
    exact = infer(flipped, strict=True, effort=0.05)
    assert exact.consistent
    assert len(exact.sketch) < len(exact.machine)


@pytest.mark.parametrize(
    'noise',
    [
        lambda paid, error: paid + error,
        lambda paid, error: paid and paid + error,
        lambda paid, error: paid and round(paid + error, 1),
        lambda paid, error: round(paid + error, 1),
    ],
)
def test_noisy_reward_values_are_levelled(noise):
    rng = random.Random(0)
    task, sample, _ = ladder.rung('po5', 1, 200)
    result = infer(repaid(sample, lambda paid, _: noise(paid, rng.gauss(0, 0.1))), effort=0.5)
    assert ladder.pays_alike(task, result.machine)
    assert not result.consistent
    assert result.diagnoses


@pytest.mark.parametrize('strict', [False, True])
def test_a_reward_that_shrinks_with_time_is_named(strict):
    sample = repaid(ladder.rung('po5', 1)[1], lambda paid, step: paid * (1 - 0.009 * step))
    result = infer(sample, strict=strict, effort=0.05)
    assert 'shrinks with the step count' in result.diagnoses[-1]
    assert result.consistent if strict else len(result.machine) <= 5


def test_thousands_of_reward_values_get_a_diagnosis():
    rng = random.Random(0)
    traces = [
        Trace.of(rng.choices('ab', k=50), [rng.random() for _ in range(50)]) for _ in range(60)
    ]
    for strict in False, True:
        assert 'distinct reward values' in infer(traces, strict=strict).diagnoses[-1]


@pytest.mark.parametrize('items', [40, 300])
def test_many_fixed_prices_are_not_noise(items):
    result = infer([Trace.of([f'item{n}'], [n / 7]) for n in range(items)])
    assert result.proved
    assert not result.diagnoses
