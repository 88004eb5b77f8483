"""What runs in a sweep's worker process."""

import os
import sys
import threading
import time
import traceback
from typing import Any

from rm_learning.errors import InputError

Record = dict[str, Any]

_GRACE_SECONDS = 0.5
_SUMMARY = (
    'steps', 'episodes', 'steps_to_optimal', 'value', 'success', 'states', 'machine_is_right',
    'steps_to_success', 'seconds', 'inference_seconds',
)  # fmt: skip


def prepare(parent: int, import_folders: list[str], compile_lock: str) -> None:
    """Set up this process. Workers that share `compile_lock` take turns at compiling kernels."""
    if sys.platform != 'win32':
        os.setsid()  # Ctrl-C is for the parent to handle.
    os.dup2(2, 1)  # What a run prints must not mix with the sweep's own output.
    sys.stdout = sys.stderr
    sys.path[:0] = import_folders
    threading.Thread(target=_exit_when_unwanted, args=(parent,), daemon=True).start()
    _compile_in_turn(compile_lock)


def _exit_when_unwanted(parent: int) -> None:
    """Neither a run whose sweep was killed, nor a thread that a run left, keeps the process."""
    while os.getppid() == parent and threading.main_thread().is_alive():
        time.sleep(_GRACE_SECONDS)
    time.sleep(_GRACE_SECONDS)
    os._exit(0)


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


def train(given: dict[str, Any]) -> Record:
    """The record of a run, which holds `error` if it failed."""
    from rm_learning.experiments import training
    from rm_learning.machine.formats.json_format import to_json

    try:
        run = training.train(given.pop('world'), out=False, progress=False, **given)
    except training.Interrupted as stopped:
        os._exit(128 + stopped.signal_number)
    except InputError as error:
        return {'error': str(error)}
    except (Exception, SystemExit) as error:  # noqa: BLE001
        return {'error': f'{type(error).__name__}: {error}', 'traceback': traceback.format_exc()}
    summary = {key: run.summary[key] for key in _SUMMARY}
    summary['hypotheses'] = len(run.summary['hypotheses'])
    return {'summary': summary, 'curve': run.curve, 'machine': to_json(run.machine)}
