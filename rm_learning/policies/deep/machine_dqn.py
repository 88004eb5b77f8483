"""Double DQN with a hypothesis as its memory: deep QRM, and LRM's two deep policies."""

from collections.abc import Sequence

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.machine import Label, Observation, RewardMachine, equivalent_states
from rm_learning.policies.contract import Hypothesis, MachinePolicy
from rm_learning.policies.deep.dqn import DoubleDqn
from rm_learning.policies.deep.inputs import MachineMemory
from rm_learning.policies.deep.networks import Networks
from rm_learning.policies.deep.replay import Lesson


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


class _MachineDqn(DoubleDqn):
    state_as_input = False
    machine = RewardMachine()

    def new_memory(self) -> MachineMemory:
        return MachineMemory(self.encoder, self.machine, as_input=self.state_as_input)

    def policy(self) -> NetworkPolicy:
        return NetworkPolicy(self.q.online.copy(), self.new_memory())


class JirpDqrm(_MachineDqn):
    """QRM with a network for each state. Equivalent states keep theirs in a new machine.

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

    def lesson(
        self, network: int, previous: Label, label: Label, reward: float, terminated: bool
    ) -> Lesson:
        """The present state learns what happened, and the others what their edges say."""
        outcomes = [self.machine.outcome(state, label) for state in range(len(self.machine))]
        world_ended = terminated and not outcomes[network].ends
        outcomes[network] = outcomes[network]._replace(reward=reward, ends=terminated)
        gamma = 0.0 if world_ended else self.task.gamma
        rows = [(target, paid, 0.0 if ends else gamma, 1) for target, paid, ends in outcomes]
        return np.array(rows, np.float32)
