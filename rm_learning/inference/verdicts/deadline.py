"""What ends a search early."""

import math
from time import monotonic


class Deadline:
    """Passes at the time limit, or on Ctrl-C within a `with` block, which then just ends."""

    def __init__(self, seconds: float | None) -> None:
        self._end = math.inf if seconds is None else monotonic() + seconds
        self.interrupted = False

    @property
    def passed(self) -> bool:
        return self.interrupted or monotonic() > self._end

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self.interrupted |= kind is KeyboardInterrupt
        return kind is KeyboardInterrupt
