"""A policy as a py_trees behaviour, whose children are the robot's skills."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from py_trees.behaviour import Behaviour
from py_trees.common import Status
from py_trees.composites import Composite

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.run import Run
from rm_learning.export.named_policy import NamedPolicy
from rm_learning.files import PathLike
from rm_learning.machine import Observation, as_label
from rm_learning.methods.observations import freeze
from rm_learning.policies.listing import first_match

Sense = Callable[[], tuple[Any, Iterable[str] | None]]


class FollowPolicy(Composite):
    """Runs one skill after another until the task is done. It fails where the policy is lost.

    Args:
        policy: An exported JSON file, a run, or a run folder.
        sense: Returns the present observation, as the learner saw it, and the label of the step
            that has just ended. It is called at the start and once after each skill.
        skills: A behaviour for each action's name. One that fails is a step like any other.
        name: Its name in the tree.
    """

    def __init__(
        self,
        policy: Run | PathLike,
        sense: Sense,
        skills: Mapping[Any, Behaviour],
        name: str = 'Follow policy',
    ) -> None:
        named = NamedPolicy.of(policy)
        given = {str(key): skill for key, skill in skills.items()}
        self._listing, self._sense = named.listing, sense
        self._skills: dict[int, Behaviour] = {}
        for action in named.listing.used_actions():
            if (wanted := named.names[action]) not in given:
                raise InputError(f'the policy needs a skill {wanted!r}; {suggest(wanted, given)}')
            self._skills[action] = given[wanted]
        super().__init__(name, list(dict.fromkeys(self._skills.values())))
        self._states: tuple[int, ...] = ()
        self._observation: Observation = None
        self._action: int | None = None
        self._decision: int | None = None
        self._repeats, self._why = 0, ''

    def initialise(self) -> None:
        self._states = tuple(memory.machine.initial for memory in self._listing.memories)
        self._observation, self._decision = freeze(self._sense()[0]), None
        self._choose()

    def _choose(self) -> None:
        listing, states, seen = self._listing, self._states, self._observation
        self._action, last = listing.actions.get((states, seen)), self._decision
        self._decision = first_match(listing.decisions, states[0], seen)
        self._repeats = 1 + self._repeats * (self._decision == last)
        self._why = f'the policy has no action for {seen!r:.80} in states {states}'
        if self._decision is not None and self._repeats <= listing.patience:
            self._action = listing.decisions[self._decision].action
        elif self._decision is not None:
            self._why = f'a skill has not helped in {listing.patience} tries'

    def tick(self) -> Iterator[Behaviour]:
        """Tick one skill, and take in the step if that has ended."""
        if self.status != Status.RUNNING:
            self.initialise()
        if self._listing.at_goal(self._observation):
            status = Status.SUCCESS
        elif (action := self._action) is None:
            self.current_child, status, self.feedback_message = None, Status.FAILURE, self._why
        else:
            skill = self._skills[action]
            if self.current_child not in (None, skill):
                self.current_child.stop(Status.INVALID)
            self.current_child, self.feedback_message = skill, ''
            yield from skill.tick()
            status = Status.RUNNING if skill.status == Status.RUNNING else self._observe(action)
        if status == Status.RUNNING:
            self.status = status
        else:
            self.stop(status)
        yield self

    def _observe(self, action: int) -> Status:
        observation, reported = self._sense()
        move, label = (self._observation, action, freeze(observation)), as_label(reported)
        memories = zip(self._listing.memories, self._states, strict=True)
        taken = [(state, memory.edge(state, move, label)) for memory, state in memories]
        self._states = tuple(edge.target if edge else state for state, edge in taken)
        self._observation, edge = move[2], taken[0][1]
        if self._listing.at_goal(self._observation):
            return Status.SUCCESS
        if not (result := self._listing.result(edge) if edge else None):
            self._choose()
            return Status.RUNNING
        self.feedback_message = f'the task ended in {result}'
        return Status.SUCCESS if result == 'success' else Status.FAILURE
