"""Hear signals in a thread, so that a busy or stuck node still stops the robot, and ends."""

import ctypes
import faulthandler
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from time import CLOCK_MONOTONIC, monotonic
from typing import NoReturn

SUSPENDING = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}

# No handler can carry on after a crash; there the brake stops the robot.
_CRASHES = ('SIGSEGV', 'SIGBUS', 'SIGFPE', 'SIGILL', 'SIGABRT', 'SIGTRAP', 'SIGSYS')
_HARMLESS = ('SIGKILL', 'SIGSTOP', 'SIGCHLD', 'SIGURG', 'SIGWINCH', 'SIGINFO')
_ECHO_SECONDS = 1.0  # A terminal and a launcher both pass on the same Ctrl-C.
_STUCK_SECONDS = 5.0
_SAVING_SECONDS = 30.0
_IN_A_THREAD = 2  # SIGEV_THREAD


class SignalWatcher:
    """While it is entered, a signal that would end or suspend the process calls `on_signal`.

    That call is made in another thread. A suspension then takes place; of other signals, `number`
    holds the first. After that one, the process is ended if `stay` is not called now and then.
    """

    def __init__(self, on_signal: Callable[[int], None]) -> None:
        self.number = 0
        self.insisted = False
        self._on_signal = on_signal
        self._first = self._deadline = 0.0
        self._stack = ExitStack()

    def __enter__(self) -> 'SignalWatcher':
        if threading.current_thread() is not threading.main_thread():
            return self
        stack = self._stack
        self._reader, writer = map(stack.enter_context, socket.socketpair())
        writer.setblocking(False)
        self._reader.settimeout(0.2)
        (thread := threading.Thread(target=self._watch, daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(writer.shutdown, socket.SHUT_WR)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
        self._caught = _catchable()
        for number in self._caught:
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def stay(self, saving: bool = False) -> None:
        """The main thread is getting on with its end."""
        self._deadline = monotonic() + (_SAVING_SECONDS if saving else _STUCK_SECONDS)

    def _watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                if not (numbers := self._reader.recv(1)):
                    return
                if numbers[0] in self._caught:
                    self._take(numbers[0])
            if self.number and monotonic() > self._deadline:
                name = signal_name(self.number)
                give_up(f'a call did not return after {name}', 128 + self.number)

    def _take(self, number: int) -> None:
        if number in SUSPENDING:
            self._on_signal(number)
            if not self._was_continued():
                os.kill(os.getpid(), signal.SIGSTOP)
        elif number == signal.SIGCONT:
            self._deadline = max(self._deadline, monotonic() + _STUCK_SECONDS)
        elif not self.number:
            self._first = monotonic()
            self._deadline = max(self._deadline, self._first + _STUCK_SECONDS)
            self.number = number
            self._on_signal(number)
        elif monotonic() - self._first > _ECHO_SECONDS:
            self.insisted = True

    def _was_continued(self) -> bool:
        self._reader.settimeout(0.001)
        try:
            return signal.SIGCONT in self._reader.recv(256, socket.MSG_PEEK)
        except TimeoutError:
            return False
        finally:
            self._reader.settimeout(0.2)


def _catchable() -> set[int]:
    """SIGINT, SIGTERM, and all others that nobody has claimed or, as `nohup` does, ignored."""
    left = {getattr(signal, name, 0) for name in (*_CRASHES, *_HARMLESS)}
    free = {n for n in signal.valid_signals() if signal.getsignal(n) == signal.SIG_DFL}
    return (free - left) | {signal.SIGINT, signal.SIGTERM}


def signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f'signal {number}')


def give_up(cause: str, status: int = 1) -> NoReturn:
    """End a process whose main thread is stuck, and show where. Its last checkpoint stands."""
    sys.stdout.flush()
    os.write(2, f'error: {cause}, so the process ends here:\n'.encode())
    faulthandler.dump_traceback(2)
    os._exit(status)


@contextmanager
def hang_limit(seconds: float) -> Iterator[None]:
    """End the process if the block lasts longer. A hung middleware lets no Python thread run."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


class _Alarm(ctypes.Structure):
    """Linux's `struct sigevent`, for a timer that calls `function(value)` in a new thread."""

    _fields_ = (
        ('value', ctypes.c_long),
        ('signal', ctypes.c_int),
        ('manner', ctypes.c_int),
        ('function', ctypes.c_void_p),
        ('rest', ctypes.c_byte * 48),
    )


@contextmanager
def leaving(seconds: int, status: int) -> Iterator[None]:
    """As `hang_limit`, for a process whose work is done: a hang must not change its `status`.

    Fast DDS now and then hangs as it shuts down, if a peer leaves at the same moment.
    """
    if sys.platform != 'linux':
        with hang_limit(seconds):
            yield
        return
    sys.stdout.flush()
    libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
    alarm = _Alarm(status, 0, _IN_A_THREAD, ctypes.cast(libc._exit, ctypes.c_void_p))
    if libc.timer_create(CLOCK_MONOTONIC, ctypes.byref(alarm), ctypes.byref(timer)):
        raise OSError('no timer can be made')
    libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, seconds, 0), None)
    try:
        yield
    finally:
        libc.timer_delete(timer)
