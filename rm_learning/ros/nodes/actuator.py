"""Turns actions into motion, and is the one place that decides whether the robot may move."""

import uuid
from collections.abc import Callable, Generator
from functools import partial
from time import monotonic, sleep
from typing import Any

from std_srvs.srv import Trigger

from rm_learning.labeling.robot_file import load_robot
from rm_learning.robot.protocol import ActionMessage, RequestMessage, StateMessage
from rm_learning.ros.graph_node import NO_CLOCK, STOPPED, GraphNode
from rm_learning.ros.graphs import SERVICES, require_isolation
from rm_learning.ros.io.goals import UNCONFIRMED, Navigator
from rm_learning.ros.io.velocity import Base
from rm_learning.ros.io.watchdog import Watchdog
from rm_learning.ros.parameters import read_parameters

_TICK_SECONDS = 0.02
_HALT_SECONDS = 2.0

Script = Generator[None, None, Any]


class _RefusedError(Exception):
    """A service call cannot be granted now."""


class _FaultError(Exception):
    """The script cannot go on."""


class ActuatorNode(GraphNode):
    """Starts disabled. All motion comes from one script, which exists only while it is enabled.

    The script takes an action only in answer to a state that it asked for itself, so an action
    from before a fault, a restart or another run cannot move the robot.
    """

    def __init__(self) -> None:
        super().__init__('actuator')
        graph = read_parameters(self)[0]
        self._actions = actions = load_robot(graph.detector_path())[1]
        self._base = Base(self, actions)
        self._navigator = (
            Navigator(self, actions, graph.watchdog, self._base.stop) if actions.goals else None
        )
        self._enables_itself = graph.graph == 'practice'
        if self._enables_itself:
            topics = [self._base.topic, *(self._navigator.topics if self._navigator else ())]
            require_isolation(self.get_namespace(), topics)
        self._watchdog = Watchdog(self, graph.watchdog)
        self._script: Script | None = None
        self._paused = self._finishing = self._unconfirmed = False
        self._in_episode = self._discardable = False
        self._doing, self._asked = 'it has not been enabled', ''
        self._trouble = ''
        self._state: StateMessage | None = None
        self._action: ActionMessage | None = None
        self._time = self._elapsed = 0.0
        self._send = self.output('request')
        self.listen('state', StateMessage, self._on_state)
        self.listen('action', ActionMessage, self._on_action)
        for name in SERVICES:
            serve = partial(self._serve, getattr(self, f'_{name}'))
            self.create_service(Trigger, f'~/{name}', serve)
        self.every(_TICK_SECONDS, self._tick)

    def _on_state(self, state: StateMessage) -> None:
        if self._watchdog.run not in ('', state.run):
            return
        self._state = state
        if state.kind in ('start', 'discard'):
            self._discardable = state.kind == 'start'
        if state.kind == 'finish':
            self._halt()
            self.done = True
            return
        if state.info == STOPPED:
            self.request_stop()
        elif state.kind == 'end' and self._in_episode:
            self._fault(f'the episode was cut: {state.info}')
        elif self._script and state.request == self._asked and state.kind in ('start', 'step'):
            self._in_episode = not (state.terminated or state.truncated)
        self._tick()

    def _on_action(self, action: ActionMessage) -> None:
        self._action = action
        self._tick()

    def _tick(self) -> None:
        now = self.get_clock().now().nanoseconds * 1e-9
        self._elapsed += 0 if self._paused else max(now - self._time, 0)
        self._time = now
        self._watchdog.poll()
        self._base.poll()
        trouble = self._navigator.poll() if self._navigator else ''
        if (action := self._action) and action.run == self._watchdog.run:
            self._finishing |= action.action is None
        if self._finishing:
            self.request_stop()
        elif self._script and (problem := trouble or self._problem(self._is_free)):
            self._fault(problem)
        elif trouble:
            if trouble not in (self._trouble, self._doing):
                self.get_logger().error(trouble)
            self._trouble = trouble
        elif self._script and not self._paused:
            try:
                next(self._script)
            except _FaultError as fault:
                self._fault(str(fault))
        elif self._enables_itself and not self._problem():
            self.get_logger().info(self._enable())

    @property
    def _is_free(self) -> bool:
        """Whether the operator has the robot, and may be driving it by other means."""
        return self._paused or self._unconfirmed

    def _problem(self, free: bool = False) -> str:
        """Why the robot must not move."""
        problem = self._watchdog.problem or NO_CLOCK * (not self._time)
        if not problem and not self.count_subscribers(self.resolve_topic_name('request')):
            problem = 'waiting for the labeler node'
        if not (problem or free) and self._navigator:
            problem = self._navigator.problem
            if not (problem or self._script) and self._navigator.busy:
                problem = UNCONFIRMED
        if not (problem or free) and self._actions.twists:
            problem = self._base.problem
        return problem

    def _episodes(self) -> Script:
        while True:
            yield from self._reset()
            state = yield from self._ask('start')
            while not (state.terminated or state.truncated):
                action = yield from self._await_action(state)
                succeeded = yield from self._perform(self._actions.names[action])
                state = yield from self._ask('step', action=action, failed=not succeeded)

    def _reset(self) -> Script:
        reset = self._actions.reset
        if reset.goal is not None and not (yield from self._perform(reset.goal)):
            raise _FaultError(f'the goal {reset.goal!r} of the reset failed')
        self._unconfirmed = reset.confirm
        if reset.confirm:
            self._doing = 'put the task at its start, then call confirm_reset'
            self.get_logger().info(self._doing)
        while self._unconfirmed:
            yield

    def _ask(self, kind: str, **fields: Any) -> Generator[None, None, StateMessage]:
        self._doing = 'waiting for the labeler'
        self._request(kind, **fields)
        while not (self._state and self._state.request == self._asked):
            yield
        return self._state

    def _await_action(self, state: StateMessage) -> Generator[None, None, int]:
        self._doing = 'waiting for the policy'
        while not (self._action and self._action.place() == state.place()):
            yield
        action = self._action.action
        if action is None or action >= len(self._actions.names):
            raise _FaultError(f'there is no action {action}')
        return action

    def _perform(self, name: str) -> Generator[None, None, bool]:
        self._doing = f'performing {name}'
        if self._navigator and name in self._actions.goals:
            return (yield from self._navigator.reach(self._actions.goals[name], self._stopwatch))
        yield from self._base.hold(self._actions.twists[name], self._stopwatch)
        return True

    def _stopwatch(self) -> float:
        """Seconds on the node's clock, leaving out pauses and jumps back."""
        return self._elapsed

    def _request(self, kind: Any, **fields: Any) -> None:
        self._asked = uuid.uuid4().hex[:12]
        if place := self._watchdog.place:
            self._send(RequestMessage(**place, id=self._asked, kind=kind, **fields))

    def _stand_still(self) -> None:
        if self._base.moving or (self._navigator and self._navigator.busy):
            self._base.stop()
        if self._navigator:
            self._navigator.cancel()

    def _halt(self) -> None:
        """Stop, and drop the script with whatever it was about to do."""
        self._stand_still()
        self._script = None
        self._in_episode = self._unconfirmed = self._enables_itself = False

    def _fault(self, cause: str) -> None:
        self._disable(cause)
        self.get_logger().error(f'stopped and disabled: {cause}')

    def _serve(self, handle: Callable[[], str], _: Any, response: Any) -> Any:
        try:
            response.message, response.success = handle(), True
        except _RefusedError as refusal:
            response.message = str(refusal)
        if response.success and handle != self._status:
            self.get_logger().info(response.message)
        return response

    def _require(self, condition: object, refusal: str) -> None:
        if not condition:
            raise _RefusedError(refusal)

    def _require_safety(self) -> None:
        self._watchdog.poll()
        problem = 'the run is over' if self._finishing or self.done else self._problem()
        self._require(not problem, problem)

    def _enable(self) -> str:
        if not self._script:
            self._require_safety()
            self._script, self._paused, self._enables_itself = self._episodes(), False, False
            self._doing = 'resetting'
        confirm = self._actions.reset.confirm
        return 'enabled' + '; each episode waits for confirm_reset' * confirm

    def _disable(self, cause: str = 'it was disabled') -> str:
        self._halt()
        self._doing, self._paused = cause, False
        self._request('end')
        return 'disabled'

    def _pause(self) -> str:
        self._require(self._script, 'it is disabled')
        self._stand_still()
        self._paused = True
        return 'paused'

    def _resume(self) -> str:
        self._require(self._script, 'it is disabled: call enable')
        self._require_safety()
        self._paused = False
        return 'resumed'

    def _discard(self) -> str:
        self._require(self._discardable and self._watchdog.place, 'there is no episode to discard')
        enabled = self._script is not None
        self._halt()
        self._request('discard')
        self._script, self._discardable = self._episodes() if enabled else None, False
        return 'discarded the latest episode'

    def _confirm_reset(self) -> str:
        self._require(self._unconfirmed, f'no reset is awaited ({self._status()})')
        self._require_safety()
        self._unconfirmed = False
        return 'reset confirmed'

    def _status(self) -> str:
        if self._script:
            return f'{"paused" if self._paused else "enabled"}: {self._doing}'
        reasons = dict.fromkeys([self._doing, self._problem() or 'ready to be enabled'])
        return f'disabled: {"; ".join(reasons)}'

    def status(self) -> dict[str, object]:
        return {'status': self._status()}

    def problems(self) -> list[str]:
        return [] if self._script else [self._status()]

    def request_stop(self) -> None:
        self._halt()
        self._finishing = True
        self._request('finish')

    def close(self) -> None:
        """However the node ends, see the robot stopped first. No executor runs any longer."""
        self._halt()
        navigator, deadline = self._navigator, monotonic() + _HALT_SECONDS
        while (self._base.busy or (navigator and navigator.busy)) and monotonic() < deadline:
            sleep(_TICK_SECONDS)
            self._base.poll()
            if navigator:
                navigator.poll()
        self._base.flush()
        if navigator and navigator.busy:
            self.get_logger().error(UNCONFIRMED)
        super().close()
