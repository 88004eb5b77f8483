"""Worker processes, for local and Dask sweeps alike: a run that crashes takes no other down."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import loky

from rm_learning.experiments.sweeps import worker
from rm_learning.experiments.sweeps.worker import Record

ATTEMPTS = 3

_IDLE_SECONDS = 120  # A Dask worker is not told when the sweep's process is killed.
_ONE_THREAD = {
    f'{name}_NUM_THREADS': '1' for name in ('OMP', 'MKL', 'OPENBLAS', 'NUMBA', 'NUMEXPR')
}

Submit = Callable[[dict[str, Any], list[str]], Future[Record]]
"""Starts a run, given its settings and the keys of those that are absolute paths."""


class Pool:
    """An executor of one process for each calling thread, since a death breaks a whole one."""

    def __init__(self, import_folders: list[str], compile_lock: Path) -> None:
        self._new_executor = partial(
            loky.ProcessPoolExecutor, 1, timeout=_IDLE_SECONDS, env=_ONE_THREAD,
            initializer=worker.prepare, initargs=(os.getpid(), import_folders, str(compile_lock)),
        )  # fmt: skip
        self._latest: dict[int, tuple[loky.ProcessPoolExecutor, Future[Record]]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def train(self, given: dict[str, Any]) -> Record:
        """The record of a run, which starts again in a new process if its own dies."""
        thread, status = threading.get_ident(), 'unknown'
        for _ in range(ATTEMPTS):
            try:
                with self._lock:
                    if self._closed:
                        break
                    known = self._latest.get(thread)
                    executor = known[0] if known else self._new_executor()
                    future: Future[Record] = executor.submit(worker.train, given)
                    self._latest[thread] = executor, future
                return future.result()
            except loky.BrokenProcessPool as error:
                with self._lock:
                    self._latest.pop(thread, None)
                status = ''.join(re.findall(r'\((-?\d+)\)}', str(error))) or status
        return {'error': f'its process died {ATTEMPTS} times, last with exit status {status}'}

    def close(self) -> None:
        """End every process. The busy ones are killed."""
        with self._lock, ThreadPoolExecutor() as threads:
            self._closed = True
            for executor, future in self._latest.values():
                threads.submit(executor.shutdown, kill_workers=not future.done())


@contextmanager
def local_pool(workers: int, compile_lock: Path) -> Iterator[Submit]:
    """Train on this machine, `workers` runs at a time."""
    pool, threads = Pool([], compile_lock), ThreadPoolExecutor(workers)
    try:
        yield lambda given, _: threads.submit(pool.train, given)
    finally:
        pool.close()
        threads.shutdown(cancel_futures=True)
