"""The decorator for numba kernels, and the random numbers that kernels draw."""

import gc
import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from time import monotonic
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Bools = NDArray[np.bool_]
Stream = NDArray[np.uint64]

_F = TypeVar('_F', bound=Callable[..., Any])
_PROGRESS_SECONDS = 3


def kernel(function: _F) -> _F:
    """Compile `function` on first use. It runs without the GIL and is cached on disk.

    It can neither make an array nor return one. That spares counting the references to every
    array of every argument on each call, which can take longer than the work itself.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def allocating_kernel(function: _F) -> _F:
    """A kernel that may make and return arrays."""
    return _compiled(function, _nrt=True)


def _compiled(function: _F, **options: bool) -> _F:
    # numba names the cache after the function. It opens an old one before it sees that it is old,
    # which fails if a class has moved since, and it overlooks changes to the kernels called.
    function.__qualname__ += f'_{_imported_kernels_digest(function.__module__)}'
    options |= {'nogil': True, 'no_cfunc_wrapper': True}
    try:
        return cast('_F', numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast('_F', numba.njit(**options)(function))


@cache
def _imported_kernels_digest(module: str) -> str:
    """Changes with this file, `module`, and every kernel that it imports, directly or not."""
    homes = {
        value.__name__ if isinstance(value, ModuleType) else value.__module__
        for value in vars(sys.modules[module]).values()
        if is_jitted(value) or (isinstance(value, ModuleType) and not hasattr(value, '__path__'))
    }
    digest = hashlib.sha256(Path(__file__).read_bytes())
    digest.update(Path(inspect.getfile(sys.modules[module])).read_bytes())
    for home in sorted(name for name in homes if name.startswith('rm_') and name != module):
        digest.update(_imported_kernels_digest(home).encode())
    return digest.hexdigest()[:8]


class _Compiling(event.Listener):  # type: ignore[misc]
    """Shows the progress of a first run's pauses, and keeps the garbage collector out of them.

    The compiler makes millions of objects, and searching them took a tenth of its time.
    """

    def __init__(self) -> None:
        self._depth = self._done = 0
        self._seconds = self._shown = self._since = 0.0
        self._collecting = False

    def on_start(self, started: Any) -> None:
        if not started.data['dispatcher'].__module__.startswith('rm_'):
            return
        if not self._depth:
            if not self._done:
                print('Compiling kernels; later runs reuse them.', file=sys.stderr, flush=True)
            self._collecting, self._since = gc.isenabled(), monotonic()
            gc.disable()
        self._depth += 1

    def on_end(self, ended: Any) -> None:
        if not (module := ended.data['dispatcher'].__module__).startswith('rm_'):
            return
        self._depth, self._done, now = self._depth - 1, self._done + 1, monotonic()
        self._seconds, self._since = self._seconds + now - self._since, now
        if self._collecting and not self._depth:
            gc.enable()
        if self._seconds >= self._shown + _PROGRESS_SECONDS:
            self._shown, part = self._seconds, module.rpartition('.')[0] or module
            progress = f'{self._done} done in {self._seconds:.0f} s, now those of {part}'
            print(f'Compiling kernels: {progress}', file=sys.stderr, flush=True)


event.register('numba:compile', _Compiling())


def random_stream(*seeds: int) -> Stream:
    """A random stream for kernels. Its whole state is this array, so it is easy to store."""
    return np.random.SeedSequence(seeds).generate_state(1, np.uint64).astype(np.uint64)


@kernel
def uniform(stream: Stream) -> float:
    """The stream's next number in [0, 1), by SplitMix64."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 9007199254740992.0


@kernel
def below(stream: Stream, count: int) -> int:
    """The stream's next integer in [0, count)."""
    return int(uniform(stream) * count)
