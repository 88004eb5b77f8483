"""A folder of runs that an operator has shown, with the names of the skills that they number."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.experiments.settings import Settings
from rm_learning.files import PathLike, parse_json, read_text, write_text
from rm_learning.labeling.run_files import load_marked
from rm_learning.machine import RewardMachine, Trace, load_traces, save_traces

_SKILLS = 'skills.json'


class Demonstrations:
    """Each run is on disk as soon as it has its verdict."""

    def __init__(self, folder: RunFolder, resume: bool, skills: Sequence[str]) -> None:
        self.path, self._folder = folder.path, folder
        self._file = folder.path / 'traces.jsonl'
        folder.claim(resume, own_file=_SKILLS)
        require_same_skills(self.path, skills)
        write_text(self.path / _SKILLS, json.dumps(list(skills), indent=2) + '\n')
        stored = self._file.exists() and self._file.stat().st_size
        self.traces: list[Trace] = load_traces(self._file) if stored else []

    def add(self, trace: Trace) -> None:
        self.traces.append(trace)
        self._write()

    def withdraw_last(self) -> None:
        self.traces.pop()
        self._write()

    def close(self) -> None:
        self._folder.release()

    def _write(self) -> None:
        save_traces(self.traces, self._file)


def shown_task(settings: Settings) -> RewardMachine | None:
    """What pays a robot with no reward of its own: the machine given, or that of the verdicts."""
    if settings.machine:
        return RewardMachine.load(settings.machine)
    if not settings.experience:
        return None
    from rm_learning.inference import infer

    traces = [replace(trace, rewards=()) for trace in load_marked(settings.experience)]
    return infer(traces, seed=settings.seed).machine


def require_same_skills(source: PathLike | None, skills: Sequence[str]) -> None:
    """Refuse a run or demonstrations whose actions are numbered otherwise than `skills`."""
    if not source:
        return
    path = Path(source).expanduser()
    folder = RunFolder(path.parent if path.name in ('traces.jsonl', 'bag') else path)
    if (file := folder.path / _SKILLS).is_file():
        stored = parse_json(read_text(file), file)
    else:
        stored = folder.read_settings()[1].action_names if folder.holds_run() else ()
    if stored and list(stored) != list(skills):
        raise InputError(
            f'{source} has the actions {", ".join(map(str, stored))}, '
            f'and the detector file {", ".join(skills)}'
        )
