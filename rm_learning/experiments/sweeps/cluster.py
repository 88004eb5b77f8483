"""Train on a Dask cluster. Its workers need rm_learning installed, and no shared disk."""

import contextlib
import io
import multiprocessing
import sys
import threading
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import distributed

from rm_learning.errors import InputError
from rm_learning.experiments.sweeps.attachments import Attachments
from rm_learning.experiments.sweeps.pool import Pool, Submit
from rm_learning.experiments.sweeps.worker import Record
from rm_learning.version import __version__


class _Parcel(NamedTuple):
    """What a Dask worker needs once for a sweep."""

    sweep: str
    version: str
    archive: bytes
    import_folders: list[str]


_pools: dict[str, tuple[Pool, TemporaryDirectory[str]]] = {}
_pools_lock = threading.Lock()


@contextlib.contextmanager
def dask_pool(scheduler: Any, attachments: Attachments) -> Iterator[Submit]:
    """Train wherever `scheduler`, an address or a cluster object, has a free thread."""
    sweep = uuid.uuid4().hex
    contents = sweep, __version__, attachments.archive(), attachments.import_folders
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f'cannot reach a Dask scheduler at {scheduler}: {error}') from error
    with client:
        if not client.nthreads():
            print('Waiting for a Dask worker to join.', file=sys.stderr)
        # As a task, and not scattered, it is sent again if the workers that hold it die.
        parcel = client.submit(_Parcel, *contents)
        submit: Any = client.submit  # Dask's futures act as Python's, but are another class.
        try:
            yield lambda given, paths: submit(_train, parcel, given, paths, pure=False)
        finally:
            if client.status == 'running':
                client.cancel(parcel)  # And with it, the runs that have not finished.
                client.run(_dismiss, sweep, on_error='ignore')


def _train(parcel: _Parcel, given: dict[str, Any], paths: list[str]) -> Record:
    if parcel.version != __version__:
        return {'error': f'a worker has rm_learning {__version__}: install '
                f'{parcel.version} there'}  # fmt: skip
    with _pools_lock:
        if parcel.sweep not in _pools:
            _pools[parcel.sweep] = _unpack(parcel)
        pool, copies = _pools[parcel.sweep]
    return pool.train(given | {key: copies.name + given[key] for key in paths})


def _unpack(parcel: _Parcel) -> tuple[Pool, TemporaryDirectory[str]]:
    multiprocessing.current_process().daemon = False  # Dask's daemons may start no process.
    scratch = Path(distributed.get_worker().local_directory)
    copies = TemporaryDirectory(dir=scratch)
    with zipfile.ZipFile(io.BytesIO(parcel.archive)) as archive:
        archive.extractall(copies.name)
    folders = [copies.name + folder for folder in parcel.import_folders]
    return Pool(folders, scratch.parent / 'rm_learning-compile.lock'), copies


def _dismiss(sweep: str) -> None:
    with _pools_lock:
        if sweep in _pools:
            pool, copies = _pools.pop(sweep)
            pool.close()
            copies.cleanup()
