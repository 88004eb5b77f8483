"""Find bags at any depth, and which files make up each."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path, PureWindowsPath

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from rm_learning.errors import InputError
from rm_learning.files import PathLike, read_text, reading
from rm_learning.labeling.bags.file_names import (
    STORAGE_FILE,
    natural,
    numbered,
    skipped_between,
    trial_of,
    with_gaps,
)
from rm_learning.labeling.bags.parts import LooseFiles, UnclearPartsError, in_order, joined

METADATA = 'metadata.yaml'


@dataclass
class BagFiles:
    """One recording. `files` are its parts in order, and include any that should exist."""

    path: Path
    files: list[Path]
    declared: dict[str, int] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def is_bag(path: PathLike) -> bool:
    """Whether `path` is named like a bag's file, or is a folder with bags and no traces."""
    path = Path(path).expanduser()
    if not os.path.isdir(path):  # noqa: PTH112
        return path.name == METADATA or bool(STORAGE_FILE.fullmatch(path.name))
    for folder, files in _folders(path, []):
        if files or os.path.isfile(folder / METADATA):  # noqa: PTH113
            return True
        if folder == path and os.path.exists(path / 'traces.jsonl'):  # noqa: PTH110
            break
    return False


def find_bags(paths: Iterable[PathLike], told: LooseFiles = None) -> Iterator[BagFiles]:
    """The recordings at `paths`: bag folders, folders that hold bags, and storage files.

    A path that holds no bag, or files that may or may not be one recording, gives one with
    no files and a problem.
    """
    named = [Path(each).expanduser() for each in paths]
    named = [path.parent if path.name == METADATA else path for path in named]
    loose: dict[Path, list[Path]] = {}
    for path in {os.path.realpath(path): path for path in named}.values():
        if os.path.isfile(path):  # noqa: PTH113
            loose.setdefault(path.parent, []).append(path)
    seen: set[str] = set()
    for path in named:
        try:
            with reading(path):
                bags = _bags_at(path, loose, told)
        except InputError as error:
            bags = [BagFiles(path, [], problems=[str(error).removeprefix(f'{path}: ')])]
        for bag in bags:
            files = {os.path.realpath(file) for file in bag.files or [bag.path]}
            if not files <= seen:
                yield bag
            seen |= files


def _bags_at(path: Path, loose: dict[Path, list[Path]], told: LooseFiles) -> list[BagFiles]:
    path.stat()
    if path.is_file():
        return _in_folder(path.parent, loose.pop(path.parent, []), told, chosen=True)
    if not path.is_dir():
        return [BagFiles(path, [path])]
    errors: list[OSError] = []
    bags = [
        bag for place in _folders(path, errors) for bag in _in_folder(*place, told, chosen=False)
    ]
    bags += [BagFiles(Path(each.filename), [], problems=[str(each.strerror)]) for each in errors]
    if not bags:
        raise InputError(f'not a bag: it holds no {METADATA} and no .mcap, .db3 or .bag file')
    return bags


def _folders(top: Path, errors: list[OSError]) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder once, with its storage files. Hidden ones are caches, bins and the like."""
    seen = set()
    for folder, inner, names in os.walk(top, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted((name for name in inner if name[0] != '.'), key=natural)
        stored = {name for name in names if STORAGE_FILE.fullmatch(name) and name[0] != '.'}
        # Compressing and reindexing leave a copy beside the file.
        copies = {name for name in stored if name.rpartition('.')[0] in stored}
        copies |= {name.replace('.bag', '.orig.bag') for name in stored if name.endswith('.bag')}
        yield Path(folder), [Path(folder, name) for name in sorted(stored - copies, key=natural)]


def _in_folder(folder: Path, files: list[Path], told: LooseFiles, chosen: bool) -> list[BagFiles]:
    """The bags among a folder's `files`: all of them, or those that the user has `chosen`."""
    if chosen and len(files) < 2:
        return [BagFiles(file, [file]) for file in files]
    try:
        return _sorted_out(folder, files, told, chosen)
    except UnclearPartsError as error:
        return [BagFiles(folder, [], problems=[f'not read: {error}'])]


