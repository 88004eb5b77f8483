"""An accent may be stored in its letter or after it. Either way it is the same name."""

import itertools
from pathlib import Path

import pytest

import rm_learning
from bag_making import detector_file, write_bag
from rm_learning import RewardMachine, Trace
from rm_learning.labeling import label_bags
from rm_learning.machine import Edge, Guard, Term

COMPOSED, DECOMPOSED = 'caf\u00e9', 'cafe\u0301'

pytestmark = pytest.mark.parametrize(
    ('one', 'other'), list(itertools.product([COMPOSED, DECOMPOSED], repeat=2))
)


def test_a_machine_reads_either_spelling(one, other):
    for guard in Guard.parse(one), Guard.parse(f'"{one}"'), Guard([Term(frozenset([one]))]):
        machine = RewardMachine(1, [Edge(0, guard, 0, 1)])
        assert machine.run([[other], frozenset([other]), other, {other: True}]) == (1, 1, 1, 1)
        assert machine.first_misfit(Trace((frozenset([other]),), (1.0,))) is None


def test_two_trace_files_agree(one, other):
    for file, name in ('a.jsonl', one), ('b.jsonl', other):
        Path(file).write_text(f'{{"labels": [["{name}"]], "initial_label": ["{name}"]}}', 'utf-8')
    assert rm_learning.load_traces('a.jsonl') == rm_learning.load_traces('b.jsonl')


def test_a_task_pays_for_what_its_legend_names(one, other):
    Path('task.yaml').write_text(
        f'map: |\n  #####\n  #S.c#\n  #####\nlegend: {{c: {one}}}\nsequence: [{other}]\n', 'utf-8'
    )
    run = rm_learning.train('task.yaml', steps=100, out=False)
    assert run.machine.run([[other]]) == (1,)


@pytest.mark.parametrize(
    'detectors',
    ['names: {topic: /events}', 'propositions: {NAME: {topic: /events, equals: NAME}}'],
)
def test_a_detector_file_matches_messages_and_bag_names(one, other, detectors):
    write_bag(other, [(0, '/events', ''), (5, '/events', other)])
    detector_file(f'{one}: 2', 'outcomes.yaml')
    reward = f'reward: {{proposition: {other}, file: outcomes.yaml}}'
    (trace,) = label_bags(
        [other], detector_file(f'{detectors.replace("NAME", one)}\n{reward}')
    ).traces
    assert (trace.labels, trace.rewards) == (({COMPOSED},), (3,))
