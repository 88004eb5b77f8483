"""Turn SIGINT and SIGTERM into a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_ECHO_SECONDS = 1.0  # A terminal and a launcher both pass on the same Ctrl-C.


@contextmanager
def stop_requests(on_request: Callable[[], None] = lambda: None) -> Iterator[list[int]]:
    """Yield a list that gains the number of the first signal. A later signal exits at once."""
    received: list[int] = []
    first = 0.0

    def handle(number: int, frame: object) -> None:
        nonlocal first
        if not received:
            received.append(number)
            first = monotonic()
            on_request()
        elif monotonic() - first > _ECHO_SECONDS:
            raise SystemExit(128 + number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in _SIGNALS if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
