"""Find the user's functions by name, and explain missing extras."""

import hashlib
import importlib
import importlib.util
import inspect
import pkgutil
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from rm_learning.errors import InputError, suggest

_INSTALLED = (sysconfig.get_path('stdlib'), site.getusersitepackages(), *site.getsitepackages())
_OURS = ('rm_learning', 'rm_sim', '__main__')

_named_modules: set[str] = set()
_files: dict[Path, tuple[bytes, ModuleType]] = {}
_set_aside: dict[Path, dict[str, ModuleType]] = {}


def import_object(reference: str) -> Any:
    """The object named `module:name` or `path/to/file.py:name`.

    Modules in the current folder are found too, after installed ones. A path loads that very
    file, whatever else has its name, and loads it again once it has been edited.
    """
    where, _, name = reference.rpartition(':')
    if not where or not name.isidentifier():
        raise InputError(f'{reference!r} is not of the form module:name or file.py:name')
    file = Path(where).expanduser().resolve() if where.endswith('.py') else None
    if file and not file.is_file():
        raise InputError(f'cannot load {reference}: no such file')
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = _load_file(file) if file else importlib.import_module(where)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f'cannot load {reference}: {type(error).__name__}: {error}') from error
    _named_modules.add(module.__name__)
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith('_')]
        home = '' if file else f' ({getattr(module, "__file__", None) or "not a file"})'
        raise InputError(f'{where}{home} has no {name!r}; {suggest(name, public)}')
    return getattr(module, name)


def require_arguments(function: Callable[..., Any], count: int, wanted: str) -> None:
    """Refuse a function that cannot be called with `count` arguments, as `wanted` says."""
    try:
        with suppress(ValueError):  # Compiled functions may have no signature.
            inspect.signature(function).bind(*[None] * count)
    except TypeError as error:
        raise InputError(f'{wanted}; this one does not: {error}') from error


def is_users_own(name: str, path: Path) -> bool:
    """Whether the module `name`, found at `path`, is neither installed nor part of rm_learning."""
    return name not in _OURS and not any(map(path.is_relative_to, _INSTALLED))


def _load_file(file: Path) -> ModuleType:
    source = file.read_bytes()
    if file in _files and _files[file][0] == source:
        return _files[file][1]
    importlib.invalidate_caches()
    name = file.stem
    if '.' in name or _home(name) != file:
        name = f'{name.replace(".", "_")}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}'
    module = sys.modules.get(name)
    if module is None or file in _files:
        loader = _FreshLoader(name, str(file))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            with _own_neighbours(file.parent):
                loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    _files[file] = source, module
    return module


class _FreshLoader(SourceFileLoader):
    """Does without cached bytecode, which misses an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _home(name: str) -> Path | None:
    """The file that `import name` gives now."""
    if name in sys.modules:
        origin = getattr(sys.modules[name], '__file__', None)
    else:
        spec = importlib.util.find_spec(name)
        origin = spec.origin if spec and spec.has_location else None
    return Path(origin).resolve() if origin else None


@contextmanager
def _own_neighbours(folder: Path) -> Iterator[None]:
    """Let imports find `folder`'s modules, rather than the user's others of the same names."""
    clashing = {
        name
        for _, name, is_package in pkgutil.iter_modules([str(folder)])
        if (home := _home(name))
        and is_users_own(name, home)
        and home != (folder / (f'{name}/__init__.py' if is_package else f'{name}.py')).resolve()
    }

    class Finder:
        def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
            return PathFinder.find_spec(name, [str(folder)]) if name in clashing else None

    others = _take_modules(clashing)
    sys.modules.update(_set_aside.pop(folder, {}))
    sys.meta_path.insert(0, finder := Finder())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _set_aside[folder] = _take_modules(clashing)
        sys.modules.update(others)


def _take_modules(packages: Collection[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition('.')[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


def blame_user_code(error: Exception) -> str | None:
    """Where `error` last passed through a module that `import_object` loaded, if it did."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get('__name__') in _named_modules:
            return f'{frame.f_code.co_filename}:{line}: {type(error).__name__}: {error}'
    return None


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Say what to install if `module`, which comes with `extra`, is missing."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f'{purpose} needs {module}: run `pip install ".[{extra}]"` in the rm_learning folder'
        )
