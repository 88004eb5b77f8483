import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rm_learning import InputError, load_run, train
from rm_learning.experiments.run_folder import RunFolder

QUICK = {'method': 'qrm', 'steps': 500}


def contents(folder):
    return {p.name: p.read_bytes() for p in Path(folder).iterdir() if not p.name.startswith('.')}


def test_a_run_is_never_overwritten():
    train('vehicle', out='run', **QUICK)
    before = contents('run')
    with pytest.raises(InputError, match='already holds a run'):
        train('vehicle', out='run', **QUICK)
    with pytest.raises(InputError, match='cannot resume with seed 4: the run has 0'):
        train('vehicle', out='run', resume=True, seed=4)
    assert contents('run') == before
    assert train('vehicle', out='run', resume=True, steps=600).summary['steps'] == 600


def test_a_folder_of_other_files_is_left_alone():
    Path('thesis.tex').write_text('years of work')
    with pytest.raises(InputError, match='not empty and holds no run'):
        train('vehicle', out='.', resume=True, **QUICK)
    with pytest.raises(InputError, match='cannot write'):
        train('vehicle', out='thesis.tex/run', **QUICK)
    assert [path.name for path in Path().iterdir()] == ['thesis.tex']


def test_two_runs_cannot_share_a_folder():
    first = RunFolder('run')
    first.claim(resume=False)
    with pytest.raises(InputError, match='in use by another run'):
        train('vehicle', out='run', resume=True, **QUICK)


def test_resuming_without_a_folder_takes_the_worlds_latest_run():
    vehicle = train('vehicle', **QUICK)
    train('office-1', **QUICK)
    assert train('vehicle', resume=True, steps=700).folder == vehicle.folder


@pytest.mark.parametrize(
    ('name', 'damage', 'message'),
    [
        ('checkpoint.npz', lambda data: data[:100], 'damaged checkpoint'),
        ('checkpoint.npz', lambda data: data[:300] + b'x' * 9 + data[309:], 'damaged checkpoint'),
        ('traces.jsonl', lambda data: data[:100], 'shorter than'),
        (
            'settings.json',
            lambda data: data.replace(b'"version": 1', b'"version": 9'),
            'version 9',
        ),
        ('settings.json', lambda data: data[:50], r'settings.json:\d+: not JSON'),
    ],
)
def test_damage_is_named_and_made_no_worse(name, damage, message):
    train('vehicle', out='run', **QUICK)
    Path('run', name).write_bytes(damage(Path('run', name).read_bytes()))
    before = contents('run')
    with pytest.raises(InputError, match=message):
        load_run('run')
    with pytest.raises(InputError, match=message):
        train('vehicle', out='run', resume=True)
    assert contents('run') == before


def test_a_full_disk_is_named_and_damages_nothing():
    train('vehicle', out='run', eval_every=100, **QUICK)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r'cannot write run.traces\.jsonl'):
            train('vehicle', out='run', resume=True, steps=9000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    resumed = train('vehicle', out='run', resume=True)
    assert resumed.traces == train('vehicle', method='qrm', steps=9000, out=False).traces


def test_kills_and_hash_seeds_change_nothing():
    command = [sys.executable, '-m', 'rm_learning', 'train', 'office-1', '--out=run', '--resume']
    chance, steps = random.Random(0), 0
    for attempt in range(2):
        environment = {**os.environ, 'PYTHONHASHSEED': str(attempt)}
        arguments = [*command, '--steps=99999999', '--set=eval_every=1000']
        with subprocess.Popen(arguments, env=environment, stderr=subprocess.DEVNULL) as process:
            while (
                not Path('run/machine.json').exists() or load_run('run').summary['steps'] <= steps
            ):
                assert process.poll() is None
                time.sleep(0.3)
            time.sleep(chance.random() / 4)
            process.send_signal(signal.SIGKILL)
        steps = load_run('run').summary['steps']
    train('office-1', out='run', resume=True, steps=steps + 500)
    train('office-1', out='whole', steps=steps + 500, eval_every=1000)
    for name in ('machine.json', 'traces.jsonl', 'curve.csv'):
        assert contents('run')[name] == contents('whole')[name]
