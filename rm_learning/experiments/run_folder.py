"""A run on disk.

The record is its traces, machine and policy, and `progress.json`. The checkpoint is a cache. Steps
are stored first, and each other file is replaced whole, so a run can resume after any kill.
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
from collections.abc import Callable
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from rm_learning.errors import InputError
from rm_learning.experiments import migration
from rm_learning.experiments.checkpoint import read_checkpoint, write_checkpoint
from rm_learning.experiments.episode_files import EpisodeFiles
from rm_learning.experiments.evaluation import Point
from rm_learning.experiments.settings import Settings
from rm_learning.experiments.snapshot import Cache, Log, Place, Snapshot
from rm_learning.files import PathLike, parse_json, read_text, write_text, writing
from rm_learning.machine import RewardMachine
from rm_learning.machine.formats import json_format
from rm_learning.policies.contract import Hypothesis, Policy, Saved
from rm_learning.policies.history import History
from rm_learning.policies.stored import load_policy
from rm_learning.robot.protocol import Interface
from rm_learning.schema import require_format, validate
from rm_learning.version import __version__

FORMAT = 'rm_learning.run'
VERSION = 1
POLICY_FORMAT, CHECKPOINT_VERSION = 'rm_learning.policy', 2
RUNS = Path('runs')

_PACKAGES = ('numpy', 'numba', 'gymnasium', 'python-sat')


class _Progress(BaseModel):
    """What `progress.json` holds, and the checkpoint too."""

    place: Place = Place()
    log: Log = Log()
    diagnoses: tuple[str, ...] = ()
    error_rates: dict[str, tuple[float, float]] = {}
    obstacle: str = ''

    def hypothesis(self, machine: RewardMachine, details: Saved) -> Hypothesis:
        return Hypothesis(machine, details, self.diagnoses, self.error_rates, self.obstacle)


class RunFolder:
    """Reads a run folder; after `claim`, also writes it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self._settings = self.path / 'settings.json'
        self._checkpoint = self.path / 'checkpoint.npz'
        self._progress, self._policy = self.path / 'progress.json', self.path / 'policy.npz'
        self.episodes = EpisodeFiles(self.path)
        self._lock = FileLock(self.path / '.lock', thread_local=False)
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

    def claim(self, resume: bool, own_file: str = 'settings.json') -> None:
        """Take the folder for this process. It must be unused, unless its run is to be resumed.

        `own_file` is what marks the folder as holding one.
        """
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            self._refuse_if_used(resume, own_file)
            try:
                self._lock.acquire(timeout=0)
            except Timeout as error:
                raise InputError(f'{self.path} is in use by another run') from error
            self._refuse_if_used(resume, own_file)
            for leftover in self.path.glob('.partial-*'):
                leftover.unlink()

    def _refuse_if_used(self, resume: bool, own_file: str) -> None:
        if (self.path / own_file).is_file():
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

    def write_learner(self, cache: Cache, policy: Saved | None) -> int:
        """After `episodes.write`: store all else, and say how many bytes that took."""
        hypothesis = cache.hypothesis
        progress = _Progress(
            place=cache.place,
            log=cache.log,
            diagnoses=hypothesis.diagnoses,
            error_rates=dict(hypothesis.error_rates),
            obstacle=hypothesis.obstacle,
        ).model_dump()
        saved = {
            'format': FORMAT,
            'version': CHECKPOINT_VERSION,
            **progress,
            'layout': cache.layout,
            'machine': json_format.to_document(hypothesis.machine),
            'details': dict(hypothesis.details),
            'actor': cache.actor,
        }
        if policy:
            write_checkpoint(self._policy, {'format': POLICY_FORMAT, 'version': 1, **policy})
        if hypothesis.machine != self._machine:
            self._machine = hypothesis.machine
            self._machine.save(self.path / 'machine.json')
        self._write_json(self._progress, progress, indent=None)
        write_checkpoint(self._checkpoint, saved)
        self._write_curve(cache.log.curve)
        folder = os.open(self.path, os.O_RDONLY)  # New names must outlast a loss of power too.
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return self._checkpoint.stat().st_size

    def read_snapshot(self, first: Callable[[], Snapshot] | None = None) -> Snapshot | None:
        """The run with every step that is stored, or None if it has not begun.

        Give `first`, the run before its first step, to resume: it stands in for missing files.
        """
        saved = self._read_checkpoint() if first or not self._is_whole() else None
        progress = validate(_Progress, saved or {}, self._checkpoint)
        cache = self._cache_of(saved, progress) if saved else None
        if noted := self._progress.exists():
            document = parse_json(read_text(self._progress, 1 << 30), self._progress)
            progress = validate(_Progress, _versioned(document, self._progress), self._progress)
        place, log = progress.place, progress.log
        if first and place.episodes and not (traces := self.path / 'traces.jsonl').exists():
            raise InputError(
                f'{traces} is missing, so resuming would unlearn the policy: put it back, unpacked'
            )
        history = self.episodes.read(place.episodes, place.under_way, (saved or {}).get('episode'))
        kept, machine_file = Place.of(history).kept, self.path / 'machine.json'
        if first and not (noted or cache):
            log = first().log
            place = Place(kept=Place.of(first().history).kept)
        if machine_file.exists():
            machine = RewardMachine.load(machine_file)
        elif cache:
            machine = cache.hypothesis.machine
        elif first and kept > place.kept - place.steps:
            machine = first().hypothesis.machine
        else:
            return None
        history.steps = max(0, place.steps + kept - place.kept)
        log.recorded_episodes = min(log.recorded_episodes, len(history.episodes))
        return Snapshot(history, progress.hypothesis(machine, {}), log, cache)

    def _is_whole(self) -> bool:
        return all(map(Path.exists, [self._progress, self._policy, self.path / 'machine.json']))

    def _read_checkpoint(self) -> Saved | None:
        if not self._checkpoint.exists():
            return None
        try:
            saved = read_checkpoint(self._checkpoint)
        except InputError as error:
            warnings.warn(f'{error}; the learner is rebuilt from the traces', stacklevel=2)
            return None
        if saved.get('version') == 1:
            return migration.upgraded(saved, self.read_settings()[0], self.path)
        return require_format(saved, FORMAT, CHECKPOINT_VERSION, self._checkpoint)

    def _cache_of(self, saved: Saved, progress: _Progress) -> Cache:
        machine = RewardMachine.from_document(saved.get('machine'), self._checkpoint)
        hypothesis = progress.hypothesis(machine, saved.get('details', {}))
        actor, log = saved.get('actor', {}), progress.log.model_copy(deep=True)
        return Cache(saved.get('layout'), progress.place, hypothesis, actor, log)

    def read_policy(self, cache: Cache | None) -> Policy | None:
        """The policy, if it can be had without its learner."""
        if self._policy.exists():
            saved = require_format(read_checkpoint(self._policy), POLICY_FORMAT, 1, self._policy)
            return load_policy(saved, self._policy)
        if cache and cache.layout == migration.LAYOUT:
            return migration.policy_of(cache, self.read_settings()[0], self._checkpoint)
        return None

    def write_results(self, history: History, summary: dict[str, Any]) -> None:
        """After a last `write_learner`: add the unfinished episode, summary and picture."""
        self.episodes.finish(history)
        self._write_json(self.path / 'summary.json', summary)
        try:
            (self._machine or RewardMachine()).save(self.path / 'machine.svg')
        except InputError as error:  # The run is whole without its picture.
            warnings.warn(str(error), stacklevel=2)

    def _write_curve(self, curve: list[Point]) -> None:
        table = io.StringIO()
        csv.writer(table, lineterminator='\n').writerows([Point._fields, *curve])
        write_text(self.path / 'curve.csv', table.getvalue())

    def _write_json(self, path: Path, fields: dict[str, Any], indent: int | None = 2) -> None:
        write_text(
            path,
            json.dumps({'format': FORMAT, 'version': VERSION, **fields}, indent=indent) + '\n',
        )


def _versioned(document: Any, path: Path) -> dict[str, Any]:
    return require_format(document, FORMAT, VERSION, path)
