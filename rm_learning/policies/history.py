"""Everything a learner has experienced."""

from collections.abc import Iterable
from itertools import islice

from rm_learning.machine import EMPTY, SURE, Confidences, Label, Mask, Observation, Step, Trace
from rm_learning.machine.step import StepFields, start_of, steps_of


class History:
    """Finished episodes, and the lists of the one under way. Only a driver writes to it.

    `episodes` may start with recorded experience of the same task; `steps` counts only the steps
    taken in this run. `observations` is empty between episodes. `allowed` has the actions that may
    be taken at each observation, as last known, wherever a mask or `never` rules some out.
    """

    def __init__(self, episodes: Iterable[Trace] = (), steps: int = 0) -> None:
        self.episodes = list(episodes)
        self.steps = steps
        self.allowed: dict[Observation, Mask] = {}
        self._last: StepFields = Step(0, None, EMPTY)
        self.clear()

    @property
    def last(self) -> Step:
        """The latest step, or at the start of an episode its first observation and label."""
        return Step._make(self._last)

    def clear(self) -> None:
        """Forget the episode under way."""
        self.initial_label = EMPTY
        self.observations: list[Observation] = []
        self.actions: list[int] = []
        self.labels: list[Label] = []
        self.rewards: list[float] = []
        self.confidences: dict[int, Confidences] = {}
        self.durations: dict[int, float] = {}
        self.masks: dict[int, Mask] = {}
        self.terminated = self.truncated = False
        self.success: bool | None = None

    def begin(self, observation: Observation, label: Label, mask: Mask | None = None) -> None:
        """Start an episode."""
        self.initial_label = label
        self._last = 0, observation, label, 0.0, False, False, SURE, None, None, mask
        if mask:
            self.masks[0] = mask
        self.observations.append(observation)

    def record(self, step: StepFields) -> None:
        """Add a step to the episode under way."""
        action, observation, label, reward, ends, cut, doubts, success, duration, mask = step
        if ends or cut or success is not None:
            self.terminated, self.truncated, self.success = ends, cut, success
        if doubts:
            self.confidences[len(self.labels)] = doubts
        if duration is not None:
            self.durations[len(self.labels)] = duration
        if mask:
            self.masks[len(self.observations)] = mask
        self._last = step
        self.steps += 1
        self.actions.append(action)
        self.observations.append(observation)
        self.labels.append(label)
        self.rewards.append(reward)

    def conclude(self, terminated: bool, success: bool | None) -> None:
        """Note how the episode under way ended, between steps."""
        if self.observations:
            self.terminated |= terminated
            self.success = self.success if success is None else success

    def reopen(self, trace: Trace, steps: int | None = None) -> None:
        """Make `trace`, or its first `steps`, the episode under way, without counting them."""
        counted = self.steps
        self.begin(*start_of(trace))
        for step in islice(steps_of(trace), steps):
            self.record(step)
        self.steps = counted

    def close(self) -> None:
        """Move the episode under way to `episodes`."""
        self.episodes.append(self.current())
        self.clear()

    def current(self, first: int = 0) -> Trace:
        """The episode under way, so far, from step `first` on."""
        doubts, steps = self.confidences, range(first, len(self.labels))
        return Trace(
            tuple(self.labels[first:]),
            tuple(self.rewards[first:]),
            self.terminated,
            self.initial_label,
            tuple(self.observations[first:]),
            tuple(self.actions[first:]),
            '',
            self.success,
            tuple(doubts.get(step, SURE) for step in steps) if doubts else (),
            tuple(map(self.durations.get, steps)) if self.durations else (),
            tuple(map(self.masks.get, range(first, steps.stop + 1))) if self.masks else (),
        )

    def traces(self) -> list[Trace]:
        """All episodes, the unfinished one last. An episode's index never changes."""
        return [*self.episodes, self.current()] if self.labels else list(self.episodes)
