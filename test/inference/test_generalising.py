import random
from dataclasses import replace

import pytest

from benchmarks import ladder
from benchmarks.ladder import machine_of
from rm_learning import Trace, infer, shortest_witness
from rm_learning.inference import mark_endings, score
from rm_learning.inference.rewards import stages


@pytest.mark.parametrize('name', ['seq8', 'seq12', 'po9', 'po13', 'patrol8', 'rand20', 'timed5'])
def test_the_machine_is_small_and_right_on_unseen_episodes(name):
    task, sample, unseen = ladder.rung(name, 2)
    result = infer(sample, prove=False)
    assert result.consistent
    assert len(result.machine) <= len(task.machine)
    assert score(result.machine, unseen).accuracy >= 0.95


def test_flickering_propositions_are_not_read():
    task, sample, _ = ladder.rung('seq5', 1, 200)
    result = infer(ladder.flickering(sample, random.Random(0)))
    assert shortest_witness(result.machine, task.machine) is None


def test_the_propositions_that_matter_are_found_among_hundreds():
    rng = random.Random(0)
    sample = ladder.rung('seq5', 1, 300)[1]
    crowded = ladder.relabelled(sample, lambda label: label | {f'A{rng.randrange(300)}'})
    assert infer(crowded).machine.propositions == set('abcd')


def test_a_guard_can_need_several_propositions():
    true = machine_of(2, (0, 'a & b & !c', 1), (1, 'c & d', 0, 2.0))
    rng = random.Random(0)
    words = [[{p for p in 'abcdefgh' if rng.random() < 0.4} for _ in range(20)] for _ in range(99)]
    result = infer([Trace.of(word, true.run(word)) for word in words])
    assert shortest_witness(result.machine, true) is None


def test_a_cost_on_every_step_takes_no_state():
    task, sample, _ = ladder.rung('po5', 1, 200)
    costly = [replace(t, rewards=tuple(10 * r - 0.1 for r in t.rewards)) for t in sample]
    result = infer(costly, prove=False)
    assert result.consistent
    assert len(result.machine) == len(task.machine)
    assert result.machine.step(0, {'never seen'}) == (0, -0.1)


def test_a_reward_seen_once_is_fitted_and_reported_as_weak():
    sample = ladder.rung('seq5', 1, 300)[1]
    result = infer([*sample, Trace.of(['w', 'w', 'y', 'w'], [0, 0, 0, 7])], prove=False)
    assert result.consistent
    assert any(edge.reward == 7 and count == 1 for edge, count in result.weak_edges)
    assert result.held_out.right >= 0.95 * result.held_out.episodes > 0


def test_one_long_episode_is_enough():
    task = ladder.patrol(5, random.Random(0))
    (episode,) = task.episodes(random.Random(0), 1, 100_000)
    result = infer([episode], prove=False)
    assert result.consistent
    assert len(result.machine) <= 5
    assert result.held_out is None


def test_episodes_left_out_of_a_large_sample_are_still_fitted(monkeypatch):
    monkeypatch.setattr(stages, '_PART_EVENTS', 500)
    sample = ladder.rung('po5', 1, 400)[1]
    assert infer([*sample, Trace.of(['w'], [3])], prove=False).consistent


def test_scant_data_gives_a_sparse_machine_and_distinct_rivals():
    trace = Trace.of(['c', '', 'a', 'b', 'd', 'c'], [0, 0, 0, 0, 0, 1], terminated=True)
    result = infer([trace, Trace.of(['c', 'c'], [0, 0])], rivals=2, prove=False)
    assert (len(result.machine), len(result.machine.edges)) == (2, 2)
    assert len(result.rivals) == 2
    for rival in result.rivals:
        assert rival.first_misfit(trace) is None
        assert shortest_witness(rival, result.machine)


def test_a_start_that_fits_as_simply_as_any_other_is_kept():
    traces = [Trace.of(['c', 'a', 'b', 'c'], [0, 0, 0, 1]), Trace.of(['c', 'c'], [0, 0])]
    for trigger in 'ab':
        start = machine_of(2, (0, trigger, 1), (1, 'c', 1, 1.0))
        assert infer(traces, start=start).machine == start


def test_endings_are_marked_only_where_every_use_ended_and_cost_no_state():
    traces = [
        Trace.of(['office', 'coffee', '', 'office'], [0, 0, 0, 1], terminated=True),
        Trace.of(['office', 'office', ['plant', 'dim']], [0, 0, 0], terminated=True),
        Trace.of(['dim', 'coffee', 'dim', 'dim'], [0, 0, 0, 0], terminated=True),
    ]
    machine = infer(traces).machine
    holding = machine.step(0, {'coffee'})[0]
    assert len(machine) == 2
    assert machine.ends(holding, {'office'})
    assert machine.ends(0, {'plant'})
    assert not machine.ends(0, {'office'})
    assert not machine.ends(holding, {'dim'})
    assert mark_endings(machine, traces) == machine
    survived = mark_endings(machine, [*traces, Trace.of([['plant', 'dim'], ''], [0, 0])])
    assert not survived.ends(0, {'plant', 'dim'})
