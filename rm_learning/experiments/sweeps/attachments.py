"""The files that a sweep names: where they are, what they hold, and copies for other machines."""

import ast
import hashlib
import importlib.machinery
import io
import json
import os
import sys
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.experiments.environments import is_task_file
from rm_learning.files import read_yaml, reading
from rm_learning.imports import is_users_own
from rm_learning.machine.formula_syntax import is_formula

MAX_BYTES = 256 << 20

_DATA = ('machine', 'world_model', 'experience')
_CODE = ('world', 'eval_env', 'method', 'labeler', 'state', 'reward')
_TASK_KEYS = ('map_file', 'machine')


class Attachments:
    """Finds files from `base`, the folder of the sweep file, and remembers those it has found.

    Attributes:
        import_folders: The folders that hold the user's modules, other than installed ones.
    """

    def __init__(self, base: Path) -> None:
        self._base = base
        self._files: set[Path] = set()
        self._tasks: set[Path] = set()
        self._digests: dict[tuple[str, str], str] = {}
        self.import_folders: list[str] = []

    def locate(self, key: str, name: str) -> str:
        """A setting's value with its file, if it has one, as an absolute path."""
        module = name.rpartition(':')[0] if key in _CODE else ''
        if module == '__main__':
            raise InputError(f'workers cannot import {name}: name it as path/to/file.py:NAME')
        if key == 'machine' and is_formula(name, self._base):
            return name
        if key in _DATA or module.endswith('.py') or _is_task(key, name):
            return str(_within(self._base, name))
        if module and str(self._base) not in sys.path:
            sys.path.append(str(self._base))
        return name

    def located(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The settings with absolute paths, and the keys that hold those."""
        found = {key: self.locate(key, given[key]) for key in _named(given)}
        return {**given, **found}, [key for key in found if Path(found[key]).is_absolute()]

    def digests(self, given: Mapping[str, Any]) -> dict[str, str]:
        """A digest of the content of each setting's files."""
        for key in _named(given):
            if (key, given[key]) not in self._digests:
                files = list(self._files_of(key, self.locate(key, given[key])))
                self._files.update(files)
                self._digests[key, given[key]] = _digest(files) if files else ''
        found = {f'{key} content': self._digests[key, given[key]] for key in _named(given)}
        return {key: value for key, value in found.items() if value}

    def archive(self) -> bytes:
        """A zip file of every file found, each under its absolute path."""
        if sum(file.stat().st_size for file in self._files) > MAX_BYTES:
            raise InputError(f'the files to send are over the limit of {MAX_BYTES >> 20} MiB')
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, 'w', zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
            for file in sorted(self._files):
                if file in self._tasks and (task := _portable_task(file)):
                    zipped.writestr(str(file.relative_to(file.anchor)), task)
                else:
                    zipped.write(file)
        return packed.getvalue()

    def _files_of(self, key: str, name: str) -> Iterator[Path]:
        path, module = Path(name), name.rpartition(':')[0]
        if key in _DATA:
            yield from _tree(path) if path.is_absolute() else ()  # A formula has no file.
        elif _is_task(key, name):
            self._tasks.add(path)
            yield path
            for named in _task_references(read_yaml(path), path.parent).values():
                yield from _tree(_within(path.parent, named))
        elif module.endswith('.py'):
            file = Path(module)
            with reading(file):
                neighbours = self._modules(sorted(set(_imports(file))), [str(file.parent)])
            yield from dict.fromkeys([file, *neighbours])
        elif module:
            yield from self._modules([module.partition('.')[0]], sys.path)

    def _modules(self, names: list[str], folders: list[str]) -> Iterator[Path]:
        """The sources of modules that are not installed, and of the neighbours they import."""
        for name in names:
            spec = importlib.machinery.PathFinder.find_spec(name, folders)
            places = spec and (spec.submodule_search_locations or [spec.origin or ''])
            found = _within(Path.cwd(), next(iter(places))) if places else None
            if found is None or not is_users_own(name, found):
                continue
            folders = [str(found.parent)]
            self.import_folders += [f for f in folders if f not in self.import_folders]
            for source in _tree(found, '*.py'):
                yield source
                names += sorted(set(_imports(source)).difference(names))


def _named(given: Mapping[str, Any]) -> list[str]:
    return [key for key in (*_CODE, *_DATA) if given.get(key)]


def _is_task(key: str, name: str) -> bool:
    return key in ('world', 'eval_env') and is_task_file(name)


def _within(folder: Path, name: str) -> Path:
    """An absolute path that keeps its links, since files are found beside the link."""
    return Path(os.path.normpath(folder / Path(name).expanduser()))


def _tree(path: Path, pattern: str = '[!.]*') -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob(pattern))) if path.is_dir() else [path]


def _task_references(task: Mapping[str, Any], folder: Path) -> dict[str, str]:
    named = {key: task[key] for key in _TASK_KEYS if task.get(key)}
    return {k: v for k, v in named.items() if k != 'machine' or not is_formula(v, folder)}


def _portable_task(file: Path) -> str | None:
    """The task with relative paths, if it has others."""
    task = read_yaml(file)
    named = _task_references(task, file.parent)
    relative = {k: os.path.relpath(_within(file.parent, v), file.parent) for k, v in named.items()}
    return None if relative == named else json.dumps({**task, **relative}, ensure_ascii=False)


def _imports(source: Path) -> Iterator[str]:
    try:
        tree = ast.parse(source.read_bytes())
    except SyntaxError:  # Nothing imports it, then.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition('.')[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition('.')[0]


def _digest(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with reading(file), file.open('rb') as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:12]
