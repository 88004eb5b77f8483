"""Run a sweep, or what is left of one."""

import os
import queue
import sys
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from rm_learning.errors import InputError
from rm_learning.experiments.run_folder import RUNS
from rm_learning.experiments.stopping import stop_requests
from rm_learning.experiments.sweeps.attachments import Attachments
from rm_learning.experiments.sweeps.folder import SweepFolder
from rm_learning.experiments.sweeps.grid import SweepJob, digest, expand
from rm_learning.experiments.sweeps.pool import Submit, local_pool
from rm_learning.experiments.sweeps.worker import Record
from rm_learning.files import PathLike, read_yaml
from rm_learning.imports import require_extra

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Sweep:
    """The outcome of a sweep. It stands for its folder as a path, so `plot` takes it.

    Attributes:
        folder: Where it is stored.
        runs: The rows of `runs.csv`.
    """

    folder: Path
    runs: list[dict[str, Any]] = field(repr=False)

    @property
    def failed(self) -> list[dict[str, Any]]:
        """The runs that failed, each with its `error`."""
        return [run for run in self.runs if run['status'] == 'failed']

    def __fspath__(self) -> str:
        return str(self.folder)


class SweepInterrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a sweep. `sweep` holds the runs that had finished."""

    def __init__(self, stopped: Sweep, signal_number: int) -> None:
        done = sum(run['status'] == 'done' for run in stopped.runs)
        super().__init__(
            f'Stopped with {done:,} of {len(stopped.runs):,} runs kept in {stopped.folder}. '
            'The same command carries on.'
        )
        self.sweep, self.signal_number = stopped, signal_number


def sweep(
    worlds: PathLike | Sequence[PathLike] | None = None,
    methods: str | Sequence[str] | None = None,
    *,
    seeds: int | Sequence[int] | None = None,
    file: PathLike | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **settings: Any,
) -> Sweep:
    """Train every combination of worlds, methods, settings and seeds that `out` still lacks.

    Args:
        worlds: Names, as `train` takes them.
        methods: Names, or `module:NAME` of your own; `jirp` by default.
        seeds: How many, counted from 0, or which; 10 by default.
        file: A YAML file with the same keys. The arguments here take precedence.
        out: The sweep folder; by default one under `./runs`, named after the settings.
        workers: Runs at a time on this machine; by default, one for each core.
        scheduler: A Dask scheduler's address, or a cluster object, to train there instead.
        progress: Whether to report on standard error; by default, only if that is a terminal.
        **settings: Any setting of `train`. A list gives a run for each of its values. `groups`
            lists mappings, each of which is a grid of its own with the rest as its defaults.

    Raises:
        InputError: Something given cannot be used. Runs that fail are in the result instead.
        KeyboardInterrupt: After saving; its `sweep` attribute is the sweep so far.
    """
    if workers is not None and (scheduler or workers < 1):
        raise InputError('give either a number of workers, at least 1, or a Dask scheduler')
    given = {'worlds': worlds, 'methods': methods, 'seeds': seeds, **settings}
    if file:
        attachments = Attachments(Path(file).expanduser().absolute().parent)
        jobs = expand(read_yaml(file), given, file, attachments)
    else:
        attachments = Attachments(Path.cwd())
        jobs = expand(given, {}, '', attachments)
    path = out or RUNS / f'sweep-{digest(sorted(job.name for job in jobs))}'
    folder = SweepFolder(Path(path).expanduser(), jobs)
    with folder.claimed(), stop_requests() as signals:
        try:
            if folder.pending():
                talks = sys.stderr.isatty() if progress is None else progress
                with _pool(workers, scheduler, attachments, folder) as submit:
                    _train_pending(folder, attachments, submit, signals, talks)
        finally:
            result = Sweep(folder.path, folder.write_tables())
    if signals:
        raise SweepInterrupted(result, signals[0])
    return result


def _pool(
    workers: int | None, scheduler: Any, attachments: Attachments, folder: SweepFolder
) -> AbstractContextManager[Submit]:
    if scheduler:
        require_extra('cluster', 'distributed', 'a sweep on Dask')
        from rm_learning.experiments.sweeps.cluster import dask_pool

        return dask_pool(scheduler, attachments)
    cores = len(os.sched_getaffinity(0)) if sys.platform == 'linux' else os.cpu_count() or 1
    return local_pool(workers or cores, folder.compile_lock)


def _train_pending(
    folder: SweepFolder, attachments: Attachments, submit: Submit, signals: list[int], talks: bool
) -> None:
    """Store each run as it ends. Long ones go first, so that no worker is left with one."""
    jobs = sorted(folder.pending(), key=lambda job: -(job.identity['steps'] or 0))
    ended: queue.SimpleQueue[tuple[SweepJob, Future[Record]]] = queue.SimpleQueue()
    for job in jobs:
        future = submit(*attachments.located(job.given))
        future.add_done_callback(lambda done, job=job: ended.put((job, done)))  # type: ignore[misc]
    console = Console(stderr=True, quiet=not talks)
    console.out(f'Runs to train into {folder.path}: {len(jobs):,}', highlight=False)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        runs = bar.add_task('runs', total=len(jobs))
        told: set[str] = set()
        while not (bar.finished or signals):
            with suppress(queue.Empty):
                job, future = ended.get(timeout=_POLL_SECONDS)
                folder.store(job, record := _record(future))
                if 'error' in record and record['error'] not in told:
                    told.add(record['error'])
                    console.out(f'{job.name} failed: {record["error"]}', highlight=False)
                bar.advance(runs)


def _record(future: Future[Record]) -> Record:
    try:
        return future.result()
    except CancelledError:
        return {'error': 'the Dask scheduler was lost, or cancelled the run'}
    except Exception as error:  # noqa: BLE001
        return {'error': f'{type(error).__name__}: {error}'}
