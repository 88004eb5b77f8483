"""The actuator's end of its line to the brake: a process that stops the robot if it cannot."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

from rm_learning.errors import InputError
from rm_learning.robot.skills import Actions
from rm_learning.ros.running import PARENT

ORDERS = 'RM_LEARNING_BRAKE'
"""The variable that tells the brake the actions and the watchdog's time."""

READY, UNREADY = b'+', b'-'

_EXIT_SECONDS = 3.0


class BrakeLine:
    """Call `poll` on every tick: it is the heartbeat. The line closes when this process dies.

    The brake has a session of its own, so no signal to the terminal or the graph reaches it.
    """

    def __init__(self, actions: Actions, watchdog: float, arguments: Sequence[str]) -> None:
        self._watchdog = watchdog
        self._line, theirs = socket.socketpair()
        self._line.setblocking(False)
        self._heard, self._word = 0.0, UNREADY
        orders = json.dumps({'actions': actions.model_dump(mode='json'), 'watchdog': watchdog})
        renaming = ['--ros-args', '-r', '__node:=brake', '--']
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, '-m', 'rm_learning.ros', 'brake', *renaming, *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={**{k: v for k, v in os.environ.items() if k != PARENT}, ORDERS: orders},
                start_new_session=True,
            )

    def poll(self) -> str:
        """Why the brake could not stop the robot now, if it could not."""
        with suppress(OSError):
            self._line.send(READY)
        with suppress(OSError):
            if words := self._line.recv(1 << 16):
                self._heard, self._word = monotonic(), words[-1:]
        if self._process.poll() is not None:
            raise InputError(f'the brake node ended with status {self._process.returncode}')
        if self._word != READY:
            return 'waiting for the brake node to reach the robot'
        return 'the brake node is silent' * (monotonic() - self._heard > self._watchdog)

    def close(self) -> None:
        """Let the brake end. It stays for as long as it has a robot to stop."""
        self._line.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
