import json
import random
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


def write_logs():
    """Good runs pick, scan and place, and each bad one slips. A run is a file."""
    rng = random.Random(0)
    slips = ['pick place', 'scan pick place', 'pick scan', 'scan place', 'pick stairs scan place']
    for at, words in enumerate(['pick scan place'] * 15 + slips * 3):
        events = [x for w in words.split() for x in [*rng.sample(['beep', 'lift'], at % 3), w]]
        path = Path('logs', 'good' if at < 15 else 'failed', f'run{at}.csv')
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('time,event\n' + ''.join(f'{t}.5,{e}\n' for t, e in enumerate(events)))


def test_folders_of_logs_give_a_task_that_explains_and_scores_them(cli):
    write_logs()
    done = cli('infer', 'logs', '--out', 'task.json')
    assert 'Task: pick, then scan, then place; never stairs.' in done.stdout
    assert 'It agrees with 30 of 30 verdicts' in done.stdout
    assert 'accepting everything gets 3' in done.stdout
    assert 'Try place before scan: pick, place, scan' in done.stdout
    assert 'proved' not in done.stdout
    told = cli('explain', 'task.json', 'logs').stdout
    assert 'run24.csv: spoilt by stairs at 1.5 (done: pick)' in told
    assert '15 of 30 runs succeeded' in told
    assert '6 x still needs scan, then place' in told
    Path('marks.yaml').write_text('run0: failure\nrun15: failure\n')
    scored = cli('score', 'task.json', 'logs', '--outcomes', 'marks.yaml').stdout
    assert '29 of 30 verdicts right' in scored
    assert 'run0.csv: marked a failure; the machine says: succeeded' in scored


def test_runs_of_one_log_get_verdicts_by_name_or_all_at_once(cli):
    Path('log.csv').write_text('job,what\n' + ''.join(f'j{n},{"ab"[n % 2]}\n' for n in range(12)))
    Path('marks.csv').write_text('run,success\n' + ''.join(f'j{n},{n % 2}\n' for n in range(12)))
    arguments = 'infer', 'log.csv', '--column', 'event=what', '--json'
    assert json.loads(cli(*arguments, '--outcomes', 'marks.csv').stdout)['task'] == ['b']
    found = json.loads(cli(*arguments, '--all-succeeded').stdout)
    assert (found['from_verdicts'], found['proved'], found['held_out']) == (True, False, None)
