"""Give observations and labels rows in tables that grow."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

_A = TypeVar('_A', bound=NDArray[Any])


class Numbering(dict[Hashable, int]):
    """Numbers each key when it is first looked up. `items_seen[number]` is the key."""

    def __init__(self, keys: Iterable[Hashable] = ()) -> None:
        self.items_seen: list[Any] = list(keys)
        super().__init__((key, number) for number, key in enumerate(self.items_seen))

    def __missing__(self, key: Hashable) -> int:
        self[key] = number = len(self)
        self.items_seen.append(key)
        return number


def grown(table: _A, rows: int) -> _A:
    """`table` with zero rows added, up to `rows`."""
    larger = np.zeros_like(table, shape=(rows, *table.shape[1:]))
    larger[: len(table)] = table
    return cast('_A', larger)
