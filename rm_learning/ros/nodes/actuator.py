"""Tells the supervisor what happens, and makes the motors do as it says."""

import sys
from collections.abc import Callable
from functools import partial
from threading import Event
from time import monotonic, sleep
from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger

from rm_learning.errors import InputError
from rm_learning.labeling.robot_file import load_robot
from rm_learning.robot.attempts import Motion
from rm_learning.robot.glance import Glance
from rm_learning.robot.lifecycle import Mode
from rm_learning.robot.protocol import ActionMessage, HealthMessage, StateMessage, decode
from rm_learning.robot.skills import Actions
from rm_learning.robot.supervisor import RefusedError, Situation, Supervisor
from rm_learning.ros.graph_node import NO_CLOCK, GraphNode, set_period
from rm_learning.ros.graphs import SERVICES, require_isolation
from rm_learning.ros.io.brake_line import BrakeLine
from rm_learning.ros.io.glances import Glances
from rm_learning.ros.io.motors import Motors
from rm_learning.ros.io.taps import Tap
from rm_learning.ros.parameters import read_parameters

_TICK_SECONDS = 0.02
_DISCOVERY_SECONDS = 3.0  # A new process may find a recorder well before it finds the base.
_IDLE_SECONDS = 0.25
_RESTING = (Mode.DISABLED, Mode.AWAITING_RESET)
_LATE_SECONDS = 0.15
_HALT_SECONDS = 2.0
_SUSPEND_SECONDS = 0.5
_STILL_MOVING = 'the robot has not confirmed that it has stopped'


