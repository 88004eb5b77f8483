import random

from benchmarks import ladder
from rm_learning import infer
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.local.search import LocalSearch
from rm_learning.inference.rewards.merging import SUREST, Merger
from rm_learning.inference.rewards.portfolio import Portfolio
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import from_table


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


def test_a_clean_sample_that_is_nearly_solved_gets_more_work_before_it_is_called_noisy(
    monkeypatch,
):
    task, sample, _ = ladder.rung('po9', 1, 500)
    lacking = ladder.collection(2, random.Random(0)).machine
    monkeypatch.setattr(Portfolio, 'run', lambda self, _: self._offer(self.local.draft(lacking)))
    assert ladder.pays_alike(task, infer(sample, prove=False).machine)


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
