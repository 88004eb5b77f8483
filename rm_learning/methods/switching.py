"""The actor of `jirp`: a model of parts where that helps, and else a table of observations."""

from collections.abc import Sequence

from rm_learning.machine import Label, Observation, Trace
from rm_learning.policies.contract import Actor, Hypothesis, Policy, Saved, Task
from rm_learning.policies.exploration.explorer import ExplorationOptions
from rm_learning.policies.history import History
from rm_learning.policies.parts.actor import PartsActor
from rm_learning.policies.parts.suitability import has_many_parts, parts_help
from rm_learning.policies.planning.actor import ModelBasedActor

_FIRST_REVIEW = 128


class SwitchingActor(Actor):
    """The first observation decides. If the parts then prove no help, the table takes over."""

    def __init__(self, task: Task, history: History, options: ExplorationOptions) -> None:
        self._task, self._history, self._options = task, history, options
        self.actor: Actor = ModelBasedActor(task, history, options)
        self._hypothesis, self._decided = Hypothesis(), False

    def _decide(self, observation: Observation) -> None:
        if not self._decided and has_many_parts(observation, self._task.actions):
            self.actor = PartsActor(self._task, self._history)
            self.actor.adopt(self._hypothesis)
        self._decided = True
        self._bind()

    def _bind(self) -> None:
        """Let a table's steps pass this class by, which makes them quicker."""
        if self._decided and not isinstance(self.actor, PartsActor):
            vars(self).update(act=self.actor.act, observe=self.actor.observe)

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._hypothesis = hypothesis
        self.actor.adopt(hypothesis)

    def prime(self, traces: Sequence[Trace]) -> None:
        self._decide(traces[0].observations[0])
        self.actor.prime(traces)

    def begin(self, observation: Observation, label: Label) -> None:
        if not self._decided:
            self._decide(observation)
        self.actor.begin(observation, label)

    def act(self) -> int:
        return self.actor.act()

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        parts, history = self.actor, self._history
        parts.observe(action, observation, label, reward, terminated)
        due = history.steps % _FIRST_REVIEW == 0
        if due and isinstance(parts, PartsActor) and not parts_help(parts.experience, parts.model):
            self.actor = ModelBasedActor(self._task, history, self._options)
            self.actor.adopt(self._hypothesis)
            self.actor.prime([*parts.elsewhere, *history.episodes])
            self.actor.adopt(self._hypothesis)
            self._bind()

    def policy(self) -> Policy:
        return self.actor.policy()

    def save(self) -> Saved:
        parts = isinstance(self.actor, PartsActor)
        return {'decided': self._decided, 'parts': parts, 'actor': self.actor.save()}

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._hypothesis, self._decided = hypothesis, saved['decided']
        if saved['parts']:
            self.actor = PartsActor(self._task, self._history)
        self.actor.restore(saved['actor'], hypothesis)
        self._bind()
