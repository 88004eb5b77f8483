"""A sweep on disk. Each finished run is one file, written whole, so a kill loses no result."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rm_learning.errors import InputError
from rm_learning.experiments.evaluation import Point
from rm_learning.experiments.plots.tables import CURVES, NAMES, RUNS, write_table
from rm_learning.experiments.sweeps.grid import SweepJob
from rm_learning.experiments.sweeps.worker import Record
from rm_learning.files import parse_json, read_text, write_text, writing
from rm_learning.schema import require_format

FORMAT = 'rm_learning.sweep_run'
VERSION = 1

_RUN_COLUMNS = (
    *NAMES, 'status', 'steps', 'episodes', 'steps_to_optimal', 'value', 'success', 'states',
    'machine_is_right', 'hypotheses', 'seconds', 'inference_seconds', 'run', 'error',
    'steps_to_success',
)  # fmt: skip


class SweepFolder:
    """Holds the finished runs of `jobs`, and no others. Use it within `claimed`."""

    def __init__(self, path: Path, jobs: Sequence[SweepJob]) -> None:
        self.path, self._jobs = path, jobs
        self.compile_lock = path.absolute() / '.compile.lock'
        self._records = path / 'records'
        self._summaries: dict[str, Mapping[str, Any]] = {}
        self._errors: dict[str, str] = {}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Take the folder for this process, and read what it holds."""
        lock = FileLock(self.path / '.lock')
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            if not self._records.is_dir() and any(self.path.glob('[!.]*')):
                raise InputError(f'{self.path} is not empty and holds no sweep: name a new folder')
            self._records.mkdir(exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout as error:
                raise InputError(f'{self.path} is in use by another sweep') from error
        try:
            self._read_records()
            for leftover in list(self.path.rglob('.partial-*')):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def _read_records(self) -> None:
        names = {job.name for job in self._jobs}
        for file in sorted(self._records.glob('[!.]*.json')):
            record = self._read(file)
            if file.stem not in names:
                raise InputError(
                    f'{self.path} holds a run of another sweep: {self._difference(record)}. '
                    'A sweep may only add to its folder: give the same settings, or name a new one'
                )
            self._summaries[file.stem] = record['summary']

    def _read(self, file: Path) -> Record:
        try:
            return require_format(parse_json(read_text(file), file), FORMAT, VERSION, file)
        except InputError as error:
            raise InputError(f'{error}; delete that file to repeat its run') from error

    def _difference(self, record: Record) -> str:
        """How a stored run differs from the nearest run of this sweep."""
        stored = record['settings']

        def differing(job: SweepJob) -> list[str]:
            return [k for k in stored | job.identity if stored.get(k) != job.identity.get(k)]

        nearest = min(
            self._jobs, key=lambda job: sum(1 + 99 * (key in NAMES) for key in differing(job))
        )
        key = next(iter(differing(nearest)), None)
        if key is None:
            return 'one of its records has been renamed or copied'
        if key.endswith(' content'):
            return f'the files of {stored.get(key.split()[0])} have changed since'
        return f'it has {key} {stored.get(key)!r} where this one has {nearest.identity.get(key)!r}'

    def pending(self) -> list[SweepJob]:
        return [job for job in self._jobs if job.name not in self._summaries]

    def store(self, job: SweepJob, record: Record) -> None:
        """Keep a finished run, or the reason why it failed."""
        failure = self.path / 'failures' / f'{job.name}.txt'
        if 'error' in record:
            self._errors[job.name] = record['error']
            write_text(failure, record.get('traceback') or record['error'] + '\n')
            return
        write_text(self.path / 'machines' / f'{job.name}.json', record['machine'])
        failure.unlink(missing_ok=True)
        document = {'format': FORMAT, 'version': VERSION, 'settings': job.identity}
        document |= {'summary': record['summary'], 'curve': record['curve']}
        write_text(self._records / f'{job.name}.json', json.dumps(document) + '\n')
        self._summaries[job.name] = record['summary']

    def write_tables(self) -> list[dict[str, Any]]:
        """Write `runs.csv` and `curves.csv`, in the sweep's order; return the first one's rows."""
        rows = [self._row(job) for job in self._jobs]
        write_table(self.path / RUNS, _RUN_COLUMNS, (row.values() for row in rows))
        points = (
            (*job.columns.values(), *point)
            for job in self._jobs
            if job.name in self._summaries
            for point in self._read(self._records / f'{job.name}.json')['curve']
        )
        write_table(self.path / CURVES, (*NAMES, *Point._fields), points)
        return rows

    def _row(self, job: SweepJob) -> dict[str, Any]:
        summary, error = self._summaries.get(job.name, {}), self._errors.get(job.name)
        status = 'done' if summary else 'pending' if error is None else 'failed'
        found = {**job.columns, **summary, 'status': status, 'run': job.name, 'error': error}
        return {column: found.get(column) for column in _RUN_COLUMNS}
