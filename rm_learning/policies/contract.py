"""What every policy learner offers to the Gymnasium loop, the ROS nodes and bag replay."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from rm_learning.errors import InputError
from rm_learning.machine import (
    SURE,
    Confidences,
    Guard,
    Label,
    Mask,
    Observation,
    RewardMachine,
    Trace,
)
from rm_learning.machine.formats.json_format import to_document
from rm_learning.machine.shapes import ActionBox, Block
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.listing import LabelMemory, Listing, require_listable

if TYPE_CHECKING:  # Acting on a stored policy must not import numba.
    from rm_learning.compiled import Ints

Saved = dict[str, Any]
"""Stored state: JSON values and numpy arrays in nested dicts and lists. Tuples return as lists."""

UNKNOWN = -1


@dataclass(frozen=True)
class Task:
    """All that a learner is told beforehand.

    Actions are `0 .. actions - 1`. `features` has an entry for each number in an observation: n
    if it takes n consecutive integer values, 0 if it is a real number. It is empty if unknown.
    No label should satisfy `never`. A method that `takes_arrays` is told the `blocks` of an
    observation, if they are known, and the `box` of actions that are not discrete.
    """

    actions: int
    gamma: float = 0.9
    seed: int = 0
    features: tuple[int, ...] = ()
    never: Guard | None = None
    blocks: tuple[Block, ...] = ()
    box: ActionBox | None = None


@dataclass(frozen=True)
class Hypothesis:
    """A machine, and what else the method keeps beside it, as plain JSON values.

    `details` holds rival machines, prediction sets, the sample's episode indices and the like;
    only the method reads it. `diagnoses` and `error_rates` are for people: what is amiss, and the
    shares of missed and of spurious detections that are estimated for each proposition.
    `obstacle` is the diagnosis, if any, that the method has no way round.
    """

    machine: RewardMachine = field(default_factory=RewardMachine)
    details: Mapping[str, Any] = field(default_factory=dict)
    diagnoses: tuple[str, ...] = ()
    error_rates: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    obstacle: str = ''


class Agent(Protocol):
    """Follows a learnt policy through an episode, keeping whatever memory the policy needs."""

    def reset(self, observation: Observation, label: Label) -> None: ...

    def act(self) -> int: ...

    def observe(self, observation: Observation, label: Label) -> None: ...


class WeighingAgent(ABC):
    """An agent that also reads how sure the detectors are."""

    @abstractmethod
    def observe(
        self, observation: Observation, label: Label, confidences: Confidences = SURE
    ) -> None: ...


def tell(agent: Agent, observation: Observation, label: Label, confidences: Confidences) -> None:
    """Show any agent what followed its action."""
    if confidences and isinstance(agent, WeighingAgent):
        agent.observe(observation, label, confidences)
    else:
        agent.observe(observation, label)


class ChoosingAgent(ABC):
    """An agent that can keep within a mask, and can tell when it does not know what to do."""

    @abstractmethod
    def choose(self, allowed: Mask | None) -> int | None:
        """The best allowed action. None if it knows of none that leads anywhere."""

    def act(self) -> int:
        return self.choose(None) or 0

    def agrees(self, action: int) -> bool:
        """In place of `act`: whether it would take this action, or one that it holds as good."""
        return self.act() == action


def agrees(agent: Agent, action: int) -> bool:
    """`ChoosingAgent.agrees`, for any agent."""
    return agent.agrees(action) if isinstance(agent, ChoosingAgent) else agent.act() == action


def choose(agent: Agent, allowed: Mask | None) -> int | None:
    """`ChoosingAgent.choose`, for any agent."""
    action = agent.choose(allowed) if isinstance(agent, ChoosingAgent) else agent.act()
    return action if action is None or not allowed or allowed[action] else None


def choices(allowed: Mask) -> list[int]:
    """The actions in a mask, of which there must be one."""
    if not any(allowed):
        raise InputError('the action mask allows no action, but the episode has not ended')
    return [action for action, open_ in enumerate(allowed) if open_]


def best_allowed(values: ArrayLike, allowed: Mask | None) -> int:
    """The allowed action of the highest value."""
    return int(np.argmax(np.where(allowed, values, -np.inf) if allowed else values))


class Policy(ABC):
    """A greedy policy. It learns nothing, and has an action for any observation.

    A class whose `kind` is listed in `stored.py` is stored by itself, through `save` and `load`.
    """

    kind: ClassVar[str] = ''

    @abstractmethod
    def agent(self) -> Agent: ...

    def action_in(self, machine: RewardMachine, state: int, observation: Observation) -> int:
        """The action for one who knows no more than the state of the run's `machine`."""
        raise InputError('this policy has a memory of its own: use run.agent()')

    def listing(self) -> Listing:
        """All that the policy does, as finite tables, for export."""
        raise InputError(
            'this policy is a network or a program, so its actions cannot be listed: act with '
            'run.agent(), or train with a tabular method such as jirp or lrm'
        )

    def prepare(self) -> None:  # noqa: B027
        """Work out now what acting would otherwise have to, so that `save` stores it."""

    def save(self) -> Saved:
        raise NotImplementedError

    @classmethod
    def load(cls, saved: Saved) -> Policy:
        """The inverse of `save`. Raise `ValueError` if `saved` is not sound."""
        raise NotImplementedError