class ActuatorNode(GraphNode):
    """Starts disabled, and first stops whatever an earlier actuator has left moving."""

    def __init__(self) -> None:
        super().__init__('actuator')
        graph = read_parameters(self)[0]
        actions = load_robot(graph.detector_path())[1]
        if deployed := graph.graph == 'deploy':  # Each job begins where the robot stands.
            actions = Actions.model_validate(actions.model_dump() | {'reset': {}})
        self._supervisor = Supervisor(actions, graph.watchdog, deployed)
        try:
            self._motors = Motors(self, actions, self._tick)
        except InputError as error:
            raise InputError(f'{graph.detectors}: actions: {error}') from error
        if caution := self._supervisor.caution:
            self.get_logger().warning(caution.removeprefix('; '))
        self._enables_itself = graph.graph == 'practice'
        if self._enables_itself:
            require_isolation(self.get_namespace(), self._motors.topics)
        if self._motors.take_over(_DISCOVERY_SECONDS):
            self.get_logger().warning('stopping what an earlier actuator left moving')
        self._motion: Motion | None = None
        self._started: Motion | None = None
        self._signalled = ''
        self._still = Event()
        self._mode = Mode.DISABLED
        self._health = Tap(self, String, 'health')
        self._send = self.output('request')
        self.listen('state', StateMessage, self._on_state)
        self.listen('action', ActionMessage, self._on_action)
        for name in SERVICES:
            serve = partial(self._serve, name, getattr(self._supervisor, name))
            self.create_service(Trigger, f'~/{name}', serve)
        self._brake = BrakeLine(actions, graph.watchdog, sys.argv[1:])
        self._idle_seconds = min(_IDLE_SECONDS, graph.watchdog / 4)
        Glances(self, self._glance)
        self._timer = self.every(_TICK_SECONDS, self._poll)

    def _on_state(self, state: StateMessage) -> None:
        self._supervisor.hear_state(state)
        self._tick()
        self.done = state.kind == 'finish'

    def _on_action(self, action: ActionMessage) -> None:
        self._supervisor.hear_action(action)
        self._tick()

    def _poll(self) -> None:
        self.read_presence()
        self._tick()

    def _tick(self) -> None:
        supervisor, motors, now = self._supervisor, self._motors, monotonic()
        self._read_health(now)
        if self._signalled:
            self.on_peer_signal(self._signalled)
            self._signalled = ''
        clock = self.get_clock().now().nanoseconds * 1e-9
        problem, brake = NO_CLOCK * (not clock), self._brake.poll()
        if not self.count_subscribers(self.resolve_topic_name('request')):
            problem = 'waiting for the labeler node'
        if trouble := motors.poll():
            problem = trouble
        elif self._started and motors.result:
            supervisor.hear_result(self._started, *motors.result)
        supervisor.tick(Situation(now, clock, motors.moving, problem, motors.problem or brake))
        if self._enables_itself and not supervisor.problem() and not motors.moving:
            self._enables_itself = False
            self.get_logger().info(supervisor.enable())
        elif supervisor.mode is Mode.FINISHED:
            supervisor.finish()  # Until the labeler, which may not be listening yet, has answered.
        self._obey()
        if monotonic() - now < _LATE_SECONDS:  # Else it may have been frozen, and braked.
            motors.repeat()
        resting = supervisor.mode in _RESTING and not motors.moving
        set_period(self._timer, self._idle_seconds if resting else _TICK_SECONDS)
        if not (motors.moving or self._signalled):
            self._still.set()

    def _read_health(self, now: float) -> None:
        for text, _ in self._health.drain():
            try:
                self._supervisor.hear_health(decode(HealthMessage, text.data), now)
            except InputError as error:
                self.drop(f'health: {error}')

    def _obey(self) -> None:
        supervisor = self._supervisor
        if supervisor.motion != self._motion:
            self._motors.stop(at_once=not supervisor.ended_in_time)
            self._motion = supervisor.motion
            if self._motion:
                self._started = self._motion
                self._motors.start(self._motion.skill)
        while supervisor.requests:
            self._send(supervisor.requests.pop(0))
        while supervisor.faults:
            self.get_logger().error(f'stopped and disabled: {supervisor.faults.pop(0)}')
        awaiting = supervisor.mode is Mode.AWAITING_RESET and self.graph_kind != 'deploy'
        if awaiting and self._mode is not supervisor.mode:
            self.get_logger().info(supervisor.mode.value)
        self._mode = supervisor.mode

    def _serve(self, name: str, grant: Callable[[], str], _: Any, response: Any) -> Any:
        self._tick()
        self._enables_itself &= name != 'disable'
        try:
            response.message = grant()
            self._obey()
            self._tick()
            if name in ('disable', 'pause') and not self._await_stop(self._tick):
                raise RefusedError(f'{response.message}, but {_STILL_MOVING}')
        except RefusedError as refusal:
            response.message = str(refusal)
            return response
        if name != 'status':
            self.get_logger().info(response.message)
        response.success = True
        return response

    def _await_stop(self, tick: Callable[[], object]) -> bool:
        deadline = monotonic() + _HALT_SECONDS
        while self._motors.moving and monotonic() < deadline:
            sleep(_TICK_SECONDS)
            tick()
        return not self._motors.moving

    def status(self) -> dict[str, object]:
        return {'status': self._supervisor.status()}

    def _glance(self) -> Glance:
        supervisor = self._supervisor
        skill = supervisor.motion.skill if supervisor.motion else ''
        return Glance(mode=supervisor.mode.name, status=supervisor.status(), skill=skill)

    def problems(self) -> list[str]:
        return [self._supervisor.status()] * (self._supervisor.mode is Mode.DISABLED)

    def on_signal(self, name: str) -> None:
        self._signalled = f'the actuator node got {name}'
        self._still.clear()
        self._still.wait(_SUSPEND_SECONDS)

    def on_peer_signal(self, cause: str) -> None:
        self._enables_itself = False
        self._supervisor.fault(cause)

    def request_stop(self) -> None:
        self._supervisor.finish()
        self._obey()

    def close(self) -> None:
        """However the node ends, see the robot stopped first. No executor runs any longer."""
        self._motors.stop()
        if not self._await_stop(self._motors.poll):
            self.get_logger().error(f'{_STILL_MOVING}; the brake node keeps trying')
        self._motors.flush()
        self._brake.close()
        super().close()
