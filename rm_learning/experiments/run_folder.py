"""A run on disk.

Finished episodes are appended to `traces.jsonl`. The checkpoint is then replaced, and says how
many bytes of that file it accounts for, so a kill at any moment leaves a run that can resume.
"""

import contextlib
import csv
import io
import json
import os
import platform
import re
import time
import warnings
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rm_learning.errors import InputError
from rm_learning.experiments.checkpoint import read_checkpoint, write_checkpoint
from rm_learning.experiments.evaluation import Point
from rm_learning.experiments.settings import Settings
from rm_learning.experiments.snapshot import Log, Snapshot
from rm_learning.files import PathLike, parse_json, read_text, reading, write_text, writing
from rm_learning.machine import RewardMachine
from rm_learning.machine.formats import json_format
from rm_learning.machine.trace_files import format_trace, parse_traces
from rm_learning.policies.contract import Hypothesis
from rm_learning.policies.history import History
from rm_learning.robot.protocol import Interface
from rm_learning.schema import require_format, validate
from rm_learning.version import __version__

FORMAT = 'rm_learning.run'
VERSION = 1
RUNS = Path('runs')

_PACKAGES = ('numpy', 'numba', 'gymnasium', 'python-sat')


class RunFolder:
    """Reads a run folder; after `claim`, also writes it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self._settings = self.path / 'settings.json'
        self._checkpoint = self.path / 'checkpoint.npz'
        self._traces = self.path / 'traces.jsonl'
        self._lock = FileLock(self.path / '.lock', thread_local=False)
        self._episodes = self._trace_bytes = 0
        self._machine: RewardMachine | None = None

    @classmethod
    def new(cls, settings: Settings) -> 'RunFolder':
        """A folder under `./runs` that nothing has used."""
        words = (
            Path(settings.world or 'env').stem,
            settings.method,
            time.strftime('%Y%m%d-%H%M%S'),
        )
        name = re.sub(r'[^\w.]+', '-', '-'.join(words))
        with writing(RUNS):
            RUNS.mkdir(exist_ok=True)
            for number in count(1):
                path = RUNS / (name if number == 1 else f'{name}-{number}')
                with contextlib.suppress(FileExistsError):
                    path.mkdir()
                    break
        return cls(path)

    @classmethod
    def latest(cls, world: str | None) -> 'RunFolder':
        """The run of `world` under `./runs` that was written last."""
        for path in sorted(RUNS.glob('*/settings.json'), key=lambda p: -p.parent.stat().st_mtime):
            folder = cls(path.parent)
            if world in (None, folder.read_settings()[0].world):
                return folder
        raise InputError(f'no run of {world} under ./{RUNS} to resume: name its folder as `out`')

    def holds_run(self) -> bool:
        return self._settings.is_file()

    def claim(self, resume: bool) -> None:
        """Take the folder for this process. It must be unused, unless its run is to be resumed."""
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            self._refuse_if_used(resume)
            try:
                self._lock.acquire(timeout=0)
            except Timeout as error:
                raise InputError(f'{self.path} is in use by another run') from error
            self._refuse_if_used(resume)
            for leftover in self.path.glob('.partial-*'):
                leftover.unlink()

    def _refuse_if_used(self, resume: bool) -> None:
        if self.holds_run():
            if not resume:
                raise InputError(
                    f'{self.path} already holds a run: resume it, or name a new folder'
                )
        elif any(not entry.name.startswith('.') for entry in self.path.iterdir()):
            raise InputError(f'{self.path} is not empty and holds no run: name a new folder')

    def release(self) -> None:
        self._lock.release()

    def write_settings(self, settings: Settings, interface: Interface) -> None:
        versions = {name: metadata.version(name) for name in _PACKAGES}
        versions |= {'rm_learning': __version__, 'python': platform.python_version()}
        self._write_json(
            self._settings,
            {
                'settings': settings.model_dump(),
                'interface': interface.model_dump(),
                'versions': versions,
            },
        )

    def read_settings(self) -> tuple[Settings, Interface]:
        if not self.holds_run():
            raise InputError(f'{self.path} is not a run folder: it has no {self._settings.name}')
        document = _versioned(
            parse_json(read_text(self._settings), self._settings), self._settings
        )
        return (
            validate(Settings, document.get('settings'), self._settings),
            validate(Interface, document.get('interface'), self._settings),
        )

    def write_snapshot(self, snapshot: Snapshot) -> None:
        """Store the run as it stands."""
        history = snapshot.history
        size = self._append(''.join(map(format_trace, history.episodes[self._episodes :])))
        saved = {
            'format': FORMAT,
            'version': VERSION,
            'steps': history.steps,
            'trace_bytes': size,
            'episode': format_trace(history.current()) if history.observations else '',
            'machine': json_format.to_document(snapshot.hypothesis.machine),
            'details': dict(snapshot.hypothesis.details),
            'diagnoses': snapshot.hypothesis.diagnoses,
            'log': snapshot.log.model_dump(),
            'actor': snapshot.actor,
        }
        write_checkpoint(self._checkpoint, saved)
        self._episodes, self._trace_bytes = len(history.episodes), size
        if snapshot.hypothesis.machine != self._machine:
            self._machine = snapshot.hypothesis.machine
            self._machine.save(self.path / 'machine.json')
        self._write_curve(snapshot.log.curve)
        folder = os.open(self.path, os.O_RDONLY)  # New names must outlast a loss of power too.
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def read_snapshot(self) -> Snapshot | None:
        """The run at its last checkpoint, or None if it was stopped before its first."""
        if not (self.path / 'machine.json').exists() and not self._checkpoint.exists():
            return None
        saved = _versioned(read_checkpoint(self._checkpoint), self._checkpoint)
        with reading(self._traces), self._traces.open('rb') as stream:
            stored = stream.read(saved['trace_bytes'])
            if len(stored) < saved['trace_bytes']:
                raise InputError(f'{self._traces}: shorter than when the checkpoint was written')
            lines = io.TextIOWrapper(io.BytesIO(stored), 'utf-8')
            history = History(parse_traces(lines, self._traces), saved['steps'])
        for unfinished in parse_traces([saved['episode']], self._checkpoint):
            history.reopen(unfinished)
        self._episodes, self._trace_bytes = len(history.episodes), len(stored)
        machine = RewardMachine.from_document(saved['machine'], self._checkpoint)
        log = validate(Log, saved['log'], self._checkpoint)
        said = saved['details'].pop('diagnoses', saved.get('diagnoses', ()))
        hypothesis = Hypothesis(machine, saved['details'], tuple(said))
        return Snapshot(history, hypothesis, log, saved['actor'])

    def write_results(self, history: History, summary: dict[str, Any]) -> None:
        """After a last `write_snapshot`: add the unfinished episode, summary and picture."""
        self._append(format_trace(history.current()) if history.labels else '')
        self._write_json(self.path / 'summary.json', summary)
        try:
            (self._machine or RewardMachine()).save(self.path / 'machine.svg')
        except InputError as error:  # The run is whole without its picture.
            warnings.warn(str(error), stacklevel=2)

    def _append(self, text: str) -> int:
        """Write after the episodes that the checkpoint accounts for; return the file's size."""
        with writing(self._traces):
            try:
                with self._traces.open('ab') as stream:
                    stream.truncate(self._trace_bytes)
                    written = stream.write(text.encode())
                    stream.flush()
                    os.fsync(stream.fileno())
            except OSError:
                os.truncate(self._traces, self._trace_bytes)
                raise
        return self._trace_bytes + written

    def _write_curve(self, curve: list[Point]) -> None:
        table = io.StringIO()
        csv.writer(table, lineterminator='\n').writerows([Point._fields, *curve])
        write_text(self.path / 'curve.csv', table.getvalue())

    def _write_json(self, path: Path, fields: dict[str, Any]) -> None:
        write_text(
            path, json.dumps({'format': FORMAT, 'version': VERSION, **fields}, indent=2) + '\n'
        )


def _versioned(document: Any, path: Path) -> dict[str, Any]:
    return require_format(document, FORMAT, VERSION, path)
