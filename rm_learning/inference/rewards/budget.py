"""Bound a search by work, which is repeatable, and by the clock, which is a safety net."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

_R = TypeVar('_R')

SLICE = 0.02
"""The most work done in one call to compiled code, so that Ctrl-C and the clock are heard."""


class OutOfTimeError(Exception):
    """The time limit has passed."""


class Budget:
    """Counts work, in units that take up to a second each on a current core."""

    def __init__(self, time_limit: float | None = None) -> None:
        self.spent = 0.0
        self._limit = math.inf if time_limit is None else time_limit
        self._deadline = time.monotonic() + self._limit

    @property
    def late(self) -> bool:
        """Whether most of the time has gone."""
        return self._deadline - time.monotonic() < 0.3 * self._limit

    def spend(self, work: float) -> None:
        """Count finished work, and end the whole search if the time is up."""
        self.spent += work
        if time.monotonic() > self._deadline:
            raise OutOfTimeError

    def call(self, kernel: Callable[..., _R], *arguments: Any) -> _R:
        """Run a kernel. The clock stands still while it is compiled or loaded."""
        if getattr(kernel, 'overloads', True):
            return kernel(*arguments)
        started = time.monotonic()
        result = kernel(*arguments)
        self._deadline += time.monotonic() - started
        return result
