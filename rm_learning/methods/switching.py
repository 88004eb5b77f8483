"""The actor of `jirp`: a chart of real numbers, a model of parts, or a table of observations."""

from collections.abc import Callable, Sequence

from rm_learning.machine import Label, Observation, Trace
from rm_learning.policies.contract import Actor, Hypothesis, Policy, Saved, Task
from rm_learning.policies.exploration.explorer import ExplorationOptions
from rm_learning.policies.history import History
from rm_learning.policies.parts.actor import PartsActor
from rm_learning.policies.parts.suitability import has_many_parts, parts_help
from rm_learning.policies.planning.actor import ModelBasedActor
from rm_learning.policies.points.actor import PointActor
from rm_learning.policies.points.suitability import LAST_LOOK, reals_in, require_few_reals, rest_of

_FIRST_REVIEW = 128
_LOOK_EVERY = 16  # Steps between looks at floats that no space has declared.


class SwitchingActor(Actor):
    """The first observation decides. If that proves the wrong choice, another actor takes over."""

    def __init__(self, task: Task, history: History, options: ExplorationOptions) -> None:
        self._task, self._history = task, history
        self._makers: dict[str, Callable[[], Actor]] = {
            'table': lambda: ModelBasedActor(task, history, options),
            'parts': lambda: PartsActor(task, history),
            'points': lambda: PointActor(task, history, options),
        }
        self.actor, self._kind = self._makers['table'](), 'table'
        self._hypothesis, self._decided = Hypothesis(), False
        self._looking = False  # Whether the observations may yet turn out to be points.

    def _switch(self, kind: str, traces: Sequence[Trace] | None = None) -> None:
        """Hand over to another actor, which learns from `traces` and the episode under way."""
        self.actor, self._kind = self._makers[kind](), kind
        self.actor.adopt(self._hypothesis)
        if traces is not None:
            self.actor.prime(traces)
            self.actor.adopt(self._hypothesis)

    def _decide(self, traces: Sequence[Trace]) -> None:
        first, task = traces[0].observations[0], self._task
        if not self._decided:
            self._decided, self._looking = True, not task.features and _may_be_real(first)
            if self._finds_points(traces):
                self._switch('points')
            elif has_many_parts(first, task.actions):
                self._switch('parts')
        self._bind()

    def _finds_points(self, traces: Sequence[Trace], parts_first: bool = True) -> bool:
        """Beside many other parts, a real number is more likely a gauge than a place."""
        reals, rest = reals_in(self._task, traces), rest_of(traces[-1].observations[-1])
        if not reals or (parts_first and has_many_parts(rest, self._task.actions)):
            return False
        require_few_reals(reals)
        self._looking = False
        return True

    def _bind(self) -> None:
        """Once there is nothing to review, let steps pass this class by, which is quicker."""
        if self._decided and self._kind != 'parts' and not self._looking:
            vars(self).update(act=self.actor.act, observe=self.actor.observe)

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._hypothesis = hypothesis
        self.actor.adopt(hypothesis)

    def prime(self, traces: Sequence[Trace]) -> None:
        self._decide(traces)
        self.actor.prime(traces)

    def begin(self, observation: Observation, label: Label) -> None:
        if not self._decided:
            self._decide([self._history.current()])
        self.actor.begin(observation, label)

    def act(self) -> int:
        return self.actor.act()

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        actor, history = self.actor, self._history
        actor.observe(action, observation, label, reward, terminated)
        parts = actor if isinstance(actor, PartsActor) else None
        due = history.steps % _FIRST_REVIEW == 0
        futile = bool(due and parts and not parts_help(parts.experience, parts.model))
        if futile or (self._looking and history.steps % _LOOK_EVERY == 0):
            self._looking &= history.steps < LAST_LOOK
            points = self._finds_points(history.traces(), parts_first=not futile)
            if points or futile:
                traces = [*(parts.elsewhere if parts else ()), *history.episodes]
                self._switch('points' if points else 'table', traces)
            self._bind()

    def policy(self) -> Policy:
        return self.actor.policy()

    def save(self) -> Saved:
        state = [self._decided, self._looking, self._kind]
        return {'state': state, 'actor': self.actor.save()}

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._hypothesis, (self._decided, self._looking, self._kind) = hypothesis, saved['state']
        self.actor = self._makers[self._kind]()
        self.actor.restore(saved['actor'], hypothesis)
        self._bind()


def _may_be_real(observation: Observation) -> bool:
    """A robot's first observation may lack a reading, and a state function's may be whole."""
    return isinstance(observation, tuple | float)
