"""The policy of `jirp` where reports may be wrong or moves depend on the past."""

from collections.abc import Mapping
from itertools import compress, product
from math import prod

import numpy as np
from numpy.typing import NDArray

from rm_learning.machine import SURE, Confidences, Label, Observation, RewardMachine
from rm_learning.machine.formats.json_format import to_document
from rm_learning.machine.interpretation import Interpretation
from rm_learning.machine.trace_files import as_observation
from rm_learning.policies.contract import Agent, Policy, Saved, WeighingAgent

_MOST_DOUBTS = 4


class BeliefPolicy(Policy):
    """Takes the action whose value in `q[state, row]` is best under its belief about the state.

    `rows` is keyed by (observation, flags). Elsewhere it takes action 0.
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
        return self.best({state: 1.0}, observation, 0)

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

    def best(self, belief: Mapping[int, float], observation: Observation, memory: int) -> int:
        """The action for these chances of machine states, with these flags."""
        row = self.rows.get((observation, memory))
        if row is None:
            return 0
        return int(np.argmax(sum(chance * self.q[state, row] for state, chance in belief.items())))


class _BeliefAgent(WeighingAgent):
    """Corrects the reports of erring detectors, and weighs those of random events."""

    def __init__(self, policy: BeliefPolicy) -> None:
        self._policy, self._action = policy, 0
        self.reset(None, frozenset())

    def reset(self, observation: Observation, label: Label) -> None:
        self._belief = {self._policy.machine.initial: 1.0}
        self._observation, self._memory = observation, 0

    def act(self) -> int:
        self._action = self._policy.best(self._belief, self._observation, self._memory)
        return self._action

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
