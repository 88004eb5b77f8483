"""The environment of rules whose detectors err, whose rewards are messy, or which change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from random import Random
from typing import Any

import gymnasium

from rm_learning.machine import Label, RewardMachine
from rm_sim.env import WorldEnv
from rm_sim.mess import RewardNoise, is_set
from rm_sim.rules import Frame, Rules
from rm_sim.tables import tables_of
from rm_sim.witness import counterexample


def is_messy(rules: Rules[Any]) -> bool:
    return bool(
        is_set(rules.detectors) or is_set(rules.rewards) or rules.potential or rules.change
    )


class MessyEnv(gymnasium.Env[int, int]):
    """Passes on the steps of a `WorldEnv`, spoilt as its rules ask.

    It has no exact solutions of its own: policies are judged in its `trial`. `steps_taken` counts
    the steps of all episodes, and says when the world changes.
    """

    metadata = WorldEnv.metadata

    def __init__(
        self, rules: Rules[Any], render_mode: str | None = None, *, on_trial: bool = False
    ) -> None:
        self.rules, self.render_mode, self.steps_taken = rules, render_mode, 0
        self._on_trial = on_trial
        self._rewards = RewardNoise() if on_trial else rules.rewards
        self._detectors_err = is_set(rules.detectors)
        self._world = world = WorldEnv(rules, render_mode)
        self.observation_space, self.action_space = world.observation_space, world.action_space
        self.observations, self.action_names = world.observations, world.action_names
        self.default_steps, self.default_gamma = world.default_steps, world.default_gamma
        self._random = Random()
        self._begin(0)

    def _rules_after(self, steps: int) -> Rules[Any]:
        change = None if self._on_trial else self.rules.change
        return change.rules if change and steps >= change.after else self.rules

    def _begin(self, observation: int) -> None:
        self._observation, self._step, self._over, self._won = observation, 0, False, False
        self._due: dict[int, float] = defaultdict(float)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._random.seed(seed)
        if (rules := self._rules_after(self.steps_taken)) is not self._world.rules:
            self._world = WorldEnv(rules)
            seed = self._random.getrandbits(32) if seed is None else seed
        observation, info = self._world.reset(seed=seed)
        self._begin(observation)
        if self._detectors_err:
            names = self._detect(info.get('initial_label', ()))['label']
            info = {'initial_label': names} if names else {}
        return observation, info

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        observation, earned, ends, _, info = self._world.step(action)
        self.steps_taken += 1
        self._step += 1
        if self._detectors_err:
            info = self._detect(info['label'])
        reward, ends = self._pay(earned, ends)
        if self._rewards.at_end and (ends or self._step >= self.rules.episode_steps):
            info['is_success'] = self._won
        if not self._on_trial and (potential := self._world.rules.potential):
            now, before = self.observations[observation], self.observations[self._observation]
            reward += potential[now] - potential[before]
        if self._rewards.noise:
            reward += self._random.gauss(0, self._rewards.noise)
        self._observation = observation
        return observation, reward, ends, False, info

    def _pay(self, earned: float, ends: bool) -> tuple[float, bool]:
        """This step's reward and ending. A finished task runs on until its prize is paid."""
        rewards, last = self._rewards, self.rules.episode_steps
        if self._over:
            earned = 0.0
        elif earned > 0:
            delay = last if rewards.at_end else self._random.randint(*rewards.delay)
            self._due[self._step + delay] += earned * (self._random.random() < rewards.chance)
            earned, self._over, self._won = 0.0, ends, True
        elif ends:
            return earned + sum(self._due.values()), True
        if self._step >= last:
            earned += sum(self._due.values())
            self._due.clear()
            return earned, self._over and not rewards.at_end
        return earned + self._due.pop(self._step, 0.0), self._over and not self._due

    @cached_property
    def _propositions(self) -> list[str]:
        phases = [self.rules, *([self.rules.change.rules] if self.rules.change else [])]
        labels = [label for rules in phases for label in (*tables_of(rules).labels, rules.flicker)]
        return sorted({name for label in labels for name in label})

    def _detect(self, true: Sequence[str]) -> dict[str, Any]:
        noise, random = self.rules.detectors, self._random
        names = [
            name
            for name in self._propositions
            if random.random() < (1 - noise.missed if name in true else noise.spurious)
        ]
        if not noise.blur:
            return {'label': tuple(names)}
        confidences = {
            name: round(abs((name in names) - min(1, abs(random.gauss(0, noise.blur)))), 2) + 0.0
            for name in self._propositions
        }
        names = [name for name, confidence in confidences.items() if confidence > 0.5]
        return {'label': tuple(names), 'confidences': confidences}

    def labeler(
        self, observation: int, action: int, next_observation: int, info: Mapping[str, Any]
    ) -> Label | dict[str, float]:
        """What the detectors report of a step: confidences if they are blurred."""
        return dict(info['confidences']) if 'confidences' in info else frozenset(info['label'])

    def render(self) -> Frame | None:
        self._world.render_mode = self.render_mode
        return self._world.render()

    @property
    def machine(self) -> RewardMachine:
        return self._rules_after(self.steps_taken).machine

    def trial(self, steps: int) -> gymnasium.Env[int, int]:
        """A new copy of the world as it is after `steps`, in which to judge a policy.

        Its detectors err as they do here. Its rewards, which a policy never sees, are the task's
        own, paid in full and at once. With perfect detectors it therefore has exact solutions.
        """
        rules = self._rules_after(steps)
        env = MessyEnv(rules, on_trial=True) if self._detectors_err else WorldEnv(rules)
        return gymnasium.wrappers.TimeLimit(env, rules.episode_steps)

    def witness(
        self, machine: RewardMachine, steps: int | None = None
    ) -> tuple[Label, ...] | None:
        """True labels on which `machine` pays otherwise than the task does, on average."""
        rules = self._rules_after(self.steps_taken if steps is None else steps)
        return counterexample(tables_of(rules), machine)
