"""The one driver: takes a method through starts, steps, endings and discards."""

from collections.abc import Sequence
from copy import deepcopy
from random import Random
from time import monotonic, process_time

from rm_learning.machine import Label, Mask, Observation, Step, Trace
from rm_learning.machine.step import StepFields
from rm_learning.methods.contract import Inferrer, Method
from rm_learning.policies.contract import Actor, Hypothesis, Saved, Task, choices
from rm_learning.policies.history import History
from rm_learning.policies.shield import Shield
from rm_learning.schema import Schema

NEVER = 1 << 62
_REFRESH_SECONDS, _LONGEST_STRIDE = 0.1, 256


class Observer:
    """Is told what a driver has done. The history and hypothesis already show it."""

    def started(self) -> None:
        """An episode has begun."""

    def stepped(self) -> int:
        """A step is complete. Return the `history.steps` at which to be told again at the latest.

        Slow steps are all told; of quick ones only some, so that watching costs little.
        """
        return NEVER

    def adopted(self, before: Hypothesis, seconds: float) -> None:
        """An inference that took `seconds` has answered, maybe with the same hypothesis."""

    def ended(self) -> None:
        """An episode is over, or has been discarded."""


class Driver:
    """Keeps the history, and shows each event to the method's two halves and to the observers.

    Without `acts` there is no actor, as in the inference node; without a method, it only keeps the
    history. In a `live` run an episode that is over stays open until the next begins, so that it
    can still be discarded.
    """

    def __init__(
        self,
        method: Method | None,
        task: Task,
        options: Schema,
        history: History,
        hypothesis: Hypothesis,
        *,
        acts: bool = True,
        live: bool = False,
    ) -> None:
        self.history, self.live, self.discards = history, live, 0
        self.running = bool(history.observations) and not history.terminated
        self.observers: list[Observer] = []
        self._method, self._task, self._options = method, task, options
        self.acts = acts and method is not None
        self._before: tuple[Hypothesis, Saved | None] | None = None
        self._next_call, self._called, self._stride = 0, 0.0, 1
        self._tracked = hypothesis.machine, history.labels, 0, hypothesis.machine.initial
        self._elsewhere: Sequence[Trace] = ()
        self.restore(hypothesis, None)

    def restore(self, hypothesis: Hypothesis, saved: Saved | None) -> None:
        """Build both halves anew where the history stands, the actor as it was `saved`."""
        method, parts = self._method, (self._task, self.history, self._options)
        self.hypothesis = hypothesis
        self.inferrer: Inferrer | None = None
        self.guard(self._elsewhere)
        if method and method.inferrer:
            self.inferrer = method.inferrer(*parts)
            self.inferrer.adopt(hypothesis)
        if method and self.acts:
            self.actor: Actor = method.actor(*parts)
            if saved is not None:
                self.actor.restore(saved, hypothesis)

    def guard(self, world_model: Sequence[Trace]) -> None:
        """Work out anew what is allowed, from the steps in `world_model` and in the history."""
        history, task, self._elsewhere = self.history, self._task, world_model
        traces = (*world_model, *history.episodes, history.current()) if self.acts else ()
        self._shield = Shield(task.actions, task.never, traces)
        history.allowed = self._shield.allowed

    def act(self) -> int:
        """The actor's choice, or if that is not allowed, a random action that is."""
        history = self.history
        if not history.allowed:
            return self.actor.act()
        action, mask = self.actor.act(), history.allowed.get(history.observations[-1])
        if mask and not mask[action]:
            return Random(history.steps << 32 | self._task.seed).choice(choices(mask))
        return action

    def prime(self, world_model: Sequence[Trace] = ()) -> None:
        """Begin a run, from the moves in `world_model` and from the history's episodes."""
        if self.acts:
            self.actor.adopt(self.hypothesis)
            if recorded := [t for t in (*world_model, *self.history.episodes) if t.actions]:
                self.actor.prime(recorded)
        if self.history.episodes:
            self.revise()

    def start(self, observation: Observation, label: Label, mask: Mask | None = None) -> None:
        """Begin an episode, whatever became of the last."""
        if self.history.observations:
            self.close()
        if self.live:
            self._before = self.hypothesis, deepcopy(self.actor.save()) if self.acts else None
        self.running = True
        self.history.begin(observation, label, mask)
        if self.inferrer:
            self.inferrer.begin()
        if self.acts:
            self._shield.arrive(observation, mask)
            self.actor.begin(observation, label)
        for observer in self.observers:
            observer.started()

    def step(self, step: StepFields, wait: bool = False) -> bool:
        """Take in a step, and say whether it made a revision due.

        The driver then revises and settles, unless it is to `wait` for its caller to do so.
        """
        action, observation, label, reward, terminated, truncated, _, _, _, mask = step
        history, inferrer = self.history, self.inferrer
        history.record(step)
        if self.acts:
            if mask or history.allowed or self._shield.never:
                self._shield.record(history.observations[-2], action, observation, label, mask)
            self.actor.observe(action, observation, label, reward, terminated)
        due = inferrer is not None and inferrer.observe(label, reward, terminated, truncated)
        if (due or terminated or truncated or history.steps >= self._next_call) and not wait:
            if due:
                self.revise()
            self.settle()
        return due

    def settle(self) -> None:
        """Complete a step: end the episode if it is over, and tell the observers if it is time."""
        history = self.history
        if history.terminated or history.truncated:
            self.end()
        if history.steps >= self._next_call:
            wanted = [observer.stepped() for observer in self.observers]
            before, self._called = self._called, monotonic()
            brisk = self._called - before < _REFRESH_SECONDS
            self._stride = min(2 * self._stride, _LONGEST_STRIDE) if brisk else 1
            self._next_call = min([history.steps + self._stride, *wanted])

    def follow(self, kind: str, step: Step) -> bool:
        """Take in a graph's `state` message. Say whether a revision is due; then `settle`."""
        if kind == 'step':
            return self.step(step, wait=True)
        if kind == 'start':
            self.start(step.observation, step.label, step.mask)
        elif kind == 'end':
            self.history.conclude(step.terminated, step.success)
            self.end()
        elif kind == 'discard':
            self.discard()
        return False

    def machine_state(self) -> int:
        """The hypothesis's state in the episode under way. Asking costs only the new steps."""
        machine, labels = self.hypothesis.machine, self.history.labels
        if self._tracked[0] is not machine or self._tracked[1] is not labels:
            self._tracked = machine, labels, 0, machine.initial
        _, _, read, state = self._tracked
        for label in labels[read:]:
            state = machine.outcome(state, label).target
        self._tracked = machine, labels, len(labels), state
        return state

    def revise(self) -> Hypothesis:
        """Infer the hypothesis for the history so far, and adopt it."""
        started = process_time()
        if self.inferrer:
            self.adopt(self.inferrer.revise(), process_time() - started)
        return self.hypothesis

    def adopt(self, hypothesis: Hypothesis, seconds: float = 0.0) -> None:
        """Make the answer of an inference that took `seconds` the current hypothesis."""
        before = self.hypothesis
        if hypothesis is not before and hypothesis != before:
            self.hypothesis = hypothesis
            if self.inferrer:
                self.inferrer.adopt(hypothesis)
            if self.acts:
                self.actor.adopt(hypothesis)
        for observer in self.observers:
            observer.adopted(before, seconds)

    def end(self) -> None:
        """End the episode under way, if there is one."""
        if self.running:
            self.running = False
            if not self.live:
                self.history.close()
            for observer in self.observers:
                observer.ended()

    def close(self) -> None:
        """End the latest episode for good. A live one that took no step leaves no trace."""
        self.end()
        if self.history.labels:
            self.history.close()
        self.history.clear()

    def discard(self) -> None:
        """Forget the latest episode of a live run, and all that was learnt from it."""
        if self._before:
            self.history.clear()
            self.restore(*self._before)
            self._before, self.running = None, False
            self.discards += 1
            for observer in self.observers:
                observer.ended()
        self.end()
