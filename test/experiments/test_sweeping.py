import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rm_learning
from rm_learning.errors import InputError
from sweep_making import has_ended, held_worker, results, wait_for, write_method

SMALL = {'worlds': 'vehicle', 'steps': 600, 'eval_every': 200, 'workers': 1}


def test_a_sweep_gives_what_train_gives_with_any_number_of_workers():
    grid = SMALL | {'methods': ['qrm', 'q'], 'alpha': [0.3, 1], 'seeds': 2}
    one = rm_learning.sweep(**grid, out='one')
    assert results(rm_learning.sweep(**grid | {'workers': 2}, out='two')) == results(one)
    run = rm_learning.train(
        'vehicle', method='qrm', alpha=1, seed=1, steps=600, eval_every=200, out=False
    )
    lines = results(one)[1].decode().splitlines()
    assert [line for line in lines if line.startswith('vehicle,qrm,alpha=1.0,1,')] == [
        ','.join(map(str, ('vehicle,qrm,alpha=1.0,1', *point))) for point in run.curve
    ]
    assert rm_learning.RewardMachine.load(f'one/machines/{one.runs[3]["run"]}.json') == run.machine


def test_a_folder_takes_more_runs_but_never_other_settings(cli):
    command = ['sweep', '--world', 'vehicle', '--steps', 50, '--workers', 1, '--out', 'out']
    assert cli(*command, '--method', 'q', '--seeds', 2).returncode == 0
    first = {file: file.stat().st_mtime_ns for file in Path('out/records').iterdir()}
    command += ['--method', 'q,qas', '--seeds', '0-2']
    wider = cli(*command, '--json')
    assert 'Runs to train into out: 4' in wider.stderr
    assert [row['runs'] for row in json.loads(wider.stdout)['summary']] == [3, 3]
    assert first == {file: file.stat().st_mtime_ns for file in first}
    before = results('out')
    for change, message in [
        (['--steps', 60], 'it has steps 50 where this one has 60'),
        (['--set', 'gamma=0.5'], 'it has gamma 0.9 where this one has 0.5'),
        (['--seeds', '0,1'], 'it has seed 2 where'),
    ]:
        assert message in cli(*command, *change).stderr
    assert 'Runs to train' not in cli(*command).stderr
    assert results('out') == before
    next(iter(first)).write_text('{"cut')
    assert 'delete that file to repeat its run' in cli(*command).stderr


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['vehicle'], 'write --world vehicle'),
        (['--world', 'vehicle', '--seeds', 'many'], '--seeds takes a count'),
        (['--world', 'vehicle', '--set', 'out=x'], 'out is not one'),
        (['--world', 'vehicle', '--workers', 0], 'at least 1'),
        (['--world', 'vehicle', '--out', '.'], 'is not empty and holds no sweep'),
    ],
)
def test_bad_arguments_get_a_message(cli, arguments, message):
    Path('thesis.tex').touch()
    done = cli('sweep', *arguments)
    assert (done.returncode, done.stdout) == (1, '')
    assert message in done.stderr


def test_failed_runs_are_reported_and_the_others_finish(cli, tmp_path):
    write_method(tmp_path / 'study', 'failing')
    Path('study/sweep.yaml').write_text(
        'worlds: vehicle\nmethods: failing:METHOD\nfault: [raises, dies]\nseeds: 3\nsteps: 20'
    )
    done = cli('sweep', 'study/sweep.yaml', '--workers', 1, '--json')
    assert done.returncode == 1
    assert '2 of 6 runs failed' in done.stderr
    document = json.loads(done.stdout)
    assert [run['error'] for run in document['failed']] == [
        'RuntimeError: =1+1',
        'its process died 3 times, last with exit status 7',
    ]
    assert [(row['runs'], row['failed']) for row in document['summary']] == [(2, 1), (2, 1)]
    failure = Path(document['folder'], 'failures', document['failed'][0]['run'] + '.txt')
    assert 'failing.py", line' in failure.read_text()
    Path('study/failing.py').write_text('# Edited.\n' + Path('study/failing.py').read_text())
    with pytest.raises(InputError, match='the files of failing:METHOD have changed'):
        rm_learning.sweep(file='study/sweep.yaml', out=document['folder'])


def test_neither_a_killed_worker_nor_a_killed_sweep_changes_the_results(tmp_path):
    signs = tmp_path / 'signs'
    signs.mkdir()
    method = write_method(tmp_path, 'killed')
    grid = SMALL | {'methods': method, 'signs': signs, 'seeds': 3}
    Path('sweep.yaml').write_text(json.dumps(grid, default=str).replace('"workers": 1, ', ''))
    command = [sys.executable, '-m', 'rm_learning', 'sweep', 'sweep.yaml', '--workers', '1']
    (signs / 'hold').touch()
    for number, status in (signal.SIGKILL, -9), (signal.SIGINT, 130):
        with subprocess.Popen(
            [*command, '--out', 'out'], stderr=subprocess.PIPE, text=True
        ) as run:
            try:
                worker = held_worker(signs)
                wait_for(lambda: list(Path('out/records').glob('[!.]*')))
                with pytest.raises(InputError, match='in use by another sweep'):
                    rm_learning.sweep(**grid, out='out')
            finally:
                run.send_signal(number)
            assert run.wait() == status
            wait_for(lambda worker=worker: has_ended(worker))
            assert ('Stopped with 1 of 3 runs kept' in run.stderr.read()) == (status == 130)
        (signs / f'{worker.pid}.pid').unlink()
    assert [run['status'] for run in results('out')[0]] == ['done', 'pending', 'pending']
    with ThreadPoolExecutor() as threads:
        resumed = threads.submit(rm_learning.sweep, **grid, out='out')
        held_worker(signs).kill()
        (signs / 'hold').unlink()
    assert results(resumed.result()) == results(rm_learning.sweep(**grid, out='unbroken'))


def test_workers_compile_a_kernel_once_between_them(tmp_path):
    Path('compiling.py').write_text(
        'import os, pathlib, time\n'
        'from rm_learning.compiled import kernel\n'
        'double = kernel(lambda x: 2 * x)\n'
        'def reward(x):\n'
        '    pathlib.Path(f"{os.getpid()}.ready").touch()\n'
        '    while len(list(pathlib.Path().glob("*.ready"))) < 2:\n'
        '        time.sleep(0.001)\n'
        '    x = double(x)\n'
        '    misses = len(double.stats.cache_misses)\n'
        '    pathlib.Path(f"{os.getpid()}.misses").write_text(str(misses))\n'
        '    return x\n'
    )
    done = rm_learning.sweep(
        'vehicle', 'q', reward='compiling:reward', steps=1, seeds=2, workers=2
    )
    assert not done.failed
    assert sorted(file.read_text() for file in tmp_path.glob('*.misses')) == ['0', '1']
    assert os.fspath(done).startswith('runs/sweep-')
