"""Keep a live page's document up to date in another process.

Reading, inferring and drawing can each hold the interpreter for seconds, and a stop must not wait.
"""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from rm_learning.errors import InputError
from rm_learning.experiments.pages.edition import Edition
from rm_learning.experiments.pages.subject import Request, stamp_of
from rm_learning.machine import RewardMachine

_POLL_SECONDS = 0.04
_NICENESS = 5


class Feed:
    """With a `namespace`, the path is the one that a graph names. Close it when done."""

    def __init__(self, request: Request, namespace: str | None) -> None:
        context = multiprocessing.get_context('spawn')
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=[theirs, request, namespace])
        self._process.daemon = True
        self._process.start()
        theirs.close()
        self._news: SimpleQueue[Path | RewardMachine | None] = SimpleQueue()
        self._version, self._problem = 0, ''
        self._edition = Edition(b'', [], None, None)

    def start(self) -> None:
        """Wait for the first document, or raise what is wrong with the path."""
        self._receive()
        if self._problem:
            raise InputError(self._problem)
        for work in self._listen, self._tell:
            threading.Thread(target=work, daemon=True).start()

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    @property
    def document(self) -> bytes:
        return self._edition.document

    @property
    def machines(self) -> list[RewardMachine]:
        return self._edition.machines

    def hear(self, news: Path | RewardMachine | None) -> None:
        """Take a graph's folder, or the machine that it now uses."""
        self._news.put(news)

    def view(self) -> dict[str, Any]:
        """`busy` says that the document does not yet account for the outcomes file."""
        version, (_, _, marker, marks) = self._version, self._edition
        return {
            'version': version,
            'problem': self._problem,
            'outcomes': marker and str(marker.outcomes),
            'busy': marker is not None and stamp_of([marker.outcomes]) != marks,
        }

    def mark(self, name: str, verdict: bool | None) -> None:
        if not (marker := self._edition.marker):
            raise InputError('there are no episodes to mark')
        marker.mark(name, verdict)

    def _receive(self) -> bool:
        try:
            received = self._connection.recv()
        except (EOFError, OSError):
            self._problem = 'the process that reads the episodes has ended; see the terminal'
            return False
        if isinstance(received, Edition):
            self._edition, self._problem = received, ''
            self._version += 1
        else:
            self._problem = received
        return True

    def _listen(self) -> None:
        while self._receive():
            pass

    def _tell(self) -> None:
        with suppress(OSError):
            while True:
                self._connection.send(self._news.get())


def _work(connection: Connection, request: Request, namespace: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(_NICENESS)
    from rm_learning.experiments.pages.editor import Editor

    editor = None
    with suppress(EOFError, ConnectionError):
        while True:
            try:
                editor = editor or Editor(request, namespace)
                if edition := editor.next_edition():
                    connection.send(edition)
                connection.poll(_POLL_SECONDS)
                while connection.poll():
                    editor.hear(connection.recv())
            except InputError as error:
                connection.send(str(error))
                if not editor:
                    return
