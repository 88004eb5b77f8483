"""A run's settings name code. A run may be a stranger's, so that alone never imports it."""

import sys
from collections.abc import Iterable
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.experiments.environments import WORLDS, is_task_file
from rm_learning.experiments.settings import Settings
from rm_learning.imports import is_users_own

CODE_SETTINGS = ('world', 'eval_env', 'labeler', 'state', 'reward', 'method')


def refuse_unnamed_code(stored: Settings, keys: Iterable[str]) -> None:
    """Refuse if one of these settings names code other than the user's own, already imported."""
    unnamed = {key: name for key in keys if (name := getattr(stored, key)) and _is_foreign(name)}
    if unnamed:
        again = ', '.join(f'{key}={name!r}' for key, name in unnamed.items())
        flags = ', '.join(f'--{key}'.replace('_', '-') for key in unnamed)
        raise InputError(
            f'this run names code, which is run only if you name it too: give {again} '
            f'(on the command line, {flags}) if you trust it'
        )


def _is_foreign(name: str) -> bool:
    """Only the user's own modules are trusted: a library has functions that do harm if called."""
    where, colon, _ = name.rpartition(':')
    if not colon or where in (WORLDS, '__main__') or is_task_file(name):
        return False
    named = Path(where).expanduser().resolve() if where.endswith('.py') else None
    module = named.stem if named else where
    file = getattr(sys.modules.get(module), '__file__', None)
    if not file or not is_users_own(module.partition('.')[0], home := Path(file).resolve()):
        return True
    return named not in (None, home)
