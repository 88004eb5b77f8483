"""Traces as JSON Lines, one episode a line, plain or gzipped."""

import gzip
import json
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError, suggest
from rm_learning.files import PathLike, parse_json, reading, replacing
from rm_learning.machine.formats.abbadingo import load_abbadingo
from rm_learning.machine.formats.event_log import load_event_log
from rm_learning.machine.trace import (
    Action,
    Label,
    Mask,
    Observation,
    Trace,
    as_confidences,
    as_duration,
    as_label,
    as_verdict,
)
from rm_learning.spreadsheets import SUFFIXES

VERSION = 1
MAX_LINE_BYTES = 512 << 20
MAX_PROPOSITIONS = 1024
MAX_REWARD = 1e300

_encode = json.JSONEncoder(separators=(',', ':'), check_circular=False).encode


def load_traces(path: PathLike) -> list[Trace]:
    """Read the episodes of a `.jsonl(.gz)` file, an event log, an Abbadingo sample or a run."""
    file = Path(path).expanduser()
    if is_run := file.is_dir():
        path = file = file / 'traces.jsonl'
    if file.suffix.lower() in ('.txt', '.dat', '.abbadingo'):
        return load_abbadingo(path)
    if file.suffix.lower() in SUFFIXES:
        return [run.trace for run in load_event_log(path)]
    opener = gzip.open if file.suffix.lower() == '.gz' else open
    with reading(path), opener(file, 'rt', encoding='utf-8-sig') as stream:
        lines = _whole_lines(lambda: stream.readline(-1 if is_run else MAX_LINE_BYTES), path)
        traces = list(parse_traces(lines, path, limits=not is_run))
    if not traces:
        raise InputError(f'{path}: holds no episode')
    return traces


def _whole_lines(read: Callable[[], str], path: PathLike) -> Iterator[str]:
    """All lines, but for a last one that was cut short after whole episodes."""
    number, whole = 0, 0
    try:
        while line := read():
            if whole and len(line) < MAX_LINE_BYTES and is_cut_short(line):
                raise EOFError
            number, whole = number + 1, whole + (not line.isspace())
            yield line
    except zlib.error as error:
        raise InputError(f'{path}: damaged gzip data') from error
    except (EOFError, UnicodeDecodeError) as error:
        if not whole or (isinstance(error, UnicodeDecodeError) and 'end of' not in error.reason):
            raise
        kept = f'{whole:,} episodes are whole, and all from line {number + 1:,} on is lost'
        warnings.warn(f'{path} is cut short: {kept}', stacklevel=2)


def is_cut_short(line: str) -> bool:
    """Whether a file's writing stopped within this line."""
    if line.endswith('\n') or line.isspace():
        return False
    try:
        json.loads(line.lstrip('\ufeff'))
    except (ValueError, RecursionError):
        return line.count('{') > line.count('}') or line.endswith('\0')
    return False


def save_traces(traces: Iterable[Trace], path: PathLike) -> None:
    """Write episodes to a `.jsonl` or `.jsonl.gz` file."""
    with replacing(path) as scratch, scratch.open('wb') as raw:
        packed = scratch.suffix.lower() == '.gz'
        with gzip.GzipFile('', 'wb', 6, raw, mtime=0) if packed else raw as stream:
            stream.writelines(format_trace(trace).encode() for trace in traces)


def format_trace(trace: Trace) -> str:
    """One line of a trace file."""
    fields: dict[str, Any] = {'version': VERSION}
    if trace.initial_label:
        fields['initial_label'] = sorted(trace.initial_label)
    fields['terminated'] = trace.terminated
    if trace.success is not None:
        fields['success'] = trace.success
    for name in 'rewards', 'actions', 'observations', 'confidences', 'durations':
        if values := getattr(trace, name):
            fields[name] = values
    if trace.masks:
        fields['masks'] = [mask and ''.join('01'[flag] for flag in mask) for mask in trace.masks]
    return f'{{"labels":[{",".join(map(_label_text, trace.labels))}],{_encode(fields)[1:]}\n'


@lru_cache(maxsize=1 << 14)
def _label_text(label: Label) -> str:
    return _encode(sorted(label))


def parse_traces(lines: Iterable[str], path: PathLike, limits: bool = True) -> Iterator[Trace]:
    """The episodes on `lines` of `path`. Equal names, labels and rewards share one object.

    A run's own files have no `limits`, so that whatever it has stored can be read back.
    """
    propositions: dict[str, str] = {}

    @cache
    def label_of(names: tuple[str, ...]) -> Label:
        label = frozenset(propositions.setdefault(name, name) for name in as_label(names))
        if limits and len(propositions) > MAX_PROPOSITIONS:
            raise InputError(f'more than the limit of {MAX_PROPOSITIONS:,} propositions')
        return label

    for number, line in enumerate(lines, 1):
        if limits and len(line) >= MAX_LINE_BYTES:
            raise InputError(
                f'{path}:{number}: over the limit of {MAX_LINE_BYTES >> 20} MiB a line'
            )
        if text := line.strip().lstrip('\ufeff'):
            episode = parse_json(text, path, number) if text.startswith('{') else None
            try:
                yield _trace(episode, label_of, f'{path}:{number}')
            except InputError as error:
                raise InputError(f'{path}:{number}: {error}') from error


