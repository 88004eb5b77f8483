"""One learner for every driver: a method's two halves around their shared history."""

from collections.abc import Callable, Sequence

from rm_learning.machine import Label, Observation, Trace
from rm_learning.methods.contract import Inferrer, Method
from rm_learning.policies.contract import Actor, Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.schema import Schema


class Follower:
    """Keeps the history and says when a revision is due: all that the inference node needs.

    For each step a driver calls `observe`; then, if it returned True, `adopt` with the answer of
    `revise`; then `close` if the episode is over.
    """

    def __init__(
        self, method: Method, task: Task, options: Schema, history: History, hypothesis: Hypothesis
    ) -> None:
        self.history = history
        self.hypothesis = hypothesis
        self.inferrer: Inferrer | None = None
        if method.inferrer:
            self.inferrer = method.inferrer(task, history, options)
            self.inferrer.adopt(hypothesis)

    def begin(self, observation: Observation, label: Label) -> None:
        """Start an episode."""
        self.history.begin(observation, label)
        if self.inferrer:
            self.inferrer.begin()

    def observe(
        self,
        action: int,
        observation: Observation,
        label: Label,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> bool:
        """Take in a step, and say whether a revision is due."""
        self.history.record(action, observation, label, reward, terminated)
        inferrer = self.inferrer
        return inferrer is not None and inferrer.observe(label, reward, terminated, truncated)

    def revise(self) -> Hypothesis:
        """Infer the hypothesis for the history so far."""
        return self.inferrer.revise() if self.inferrer else self.hypothesis

    def adopt(self, hypothesis: Hypothesis) -> bool:
        """Make `hypothesis` the current one, and say whether it differs from the last."""
        changed = hypothesis is not self.hypothesis and hypothesis != self.hypothesis
        if changed:
            self.hypothesis = hypothesis
            if self.inferrer:
                self.inferrer.adopt(hypothesis)
        return changed

    def close(self) -> None:
        """End the episode."""
        self.history.close()


class Learner(Follower):
    """A follower that also acts. Call `start` on a new one, or `actor.restore` to resume."""

    def __init__(
        self, method: Method, task: Task, options: Schema, history: History, hypothesis: Hypothesis
    ) -> None:
        super().__init__(method, task, options, history, hypothesis)
        self.actor: Actor = method.actor(task, history, options)
        self.act: Callable[[], int] = self.actor.act

    def start(self, world_model: Sequence[Trace] = ()) -> None:
        """Begin a run, knowing how the world moves from `world_model` and from the history."""
        self.actor.adopt(self.hypothesis)
        if recorded := [t for t in (*world_model, *self.history.episodes) if t.actions]:
            self.actor.prime(recorded)

    def begin(self, observation: Observation, label: Label) -> None:
        Follower.begin(self, observation, label)
        self.actor.begin(observation, label)

    def observe(
        self,
        action: int,
        observation: Observation,
        label: Label,
        reward: float,
        terminated: bool,
        truncated: bool,
    ) -> bool:
        self.history.record(action, observation, label, reward, terminated)
        self.actor.observe(action, observation, label, reward, terminated)
        inferrer = self.inferrer
        return inferrer is not None and inferrer.observe(label, reward, terminated, truncated)

    def adopt(self, hypothesis: Hypothesis) -> bool:
        changed = super().adopt(hypothesis)
        if changed:
            self.actor.adopt(hypothesis)
        return changed
