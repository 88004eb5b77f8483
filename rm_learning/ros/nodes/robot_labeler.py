"""The labeler of a robot that learns: each action is a step, and the actuator says when."""

from time import monotonic
from typing import Any

from rclpy.serialization import serialize_message

from rm_learning.errors import InputError
from rm_learning.experiments.demonstrations import shown_task
from rm_learning.labeling.detector_file import MAX_SECONDS, NEVER, DetectorFile, nanoseconds
from rm_learning.labeling.robot_file import load_robot, refuse_forbidden_goals
from rm_learning.labeling.steps import Start, Step
from rm_learning.labeling.topics import Source
from rm_learning.machine import EMPTY, Label
from rm_learning.robot.protocol import HealthMessage, Interface, RequestMessage
from rm_learning.ros.graph_node import HEARTBEAT_SECONDS, resolve, set_period
from rm_learning.ros.graphs import find_graph
from rm_learning.ros.io.channel import ANSWER_SECONDS
from rm_learning.ros.io.readings import Readings
from rm_learning.ros.nodes.detector import POLL_SECONDS, DetectorNode

DEFAULT_STEPS = 1000

_IDLE_SECONDS, _REFRESH_SECONDS = 0.25, 1.0


class RobotLabelerNode(DetectorNode):
    """Answers each `request` with a state, and says on `health` whether the robot may move."""

    def __init__(self) -> None:
        super().__init__(followers=())
        file, text = self.labeler.file, self._actions.stop_on
        self._stop_on = file.guard(text) if text else None
        self._alarmed = self._stopped = False
        self.labeler.on_change = self._check_alarm
        self._preconditions = [file.guard(t) if t else None for t in self._actions.preconditions]
        self._readings = Readings(self, self._actions.readings, self.poll)
        for name in self._actions.readings.keys() & self.labeler.sources.keys():
            self.labeler.sources[name].stale_after = nanoseconds(MAX_SECONDS)
        self._read_at: int | None = None
        self._resetting, self._task_state = False, 0
        self._request: RequestMessage | None = None
        self._start_asked: int | None = None
        self._awaited: list[Source] | None = None
        self._told: tuple[object, float] = None, 0.0
        self._send_health = self.output('health')
        self.listen('request', RequestMessage, self._on_request)

    def load(self) -> tuple[DetectorFile, Interface]:
        file, self._actions = load_robot(path := self.graph.detector_path())
        refuse_forbidden_goals(file, self._actions, self.settings.never or self._actions.never)
        rewarded, self._task = bool(file.reward.topic or file.reward.proposition), None
        if not rewarded and find_graph(self.graph.graph).learns:
            self._task = shown_task(self.settings)
            if self._task is None:
                raise InputError(
                    f'{path}: learning needs a reward, as in `reward: {{topic: reward}}`; '
                    'or give a `machine`, or demonstrations as `experience`'
                )
        self._settle = nanoseconds(file.step.settle)
        if self._actions.readings:  # They are asked once things have settled, within the step.
            file = file.model_copy(update={'step': file.step.model_copy(update={'settle': 0})})
        names = self._actions.names
        return file, Interface(
            actions=len(names),
            action_names=names,
            default_steps=DEFAULT_STEPS,
            live=True,
            absent=() if rewarded or self._task else ('rewards',),
        )

    def is_topic(self, source: str) -> bool:
        return source not in self._actions.readings

    def has_finished(self) -> bool:
        return False

    def poll(self) -> None:
        super().poll()
        self._take_readings()
        problem = self.distrust() or self._readings.problem or self._incomplete()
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
        busy = self.running or self._resetting or self._start_asked is not None
        busy |= self.glances.watched
        set_period(
            self.timer, POLL_SECONDS if busy else min(_IDLE_SECONDS, self.graph.watchdog / 4)
        )

    def _take_readings(self) -> None:
        """Ask when it is due, and between episodes now and then."""
        if self.senses.now is None:
            return
        now, readings = self.now(), self._readings
        for name, answer in readings.answers():
            if name in self.labeler.sources:
                self.last_read[name] = answer
                self.publish_events(self.labeler.feed(name, answer, now))
                if not self.running and self._start_asked is None:
                    for entry in self.labeler.sources[name].readings:
                        entry.excuse()  # A world that is being reset may lack it for a while.
                if self.recorder:
                    kind = (
                        f'{type(answer).__module__.partition(".")[0]}/srv/{type(answer).__name__}'
                    )
                    self.recorder.write(
                        resolve(self, name), kind, serialize_message(answer), now, False
                    )
        due = self._read_at is not None and now >= self._read_at
        patience = ANSWER_SECONDS * 2 if readings.awaited else _REFRESH_SECONDS
        if due or (not self.running and self._read_at is None and readings.age > patience):
            self._read_at = None
            readings.ask()

    def _check_alarm(self, pulses: Label = EMPTY) -> None:
        """Note if `stop_on` holds, even for an instant."""
        propositions = self.labeler.propositions
        if self._stop_on and propositions.verdict(self._stop_on, propositions.held | pulses):
            self._alarmed = self._stopped = True

    def _incomplete(self) -> str:
        sources = self.labeler.sources.values()
        if self.labeler.ready and all(s.heard or self.is_topic(s.topic) for s in sources):
            return ''
        return f'waiting for a first reading of {", ".join(self.labeler.unknowns())}'

    def _on_request(self, request: RequestMessage) -> None:
        if request.action >= len(self._actions.names):
            self.drop('the request is of another detector file')
            return
        self.poll()
        resets = self._actions.reset_skill is not None and self.graph.graph != 'deploy'
        self._resetting = resets and (request.kind != 'end' or request.success is not None)
        if request.kind == 'reset':
            self.poll()
            return
        if request.success is not None and self.running:
            self.publish('end', terminated=request.success, success=request.success)
        if request.kind != 'step':
            self.cut(f'the actuator asked for {request.kind!r}')
        self._request, self._start_asked, self._awaited = request, None, None
        if request.kind in ('start', 'step') and self._actions.readings:
            self._read_at = self.now() + self._settle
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
        calm = self._settle + self.labeler.stepper.window
        if self._read_at is not None or self._readings.awaited:
            return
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
        self._task_state = self._task.initial if self._task else 0
        super().publish_start(start, request=self._request.id, mask=self._mask())

    def publish_step(self, step: Step, **fields: Any) -> None:
        request, limit = self._request, self.settings.episode_limit
        assert request
        goal = self._actions.goals.get(self._actions.names[request.action])
        true = step.label | self.labeler.propositions.held
        missed = goal and goal.region is not None and goal.region not in true
        if request.failed or (missed and not request.interrupted):
            step = step._replace(label=step.label | {self._actions.failed})
        if self._task:
            self._task_state, reward, ends = self._task.outcome(self._task_state, step.label)
            step = step._replace(reward=reward, terminated=step.terminated or ends)
        mask = self._mask()
        too_long = limit and self.latest.step + 1 >= limit and not request.on_trial
        if (too_long or self._stopped or (mask and not any(mask))) and not step.terminated:
            step = step._replace(truncated=True)
        super().publish_step(
            step, action=request.action, request=request.id, mask=mask, duration=request.duration
        )

    def _mask(self) -> list[bool] | None:
        """The actions whose preconditions hold now, if any has one."""
        verdict, held = self.labeler.propositions.verdict, self.labeler.propositions.held
        allowed = [not guard or verdict(guard, held) is True for guard in self._preconditions]
        return allowed if any(self._preconditions) else None
