"""The one place that decides whether the robot may move. It has no ROS, clock or thread in it."""

import uuid
from itertools import count
from typing import Any, NamedTuple

from rm_learning.robot.attempts import AbortStreak, Attempt, Motion
from rm_learning.robot.lifecycle import WORKING, Lifecycle, Mode, Trigger
from rm_learning.robot.protocol import (
    STOPPED,
    ActionMessage,
    HealthMessage,
    RequestMessage,
    StateMessage,
)
from rm_learning.robot.skills import Actions
from rm_learning.robot.watchdog import Watchdog

RESET_TRIES = 3
RESET_PAUSE_SECONDS = 1.0
FROZEN = 0.7
"""A gap between ticks of this share of the watchdog's time is a fault. The brake acts later."""


class RefusedError(Exception):
    """An operator's request cannot be granted now."""


class Situation(NamedTuple):
    """What the supervisor is told on each tick.

    Attributes:
        now: Seconds on a steady clock, for the watchdog.
        clock: Seconds on the robot's clock, which times the skills.
        moving: Whether an earlier order may still be moving the robot.
        problem: Why the robot must not be enabled.
        hindrance: Why no order can be given. It is no fault while the operator has the robot.
    """

    now: float = 0.0
    clock: float = 0.0
    moving: bool = False
    problem: str = ''
    hindrance: str = ''


