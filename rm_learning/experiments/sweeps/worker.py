"""A process that trains one run after another. Requests and answers are lines of JSON on pipes.

Local and Dask sweeps both train in these, so a run that crashes takes nothing else down, and the
thread limits are set before numpy loads.
"""

import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
import time
import traceback
from typing import Any, TextIO

from rm_learning.errors import InputError

_IDLE_SECONDS = 120
_GRACE_SECONDS = 1
_ONE_THREAD = {
    f'{library}_NUM_THREADS': '1' for library in ('OMP', 'MKL', 'OPENBLAS', 'NUMBA', 'NUMEXPR')
}
_START = f'import sys; sys.path[:] = sys.argv[2:]; import {__name__} as w; w.serve(sys.argv[1])'
_SUMMARY = (
    'steps', 'episodes', 'steps_to_optimal', 'value', 'success', 'states', 'machine_is_right',
    'seconds', 'inference_seconds',
)  # fmt: skip


class Worker:
    """The parent's end. Workers that share `compile_lock` take turns at compiling kernels."""

    def __init__(self, import_folders: list[str], compile_lock: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, '-c', _START, compile_lock, *import_folders, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )

    def train(self, given: dict[str, Any]) -> dict[str, Any] | None:
        """The run's record, which holds `error` if it failed; None if the process died."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        try:
            requests.write(json.dumps(given).encode() + b'\n')
            requests.flush()
            record: dict[str, Any] = json.loads(answers.readline())
        except (OSError, ValueError):
            return None
        return record

    def kill(self) -> None:
        """End the process, from any thread."""
        self._process.kill()

    def close(self) -> int:
        """Hang up, which ends the process, and return its exit status."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._process.communicate(timeout=2 * _GRACE_SECONDS)
        self.kill()
        return self._process.wait()


def serve(compile_lock: str) -> None:
    """The worker's end: answer requests until the parent has gone."""
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), 'wb')
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # Whatever a run prints must not pass for an answer.
    sys.stdout = sys.stderr
    waiting: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    _compile_in_turn(compile_lock)
    # It does not idle for ever, since a Dask worker is not told when a sweep's process is killed.
    with contextlib.suppress(queue.Empty, BrokenPipeError):
        while request := waiting.get(timeout=_IDLE_SECONDS):
            answers.write(json.dumps(_train(json.loads(request))).encode() + b'\n')
            answers.flush()


def _listen(requests: TextIO, waiting: 'queue.SimpleQueue[str]') -> None:
    for line in requests:
        waiting.put(line)
    waiting.put('')
    time.sleep(_GRACE_SECONDS)
    os._exit(0)  # It is in the middle of a run, whose result nobody awaits.


def _compile_in_turn(path: str) -> None:
    """Extend numba's lock across processes, so that the next one finds the kernel cached."""
    from filelock import FileLock
    from numba.core import event

    lock = FileLock(path)

    class Turns(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            lock.acquire(poll_interval=0.005)

        def on_end(self, ended: Any) -> None:
            lock.release()

    event.register('numba:compiler_lock', Turns())


def _train(given: dict[str, Any]) -> dict[str, Any]:
    from rm_learning.experiments.training import Interrupted, train
    from rm_learning.machine.formats.json_format import to_json

    try:
        run = train(given.pop('world'), out=False, progress=False, **given)
    except Interrupted as stopped:
        os._exit(128 + stopped.signal_number)
    except InputError as error:
        return {'error': str(error)}
    except (Exception, SystemExit) as error:  # noqa: BLE001
        return {'error': f'{type(error).__name__}: {error}', 'traceback': traceback.format_exc()}
    summary = {key: run.summary[key] for key in _SUMMARY}
    summary['hypotheses'] = len(run.summary['hypotheses'])
    return {'summary': summary, 'curve': run.curve, 'machine': to_json(run.machine)}
