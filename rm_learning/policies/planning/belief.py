"""The policy of `jirp` where reports may be wrong or moves depend on the past."""

from collections.abc import Mapping
from itertools import compress, product
from math import prod
from typing import cast

import numpy as np
from numpy.typing import NDArray

from rm_learning.machine import (
    SURE,
    Confidences,
    Edge,
    Guard,
    Label,
    Mask,
    Observation,
    RewardMachine,
    Term,
)
from rm_learning.machine.formats.json_format import to_document
from rm_learning.machine.interpretation import Flag, Interpretation
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import (
    UNKNOWN,
    Agent,
    ChoosingAgent,
    Policy,
    Saved,
    WeighingAgent,
    best_allowed,
)
from rm_learning.policies.listing import LabelMemory, Listing, require_listable

BARRED_VALUE = -1e305
"""Of an action that is not allowed. It is finite, so that it can be weighed."""

_MOST_DOUBTS = 4


def planned_actions(q: NDArray[np.float64]) -> NDArray[np.int32]:
    """The best of the last axis, or `UNKNOWN` where none gains anything or beats another."""
    best = q.max(axis=-1)
    blank = (best <= 0) & (best == np.where(q > BARRED_VALUE / 2, q, np.inf).min(axis=-1))
    return np.where(blank, UNKNOWN, q.argmax(axis=-1))


class BeliefPolicy(Policy):
    """Takes the action whose value in `q[state, row]` is best under its belief about the state.

    `rows` is keyed by (observation, flags). Elsewhere it has no choice, and takes action 0.
    """

    kind = 'belief'

    def __init__(
        self,
        machine: RewardMachine,
        world: Interpretation,
        rows: Mapping[Observation, int],
        q: NDArray[np.float64],
    ) -> None:
        self.machine, self.world, self.rows, self.q = machine, world, dict(rows), q

    def agent(self) -> Agent:
        return _BeliefAgent(self)

    def action_in(self, machine: RewardMachine, state: int, observation: Observation) -> int:
        if self.world.flags:
            return super().action_in(machine, state, observation)
        return self.best({state: 1.0}, observation, 0) or 0

    def save(self) -> Saved:
        world = self.world.model_dump(mode='json', include={'usual', 'trusted', 'flags'})
        machine = to_document(self.machine)
        return {'machine': machine, **world, 'observations': list(self.rows), 'values': self.q}

    @classmethod
    def load(cls, saved: Saved) -> 'BeliefPolicy':
        machine, q = RewardMachine.from_document(saved['machine']), saved['values']
        world = Interpretation(**{key: saved[key] for key in ('usual', 'trusted', 'flags')})
        seen = list(map(as_observation, saved['observations']))
        if q.ndim != 3 or q.shape[:2] != (len(machine), len(seen)) or not q.shape[2]:
            raise ValueError('it needs a value for each state, observation and action')
        return cls(machine, world, {each: row for row, each in enumerate(seen)}, q.astype(float))

    def best(
        self,
        belief: Mapping[int, float],
        observation: Observation,
        memory: int,
        allowed: Mask | None = None,
    ) -> int | None:
        """The allowed action for these chances of machine states, with these flags, if any."""
        if (row := self.rows.get((observation, memory))) is None:
            return None
        values = np.dot(list(belief.values()), self.q[list(belief), row])
        return None if planned_actions(values) == UNKNOWN else best_allowed(values, allowed)

    def listing(self) -> Listing:
        """What it does on plain labels, with which it is sure of the state."""
        flags, table = self.world.flags, planned_actions(self.q)
        require_listable(int((table != UNKNOWN).sum()))
        memories = [self._memory('task', self.machine, reported=False)]
        memories += [self._memory(flag.on, _flag_machine(flag), flag.reported) for flag in flags]
        places = cast('Mapping[tuple[Observation, int], int]', self.rows)
        actions = {
            ((state, *(raised >> bit & 1 for bit in range(len(flags)))), observation): action
            for (observation, raised), row in places.items()
            for state, action in enumerate(table[:, row].tolist())
            if action != UNKNOWN
        }
        return Listing(tuple(memories), actions)

    def _memory(self, name: str, machine: RewardMachine, reported: bool) -> LabelMemory:
        corrected = () if reported else sorted(machine.propositions & self.world.corrected)
        return LabelMemory(name, machine, {each: self.world.usual[each] for each in corrected})


def _flag_machine(flag: Flag) -> RewardMachine:
    causes = enumerate((flag.on, flag.off))
    return RewardMachine(
        2, [Edge(up, Guard([Term(frozenset([name]))]), 1 - up) for up, name in causes if name]
    )


class _BeliefAgent(WeighingAgent, ChoosingAgent):
    """Corrects the reports of erring detectors, and weighs those of random events."""

    def __init__(self, policy: BeliefPolicy) -> None:
        self._policy, self._action = policy, 0
        self.reset(None, frozenset())

    def reset(self, observation: Observation, label: Label) -> None:
        self._belief = {self._policy.machine.initial: 1.0}
        self._observation, self._memory = observation, 0

    def choose(self, allowed: Mask | None) -> int | None:
        action = self._policy.best(self._belief, self._observation, self._memory, allowed)
        first = allowed.index(True) if allowed and any(allowed) else 0
        self._action = first if action is None else action
        return action

    def observe(
        self, observation: Observation, label: Label, confidences: Confidences = SURE
    ) -> None:
        world, machine = self._policy.world, self._policy.machine
        move = self._observation, self._action, observation
        reported, label = label, world.label(move, label)
        self._observation = observation
        self._memory = world.remember(self._memory, label, reported)
        possible = world.usual_label(move) & machine.propositions
        doubts = [n for n in world.trusted if n in confidences and n in possible][:_MOST_DOUBTS]
        belief: dict[int, float] = {}
        for truths in product((True, False), repeat=len(doubts)):
            case = label.difference(doubts).union(compress(doubts, truths))
            likelihood = prod(confidences[n] if n in case else 1 - confidences[n] for n in doubts)
            for state, chance in self._belief.items():
                target = machine.outcome(state, case).target
                belief[target] = belief.get(target, 0.0) + chance * likelihood
        self._belief = belief
