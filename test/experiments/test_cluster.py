import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rm_learning
from rm_learning.errors import InputError
from sweep_making import has_ended, held_worker, results, wait_for, write_method, write_task

dask = pytest.importorskip('dask')
distributed = pytest.importorskip('distributed')


@pytest.fixture
def cluster(tmp_path):
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host='127.0.0.1', dashboard_address=None,
        scheduler_kwargs={'dashboard_address': '127.0.0.1:0'},
        local_directory=str(tmp_path / 'dask'), silence_logs=50,
    ) as started:  # fmt: skip
        yield started


def test_a_cluster_needs_no_shared_disk_and_survives_a_killed_worker(cluster, tmp_path):
    study, signs = tmp_path / 'study', tmp_path / 'signs'
    signs.mkdir()
    write_task(study)
    write_method(study, 'shipped')
    (study / 'sweep.yaml').write_text(
        'worlds: tasks/task.yaml\nseeds: 3\nsteps: 400\ngroups:\n'
        f'  - {{methods: "shipped:METHOD", signs: "{signs}"}}\n'
        '  - {methods: qrm, machine: machine.json}\n'
    )
    local = rm_learning.sweep(file=study / 'sweep.yaml', out='local', workers=1)
    next(signs.iterdir()).unlink()
    (signs / 'hold').touch()
    with ThreadPoolExecutor() as threads:
        remote = threads.submit(
            rm_learning.sweep, file=study / 'sweep.yaml', scheduler=cluster.scheduler_address
        )
        try:
            worker = held_worker(signs)
            shutil.rmtree(study)
            worker.parent().kill()
            wait_for(lambda: has_ended(worker))
        finally:
            (signs / 'hold').unlink()
    assert not local.failed
    assert results(remote.result()) == results(local)


def test_a_scheduler_that_is_not_there_is_named():
    with socket.socket() as closed, dask.config.set({'distributed.comm.timeouts.connect': '0.2s'}):
        closed.bind(('127.0.0.1', 0))
        address = f'tcp://127.0.0.1:{closed.getsockname()[1]}'
        with pytest.raises(InputError, match=f'cannot reach a Dask scheduler at {address}'):
            rm_learning.sweep('vehicle', 'q', seeds=1, scheduler=address, out='out')
    assert 'pending' in Path('out/runs.csv').read_text()
