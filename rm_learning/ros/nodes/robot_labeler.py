"""The labeler of a robot that learns: each action is a step, and the actuator says when."""

from time import monotonic
from typing import Any

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import NEVER, DetectorFile, nanoseconds
from rm_learning.labeling.robot_file import load_robot
from rm_learning.labeling.steps import Start, Step
from rm_learning.labeling.topics import Source
from rm_learning.machine import EMPTY, Label
from rm_learning.robot.protocol import HealthMessage, Interface, RequestMessage
from rm_learning.ros.graph_node import HEARTBEAT_SECONDS
from rm_learning.ros.nodes.detector import DetectorNode

DEFAULT_STEPS = 1000


class RobotLabelerNode(DetectorNode):
    """Answers each `request` with a state, and says on `health` whether the robot may move."""

    def __init__(self) -> None:
        super().__init__(followers=())
        text = self._actions.stop_on
        self._stop_on = self.labeler.file.guard(text) if text else None
        self._alarmed = self._stopped = False
        self.labeler.on_change = self._check_alarm
        self._request: RequestMessage | None = None
        self._start_asked: int | None = None
        self._awaited: list[Source] | None = None
        self._told: tuple[object, float] = None, 0.0
        self._send_health = self.output('health')
        self.listen('request', RequestMessage, self._on_request)

    def load(self) -> tuple[DetectorFile, Interface]:
        file, self._actions = load_robot(path := self.graph.detector_path())
        if not (file.reward.topic or file.reward.proposition):
            raise InputError(f'{path}: learning needs a reward, as in `reward: {{topic: reward}}`')
        names = self._actions.names
        return file, Interface(
            actions=len(names), action_names=names, default_steps=DEFAULT_STEPS, live=True
        )

    def has_finished(self) -> bool:
        return False

    def poll(self) -> None:
        super().poll()
        problem = self.distrust() or self._incomplete()
        if problem and self.running:
            self.cut(problem)
        elif not problem:
            self._serve()
        self._check_alarm()
        alarm = f'stop_on came true: {self._actions.stop_on}' * self._alarmed
        news = problem, alarm, self.running and self.labeler.stepper.ending
        self._alarmed = False
        if news != self._told[0] or monotonic() >= self._told[1]:
            self._told = news, monotonic() + HEARTBEAT_SECONDS
            fields: dict[str, Any] = dict(zip(('problem', 'alarm', 'ending'), news, strict=True))
            self._send_health(HealthMessage(**self.latest.place(), node='labeler', **fields))

    def _check_alarm(self, pulses: Label = EMPTY) -> None:
        """Note if `stop_on` holds, even for an instant."""
        propositions = self.labeler.propositions
        if self._stop_on and propositions.verdict(self._stop_on, propositions.held | pulses):
            self._alarmed = self._stopped = True

    def _incomplete(self) -> str:
        if self.labeler.ready:
            return ''
        sources = self.labeler.sources.values()
        unheard = [each.topic for each in sources if not (each.heard or each.optional)]
        return f'waiting for a first reading of {", ".join(unheard) or "the observation"}'

    def _on_request(self, request: RequestMessage) -> None:
        if request.action >= len(self._actions.names):
            self.drop('the request is of another detector file')
            return
        self.poll()
        if request.kind != 'step':
            self.cut(f'the actuator asked for {request.kind!r}')
        self._request, self._start_asked, self._awaited = request, None, None
        if request.kind == 'start':
            self._start_asked, self._stopped = self.now(), False
        elif request.kind == 'step' and self.running:
            self._take_arrival(request)
            self._awaited = [s for s in self.labeler.sources.values() if 0 <= s.patience < NEVER]
        elif request.kind in ('discard', 'finish'):
            self.publish(request.kind, request=request.id)
        self.poll()

    def _take_arrival(self, request: RequestMessage) -> None:
        goal = self._actions.goals.get(self._actions.names[request.action])
        if goal and goal.region and goal.at and not (request.failed or request.interrupted):
            frame = self.labeler.regions[goal.region].frame
            if (goal.frame or '').lstrip('/') == frame:
                self.labeler.arrive(goal.region, goal.at)

    def _serve(self) -> None:
        now = self.now()
        # What the reset set off, such as a late reward, must not reach the new episode.
        calm = nanoseconds(self.labeler.file.step.settle) + self.labeler.stepper.window
        if self._start_asked is not None and abs(now - self._start_asked) >= calm:
            self._start_asked = None
            self.publish_events(self.labeler.begin(now))
        elif self._awaited is not None:
            # A stream that died just now is not stale yet, but must not label this step.
            self._awaited = [
                each for each in self._awaited if now - each.last > each.patience // 4
            ]
            if not self._awaited:
                self._awaited = None
                self.publish_events(self.labeler.action_finished(now, not self._on_trial))

    @property
    def _on_trial(self) -> bool:
        return bool(self._request and self._request.on_trial)

    def publish_start(self, start: Start, **fields: Any) -> None:
        assert self._request
        super().publish_start(start, request=self._request.id)

    def publish_step(self, step: Step, **fields: Any) -> None:
        request, limit = self._request, self.settings.episode_limit
        assert request
        goal = self._actions.goals.get(self._actions.names[request.action])
        true = step.label | self.labeler.propositions.held
        missed = goal and goal.region is not None and goal.region not in true
        if request.failed or (missed and not request.interrupted):
            step = step._replace(label=step.label | {self._actions.failed})
        too_long = limit and self.latest.step + 1 >= limit and not request.on_trial
        if (too_long or self._stopped) and not step.terminated:
            step = step._replace(truncated=True)
        super().publish_step(step, action=request.action, request=request.id)
