"""Decoders for a bag's messages, by its own definitions, by `.msg` files or by standard ones."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from rm_learning.errors import InputError
from rm_learning.files import read_text

Decoder = Callable[[bytes, str], Any]

# A few standard messages gained fields over time, and old bags do not say which they hold.
_RELEASES = Stores.LATEST, Stores.ROS2_HUMBLE, Stores.ROS2_DASHING


def decoders(kind: str, definition: str, ros1: bool, folders: Sequence[Path]) -> Iterator[Decoder]:
    """Ways to decode the type `kind`, the likeliest first."""
    if definition.strip():
        store = _defined(kind, definition)
        yield store.deserialize_ros1 if ros1 else store.deserialize_cdr
    elif ros1:  # A message with no fields
        yield get_typestore(Stores.ROS1_NOETIC).deserialize_ros1
    elif kind in standard_types().fielddefs:
        for release in _RELEASES:
            if kind in standard_types(release).fielddefs:
                yield standard_types(release).deserialize_cdr
    else:
        yield _completed({}, kind, folders).deserialize_cdr


@cache
def standard_types(release: Stores = Stores.LATEST) -> Typestore:
    return get_typestore(release)


@lru_cache(maxsize=256)
def _defined(kind: str, definition: str) -> Typestore:
    sections = re.split(r'^={80}\nIDL: .*\n', definition, flags=re.MULTILINE)
    if len(sections) == 1 and not re.search(r'^\s*module\s+\w+\s*\{', definition, re.MULTILINE):
        return _completed(get_types_from_msg(definition, kind), kind, ())
    types = {}
    for section in filter(str.strip, sections):
        types.update(get_types_from_idl(section))
    return _completed(types, kind, ())


def _completed(types: dict[str, Any], kind: str, folders: Sequence[Path]) -> Typestore:
    """A store of `kind` and all that it contains, looking up whatever `types` lacks."""
    needed = [kind]
    for name in needed:
        if name not in types:
            types[name] = standard_types().fielddefs.get(name) or _from_file(name, folders)
        for _, (_, inner) in types[name][1]:
            inner_name = inner[0][1] if isinstance(inner[0], tuple) else inner
            if isinstance(inner_name, str) and inner_name not in needed:
                needed.append(inner_name)
    store = get_typestore(Stores.EMPTY)
    store.register(types)
    return store


def _from_file(kind: str, folders: Sequence[Path]) -> Any:
    prefixes = filter(None, os.environ.get('AMENT_PREFIX_PATH', '').split(os.pathsep))
    for folder in [*folders, *(Path(prefix, 'share') for prefix in prefixes)]:
        for file in folder / f'{kind}.msg', folder.parent / f'{kind}.msg':
            if file.is_file():
                return get_types_from_msg(read_text(file), kind)[kind]
    raise InputError(
        f'the bag does not define {kind}; source the workspace that has it, or add '
        f'`messages: [FOLDER]` to the detector file, where FOLDER holds {kind}.msg'
    )
