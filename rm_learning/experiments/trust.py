"""A run's settings name code. A run may be a stranger's, so that alone never imports it."""

import sys
from collections.abc import Iterable
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.experiments.settings import Settings

CODE_SETTINGS = ('world', 'eval_env', 'labeler', 'state', 'reward', 'method')


def refuse_unnamed_code(stored: Settings, keys: Iterable[str]) -> None:
    """Refuse if one of these settings names code that the user's program has not imported."""
    unnamed = {key: name for key in keys if (name := getattr(stored, key)) and _is_foreign(name)}
    if unnamed:
        again = ', '.join(f'{key}={name!r}' for key, name in unnamed.items())
        flags = ', '.join(f'--{key}'.replace('_', '-') for key in unnamed)
        raise InputError(
            f'this run names code, which is run only if you name it too: give {again} '
            f'(on the command line, {flags}) if you trust it'
        )


def _is_foreign(name: str) -> bool:
    module, colon, _ = name.rpartition(':')
    if not colon or module == 'rm_sim' or name.lower().endswith(('.yaml', '.yml')):
        return False
    if module.endswith('.py'):
        file = Path(module).expanduser().resolve()
        return getattr(sys.modules.get(file.stem), '__file__', None) != str(file)
    return module not in sys.modules or module.split('.')[0] in sys.stdlib_module_names
