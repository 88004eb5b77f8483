"""rosbag2's sqlite3 files, of every release."""

import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.labeling.bags.storage.contract import (
    RecordedTopic,
    Row,
    Storage,
    as_text,
    is_latched,
)
from rm_learning.labeling.definitions import file_stem

MAGIC = b'SQLite format 3\0'

_BATCH = 16


class Database(Storage):
    """The file is opened as immutable, so that nothing is written beside it."""

    def __init__(self, file: Path, stack: ExitStack, scratch: Callable[[], Path]) -> None:
        super().__init__()
        log, mode = Path(f'{file}-wal'), 'immutable=1'
        if log.exists() and log.stat().st_size:  # SQLite reads a log only by applying it.
            file, mode = Path(shutil.copyfile(file, scratch())), 'mode=rw'
            shutil.copyfile(log, f'{file}-wal')
        address = f'{file.absolute().as_uri()}?{mode}'
        database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
        database.text_factory = as_text
        self._run = database.execute
        self._run('PRAGMA writable_schema = ON')  # Accept a file shorter than its header says.
        self._run('PRAGMA cache_size = 32')  # Each page is read once, and a small cache stays hot.
        self._read_topics()
        self.whole = _is_complete(file) or mode == 'mode=rw'
        try:
            self._measure()
            for row in self._table('metadata'):
                self.metadata = str(row.get('metadata'))
        except sqlite3.DatabaseError:
            self.whole = False
        if not self.whole:
            self._keep_reachable(stack)

    @property
    def total(self) -> int:
        return self._total

    def tally(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        with suppress(sqlite3.DatabaseError):  # Reading the messages tells of the damage.
            counts.update(number for (number,) in self._run('SELECT topic_id FROM messages'))
        return counts

    def batches(self, channels: Collection[int]) -> Iterator[list[Row] | Exception]:
        numbers = ', '.join(f'{number:d}' for number in channels)
        try:
            rows = self._run(
                'SELECT CAST(timestamp AS INTEGER), topic_id, data FROM messages '
                f'WHERE topic_id IN ({numbers}) ORDER BY timestamp, id'
            )
            while batch := rows.fetchmany(_BATCH):
                yield batch
        except sqlite3.DatabaseError as error:
            yield error

    def _table(self, name: str) -> list[dict[str, Any]]:
        """Releases differ in their tables and columns."""
        if not self._run('SELECT 1 FROM sqlite_master WHERE name = ?', [name]).fetchone():
            return []
        rows = self._run(f'SELECT * FROM {name}')
        columns = [column[0] for column in rows.description]
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _read_topics(self) -> None:
        if not self._run('PRAGMA table_info(messages)').fetchone():
            raise InputError('it is a sqlite3 database, but not of a bag')
        definitions = {
            row['topic_type']: row['encoded_message_definition']
            for row in self._table('message_definitions')
        }
        for row in self._table('topics'):
            kind = str(row['type'])  # A service's events are filed under the service.
            self.channels[row['id']] = RecordedTopic(
                str(row['name']),
                kind,
                str(definitions.get(kind) or definitions.get(file_stem(kind)) or ''),
                is_latched(str(row.get('offered_qos_profiles'))),
                str(row['serialization_format'] or 'cdr').lower(),
            )

    def _measure(self) -> None:
        """Asked one at a time, these need only the index of times."""
        self._total, start, end = (
            int(self._run(f'SELECT {what} FROM messages').fetchone()[0] or 0)
            for what in ('count(*)', 'min(timestamp)', 'max(timestamp)')
        )
        if self._total:
            self.start, self.end = start, end

    def _keep_reachable(self, stack: ExitStack) -> None:
        """Copy the rows before the damage to a temporary database, and read that."""
        rows = self._run('SELECT id, topic_id, timestamp, data FROM messages')
        database = stack.enter_context(closing(sqlite3.connect('')))
        self._run = database.execute
        self._run('CREATE TABLE messages (id, topic_id, timestamp, data)')
        with suppress(sqlite3.DatabaseError):
            database.executemany('INSERT INTO messages VALUES (?, ?, ?, ?)', rows)
        self._measure()


def _is_complete(file: Path) -> bool:
    """Whether the file has all the pages that its header counts."""
    with file.open('rb') as stream:
        page, pages = struct.unpack('>16xH10xI', stream.read(32))
    return bool(file.stat().st_size >= pages * (1 << 16 if page == 1 else page))