def _sorted_out(folder: Path, files: list[Path], told: LooseFiles, chosen: bool) -> list[BagFiles]:
    undeclared = partial(_undeclared, folder, told)
    if not (folder / METADATA).is_file():
        return undeclared(files, f'no {METADATA}')
    try:
        names, declared = _metadata(folder)
    except (YAMLError, ValueError, LookupError, TypeError, RecursionError):
        return undeclared(files, f'{METADATA} is damaged')
    present = {numbered(file): file for file in files}
    listed = [folder / name for name in names]
    listed = [file if file in files else present.pop(numbered(file), file) for file in listed]
    if len({numbered(file)[0] for file in listed}) == 1:
        listed.sort(key=numbered)
    others = [file for file in files if file not in listed]
    if chosen:
        parts = with_gaps([file for file in listed if file in files])
        return [BagFiles(folder, parts)] * bool(parts) + undeclared(others, METADATA)
    if others and len(others) == len(files):  # They have been renamed.
        if len(files) != len(listed):
            return undeclared(files, f'{METADATA} lists other files')
        return [BagFiles(folder, in_order(files), declared)]
    bag = BagFiles(folder, listed, declared, [f'{METADATA} lists no files'] * (not listed))
    bags = [bag]
    series = {numbered(file)[0] for file in listed}
    kin = [file for file in files if numbered(file)[0] in series]
    groups = [kin, [file for file in others if file not in kin]] if others else []
    own = folder.resolve().name
    for parts in (each for group in groups for each in joined(group, own, told)):
        extra = [file for file in parts if file in others]
        if not any(file in listed for file in parts):
            note = f'it is no part of the bag that {METADATA} describes, and is read by itself'
            bags.append(BagFiles(parts[0], parts, problems=[note]))
        elif extra:
            before = [file for file in extra if not set(parts[: parts.index(file)]) & set(listed)]
            bag.files = before + bag.files + extra[len(before) :]
            bag.problems += [f'{f.name} is not in {METADATA}, and is read too' for f in extra]
    return bags


def _undeclared(folder: Path, told: LooseFiles, files: list[Path], lack: str) -> list[BagFiles]:
    own = folder.resolve().name
    recordings, bags = joined(files, own, told), []
    for parts in recordings:
        stem = numbered(parts[0])[0]
        ros1 = '.bag' in parts[0].suffixes
        notes = []
        if len(parts) > 1:
            notes.append(f'{len(parts)} files follow on from each other, and are one recording')
            notes[0] = f'{lack}; ' * (not ros1) + notes[0]
        elif 'damaged' in lack or (stem == own and not ros1 and len(recordings) == 1):
            notes.append(f'{lack}; its one file is read without it')
        whole = len(recordings) == 1 and (len(parts) > 1 or bool(notes) or stem == own)
        bags.append(BagFiles(folder if whole else parts[0], parts, problems=notes))
    for earlier, later in pairwise(() if told else bags):
        if _named_as_parts(earlier.files[-1], later.files[0], own):
            later.problems.append(
                f'it does not follow on from {earlier.files[-1].name}, so such files are read '
                'apart; to join them, say `loose_files: parts` in the detector file'
            )
            break
    return bags


def _named_as_parts(earlier: Path, later: Path, folder_name: str) -> bool:
    trials = trial_of(earlier) != trial_of(later) and numbered(later)[0] != folder_name
    return skipped_between(earlier, later) == 0 and not trials


def _metadata(folder: Path) -> tuple[list[str], dict[str, int]]:
    """The names of the files and the counts of the topics. The files say the rest themselves."""
    about = YAML(typ='safe').load(read_text(folder / METADATA))['rosbag2_bagfile_information']
    declared: dict[str, int] = {}
    for entry in about['topics_with_message_count']:
        topic = entry['topic_metadata']['name']
        declared[topic] = declared.get(topic, 0) + int(entry['message_count'])
    names = [PureWindowsPath(name).name for name in about['relative_file_paths']]
    return list(dict.fromkeys(names)), declared
