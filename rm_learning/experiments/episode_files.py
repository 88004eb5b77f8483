"""A run's experience on disk. Steps are only ever appended, so storing costs what is new.

Finished episodes are the lines of `traces.jsonl`. The episode under way is in `episode.jsonl`, in
pieces, until it finishes or the run stops.
"""

import json
import os
import warnings
from itertools import count
from pathlib import Path

from rm_learning.files import reading, replacing, writing
from rm_learning.machine import Trace
from rm_learning.machine.step import steps_of
from rm_learning.machine.trace_files import format_trace, is_cut_short, parse_traces
from rm_learning.policies.history import History


class EpisodeFiles:
    """`read` first, unless the folder is new: nothing that was not read is ever written over."""

    def __init__(self, folder: Path) -> None:
        self._traces, self._pieces = folder / 'traces.jsonl', folder / 'episode.jsonl'
        self._episodes = self._bytes = 0
        self._fragment = b''
        self._open: object = None  # The history's list that the pieces came from.
        self._written: tuple[int, bool, bool | None] = 0, False, None
        self._piece_bytes = 0

    def read(self, finished: int, under_way: int, older: Trace | None = None) -> History:
        """All that is stored.

        When the run last noted it, it had `finished` episodes and `under_way` observations of the
        next, which `older` holds where there are no pieces.
        """
        number, pieces = self._read_pieces()
        if not pieces and older is not None:
            number, pieces = finished, [older]
        lines = _lines(self._traces)
        if lines and is_cut_short(lines[-1].decode(errors='replace')):
            self._fragment = lines.pop()
        with reading(self._traces):
            texts = (line.decode() for line in lines)
            history = History(parse_traces(texts, self._traces, limits=False))
        episodes = history.episodes
        stopped = len(episodes) == finished + 1 and number <= finished
        if stopped and 0 < under_way == len(episodes[-1].observations):
            number, pieces = finished, [episodes.pop()]  # A run that stops adds it to its traces.
            while not lines.pop().strip():
                pass
        elif (lost := finished + (under_way > 0 and not pieces) - len(episodes)) > 0:
            warnings.warn(
                f'{self._traces} is cut short: {len(episodes):,} episodes are whole, and the '
                f'{lost:,} after them are lost',
                stacklevel=2,
            )
        self._episodes, self._bytes = len(episodes), sum(map(len, lines))
        if pieces and number >= len(episodes):
            history.reopen(pieces[0])
            for piece in pieces[1:]:
                for step in steps_of(piece):
                    history.record(step)
                history.conclude(piece.terminated, piece.success)
        return history

    def _read_pieces(self) -> tuple[int, list[Trace]]:
        lines = [line.decode(errors='replace') for line in _lines(self._pieces)]
        whole = [line for line in lines if line.endswith('\n')]
        pieces = list(parse_traces(whole, self._pieces, limits=False))
        return (json.loads(whole[0]).get('episode', 0) if pieces else 0), pieces

    def write(self, history: History) -> None:
        """Store the steps that are new, and forget those that have been discarded."""
        if self._fragment:
            self._set_aside()
        if new := history.episodes[self._episodes :]:
            self._write_traces(new)
        if history.observations is not self._open or not history.observations:
            piece = self._piece(history, 0) if history.observations else b''
            with replacing(self._pieces) as scratch:
                scratch.write_bytes(piece)
            self._piece_bytes = len(piece)
        elif (len(history.labels), history.terminated, history.success) != self._written:
            piece = self._piece(history, self._written[0])
            self._piece_bytes = _write_at(self._pieces, self._piece_bytes, piece)
        if self._open is None and not new:
            self._write_traces([])  # The pieces now hold what a run that stopped had added.
        self._open = history.observations
        self._written = len(history.labels), history.terminated, history.success

    def finish(self, history: History) -> None:
        """After a last `write`: make `traces.jsonl` hold the unfinished episode too."""
        if history.labels:
            _write_at(self._traces, self._bytes, format_trace(history.current()).encode())
        if len(history.observations) != 1:
            self._pieces.unlink()

    def _write_traces(self, traces: list[Trace]) -> None:
        text = ''.join(map(format_trace, traces)).encode()
        self._bytes = _write_at(self._traces, self._bytes, text)
        self._episodes += len(traces)

    def _piece(self, history: History, first: int) -> bytes:
        line = format_trace(history.current(first))
        return f'{{"episode":{len(history.episodes)},{line[1:]}'.encode()

    def _set_aside(self) -> None:
        names = (self._traces.with_name(f'cut-{number}.txt') for number in count(1))
        with replacing(path := next(name for name in names if not name.exists())) as scratch:
            scratch.write_bytes(self._fragment)
        self._fragment = b''
        warnings.warn(f'{self._traces} ended in part of a line, now in {path}', stacklevel=2)


def _lines(path: Path) -> list[bytes]:
    if not path.exists():
        return []
    with reading(path), path.open('rb') as stream:
        return stream.readlines()


def _write_at(path: Path, size: int, data: bytes) -> int:
    """Make `data` the lines after the first `size` bytes, or add none of it; give the new size."""
    with writing(path):
        try:
            with path.open('a+b') as stream:
                stream.truncate(size)
                stream.seek(max(0, size - 1))
                stream.write(data if stream.read(1) in b'\n' else b'\n' + data)
                stream.flush()
                os.fsync(stream.fileno())
                return os.fstat(stream.fileno()).st_size
        except OSError:
            os.truncate(path, size)
            raise
