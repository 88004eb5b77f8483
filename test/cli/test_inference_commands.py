import json
from pathlib import Path

import pytest

from benchmarks import ladder
from benchmarks.ladder import machine_of
from rm_learning import RewardMachine, Trace, save_traces


@pytest.fixture(autouse=True)
def _sample(_in_scratch_folder):
    save_traces(ladder.rung('po5', 1)[1], 'traces.jsonl')


def test_infer_writes_a_machine_that_scores_full_marks(cli):
    done = cli('infer', 'traces.jsonl', '--out', 'new/machine.json', '--strict')
    assert 'Consistent with all 50 episodes, and proved' in done.stdout
    assert 'Held out: ' in done.stdout
    scored = json.loads(cli('score', 'new/machine.json', 'traces.jsonl', '--json').stdout)
    assert (scored['accuracy'], scored['wrong_steps'], scored['misfits']) == (1, 0, [])


def test_infer_names_contradictions_and_misfits(cli):
    save_traces([Trace.of(['a'], [paid]) for paid in (1, 1, 0)], 'odd.jsonl')
    done = cli('infer', 'odd.jsonl')
    assert done.returncode == 0
    assert 'odd.jsonl:1 and odd.jsonl:3 have the same labels up to step 0' in done.stderr
    assert 'odd.jsonl:3: step 0 pays 0; the machine pays 1' in done.stdout
    assert not json.loads(cli('infer', 'odd.jsonl', '--json').stdout)['consistent']


def test_infer_reads_abbadingo_samples_and_lrm_needs_no_rewards(cli):
    Path('words.txt').write_text('2 1\n1 0\n0 1 x\n')
    assert json.loads(cli('infer', 'words.txt', '--json').stdout)['states'] == 2
    save_traces([Trace.of(['a', 'b'])], 'plain.jsonl')
    assert 'LRM cost' in cli('infer', 'plain.jsonl', '--method', 'lrm', '--effort', 0.01).stdout


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['missing.jsonl', '--out', 'machine.pdf'], 'the name must end in'),
        (['missing.jsonl', '--out', 'kept.json/machine.json'], 'cannot write'),
        (['kept.json', '--out', 'kept.json'], 'is also an input'),
        (['plain.jsonl', '--out', 'kept.json'], 'plain.jsonl:1 has no rewards: add'),
        (['traces.jsonl', '--detectors', 'd.yaml'], 'none of the inputs is a bag'),
        (['missing.mcap', '--out', 'kept.json'], 'missing.mcap'),
    ],
)
def test_a_failed_infer_says_why_and_leaves_the_output_alone(cli, arguments, message):
    Path('kept.json').write_text('precious')
    save_traces([Trace.of(['a'])], 'plain.jsonl')
    done = cli('infer', *arguments)
    assert done.returncode == 1
    assert message in done.stderr
    assert Path('kept.json').read_text() == 'precious'
    assert not list(Path().glob('.partial*'))


def test_score_lists_the_first_misfits(cli):
    RewardMachine().save('never.json')
    printed = cli('score', 'never.json', 'traces.jsonl').stdout
    assert 'pays 1; the machine pays 0' in printed
    assert 'more; --json lists them all' in printed


def test_diff_prints_a_shortest_sequence_that_tells_machines_apart(cli):
    ordered = machine_of(2, (0, 'a', 1), (1, 'b', 1, 1.0))
    ordered.save('a.json')
    ordered.save('a.txt')
    RewardMachine().save('never.json')
    assert 'pay alike' in cli('diff', 'a.json', 'a.txt').stdout
    assert cli('diff', 'a.json', 'never.json').stdout.startswith('After {a} {b}\na.json pays 1')
