import json
import subprocess
import sys
from pathlib import Path

import pytest

from rm_learning import RewardMachine, load_run
from rm_learning.methods.registry import METHODS


def test_train_prints_results_to_stdout_and_progress_to_stderr(cli):
    done = cli('train', 'vehicle', '--steps', 2000, '--out', 'run', '--json')
    assert json.loads(done.stdout)['value'] == 1
    assert 'new hypothesis' in done.stderr
    assert 'optimal since step' in cli('train', 'vehicle', '--out', 'run', '--resume').stdout


def test_train_enters_a_forbidden_place_once_by_each_way(cli):
    world = {'map': 'S.d.b\n.d...\n...d.', 'legend': {'b': 'b', 'd': 'd'}, 'machine': 'F b'}
    Path('task.yaml').write_text(json.dumps(world))
    cli('train', 'task.yaml', '--never', 'd', '--steps', '600', '--out', 'run')
    ways = [
        way
        for trace in load_run('run').traces
        for *way, label in zip(trace.observations, trace.actions, trace.labels, strict=False)
        if 'd' in label
    ]
    assert 0 < len(ways) == len(set(map(tuple, ways)))


def test_train_takes_the_users_environment_by_name(cli):
    done = cli(
        'train',
        'toy_envs:Shrinking',
        '--labeler=toy_envs:corridor_labeler',
        '--reward=sign',
        '--steps=500',
    )
    assert '2 states' in done.stdout


def test_show_prints_converts_and_draws(cli):
    cli('train', 'vehicle', '--method=qrm', '--steps=10', '--out=run')
    assert 'sp' in cli('show', 'run', '--minimise', '--out', 'small.json').stdout
    assert json.loads(cli('show', 'small.json', '--json').stdout)['states'] == 4
    assert len(RewardMachine.load('small.json')) == 4


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['show', 'missing.json'], 'missing.json: No such file'),
        (['train', 'vehicle', '--set', 'epsilon'], 'KEY=VALUE'),
        (['train', 'vehicle', '--seed', '-1'], 'seed: should be greater'),
        (['graph', 'jirp_vehicel'], "did you mean 'jirp_vehicle'"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_status(cli, arguments, message):
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (1, '')
    assert message in done.stderr
    assert '\n' not in done.stderr.strip()
    assert not list(Path().iterdir())


def test_check_fails_on_a_faulty_environment(cli):
    assert cli('check', 'vehicle').returncode == 0
    faulty = cli('check', 'toy_envs:Unseeded', '--labeler', 'toy_envs:corridor_labeler')
    assert faulty.returncode == 1
    assert 'not repeatable' in faulty.stdout


def test_doctor_tries_every_part(cli):
    done = cli('doctor', '--json')
    assert done.returncode == 0, done.stdout
    assert json.loads(done.stdout)['learning']['status'] == 'ok'


def test_help_imports_nothing_heavy():
    command = [sys.executable, '-X', 'importtime', '-m', 'rm_learning', '--help']
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition('|')[2].strip() for line in done.stderr.splitlines()}
    assert 'train' in done.stdout
    assert not imported & {'numpy', 'numba', 'pydantic', 'gymnasium', 'rclpy'}


def test_a_fault_in_the_users_own_code_is_named_with_its_line(cli):
    Path('faulty_labels.py').write_text('def labeler(*step):\n    return step[3]["missing"]\n')
    done = cli('train', 'vehicle', '--labeler=faulty_labels.py:labeler')
    assert done.returncode == 1
    assert done.stderr.endswith("faulty_labels.py:2: KeyError: 'missing'")


def test_settings_lists_what_set_accepts_with_defaults(cli):
    listed = json.loads(cli('settings', 'jirp-paper', '--json').stdout)
    defaults = {key: about['default'] for group in listed.values() for key, about in group.items()}
    assert f'batch={defaults["batch"]} ' in cli('settings', 'jirp-paper').stdout
    given = [f'--set={key}={value}' for key, value in defaults.items() if value is not None]
    done = cli('train', 'vehicle', '--steps=10', *given, '--set=method=jirp-paper')
    assert done.returncode == 0, done.stderr
    assert "did you mean 'lrm'" in cli('settings', 'lrn').stderr


@pytest.mark.parametrize('method', METHODS)
def test_every_setting_is_described(cli, method):
    done = cli('settings', method, '--json')
    if 'needs torch' in done.stderr:
        pytest.skip('needs torch')
    groups = json.loads(done.stdout).values()
    assert all(about['description'] for group in groups for about in group.values())
