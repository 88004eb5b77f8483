"""Score greedy policies on worlds that know their own rules. Nothing here trains."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import and_
from typing import TYPE_CHECKING, NamedTuple, cast

import gymnasium
import numpy as np

from rm_learning.experiments.environments import own_world
from rm_learning.experiments.settings import Settings
from rm_learning.experiments.world_contract import MessyWorld, SolvedWorld
from rm_learning.machine import Label, Mask, Observation, RewardMachine, Step
from rm_learning.methods.loop import Loop
from rm_learning.methods.simulation import Env, Labelling, Simulation
from rm_learning.policies.contract import Agent, MachinePolicy, Policy, choices, choose, tell
from rm_learning.robot.protocol import Interface

if TYPE_CHECKING:  # Acting on a stored policy must not import numba.
    from rm_learning.compiled import Ints

OPTIMAL = 0.95
SUCCESSFUL = 0.9  # Slips fail even the optimal policy of craft-plank in 5% of episodes.
RARELY = 0.05
"""A policy that succeeds less often than this is not called optimal, whatever its value."""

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
    def is_optimal(self) -> bool:
        succeeds = self.success is None or self.success >= RARELY
        return self.value is not None and self.value >= OPTIMAL and succeeds

    @property
    def score(self) -> float:
        """What a picture of the curve shows."""
        return self.reward if self.value is None else self.value


def steps_to_optimal(curve: Sequence[Point]) -> int | None:
    """The step from which the policy stays optimal until the curve ends."""
    return _held_from(curve, lambda point: point.is_optimal)


def steps_to_success(curve: Sequence[Point]) -> int | None:
    """The step from which the policy keeps succeeding in 90% of episodes, where that is known."""
    known = [point for point in curve if point.success is not None]
    return _held_from(known, lambda point: (point.success or 0) >= SUCCESSFUL)


def _held_from(curve: Sequence[Point], is_good: Callable[[Point], bool]) -> int | None:
    first = None
    for point in reversed(curve):
        if not is_good(point):
            break
        first = point.step
    return first


class Evaluator:
    """Exact for policies whose memory is a machine; others are sampled on a second instance.

    A `spare` environment is not being trained on, and serves as that instance.
    """

    def __init__(self, env: Env, gamma: float, spare: bool = False) -> None:
        self.world = cast('SolvedWorld', env.unwrapped)
        self._env, self._gamma = env, gamma
        self._observations = range(
            cast('gymnasium.spaces.Discrete[np.int64]', env.observation_space).n
        )
        self._optimum = self.world.optimum(gamma)
        self._last: tuple[RewardMachine, Ints, tuple[float, float]] | None = None
        self._second = env if spare else None
        # Where a task has only costs, a reward is no sign of success.
        self._pays = self._optimum > 0 or any(e.reward > 0 for e in self.world.machine.edges)

    def witness(self, machine: RewardMachine, steps: int) -> tuple[Label, ...] | None:
        return self.world.witness(machine)

    def score(
        self, policy: Policy, steps: int = 0, last: bool = False
    ) -> tuple[float | None, float | None]:
        """The policy's value as a share of the optimum, and its success rate."""
        if isinstance(policy, MachinePolicy):
            value, success = self._exact(policy.machine, policy.actions(self._observations))
        elif self._second or self._env.spec:
            self._second = self._second or gymnasium.make(self._env.spec or '')
            episodes = _sample(policy, self._second, SAMPLED_STEPS)
            value, success = self.world.measure(episodes, self._gamma), _success(episodes)
        else:
            return None, None
        # This is value / optimum, and still falls from 1 where the optimum is not positive.
        share = 1 - (self._optimum - value) / (abs(self._optimum) or 1)
        return round(float(share), 6) + 0.0, round(float(success), 6) + 0.0 if self._pays else None

    def _exact(self, machine: RewardMachine, actions: Ints) -> tuple[float, float]:
        last = self._last
        if last is None or last[0] != machine or not np.array_equal(last[1], actions):
            last = machine, actions, self.world.evaluate(machine, actions, self._gamma)
            self._last = last
        return last[2]


class TrialEvaluator:
    """Scores in a messy world's trials: by value where they are solved, and else by sampling."""

    def __init__(self, world: MessyWorld, gamma: float) -> None:
        self._world, self._gamma = world, gamma
        self._rules: object = None
        self._sampled_at = 0

    def witness(self, machine: RewardMachine, steps: int) -> tuple[Label, ...] | None:
        return self._world.witness(machine, steps)

    def score(self, policy: Policy, steps: int, last: bool) -> tuple[float | None, float | None]:
        """As `Evaluator.score`. Some points stay blank, to sample no more than is trained."""
        env = self._world.trial(steps)
        if isinstance(env.unwrapped, SolvedWorld):
            if (rules := env.get_wrapper_attr('rules')) is not self._rules:
                self._rules, self._exact = rules, Evaluator(env, self._gamma, spare=True)
            return self._exact.score(policy)
        before, self._sampled_at = self._sampled_at, steps // SAMPLED_STEPS
        if last or self._sampled_at > before:
            return None, round(
                _success(_sample(policy, env, SAMPLED_STEPS * (5 if last else 1))), 6
            )
        return None, None


def evaluator_of(
    env: Env, settings: Settings, interface: Interface
) -> Evaluator | TrialEvaluator | None:
    """What can score policies in `env`, if anything."""
    world, gamma = own_world(env, settings), settings.discount(interface.default_gamma)
    if isinstance(world, MessyWorld):
        return TrialEvaluator(world, gamma)
    return Evaluator(env, gamma) if interface.solved else None


def _sample(policy: Policy, env: Env, steps: int) -> list[list[float]]:
    """The rewards of greedy episodes, until there are enough of them or of their steps."""
    simulation = Simulation(env, seed=1 << 31, episode_limit=SAMPLED_STEPS)
    loop = Loop(simulation, Labelling(env.get_wrapper_attr('labeler')))
    episodes: list[list[float]] = []
    while (
        len(episodes) < SAMPLED_EPISODES * steps // SAMPLED_STEPS
        and sum(map(len, episodes)) < steps
    ):
        start = loop.reset(len(episodes))
        episodes.append([step.reward for step in follow(policy, loop, start)])
    return episodes


def _success(episodes: list[list[float]]) -> float:
    return sum(max(rewards) > 0 for rewards in episodes) / len(episodes)


def follow(
    policy: Policy,
    loop: Loop,
    start: tuple[Observation, Label, Mask | None],
    allowed: Mapping[Observation, Mask] | None = None,
) -> Iterator[Step]:
    """Play one greedy episode from what `loop.reset` gave, within what is `allowed`."""
    agent, (observation, label, mask) = policy.agent(), start
    agent.reset(observation, label)
    over = False
    while not over:
        step = loop.take(greedy_action(agent, mask, allowed.get(observation) if allowed else None))
        observation, mask = step.observation, step.mask
        tell(agent, observation, step.label, step.confidences)
        over = step.terminated or step.truncated
        yield step


def greedy_action(agent: Agent, mask: Mask | None, learnt: Mask | None) -> int:
    """The agent's choice, or else the first action, within the world's mask and a `learnt` one."""
    both = tuple(map(and_, mask, learnt)) if mask and learnt else learnt
    allowed = both if both and any(both) else mask
    action = choose(agent, allowed)
    return (choices(allowed)[0] if allowed else 0) if action is None else action
