"""Find the user's functions by name, and explain missing extras."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError, suggest

_named_modules: set[str] = set()


def import_object(reference: str) -> Any:
    """The object named `module:name` or `path/to/file.py:name`.

    Modules in the current folder are found too, after installed ones.
    """
    module_name, _, name = reference.rpartition(':')
    if not module_name or not name.isidentifier():
        raise InputError(f'{reference!r} is not of the form module:name or file.py:name')
    folder = Path.cwd()
    if module_name.endswith('.py'):
        file = Path(module_name).expanduser().resolve()
        if not file.is_file():
            raise InputError(f'cannot load {reference}: no such file')
        folder, module_name = file.parent, file.stem
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = importlib.import_module(module_name)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f'cannot load {reference}: {type(error).__name__}: {error}') from error
    _named_modules.add(module_name)
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith('_')]
        raise InputError(f'{module_name} has no {name!r}; {suggest(name, public)}')
    return getattr(module, name)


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