class MachinePolicy(Policy):
    """A policy whose only memory is the state of `machine`, so worlds can evaluate it exactly."""

    machine: RewardMachine

    @abstractmethod
    def actions(self, observations: Sequence[Observation]) -> Ints:
        """The greedy actions, indexed by [machine state, position in `observations`]."""

    def choice(self, state: int, observation: Observation, allowed: Mask | None) -> int | None:
        """As `ChoosingAgent.choose`, in a state of the machine."""
        return int(self.actions([observation])[state, 0])

    def agent(self) -> Agent:
        return _MachineAgent(self)

    def action_in(self, machine: RewardMachine, state: int, observation: Observation) -> int:
        if machine != self.machine:
            return super().action_in(machine, state, observation)
        return int(self.actions([observation])[state, 0])


class TablePolicy(MachinePolicy):
    """Takes `table[machine state, rows[observation]]`.

    Where it has never been, or the table holds `UNKNOWN`, it has no `choice`, and takes action 0.
    """

    kind = 'table'

    def __init__(
        self, machine: RewardMachine, rows: Mapping[Observation, int], table: Ints
    ) -> None:
        self.machine = machine
        self._rows = dict(rows)
        self._table = np.full((len(table), table.shape[1] + 1), UNKNOWN, np.int32)
        self._table[:, :-1] = table

    def actions(self, observations: Sequence[Observation]) -> Ints:
        actions: Ints = np.maximum(self.entries(observations), 0)
        return actions

    def choice(self, state: int, observation: Observation, allowed: Mask | None) -> int | None:
        action = int(self._table[state, self._rows.get(observation, -1)])
        return None if action == UNKNOWN else action

    def entries(self, observations: Sequence[Observation]) -> Ints:
        """As `actions`, with `UNKNOWN` where it does not know what to do."""
        row = self._rows.get
        return self._table[:, [row(observation, -1) for observation in observations]]

    def listing(self) -> Listing:
        table = self.entries(seen := self._seen())
        require_listable(len(known := np.argwhere(table != UNKNOWN)))
        return Listing(
            (LabelMemory('task', self.machine),),
            {((state,), seen[at]): int(table[state, at]) for state, at in known.tolist()},
        )

    def _seen(self) -> list[Observation]:
        return [each for each in self._rows if type(each) is not object]  # Not a mere marker.

    def save(self) -> Saved:
        seen, machine = self._seen(), to_document(self.machine)
        return {'machine': machine, 'observations': seen, 'actions': self.entries(seen)}

    @classmethod
    def load(cls, saved: Saved) -> TablePolicy:
        machine, table = RewardMachine.from_document(saved['machine']), saved['actions']
        seen = list(map(as_observation, saved['observations']))
        if table.shape != (len(machine), len(seen)) or (table < UNKNOWN).any():
            raise ValueError('it needs an action for each state and observation')
        return cls(machine, {each: row for row, each in enumerate(seen)}, table)


class _MachineAgent(ChoosingAgent):
    def __init__(self, policy: MachinePolicy) -> None:
        self._policy = policy
        self._state = policy.machine.initial
        self._observation: Observation = None

    def reset(self, observation: Observation, label: Label) -> None:
        self._state, self._observation = self._policy.machine.initial, observation

    def choose(self, allowed: Mask | None) -> int | None:
        return self._policy.choice(self._state, self._observation, allowed)

    def observe(self, observation: Observation, label: Label) -> None:
        self._state = self._policy.machine.outcome(self._state, label).target
        self._observation = observation


class Actor(ABC):
    """The half of a method that turns steps into actions. It does no I/O.

    It is built from `(task, history, options)`. The driver first calls `adopt`, then for each
    episode `begin`, then `act` and `observe` in turn. It writes to the shared `History` before
    each call. `adopt`, `policy` and `save` may come after any `begin` or `observe`, and between
    episodes. Equal seeds and equal calls give equal actions; `policy` and `save` change nothing.
    """

    @abstractmethod
    def adopt(self, hypothesis: Hypothesis) -> None:
        """Act on a new hypothesis from now on. `History.labels` gives its present state."""

    @abstractmethod
    def begin(self, observation: Observation, label: Label) -> None:
        """Start an episode. The last one may have been cut or discarded without notice."""

    @abstractmethod
    def act(self) -> int:
        """Choose the next action, exploration included.

        It should be in `History.allowed`; if not, the driver takes a random one that is.
        """

    @abstractmethod
    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        """Learn from a step. A time limit is no termination: its last step bootstraps."""

    @abstractmethod
    def policy(self) -> Policy:
        """The greedy policy as it stands."""

    @abstractmethod
    def save(self) -> Saved:
        """All that `restore` needs, besides the history and the hypothesis."""

    @abstractmethod
    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        """In place of the first `adopt`: carry on exactly as the saved actor would have."""

    def prime(self, traces: Sequence[Trace]) -> None:
        """After the first `adopt`: learn how the world moves from recorded episodes.

        They may be of another task in the same world, so their rewards and endings are no guide.
        """
        raise InputError('this method cannot start from recorded episodes; jirp and lrm can')
