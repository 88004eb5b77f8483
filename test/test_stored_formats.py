"""What users stored with format version 1 still opens, whole. Never rewrite these files."""

import importlib.util
import json
import shutil
from pathlib import Path

import pytest

import rm_learning
from rm_learning import RewardMachine, Trace

STORED = Path(__file__).with_name('stored') / 'v1'
RUNS = sorted(path.parent for path in STORED.glob('*/settings.json'))
DEEP = ('jirp-dqrm', 'lrm-ddqn', 'lrm-dqrm', 'ddqn', 'ppo-lstm')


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


def answers(run):
    """What the run's agent would do at each step of its own traces."""
    agent, actions = run.agent(), []
    for trace in run.traces:
        agent.reset(trace.observations[0], trace.initial_label)
        for observation, label in zip(trace.observations[1:], trace.labels, strict=True):
            actions.append(str(agent.act()))
            agent.observe(observation, label)
    return ''.join(actions)


@pytest.mark.parametrize('folder', RUNS, ids=lambda folder: folder.name)
def test_a_stored_run_loads_acts_as_it_did_and_resumes(folder):
    if folder.name in DEEP and not importlib.util.find_spec('torch'):
        pytest.skip('needs the deep extra')
    run = rm_learning.load_run(shutil.copytree(folder, 'run'))
    assert run.machine == RewardMachine.load(folder)
    assert run.traces == rm_learning.load_traces(folder)
    assert len(run.curve) == len((folder / 'curve.csv').read_text().splitlines()) - 1
    if actions := json.loads((STORED / 'actions.json').read_text()).get(folder.name):
        assert run.greedy.actions(range(len(actions[0]))).tolist() == actions
    else:
        assert answers(run) == json.loads((STORED / 'agents.json').read_text())[folder.name]
    steps = run.summary['steps'] + 200
    resumed = rm_learning.train(None, out='run', resume=True, steps=steps)
    assert sum(map(len, resumed.traces)) == steps
    assert resumed.traces[: len(run.traces) - 1] == run.traces[:-1]
    assert answers(rm_learning.load_run('run')) == answers(resumed)


def test_a_stored_run_whose_traces_are_cut_short_keeps_the_whole_episodes():
    traces = Path(shutil.copytree(STORED / 'jirp', 'run'), 'traces.jsonl')
    whole = rm_learning.load_traces(traces)
    traces.write_bytes(b''.join(traces.read_bytes().splitlines(keepends=True)[:6])[:-9])
    with pytest.warns(UserWarning, match='cut short: 5 episodes are whole|part of a line'):
        run = rm_learning.train(None, out='run', resume=True)
    assert run.traces[:5] == whole[:5]
    assert sum(map(len, run.traces)) == run.summary['steps']


def test_a_stored_run_whose_traces_were_saved_anew_keeps_its_count_of_steps():
    traces = Path(shutil.copytree(STORED / 'qrm', 'run'), 'traces.jsonl')
    before = rm_learning.load_run('run')
    traces.write_bytes(traces.read_bytes().replace(b',', b', ').replace(b'\n', b'\r\n'))
    after = rm_learning.load_run('run')
    assert (after.summary, after.traces) == (before.summary, before.traces)


def test_a_stored_sweep_keeps_its_finished_runs_and_trains_the_rest():
    records = Path(shutil.copytree(STORED.with_name('v1-sweep'), 'sweep'), 'records')
    before = {file: file.read_bytes() for file in records.iterdir()}
    done = rm_learning.sweep('vehicle', ['jirp', 'qrm'], seeds=1, steps=30, out='sweep', workers=1)
    assert [run['status'] for run in done.runs] == ['done', 'done']
    assert before == {file: file.read_bytes() for file in before}
    assert len(list(records.iterdir())) == 2
