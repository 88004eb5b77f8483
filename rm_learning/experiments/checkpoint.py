"""A checkpoint is one `.npz` file: numpy arrays, and a JSON document that points to them."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from rm_learning.errors import InputError
from rm_learning.files import reading, replacing
from rm_learning.policies.contract import Saved

_ARRAY = '$array'


def write_checkpoint(path: Path, saved: Saved) -> None:
    """Replace `path`, whole or not at all."""
    arrays: dict[str, Any] = {}

    def point_to(value: object) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f'a checkpoint holds JSON values and arrays, not {value!r:.60}')
        arrays[name := f'array{len(arrays)}'] = value
        return {_ARRAY: name}

    document = json.dumps(saved, default=point_to, separators=(',', ':')).encode()
    with replacing(path) as scratch:
        np.savez(scratch, document=np.frombuffer(document, np.uint8), **arrays)


def read_checkpoint(path: Path) -> Saved:
    """The inverse of `write_checkpoint`."""
    with reading(path), path.open('rb') as stream:
        try:
            arrays = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            saved: Saved = json.loads(
                arrays['document'].tobytes(),
                object_hook=lambda entry: arrays[entry[_ARRAY]] if _ARRAY in entry else entry,
            )
        except (ValueError, KeyError, NotImplementedError, zipfile.BadZipFile) as error:
            raise InputError(f'{path}: damaged checkpoint ({error})') from error
    return saved
