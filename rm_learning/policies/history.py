"""Everything a learner has experienced."""

from collections.abc import Iterable

from rm_learning.machine import EMPTY, Label, Observation, Trace


class History:
    """Finished episodes, and the lists of the one under way. Only a driver writes to it.

    `episodes` may start with recorded experience of the same task; `steps` counts only the steps
    taken in this run. `observations` is empty between episodes.
    """

    def __init__(self, episodes: Iterable[Trace] = (), steps: int = 0) -> None:
        self.episodes = list(episodes)
        self.steps = steps
        self.clear()

    def clear(self) -> None:
        """Forget the episode under way."""
        self.initial_label = EMPTY
        self.observations: list[Observation] = []
        self.actions: list[int] = []
        self.labels: list[Label] = []
        self.rewards: list[float] = []
        self.terminated = False

    def begin(self, observation: Observation, label: Label) -> None:
        """Start an episode."""
        self.initial_label = label
        self.observations.append(observation)

    def record(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        """Add a step to the episode under way."""
        self.steps += 1
        self.actions.append(action)
        self.observations.append(observation)
        self.labels.append(label)
        self.rewards.append(reward)
        self.terminated = terminated

    def reopen(self, trace: Trace) -> None:
        """Make `trace` the episode under way."""
        self.initial_label, self.terminated = trace.initial_label, trace.terminated
        self.observations, self.actions = list(trace.observations), list(trace.actions)
        self.labels, self.rewards = list(trace.labels), list(trace.rewards)

    def close(self) -> None:
        """Move the episode under way to `episodes`."""
        self.episodes.append(self.current())
        self.clear()

    def current(self) -> Trace:
        """The episode under way, so far."""
        return Trace(
            tuple(self.labels),
            tuple(self.rewards),
            self.terminated,
            self.initial_label,
            tuple(self.observations),
            tuple(self.actions),
        )

    def traces(self) -> list[Trace]:
        """All episodes, the unfinished one last. An episode's index never changes."""
        return [*self.episodes, self.current()] if self.labels else list(self.episodes)
