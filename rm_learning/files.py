"""Read users' files with errors that name the place, and replace files only on success."""

import json
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError

PathLike = str | os.PathLike[str]

MAX_DOCUMENT_BYTES = 32 << 20
MAX_YAML_BYTES = 1 << 20
MAX_YAML_VALUES = 500_000
MAX_YAML_DEPTH = 32

composed = partial(unicodedata.normalize, 'NFC')
"""The one spelling that names are kept in, since an accent may be in its letter or after it."""


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Turn the low errors of reading `path` into an `InputError` that names it."""
    try:
        yield Path(path).expanduser()
    except UnicodeDecodeError as error:
        raise InputError(f'{path}: not UTF-8 text; save it as UTF-8') from error
    except (OSError, EOFError) as error:
        raise InputError(f'{path}: {getattr(error, "strerror", None) or error}') from error


def read_text(path: PathLike, limit: int = MAX_DOCUMENT_BYTES) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    with reading(path) as file, file.open(encoding='utf-8-sig') as stream:
        text = stream.read(limit + 1)
    if len(text) > limit:
        raise InputError(f'{path}: larger than the limit of {limit >> 20} MiB')
    return text


def parse_json(text: str, path: PathLike, first_line: int = 1) -> Any:
    """Parse a JSON document that starts on `first_line` of `path`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f'{path}:{first_line + error.lineno - 1}'
        raise InputError(f'{place}: not JSON: {error.msg} (column {error.colno})') from error
    except (RecursionError, ValueError) as error:
        raise InputError(f'{path}:{first_line}: nested too deeply or too long a number') from error


def read_yaml(path: PathLike) -> Any:
    """Read a YAML 1.2 file. Its maps and lists remember their lines for `schema.validate`."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    text = read_text(path, MAX_YAML_BYTES)
    yaml = YAML()
    yaml.max_depth = MAX_YAML_DEPTH
    try:
        document = yaml.load(text)
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, 'problem_mark', None)
        place = f'{path}:{mark.line + 1}' if mark else path
        raise InputError(f'{place}: bad YAML: {getattr(error, "problem", error)}') from error
    # Aliases let a small file stand for a huge or endless document.
    values = [document]
    for value in values:
        if isinstance(value, dict | list):
            values.extend(value.values() if isinstance(value, dict) else value)
        if len(values) > MAX_YAML_VALUES:
            raise InputError(f'{path}: more than the limit of {MAX_YAML_VALUES:,} values')
    return document


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn the low errors of writing `path` into an `InputError` that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f'cannot write {path}: {error.strerror or error}') from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch file, with the same suffix, that takes the place of `path` on success."""
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f'.partial-{os.getpid()}-{target.name}')
    with writing(path):
        if target.exists() and not target.is_file():
            raise InputError(f'cannot write {path}: it is not a plain file')
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        try:
            yield scratch
            with scratch.open('rb+') as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Replace `path` with `text`, or leave it as it was."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding='utf-8')
