"""Probes: short experiments that steer the agent until they are done.

A probe's fields are JSON values and arrays, so `dataclasses.asdict` stores one at any step.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.policies.exploration.guide import Guide
from rm_learning.policies.exploration.routes import GOAL, RouteQuery

Letter = list[int]
"""The events that count as visiting something, such as all those that hold one proposition."""

_SHUNNED_TOLL = 12


@dataclass
class Probe(ABC):
    """`steps` is how many more it may take."""

    steps: int

    def take_step(self, guide: Guide) -> int | None:
        """The next action, or None when the probe is over."""
        self.steps -= 1
        return None if self.steps < 0 else self.act(guide)

    @abstractmethod
    def act(self, guide: Guide) -> int | None:
        """The next action, or None when there is nothing left that it can do."""

    def observe(self, event: int) -> bool:
        """Follow a step, and say whether its goals have changed."""
        return False


@dataclass
class Wander(Probe):
    """Acts at random, which gives every attainable trajectory a chance."""

    @classmethod
    def of_any_length(cls, guide: Guide) -> 'Wander':
        """Mostly a short one, but no length is ruled out."""
        steps = 2
        while guide.below(3):
            steps += min(steps, 8)
        return cls(steps)

    def act(self, guide: Guide) -> int:
        return guide.random_action()


@dataclass
class Frontier(Probe):
    """Tries each action `level` times, and again where what it did may have been a slip."""

    level: int
    lead: int

    def act(self, guide: Guide) -> int | None:
        return guide.towards_untried(self.level, self.lead)


@dataclass
class Visits(Probe):
    """Visits every letter of each stage in turn, nearest first, keeping off `shunned` events.

    In all but the last `bold` stages it passes over letters that would end or spoil the episode.
    """

    stages: list[list[Letter]]
    shunned: list[int] = field(default_factory=list)
    bold: int = 0

    def act(self, guide: Guide) -> int | None:
        action = guide.follow()
        while action is None and self.stages:
            targets, tolls = guide.hazards()
            wanted = np.array([event for letter in self.stages[0] for event in letter], np.int64)
            if len(self.stages) > self.bold:
                wanted = wanted[(targets[wanted, 0] == 0) & (tolls[wanted, 0] == 0)]
            targets[wanted] = GOAL
            tolls[self.shunned] += _SHUNNED_TOLL
            action = guide.search(RouteQuery(targets, tolls)) if len(wanted) else None
            if action is None:
                del self.stages[0]
        return action

    def observe(self, event: int) -> bool:
        stage = self.stages[0] if self.stages else []
        left = [letter for letter in stage if event not in letter]
        self.stages[:1] = [left] if left else []
        return len(left) < len(stage)


@dataclass
class Pursuit(Probe):
    """Drives an automaton, `targets[event, state]` as in a `RouteQuery`, over one of its goals."""

    targets: Ints
    state: int

    def act(self, guide: Guide) -> int | None:
        if self.state < 0:
            return None
        action = guide.follow(self.state)
        if action is None and len(self.targets) == len(guide.targets):
            query = RouteQuery(self.targets, np.zeros_like(self.targets))
            action = guide.search(query, self.state)
        return action

    def observe(self, event: int) -> bool:
        known = self.state >= 0 and event < len(self.targets)
        self.state = int(self.targets[event, self.state]) if known else -1
        return False


PROBES = {probe.__name__: probe for probe in (Wander, Frontier, Visits, Pursuit)}
