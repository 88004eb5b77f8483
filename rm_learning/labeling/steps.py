"""Cut the changes of a label into steps and episodes, and put each reward on its event."""

from bisect import insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from rm_learning.labeling.detector_file import NEVER, DetectorFile, nanoseconds
from rm_learning.machine import EMPTY, Label, Observation
from rm_learning.machine.trace import SURE, Confidences


class Start(NamedTuple):
    """An episode begins, with what holds before its first step."""

    time: int
    label: Label
    observation: Observation


class Step(NamedTuple):
    """One step. Its label has what holds at its close, and all that became true during it."""

    time: int
    label: Label
    reward: float
    observation: Observation
    terminated: bool
    truncated: bool
    confidences: Confidences = SURE


class End(NamedTuple):
    """The episode ends between steps: its last `Step` has gone out with neither flag set."""

    time: int
    terminated: bool
    cause: str


Event = Start | Step | End


class Signal(NamedTuple):
    """A reward or an ending that is looking for its step."""

    time: int
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


@dataclass(slots=True)
class _Draft:
    """A step that a signal may still land on."""

    time: int
    before: tuple[Label, Observation]
    resting: bool
    risen: Label = EMPTY
    changed: Label = EMPTY
    rises: list[int] = field(default_factory=list)
    label: Label = EMPTY
    observation: Observation = None
    confidences: Confidences | None = None
    paid: bool = False
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class Stepper:
    """Appends `events` as the label changes and time passes. Call `advance` by the time `due`.

    A closed step waits `window` for rewards. `resting` says that what ended the last episode still
    holds; until something new happens, no episode starts.
    """

    def __init__(
        self,
        file: DetectorFile,
        window: int,
        observe: Callable[[Label], Observation],
        weigh: Callable[[Label], Confidences],
    ) -> None:
        every = file.step.every
        self.period = 0 if isinstance(every, str) else nanoseconds(every)
        self._on_change, self._on_action = every == 'change', every == 'action'
        self._early = int(self.period > 0)  # A period excludes its last instant.
        self._settle = nanoseconds(file.step.settle)
        self._timeout = nanoseconds(file.episode.timeout) if file.episode.timeout else NEVER
        self.window = window
        self._observe, self._weigh = observe, weigh
        self._looks_back = file.reward.look == 'back'
        self._turnover = -NEVER
        self.events: list[Event] = []
        self.strays = 0
        self.resting = False
        self.held = EMPTY
        self.due = NEVER
        self._open: _Draft | None = None
        self._closed: deque[_Draft] = deque()
        self._signals: deque[Signal] = deque()
        self._running, self._may_rest = False, True
        self._began = 0
        self._latest: tuple[Label, Observation] = EMPTY, None

    @property
    def ending(self) -> bool:
        """Whether something that ends the episode has come, and no step has closed on it yet."""
        pending: list[Signal | _Draft] = [*self._signals, *filter(None, [self._open])]
        return any(each.terminated or each.truncated for each in pending)

    def resume(self, time: int, held: Label) -> None:
        """Start cutting steps at `time`, after `stop`. An episode starts with its first step."""
        self.held, self._began = held, time
        self._latest = held, self._observe(held)
        if not self._on_change:
            self._open = self._draft(time + self.period if self.period else NEVER)
        self._schedule()

    def begin(self, time: int) -> None:
        """Start an episode at once, after `resume`."""
        self.events.append(Start(time, *self._latest))
        self._running = True

    def absorb(self, held: Label, resting: bool = True) -> None:
        """Take `held` to have been so all along, with no step."""
        self.held, self.resting = held, resting
        self._latest = held, self._observe(held)
        if self._open and not self._open.changed:
            self._open.before, self._open.resting = self._latest, self.resting

    def turnover(self, now: int) -> int:
        """When the next episode begins, as far as is known. Under actions, `begin` says so."""
        soonest = self._turnover if self._turnover > now else NEVER
        if self._on_action or self._timeout == NEVER:
            return soonest
        length = -(-self._timeout // self.period) * self.period if self.period else self._timeout
        first = self._began + 1 - self._early
        return min(soonest, first + length * (max(now - first, 0) // length + 1))

    def change(self, time: int, held: Label, risen: Label, doubtful: Label = EMPTY) -> None:
        """`doubtful` are events that are too unlikely for the label, but still make a step."""
        changed = risen | doubtful | (held ^ self.held)
        if not changed:
            return
        if self._on_change and self._open and not changed.isdisjoint(self._open.changed):
            self._close(min(time, self._open.time))
        draft = self._open = self._open or self._draft(time + self._settle)
        self.held = held
        draft.changed |= changed
        if risen:
            draft.risen |= risen
            draft.rises.append(time)
        self.due = min(self.due, draft.time + 1)

    def signal(self, signal: Signal) -> None:
        self._signals.append(signal)
        if (signal.terminated or signal.truncated) and not self._on_action:
            self._turnover = (
                max(self._open.time if self._open else 0, signal.time) + 1 - self._early
            )
        if signal.reward and (home := self._home(signal.time)):
            home.paid = True
        self.due = min(self.due, signal.time + self.window + 1)

    def action_finished(self, time: int, may_rest: bool = True) -> None:
        """Unless it `may_rest`, an `ends_on` that merely goes on holding ends nothing."""
        self._may_rest = may_rest
        if self._on_action and self._open:
            if self._open.time != NEVER:
                self._close(time)
            self._open.time = time + self._settle
            if not self._settle:
                self._close(time)
            self._release(time + 1)
            self._schedule()

    def advance(self, now: int) -> None:
        """Do all that was due before `now`."""
        while self._open and self._open.time < now + self._early:
            self._close(self._open.time)
        self._release(now)
        waiting = self._open or self._closed or self._signals
        if self._on_change and not waiting:
            self._time_out(now - self.window)
        self._schedule()

    def stop(self, time: int, cause: str) -> None:
        """Send out what is pending, and truncate the episode. An unfinished action is no step."""
        if draft := self._open:
            news = draft.changed or self._signals or draft.reward or draft.terminated
            if draft.time != NEVER and (news or not self.period):
                self._close(min(time + self._early, draft.time))
        self._release(NEVER)
        self._open = None
        self._end(time, False, cause)
        self.due = NEVER

    def _draft(self, closes: int) -> _Draft:
        return _Draft(closes, self._latest, self.resting)

    def _close(self, time: int) -> None:
        draft = self._open
        assert draft
        draft.time, draft.label = time, self.held | draft.risen
        draft.observation = self._observe(draft.label)
        draft.confidences = self._weigh(draft.label)
        draft.terminated |= self._on_action and self.resting and self._may_rest
        self._latest = self.held, draft.observation
        self._closed.append(draft)
        closes = time + self.period if self.period else NEVER
        self._open = None if self._on_change else self._draft(closes)

    def _release(self, now: int) -> None:
        signals, closed, window = self._signals, self._closed, self.window
        while signals and signals[0].time + window < now:
            self._land(signals.popleft())
        horizon = min(now, signals[0].time) if signals else now
        while closed and closed[0].time + window < horizon:
            self._emit(closed.popleft())

    def _home(self, time: int) -> _Draft | None:
        """The step that covers `time`. The next action cannot start while a step waits."""
        if self._on_change:
            return None
        grace = self.window if self._on_action else -self._early
        return next((draft for draft in self._closed if time <= draft.time + grace), self._open)

    def _land(self, signal: Signal) -> None:
        time = signal.time
        drafts = [*self._closed, self._open] if self._open else list(self._closed)
        home = self._home(time)
        latest = time if self._looks_back and signal.reward else NEVER
        rises = [(rise, each) for each in drafts for rise in each.rises if rise <= latest]
        draft = self._nearest(time, rises)
        if home and (not draft or (signal.reward and draft.paid)):
            draft = home
        if not draft:
            others = [
                each for each in drafts if each.changed or not (each.reward and signal.reward)
            ]
            draft = self._nearest(
                time, [(each.time, each) for each in others if each.time <= latest]
            )
        if not draft:
            draft = self._draft(time)
            later = (each.before for each in drafts if each.time > time)
            draft.label, draft.observation = next(later, (self.held, self._observe(self.held)))
            insort(self._closed, draft, key=attrgetter('time'))
        self.strays += bool(self._on_change and signal.reward and not draft.changed)
        draft.reward += signal.reward
        draft.terminated |= signal.terminated
        draft.truncated |= signal.truncated

    def _nearest(self, time: int, moments: list[tuple[int, _Draft]]) -> _Draft | None:
        moment, draft = min(moments, key=lambda pair: abs(pair[0] - time), default=(NEVER, None))
        return draft if abs(moment - time) <= self.window else None

    def _emit(self, draft: _Draft) -> None:
        time = draft.time
        if self._on_change:
            self._time_out(time)
            if not (draft.changed or draft.reward):
                self._end(time, draft.terminated, 'the episode was ended')
                return
        if not self._running:
            if self._on_action or (draft.resting and not (draft.risen or draft.reward)):
                self._began = time
                return
            self.events.append(Start(self._began, *draft.before))
        late = time - self._began >= self._timeout
        truncated = (draft.truncated or late) and not draft.terminated
        outcome = draft.reward, draft.observation, draft.terminated, truncated
        self.events.append(Step(time, draft.label, *outcome, draft.confidences or SURE))
        self._running = not (draft.terminated or truncated)
        if not self._running:
            self._began = time

    def _time_out(self, time: int) -> None:
        if time - self._began > self._timeout:
            idle = (time - self._began - 1) // self._timeout - 1
            self._end(self._began + self._timeout, False, 'the episode timed out')
            self._began += idle * self._timeout

    def _end(self, time: int, terminated: bool, cause: str) -> None:
        if self._running:
            self.events.append(End(time, terminated, cause))
        self._running, self._began = False, time

    def _schedule(self) -> None:
        due = self._open.time - self._early if self._open else NEVER
        if self._signals:
            due = min(due, self._signals[0].time + self.window)
        elif self._closed:
            due = min(due, self._closed[0].time + self.window)
        elif self._on_change and self._running:
            due = min(due, self._began + self._timeout + self.window)
        self.due = due + 1
