"""Which files make up each bag, and what its `metadata.yaml` declares."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path, PureWindowsPath

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from rm_learning.errors import InputError
from rm_learning.files import PathLike, read_text, reading

STORAGE_FILE = re.compile(r'.*\.(mcap|db3|bag)(\.zstd?|\.active)?', re.IGNORECASE | re.DOTALL)
_PART = re.compile(r'(.*?)(?:_(\d+))?\.(mcap|db3|bag)(?:\.\w+)?', re.IGNORECASE | re.DOTALL)


@dataclass
class BagFiles:
    """One recording. `files` are its parts in order, and include any that should exist."""

    path: Path
    files: list[Path]
    declared: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def is_bag(path: PathLike) -> bool:
    """Whether `path` is named like a bag's folder or one of its files, or is a folder of bags."""
    path = Path(path).expanduser()
    try:
        names = os.listdir(path)  # noqa: PTH208
    except OSError:
        return path.name == 'metadata.yaml' or bool(STORAGE_FILE.fullmatch(path.name))
    if 'metadata.yaml' in names or any(map(STORAGE_FILE.fullmatch, names)):
        return True
    return 'traces.jsonl' not in names and any(path.glob('*/metadata.yaml'))


def find_bags(paths: Iterable[PathLike]) -> Iterator[BagFiles]:
    """The recordings at `paths`: bag folders, folders of bags, and storage files.

    Files named one by one are separate bags, unless they are parts of the bag whose folder they
    are in. A path that holds no bag gives one with no files and a problem.
    """
    unique = {path.resolve(): path for path in (Path(each).expanduser() for each in paths)}
    for folder, group in groupby(unique.values(), _folder_of_part):
        if folder and len(parts := list(group)) > 1:
            yield BagFiles(folder, _with_gaps(sorted(parts, key=_place)))
            continue
        for path in parts if folder else group:
            try:
                with reading(path):
                    yield from _bags_at(path.parent if path.name == 'metadata.yaml' else path)
            except InputError as error:
                yield BagFiles(path, [], problems=[str(error).removeprefix(f'{path}: ')])


def _place(file: Path) -> tuple[str, int]:
    """The recording that a file's name suggests, and its number in it."""
    match = _PART.fullmatch(file.name)
    return (match[1], int(match[2] or -1)) if match else (file.name, -1)


def _folder_of_part(file: Path) -> Path | None:
    recording, number = _place(file)
    folder = file.absolute().parent
    if number >= 0 and (recording == folder.name or _has_metadata(folder)):
        return file.parent
    return None


def _has_metadata(folder: Path) -> bool:
    return (folder / 'metadata.yaml').is_file()


def _bags_at(path: Path) -> list[BagFiles]:
    path.stat()
    if not path.is_dir():
        return [BagFiles(path, [path])]
    entries = sorted(path.iterdir(), key=lambda entry: (_natural(_place(entry)[0]), _place(entry)))
    files = [each for each in entries if STORAGE_FILE.fullmatch(each.name) and not each.is_dir()]
    # An interrupted compression leaves a part beside a piece of its compressed copy.
    files = [file for file in files if file.with_suffix('') not in files]
    if _has_metadata(path):
        return [_declared_bag(path, files)]
    bags = []
    for recording, group in groupby(files, lambda file: _place(file)[0]):
        parts = list(group)
        whole = recording == path.resolve().name
        if whole or (len(parts) > 1 and '.bag' not in parts[0].suffixes):
            note = (
                f'no metadata.yaml; {_count(parts)} read as one recording, which may lack its end'
            )
            name = path if parts == files else path / recording
            bags.append(BagFiles(name, _with_gaps(parts), problems=[note]))
        else:
            bags += [BagFiles(file, [file]) for file in parts]
    bags += [bag for each in entries if each.is_dir() and is_bag(each) for bag in _bags_at(each)]
    if not bags:
        raise InputError('not a bag: it holds no metadata.yaml and no .mcap, .db3 or .bag file')
    return bags


def _natural(name: str) -> list[str]:
    return [piece.zfill(30) if piece.isdigit() else piece for piece in re.split(r'(\d+)', name)]


def _count(files: list[Path]) -> str:
    return f'{len(files)} file{"s" * (len(files) != 1)}'


def _with_gaps(parts: list[Path]) -> list[Path]:
    """`parts`, with the first missing one wherever their numbers skip."""
    files = parts[:1]
    for part in parts[1:]:
        recording, number = _place(files[-1])
        if _place(part)[0] == recording and 0 <= number < _place(part)[1] - 1:
            files.append(part.with_name(f'{recording}_{number + 1}{part.suffix}'))
        files.append(part)
    return files


def _declared_bag(folder: Path, files: list[Path]) -> BagFiles:
    """Metadata is trusted for counts and order only: the files themselves say what they hold."""
    try:
        document = YAML(typ='safe').load(read_text(folder / 'metadata.yaml'))
        about = document['rosbag2_bagfile_information']
        names = [PureWindowsPath(name).name for name in about['relative_file_paths']]
        declared: dict[str, int] = {}
        for entry in about['topics_with_message_count']:
            topic = entry['topic_metadata']['name']
            declared[topic] = declared.get(topic, 0) + int(entry['message_count'])
    except (YAMLError, ValueError, LookupError, TypeError, RecursionError):
        note = f'metadata.yaml is damaged; {_count(files)} read without it'
        return BagFiles(folder, _with_gaps(files), problems=[note])
    present = {_place(file): file for file in files}
    listed = [present.pop(_place(Path(name)), folder / name) for name in names]
    if files and not any(file.exists() for file in listed):
        listed, present = files, {}  # They have been renamed.
    notes = [f'{file.name} is not in metadata.yaml, and is read too' for file in present.values()]
    if not (listed or files):
        notes.append('metadata.yaml lists no files')
    return BagFiles(folder, listed + list(present.values()), declared, notes)
