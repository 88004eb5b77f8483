"""Stops the robot when the actuator is killed or frozen. It can start no motion."""

import json
import os
import select
import socket
from contextlib import suppress
from time import monotonic

from rm_learning.robot.skills import Actions
from rm_learning.robot.supervisor import FROZEN
from rm_learning.ros.graph_node import GraphNode
from rm_learning.ros.io.brake_line import ORDERS, READY, UNREADY
from rm_learning.ros.io.motors import Motors

_TICK_SECONDS = 0.02
_SILENCE = FROZEN + 0.1
_PERSISTENCE_SECONDS = 30.0


class BrakeNode(GraphNode):
    """The actuator starts it, with a socket as its standard input. It ends after the actuator."""

    def __init__(self) -> None:
        super().__init__('brake')
        orders = json.loads(os.environ[ORDERS])
        self._silence = _SILENCE * orders['watchdog']
        self._motors = Motors(self, Actions.model_validate(orders['actions']))
        self._line = socket.socket(fileno=0)
        self._line.setblocking(False)
        self._heard: float | None = None
        self._leave_at: float | None = None
        self.every(_TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        if not self._motors.moving and self._heard is not None:
            select.select([self._line], [], [], max(self._heard + self._silence - monotonic(), 0))
        now = monotonic()
        try:
            if not self._line.recv(1 << 16):
                raise ConnectionError
            self._heard = now
            self._line.send(UNREADY if self._motors.cannot_stop else READY)
        except BlockingIOError:
            if self._heard is not None and now - self._heard > self._silence:
                self._brake('is frozen')
        except OSError:
            self.request_stop()
        self._motors.poll()
        if self._leave_at is not None:
            self.done = not self._motors.moving or now > self._leave_at

    def _brake(self, cause: str) -> None:
        self._heard = None
        if self._motors.take_over():
            self.get_logger().error(f'the actuator {cause}, so the brake stops the robot')

    def request_stop(self) -> None:
        if self._leave_at is None:
            self._leave_at = monotonic() + _PERSISTENCE_SECONDS
            self._brake('has gone')

    def close(self) -> None:
        self._motors.flush()
        if self._motors.moving:
            self.failure = 'the brake could not confirm that the robot has stopped'
        with suppress(OSError):
            self._line.close()
        super().close()
