"""Double DQN with a hypothesis as its memory: deep QRM, and LRM's two deep policies."""

from collections.abc import Sequence

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.machine import Label, Mask, Observation, RewardMachine, equivalent_states
from rm_learning.policies.contract import Hypothesis, MachinePolicy
from rm_learning.policies.deep.dqn import DoubleDqn
from rm_learning.policies.deep.inputs import MachineMemory
from rm_learning.policies.deep.networks import Networks
from rm_learning.policies.deep.replay import Lesson
from rm_learning.policies.lrm.predictions import Predictions


class NetworkPolicy(MachinePolicy):
    """Greedy on q-networks whose memory is a machine."""

    def __init__(self, networks: Networks, memory: MachineMemory) -> None:
        self.machine = memory.machine
        self._networks, self._memory = networks, memory

    def actions(self, observations: Sequence[Observation]) -> Ints:
        states = range(len(self.machine) // self._networks.count)  # One, if each has a network.
        inputs = [self._memory.enter(state, each) for state in states for each in observations]
        best: Ints = self._networks.greedy(inputs).cpu().numpy().astype(np.int32)
        return best.reshape(len(self.machine), -1)

    def choice(self, state: int, observation: Observation, allowed: Mask | None) -> int:
        best = self._networks.greedy([self._memory.enter(state, observation)], allowed)
        return int(best[state % self._networks.count])


class _MachineDqn(DoubleDqn):
    """A network for each state of `machine`, all trained on every step that they could take."""

    machine = RewardMachine()

    def new_memory(self) -> MachineMemory:
        return MachineMemory(self.encoder, self.machine, as_input=False)

    def possible(self, state: int, previous: Label, label: Label) -> bool:
        """Whether `label` could follow `previous` in `state`."""
        return True

    def lesson(
        self, network: int, previous: Label, label: Label, reward: float, terminated: bool
    ) -> Lesson:
        """As in tabular QRM, the present state learns what happened, the others their edges."""
        gamma, outcome = self.task.gamma, self.machine.outcome
        world_ended = terminated and not outcome(network, label).ends
        rows = []
        for state in range(len(self.machine)):
            target, paid, ends = outcome(state, label)
            if state == network:
                paid, ends = reward, terminated
            trains = state == network or self.possible(state, previous, label)
            rows.append((target, paid, 0 if ends or world_ended else gamma, trains))
        return np.array(rows, np.float32)

    def policy(self) -> NetworkPolicy:
        return NetworkPolicy(self.q.online.copy(), self.new_memory())


class JirpDqrm(_MachineDqn):
    """Deep QRM for JIRP. States of a new machine keep the networks of equivalent old ones.

    Until a hypothesis pays there is nothing to learn, so it acts at random.
    """

    def adopt(self, hypothesis: Hypothesis) -> None:
        old, self.machine = self.machine, hypothesis.machine
        if self.learning and self.machine == old:
            return
        networks = self.new_networks()
        if self.learning:
            for state, known in equivalent_states(old, self.machine).items():
                networks.take(state, self.q.online, known)
        self.learning = any(edge.reward for edge in self.machine.edges)
        self.renew(networks)
        self.reread()


class LrmDqrm(_MachineDqn):
    """Deep QRM for LRM: a step trains only the states whose prediction sets allow it.

    It acts at random during the warm-up, and starts afresh when the transitions change.
    """

    _predictions = Predictions(Hypothesis())

    def adopt(self, hypothesis: Hypothesis) -> None:
        old, self._predictions = self._predictions, Predictions(hypothesis)
        self.machine, generation = hypothesis.machine, self._predictions.generation
        self.learning = generation > 0
        same = generation == old.generation and len(self.machine) == len(old.machine)
        if not (self.learning and same):
            self.renew(self.new_networks())
        self.reread()

    def possible(self, state: int, previous: Label, label: Label) -> bool:
        return self._predictions.possible(state, previous, label)


class LrmDdqn(LrmDqrm):
    """One network that has the machine's state as an input, and learns only what happened."""

    lesson = DoubleDqn.lesson

    def new_memory(self) -> MachineMemory:
        return MachineMemory(self.encoder, self.machine, as_input=True)
