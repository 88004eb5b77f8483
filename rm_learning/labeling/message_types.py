"""Decoders for a bag's messages, by the user's definitions, its own or the standard ones."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from rm_learning.errors import InputError
from rm_learning.files import reading
from rm_learning.labeling import definitions
from rm_learning.labeling.definitions import CHARACTER, WIDE_STRING, Layout, layouts

Decoder = Callable[[bytes], Any]
Lookup = Callable[[str], Layout | InputError | None]

MAX_STORES = 256

# A few standard messages gained fields over time, and old bags do not say which they hold.
_RELEASES = Stores.LATEST, Stores.ROS2_HUMBLE, Stores.ROS2_DASHING
_WIDE = 'int64', 'uint64', 'float64'
_PLACES = '', '*/', 'share/', '*/share/', 'src/', 'src/*/'
_TEXTS: dict[str, tuple[str, Any]] = {
    WIDE_STRING: (
        'uint32[] units',
        lambda units: units.astype('<u2').tobytes().decode('utf-16le'),
    ),
    CHARACTER: ('uint8 code', chr),
}
_stores: dict[str, Typestore] = {}


@cache
def standard_types(release: Stores = Stores.LATEST) -> Typestore:
    return get_typestore(release)


def releases() -> list[Stores]:
    """The releases of ROS 2 to try, starting with the one that is sourced."""
    sourced = Stores.__members__.get(f'ROS2_{os.environ.get("ROS_DISTRO", "").upper()}')
    return list(dict.fromkeys(filter(None, [sourced, *_RELEASES])))


def decoders(
    kind: str, definition: str, ros1: bool, folders: Sequence[Path]
) -> Iterator[Decoder | InputError]:
    """Ways to decode the type `kind`, the likeliest first, or why one cannot be had.

    What `folders` define always wins. The bag's own definition comes next, unless it is of no use.
    """
    prefixes = filter(None, os.environ.get('AMENT_PREFIX_PATH', '').split(os.pathsep))
    given = _in_files(folders, _PLACES, ros1)
    installed = _in_files([Path(prefix, 'share') for prefix in prefixes], [''], ros1)
    standards = [_standard(each) for each in ([Stores.ROS1_NOETIC] if ros1 else releases())]
    orders = [[each, installed] for each in standards] + [[installed, standards[0]]]
    if definition.strip():
        orders.insert(0, [lambda name: layouts(canonical, definition).get(name), *orders[0]])
    for order in orders:
        try:
            canonical = definitions.canonical(kind)
            yield decoder_of(_store(canonical, [given, *order], ros1), canonical, ros1)
        except InputError as error:
            yield error


def decoder_of(store: Typestore, kind: str, ros1: bool = False) -> Decoder:
    """Unlike the store's own, it takes a message that middleware has padded."""
    if ros1:
        return lambda data: store.deserialize_ros1(data, kind)
    about = store.get_msgdef(kind)
    readers = about.deserialize_cdr_be, about.deserialize_cdr_le
    made = about.cls
    bare = b'\0' * about.fields[0][0].startswith('structure_needs')  # Some writers leave it out.
    # Fast DDS leaves four bytes of anything at the end for each empty sequence of 64-bit numbers.
    nodes: Any = (node for _, fields in store.fielddefs.values() for _, node in fields)
    ragged = any(form == Nodetype.SEQUENCE and inner[0][1][0] in _WIDE for form, inner in nodes)

    def decode(data: bytes) -> Any:
        if data[0] or data[1] > 1:
            raise InputError(f'they are not plain CDR: they start with {data[:2].hex()!r}')
        message, end = readers[data[1]](data[4:] or bare, 0, made, store)
        if len(data) > end + 11 and not ragged and data[end + 4 :].strip(b'\0'):
            raise InputError(f'they are longer than the definition of {kind}')
        return message

    return decode


def _store(kind: str, lookups: Sequence[Lookup], ros1: bool) -> Typestore:
    """A store of `kind` and all that it contains, each from the first lookup that has it."""
    types: dict[str, Any] = {}
    needed = [kind]
    for name in needed:
        found = (lookup(name) for lookup in (_text_type, *lookups, definitions.implied))
        if not (layout := next(filter(None, found), None)):
            stem = definitions.file_stem(name).rpartition('/')[2]
            raise InputError(
                f'the bag does not define {name}; source the workspace that has it, or add '
                f'`messages: [FOLDER]` to the detector file, where FOLDER holds the package '
                f'{name.partition("/")[0]} with the .msg, .idl, .srv or .action file of {stem}'
            )
        if isinstance(layout, InputError):
            raise InputError(f'{layout}; give the right one with `messages: [FOLDER]`')
        # A byte is signed only in ROS 1.
        types[name] = definitions.retyped(layout, {} if ros1 else {'byte': 'uint8'})
        needed += [each for each in definitions.contained(layout) if each not in needed]
    if (key := repr(types)) not in _stores:
        if len(_stores) >= MAX_STORES:
            _stores.clear()
        store = get_typestore(Stores.EMPTY)
        try:
            store.register(types)
            store.types.update({name: made for name, (_, made) in _TEXTS.items()})
            store.get_msgdef(kind)
        except Exception as error:
            raise InputError(f'{kind} has a field that cannot be read: {error!r:.80}') from error
        _stores[key] = store
    return _stores[key]


def _text_type(name: str) -> Layout | None:
    """Text that rosbags cannot read is read as numbers, from which `_TEXTS` makes a string."""
    return get_types_from_msg(_TEXTS[name][0], name)[name] if name in _TEXTS else None


def _standard(release: Stores) -> Lookup:
    return lambda name: standard_types(release).fielddefs.get(name)  # noqa: PLW0108  It is slow.


def _in_files(folders: Sequence[Path], places: Sequence[str], ros1: bool) -> Lookup:
    def lookup(kind: str) -> Layout | InputError | None:
        if ros1 and kind == 'std_msgs/msg/Header':  # That of ROS 2 lacks a field.
            return None
        for file in _files(kind, folders, places):
            with reading(file):
                text = file.read_text(encoding='utf-8', errors='replace')
            if layout := layouts(f'{kind.rpartition("/")[0]}/{file.stem}', text).get(kind):
                return InputError(f'{file}: {layout}') if isinstance(layout, Exception) else layout
        return None

    return lookup


def _files(kind: str, folders: Sequence[Path], places: Sequence[str]) -> Iterator[Path]:
    package, _, name = kind.split('/')
    stem = definitions.file_stem(name)
    names = [f'msg/{name}.msg', f'msg/{name}.idl']
    names += [f'{of}/{stem}.{suffix}' for of in ('srv', 'action') for suffix in (of, 'idl')]
    for folder in folders:
        homes = [home for place in places for home in sorted(folder.glob(place + package))]
        loose = []
        if len(places) > 1:
            manifests = (file for place in places for file in folder.glob(f'{place}*/package.xml'))
            near = [folder, folder.parent, *sorted(file.parent for file in manifests)]
            homes = [each for each in near if _package_in(each) == package] + homes
            if folder.name not in ('msg', 'srv', 'action') and kind not in standard_types().types:
                loose = [folder / Path(each).name for each in names]
        yield from filter(Path.is_file, [home / each for home in homes for each in names] + loose)


def _package_in(folder: Path) -> str:
    """A checkout need not be named after its package."""
    with suppress(OSError):
        if match := re.search(rb'<name>\s*(\w+)', (folder / 'package.xml').read_bytes()):
            return match[1].decode()
    return folder.resolve().name
