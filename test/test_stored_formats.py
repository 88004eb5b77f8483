"""What users stored with format version 1 still opens, whole. Never rewrite these files."""

import json
import shutil
from pathlib import Path

import pytest

import rm_learning
from rm_learning import RewardMachine, Trace

STORED = Path(__file__).with_name('stored') / 'v1'
RUNS = sorted(path.parent for path in STORED.glob('*/settings.json'))


def test_a_stored_machine_pays_as_it_did():
    machine = RewardMachine.load(STORED / 'machine.json')
    assert machine.run([{'café'}, {'door open', 'plant'}, {'door open'}]) == (0, 0, 1.5)
    assert machine.ends(1, {'door open'})


def test_stored_traces_keep_every_field():
    assert rm_learning.load_traces(STORED / 'traces.jsonl') == [
        Trace(
            (frozenset({'café'}), frozenset()),
            (0, 1.5),
            True,
            frozenset('h'),
            (0, (1, 2), 'x'),
            (1, 0),
        ),
        Trace(()),
    ]


@pytest.mark.parametrize('folder', RUNS, ids=lambda folder: folder.name)
def test_a_stored_run_loads_acts_as_it_did_and_resumes(folder):
    run = rm_learning.load_run(shutil.copytree(folder, 'run'))
    assert run.machine == RewardMachine.load(folder)
    assert run.traces == rm_learning.load_traces(folder)
    assert len(run.curve) == len((folder / 'curve.csv').read_text().splitlines()) - 1
    actions = json.loads((STORED / 'actions.json').read_text())[folder.name]
    assert run.greedy.actions(range(len(actions[0]))).tolist() == actions
    steps = run.summary['steps'] + 200
    resumed = rm_learning.train(None, out='run', resume=True, steps=steps)
    assert sum(map(len, resumed.traces)) == steps
    assert resumed.traces[: len(run.traces) - 1] == run.traces[:-1]
