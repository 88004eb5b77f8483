"""The workers of one process, which may be the sweep's own or a Dask worker."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from rm_learning.experiments.sweeps.worker import Worker

ATTEMPTS = 3

Record = dict[str, Any]


class Future(Protocol):
    """What the futures of Python and of Dask have in common."""

    def add_done_callback(self, callback: Callable[[Any], object], /) -> None: ...

    def result(self) -> Record: ...


Submit = Callable[[dict[str, Any], list[str]], Future]
"""Starts a run, given its settings and the keys of those that are absolute paths."""


class Crew:
    """Gives each calling thread a worker, and a new one if that dies."""

    def __init__(self, import_folders: list[str], compile_lock: Path) -> None:
        self._arguments = import_folders, str(compile_lock)
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False

    def train(self, given: dict[str, Any]) -> Record:
        """The record of a run."""
        status = None
        for attempt in range(ATTEMPTS):
            with self._lock:
                if self._closed:
                    break
                reuse = self._idle and not attempt  # Idle ones may have died as well.
                worker = self._idle.pop() if reuse else Worker(*self._arguments)
                self._busy.add(worker)
            record = worker.train(given)
            with self._lock:
                self._busy.remove(worker)
                if record is not None and not self._closed:
                    self._idle.append(worker)
                    return record
            status = worker.close()
        return {'error': f'its process died {ATTEMPTS} times, last with exit status {status}'}

    def close(self) -> None:
        """End every worker, busy or not."""
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            idle, self._idle = self._idle, []
        with ThreadPoolExecutor() as threads:
            threads.map(Worker.close, idle)


@contextmanager
def local_crew(workers: int, compile_lock: Path) -> Iterator[Submit]:
    """Train on this machine, `workers` runs at a time."""
    crew, threads = Crew([], compile_lock), ThreadPoolExecutor(workers)
    try:
        yield lambda given, _: threads.submit(crew.train, given)
    finally:
        crew.close()
        threads.shutdown(cancel_futures=True)
