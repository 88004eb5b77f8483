"""Score greedy policies on worlds that know their own rules. Nothing here trains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import gymnasium
import numpy as np

from rm_learning.compiled import Ints
from rm_learning.experiments.world_contract import SolvedWorld
from rm_learning.machine import RewardMachine, Step
from rm_learning.methods.loop import Loop
from rm_learning.methods.simulation import Env, Labelling, Simulation
from rm_learning.policies.contract import MachinePolicy, Policy, tell

OPTIMAL = 0.95
SAMPLED_STEPS = 1000
SAMPLED_EPISODES = 20


class Point(NamedTuple):
    """One row of a learning curve.

    `reward` was collected since the previous row, exploration included. `value` is the greedy
    policy's value over the optimum and `success` its chance of a reward, where they are known.
    """

    step: int
    episodes: int
    reward: float
    value: float | None
    success: float | None
    states: int

    @property
    def score(self) -> float:
        """What a picture of the curve shows."""
        return self.reward if self.value is None else self.value


def steps_to_optimal(curve: Sequence[Point]) -> int | None:
    """The step from which value stays at or above 0.95 until the curve ends."""
    first = None
    for point in reversed(curve):
        if point.value is None or point.value < OPTIMAL:
            break
        first = point.step
    return first


class Evaluator:
    """Exact for policies whose memory is a machine; others are sampled on a second instance."""

    def __init__(self, env: Env, gamma: float) -> None:
        self.world = cast('SolvedWorld', env.unwrapped)
        self._env, self._gamma = env, gamma
        self._observations = range(
            cast('gymnasium.spaces.Discrete[np.int64]', env.observation_space).n
        )
        self._optimum = self.world.optimum(gamma)
        self._last: tuple[RewardMachine, Ints, tuple[float, float]] | None = None
        self._second: Env | None = None

    def score(self, policy: Policy) -> tuple[float | None, float | None]:
        """The policy's value as a share of the optimum, and its success rate."""
        if isinstance(policy, MachinePolicy):
            value, success = self._exact(policy.machine, policy.actions(self._observations))
        elif self._env.spec:
            self._second = self._second or gymnasium.make(self._env.spec)
            value, success = self._sampled(policy, self._second)
        else:
            return None, None
        # This is value / optimum, and still falls from 1 where the optimum is not positive.
        share = 1 - (self._optimum - value) / (abs(self._optimum) or 1)
        return round(float(share), 6) + 0.0, round(float(success), 6) + 0.0

    def _exact(self, machine: RewardMachine, actions: Ints) -> tuple[float, float]:
        last = self._last
        if last is None or last[0] != machine or not np.array_equal(last[1], actions):
            last = machine, actions, self.world.evaluate(machine, actions, self._gamma)
            self._last = last
        return last[2]

    def _sampled(self, policy: Policy, env: Env) -> tuple[float, float]:
        simulation = Simulation(env, seed=1 << 31, episode_limit=SAMPLED_STEPS)
        loop = Loop(simulation, Labelling(env.get_wrapper_attr('labeler')))
        episodes: list[list[float]] = []
        while len(episodes) < SAMPLED_EPISODES and sum(map(len, episodes)) < SAMPLED_STEPS:
            episodes.append([step.reward for step in follow(policy, loop, len(episodes))])
        success = sum(max(rewards) > 0 for rewards in episodes) / len(episodes)
        return self.world.measure(episodes, self._gamma), success


def follow(policy: Policy, loop: Loop, episode: int) -> Iterator[Step]:
    """Play one greedy episode."""
    agent = policy.agent()
    agent.reset(*loop.reset(episode))
    over = False
    while not over:
        step = loop.take(agent.act())
        tell(agent, step.observation, step.label, step.confidences)
        over = step.terminated or step.truncated
        yield step
