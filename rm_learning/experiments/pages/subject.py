"""What a page is about, and how to read it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rm_learning.view.web.content import Content


class Request(NamedTuple):
    """A path, with the options that say how to read it."""

    path: Path
    detectors: Path | None = None
    outcomes: Path | None = None
    all_succeeded: bool = False
    columns: Sequence[str] = ()
    machine: Path | None = None


class Subject(ABC):
    """A path that can be read again whenever its `stamp` has changed."""

    @abstractmethod
    def stamp(self) -> object:
        """Quick to take, and different after any change but one of verdicts."""

    @abstractmethod
    def content(self) -> Content: ...


def stamp_of(paths: Iterable[Path]) -> list[tuple[Path, int, int]]:
    """The size and time of each file that exists."""
    stamps = []
    for path in paths:
        try:
            status = path.stat()
        except OSError:
            continue
        stamps.append((path, status.st_size, status.st_mtime_ns))
    return stamps