class Supervisor:
    """After every call, make the motors do `motion`, or stop if it is None, and send `requests`.

    It takes an action only in answer to a state that it asked for itself, so an action from
    before a fault, a restart or another run cannot move the robot. If it is `deployed`, the
    reset that it awaits is confirmed by a request for a job.
    """

    def __init__(self, actions: Actions, watchdog: float, deployed: bool = False) -> None:
        self._deployed = deployed
        self.motion: Motion | None = None
        self.requests: list[RequestMessage] = []
        self.faults: list[str] = []
        self._actions, self._longest_gap = actions, FROZEN * watchdog
        self._lifecycle, self._watchdog = Lifecycle(), Watchdog(watchdog)
        self._situation = Situation(problem='starting')
        self._cause = 'it has not been enabled'
        self._numbers = count()
        self._attempt: Attempt | None = None
        self._streak = AbortStreak(actions)
        self._failed_resets, self._retry_at = 0, 0.0
        self._asked = ''
        self._answer: StateMessage | None = None
        self._action: ActionMessage | None = None
        self._discardable = False

    @property
    def mode(self) -> Mode:
        return self._lifecycle.mode

    @property
    def run(self) -> str:
        """The id of the labeler's run, once it has been heard."""
        return labeler.run if (labeler := self._watchdog.labeler) else ''

    @property
    def ended_in_time(self) -> bool:
        """Whether the motion was withdrawn because its skill is done, and not to stop at once."""
        return self._attempt is not None and self._attempt.ending == 'succeeded'

    @property
    def caution(self) -> str:
        """What an operator must know before enabling, to append to a sentence."""
        skills = ', '.join(self._actions.uncancellable)
        return f'; once started, these cannot be cancelled: {skills}' * bool(skills)

    def problem(self, free: bool = False) -> str:
        """Why the robot must not move. While `free`, the operator may drive it by other means."""
        now, labeler = self._situation, self._watchdog.labeler
        problem = self._watchdog.problem(now.now) or (labeler.alarm if labeler else '')
        return problem or now.problem or ('' if free else now.hindrance)

    def status(self) -> str:
        if self.mode is Mode.FINISHED:
            return f'disabled: {self.mode.value}'
        if self.mode is Mode.DISABLED:
            reasons = [self._cause, self._obstacle() or f'ready to be enabled{self.caution}']
            return f'disabled: {"; ".join(dict.fromkeys(reasons))}'
        doing = self._lifecycle.task.value + (f' {self._attempt.skill}' if self._attempt else '')
        if self._deployed and self._lifecycle.task is Mode.AWAITING_RESET:
            doing = 'waiting for a job'
        return f'{"paused" if self.mode is Mode.PAUSED else "enabled"}: {doing}'

    def enable(self) -> str:
        if self.mode in (Mode.DISABLED, Mode.FINISHED):
            _refuse(self._obstacle())
            self._streak = AbortStreak(self._actions)
            self._fire(Trigger.ENABLE)
        confirm = self._actions.reset.confirm and not self._deployed
        return 'enabled' + '; each episode waits for confirm_reset' * confirm + self.caution

    def disable(self) -> str:
        self._stop('it was disabled')
        return 'disabled'

    def pause(self) -> str:
        self._fire(Trigger.PAUSE)
        _refuse('it is disabled' * (self.mode is not Mode.PAUSED))
        return 'paused'

    def resume(self) -> str:
        _refuse('it is disabled: call enable' * (self.mode not in {*WORKING, Mode.PAUSED}))
        _refuse(self.problem())
        self._fire(Trigger.RESUME)
        return 'resumed'

    def confirm_reset(self) -> str:
        _refuse(f'no reset is awaited ({self.status()})' * (self.mode is not Mode.AWAITING_RESET))
        _refuse(self.problem())
        self._begin_episode()
        return 'reset confirmed'

    def discard(self) -> str:
        _refuse('there is no episode to discard' * (not self._discardable))
        self._discardable = False
        self._fire(Trigger.DISCARD)
        self._ask('discard')
        return 'discarded the latest episode'

    def fault(self, cause: str) -> None:
        """Stop, and stay disabled until the next `enable`."""
        if self.mode not in (Mode.DISABLED, Mode.FINISHED):
            self.faults.append(cause)
            self._stop(cause)

    def finish(self) -> None:
        """Stop for good, and end the run."""
        self._fire(Trigger.FINISH)
        self._ask('finish')

    def hear_health(self, health: HealthMessage, now: float) -> None:
        self._watchdog.hear(health, now)
        if health.alarm and self.mode not in (Mode.DISABLED, Mode.FINISHED):
            self._sound(health.alarm)
        elif health.problem:
            self.fault(health.problem)

    def hear_state(self, state: StateMessage) -> None:
        if self.run not in ('', state.run):
            return
        if state.kind in ('start', 'discard'):
            self._discardable = state.kind == 'start'
        if state.kind == 'finish':
            self._fire(Trigger.FINISH)
        elif state.info == STOPPED:
            self.finish()
        elif state.kind == 'end' and self._answer:
            self.fault(f'the episode was cut: {state.info}')
        elif state.kind in ('start', 'step') and state.request == self._asked:
            self._answer = state

    def hear_action(self, action: ActionMessage) -> None:
        if self.run in ('', action.run):
            self._action = action
            if action.action is None and action.success is None:
                self.finish()

    def hear_result(self, motion: Motion, succeeded: bool, reason: str = '') -> None:
        """The motors have ended `motion` by themselves, maybe during a pause."""
        if self._attempt and self._attempt.motion == motion and not self._attempt.ending:
            self._attempt.ending = 'succeeded' if succeeded else 'failed'
            self._attempt.reason = reason

    def tick(self, situation: Situation) -> None:
        before, self._situation = self._situation, situation
        gap = situation.now - before.now
        if self.motion and self._attempt:
            self._attempt.elapsed += max(situation.clock - before.clock, 0)
            self._attempt.real_seconds += gap
        if gap > self._longest_gap and self.mode in WORKING:
            self.fault(f'the actuator was frozen for {gap:.1f} s')
        if problem := self.problem(free=self.mode in (Mode.PAUSED, Mode.AWAITING_RESET)):
            self.fault(problem)
        mode = None
        while mode is not self.mode:
            mode = self.mode
            self._advance()

    def _advance(self) -> None:
        answer, action = self._answer, self._action
        if self.mode is Mode.RESETTING:
            self._reset()
        elif self.mode is Mode.AWAITING_RESET and not self._actions.reset.confirm:
            self._begin_episode()
        elif self.mode in (Mode.STARTING, Mode.LABELLING) and answer and self._is_answered:
            over = answer.terminated or answer.truncated
            self._fire(Trigger.EPISODE_OVER if over else Trigger.NEXT)
        elif self.mode is Mode.CHOOSING and answer and action and action.place() == answer.place():
            self._take(action, answer)
        elif self.mode is Mode.ACTING and self._attempt:
            if self._is_ending and not self._attempt.ending:
                self._attempt.ending = 'interrupted'
            if self._perform(self._attempt):
                self._fire(Trigger.NEXT)
        elif self.mode is Mode.BRAKING and self._attempt and not self._situation.moving:
            self._report(self._attempt)

    @property
    def _is_answered(self) -> bool:
        return self._answer is not None and self._answer.request == self._asked

    @property
    def _is_ending(self) -> bool:
        """Whether what ends the episode has happened since its last step."""
        labeler, answer = self._watchdog.labeler, self._answer
        return bool(labeler and answer and labeler.ending and labeler.sequence == answer.sequence)

    def _take(self, choice: ActionMessage, state: StateMessage) -> None:
        action, names = choice.action, self._actions.names
        if action is None:
            self._ask('end', success=choice.success)
            self._fire(Trigger.EPISODE_OVER)
        elif action >= len(names):
            self.fault(f'there is no action {action}')
        elif state.mask and not state.mask[action]:
            self.fault(f'what {names[action]} requires does not hold')
        else:
            self._attempt = Attempt.at(names[action], self._actions)
            self._fire(Trigger.NEXT)

    def _perform(self, attempt: Attempt) -> bool:
        """Keep the skill going, and say whether it has ended. One motion ends before the next."""
        if not attempt.ending and attempt.elapsed >= attempt.limit:
            attempt.ending = 'succeeded' if attempt.skill in self._actions.twists else 'failed'
            attempt.reason = 'it timed out'
        if attempt.ending:
            self.motion = None
        elif not (self.motion or self._situation.moving):
            self.motion = attempt.motion = Motion(attempt.skill, next(self._numbers))
        return bool(attempt.ending)

    def _reset(self) -> None:
        home = self._actions.reset_skill
        if home is not None:
            if self._situation.now < self._retry_at:
                return
            attempt = self._attempt = self._attempt or Attempt.at(home, self._actions)
            if not self._perform(attempt):
                return
            self._attempt = None
            if attempt.ending == 'failed':
                self._retry_reset(attempt)
                return
            self._streak.add(attempt)
        self._fire(Trigger.NEXT)

    def _retry_reset(self, attempt: Attempt) -> None:
        self._failed_resets += 1
        self._retry_at = self._situation.now + RESET_PAUSE_SECONDS
        if self._failed_resets >= RESET_TRIES:
            failure = f'the reset failed {RESET_TRIES} times'
            self._distrust(failure, attempt)

    def _begin_episode(self) -> None:
        self._fire(Trigger.CONFIRM)
        self._ask('start')

    def _report(self, attempt: Attempt) -> None:
        self._streak.add(attempt)
        if self._streak.is_fault:
            self._distrust(f'{len(self._streak)} goals in a row aborted at once', attempt)
            return
        # Without a reset to try the navigator, a streak must stay within the latest episode.
        on_trial = bool(self._streak) and self._actions.reset.goal is None
        self._fire(Trigger.NEXT)
        self._attempt = None
        self._ask_for_step(attempt, on_trial=on_trial)

    def _distrust(self, cause: str, last: Attempt) -> None:
        """The navigator is at fault, so the goals that it aborted teach nothing."""
        if self._streak and self._discardable:
            self.discard()
            cause += ', and the episode was discarded'
        hint = 'is the robot localised, and Nav2 free?' * (last.skill in self._actions.goals)
        self.fault(f'{cause}: {last.reason or hint}'.removesuffix(': '))

    def _sound(self, alarm: str) -> None:
        """Stop. The action that set off the alarm is still a step: there is most to learn."""
        attempt = self._attempt if self._lifecycle.task in (Mode.ACTING, Mode.BRAKING) else None
        labelling = self._lifecycle.task is Mode.LABELLING
        self.faults.append(alarm)
        self._cause = alarm
        self._fire(Trigger.STOP)
        if attempt:
            attempt.ending = attempt.ending or 'interrupted'
            self._ask_for_step(attempt)
        elif not labelling:
            self._ask('end')

    def _stop(self, cause: str) -> None:
        self._cause = cause
        self._fire(Trigger.STOP)
        self._ask('end')

    def _obstacle(self) -> str:
        """Why `enable` would be refused."""
        if self.mode is Mode.FINISHED:
            return Mode.FINISHED.value
        return 'the robot may still be moving' * self._situation.moving or self.problem()

    def _fire(self, trigger: Trigger) -> None:
        """Every change of mode withdraws the motion. Only a tick grants one."""
        changed = self._lifecycle.fire(trigger)
        if changed:
            self.motion = None
        restarting = trigger in (Trigger.ENABLE, Trigger.DISCARD, Trigger.EPISODE_OVER)
        if restarting or self.mode in (Mode.DISABLED, Mode.FINISHED):
            self._attempt = self._answer = None
            self._asked, self._failed_resets = '', 0
        if changed and trigger is Trigger.ENABLE:
            self._ask('reset')

    def _ask_for_step(self, attempt: Attempt, on_trial: bool = False) -> None:
        self._ask(
            'step',
            action=self._actions.names.index(attempt.skill),
            failed=attempt.ending == 'failed',
            interrupted=attempt.ending == 'interrupted',
            on_trial=on_trial,
            duration=attempt.elapsed,
        )

    def _ask(self, kind: Any, **fields: Any) -> None:
        identity = uuid.uuid4().hex[:12]
        if self.mode in WORKING and kind in ('start', 'step'):
            self._asked = identity
        if labeler := self._watchdog.labeler:
            self.requests.append(
                RequestMessage(**labeler.place(), id=identity, kind=kind, **fields)
            )


def _refuse(reason: str) -> None:
    if reason:
        raise RefusedError(reason)
