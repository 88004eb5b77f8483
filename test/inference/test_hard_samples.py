import random

import pytest

from benchmarks import ladder
from benchmarks.ladder import Task, machine_of
from rm_learning import infer
from rm_learning.inference.rewards import stages
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.local.search import LocalSearch
from rm_learning.inference.rewards.merging import SUREST, Merger
from rm_learning.inference.rewards.patterns import foreseeable_share
from rm_learning.inference.rewards.portfolio import Portfolio
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import from_table

EVENTS = [frozenset(name) for name in 'abzu']


def test_a_checklist_of_many_items_is_found_exactly():
    task = ladder.collection(5, random.Random(0))
    result = infer(task.episodes(random.Random(0), 1500, 300), prove=False)
    assert len(task.machine) == len(result.machine) == 25
    assert ladder.pays_alike(task, result.machine)


def test_a_checklist_of_too_many_states_is_left_to_other_searches():
    task = ladder.collection(7, random.Random(0))
    sample = Sample.of(task.episodes(random.Random(0), 1000, 200))
    search = LocalSearch(sample, Budget(), 0, 1000)
    assert search.checklist(1.0) is search.blank


def test_a_missing_item_is_foreseeable_and_wrong_labels_are_not():
    task, sample, _ = ladder.rung('po9', 1, 500)
    lacking = ladder.collection(2, random.Random(0)).machine
    assert foreseeable_share(lacking, Sample.of(sample)) > 0.9
    noisy = ladder.mislabelled(task, sample, random.Random(0))
    assert foreseeable_share(task.machine, Sample.of(noisy)) < 0.1


@pytest.mark.parametrize('overtime', [0.0, 4.0])
def test_a_clean_sample_that_is_nearly_solved_is_not_called_noisy(monkeypatch, overtime):
    task, sample, _ = ladder.rung('po9', 1, 500)
    lacking = ladder.collection(2, random.Random(0)).machine
    monkeypatch.setattr(Portfolio, 'run', lambda self, _: self._offer(self.local.draft(lacking)))
    monkeypatch.setattr(stages, '_OVERTIME', overtime)
    result = infer(sample, prove=False)
    assert result.consistent
    if overtime:
        assert ladder.pays_alike(task, result.machine)
    else:
        assert len(result.sketch) < len(result.machine)
        assert 'may only record the sample' in result.diagnoses[-1]


def test_a_flag_can_be_lowered_by_the_reward_that_needs_it():
    edges = (0, 'a', 1), (0, 'b', 2), (1, 'b', 3), (2, 'a', 3), (3, 'z', 0, 1.0)
    task = Task(machine_of(4, *edges), EVENTS)
    search = LocalSearch(Sample.of(task.episodes(random.Random(0), 50, 200)), Budget(), 0, 64)
    lacking = search.draft(machine_of(2, (0, 'a', 1), (1, 'z', 0, 1.0)))
    assert ladder.pays_alike(task, search.machine(search.flagged(lacking, 1.0)))


def test_false_alarms_alone_are_still_taken_for_noise():
    task, sample, _ = ladder.rung('po5', 1, 500)
    rng = random.Random(0)
    alarms = [frozenset('a'), frozenset('b')]
    noisy = ladder.relabelled(
        sample, lambda label: rng.choice(alarms) if not label and rng.random() < 0.01 else label
    )
    result = infer(noisy, effort=0.25)
    assert not result.consistent
    assert ladder.pays_alike(task, result.machine)


def test_a_large_random_machine_is_merged_from_the_surest_evidence():
    task = ladder.tangle(40, random.Random(0))
    sample = Sample.of(task.episodes(random.Random(0), 1500, 300))
    table = Merger(sample.steps(sample.eventful), Budget()).greedy(SUREST, 60, 1.0)
    assert ladder.pays_alike(task, from_table(table))