def _trace(episode: Any, label_of: Callable[[tuple[str, ...]], Label], source: str) -> Trace:
    if not isinstance(episode, dict):
        raise InputError('each line must be one episode: {"labels": [...], "rewards": [...]}')
    if isinstance(version := episode.get('version'), int) and version > VERSION:
        raise InputError(f'format version {version}; this rm_learning reads version {VERSION}')
    if 'labels' not in episode:
        raise InputError(f'no "labels" among its keys; {suggest("labels", episode)}')
    labels = _column(episode, 'labels', {list, dict}, 'a list of names, such as ["coffee"] or []')
    doubts = _column(episode, 'confidences', {dict}, 'such as {"coffee": 0.9} or {}')
    if dict in map(type, labels):
        doubts = doubts or labels
        labels = [label if type(label) is list else as_label(_numbers(label)) for label in labels]
    confidences = tuple(as_confidences(_numbers(doubt)) for doubt in doubts)
    rewards = _column(episode, 'rewards', {int, float}, 'a number')
    if episode.get('rewards') == [] and labels:
        raise InputError(f'{len(labels)} labels need {len(labels)} rewards, found 0')
    if (terminated := episode.get('terminated')) not in (None, True, False):
        raise InputError(f'terminated should be true or false, found {terminated!r:.40}')
    try:
        return Trace(
            tuple(map(label_of, map(tuple, labels))),
            tuple(map(_reward, rewards)),
            bool(terminated),
            as_label(episode.get('initial_label')),
            tuple(map(as_observation, _column(episode, 'observations'))),
            _actions(episode),
            source,
            as_verdict(episode.get('success')),
            confidences if any(confidences) else (),
            tuple(map(as_duration, _column(episode, 'durations'))),
            tuple(map(_mask, _column(episode, 'masks', {str, type(None)}, 'such as "0110"'))),
        )
    except (TypeError, RecursionError) as error:
        raise InputError('a label or an observation is nested too deeply') from error


def _actions(episode: dict[str, Any]) -> tuple[Action, ...]:
    actions = _column(episode, 'actions')
    if not (actions and type(actions[0]) is list):
        return tuple(_column(episode, 'actions', {int}, 'a whole number'))
    _column(episode, 'actions', {list}, 'a list of numbers, like the first')
    if not {int, float}.issuperset(type(number) for action in actions for number in action):
        raise InputError('an action should be a whole number, or a list of numbers')
    return tuple(map(tuple, actions))


@lru_cache(maxsize=1 << 10)
def _mask(text: str | None) -> Mask | None:
    if text is not None and (not text or text.strip('01')):
        raise InputError(f'a mask should have a 0 or a 1 for each action, found {text!r:.40}')
    return None if text is None else tuple(flag == '1' for flag in text)


def _numbers(confidences: Any) -> Any:
    for name, chance in confidences.items() if type(confidences) is dict else ():
        if type(chance) not in (bool, int, float) or not 0 <= chance <= 1:
            found = f'found {json.dumps(chance):.40}'
            raise InputError(f'the confidence of {name!r:.40} must be from 0 to 1, {found}')
    return confidences


def _column(
    episode: dict[str, Any], key: str, types: set[type] | None = None, wanted: str = ''
) -> list[Any]:
    values = episode.get(key)
    if values is None and key != 'labels':
        return []
    if not isinstance(values, list):
        raise InputError(f'{key} should be a list, found {values!r:.40}')
    if types and not types.issuperset(map(type, values)):
        step = next(step for step, value in enumerate(values) if type(value) not in types)
        raise InputError(f'{key}[{step}] should be {wanted}, found {json.dumps(values[step]):.40}')
    return values


@lru_cache(maxsize=1 << 10)
def _reward(value: float) -> float:
    if not abs(value) <= MAX_REWARD:
        raise InputError(f'rewards must be finite numbers, found {value!s:.40}')
    return value + 0.0


def as_observation(value: Any) -> Observation:
    """An observation read from JSON, made hashable again."""
    if type(value) is list:
        return tuple(map(as_observation, value))
    if type(value) is dict:
        return tuple(as_observation(value[key]) for key in sorted(value))
    return value  # type: ignore[no-any-return]
