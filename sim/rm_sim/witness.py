"""Find a shortest label sequence that can happen in a world and on which a machine is wrong."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from rm_learning.machine import Label, Outcome, RewardMachine
from rm_sim.machine_pairs import flickers
from rm_sim.mess import is_set
from rm_sim.tables import Tables

_ENDED = -1
_LEEWAY = 0.25  # Of the task's smallest prize, where a learner can only estimate rewards.


class _Situation(NamedTuple):
    world: int
    true_state: int
    state: int
    label: Label


class _Search:
    """Breadth-first search of the world with its own machine and another reading along."""

    def __init__(self, tables: Tables, machine: RewardMachine) -> None:
        self._tables, self._machine = tables, machine
        initial = tables.rules.machine.initial, machine.initial
        self._parents: dict[_Situation, _Situation | None] = {
            _Situation(state, *initial, label): None for _, state, label, _, _ in tables.starts
        }

    def steps(self) -> Iterator[tuple[_Situation, Label, float, float]]:
        """Each situation, a label that can follow it, and what the two machines then pay."""
        readings, onward = cache(self._readings), cache(self._onward)
        level = list(self._parents)
        for _ in range(self._tables.rules.episode_steps):
            level, situations = [], level
            for situation in situations:
                for world, shown, ends in onward(situation.world):
                    for label, true, other in readings(*situation[1:3], shown):
                        yield situation, label, true.reward, other.reward
                        after = _Situation(world, true.target, other.target, label)
                        if not (ends or true.ends or after in self._parents):
                            self._parents[after] = situation
                            level.append(after)

    def _onward(self, world: int) -> list[tuple[int, Label, bool]]:
        actions = self._tables.actions
        rows = self._tables.rows[world * actions : (world + 1) * actions]
        return list(dict.fromkeys((move[1], move[2], move[4]) for row in rows for move in row))

    def _readings(
        self, true_state: int, state: int, shown: Label
    ) -> list[tuple[Label, Outcome, Outcome]]:
        rules, machine = self._tables.rules, self._machine
        readers = [(rules.machine, true_state), *[(machine, state)] * (state != _ENDED)]
        readings = []
        for _, lit in flickers(rules.flicker, readers):
            true = rules.machine.outcome(true_state, shown | lit)
            other = Outcome(state) if state == _ENDED else machine.outcome(state, shown | lit)
            if other.ends and not rules.partially_observable:
                other = other._replace(target=_ENDED)
            readings.append((shown | lit, true, other))
        return readings

    def labels_to(self, situation: _Situation) -> tuple[Label, ...]:
        labels = []
        while parent := self._parents[situation]:
            labels.append(situation.label)
            situation = parent
        return tuple(reversed(labels))


def counterexample(tables: Tables, machine: RewardMachine) -> tuple[Label, ...] | None:
    """Labels on which `machine` is wrong. It should pay means, and may omit the cost of a step."""
    rules = tables.rules
    if rules.partially_observable:
        return _misprediction(tables, machine)
    prizes = [e.reward for e in rules.machine.edges if e.reward > max(0, rules.step_reward)]
    estimated = is_set(rules.rewards) or bool(rules.potential)
    leeway = _LEEWAY * rules.rewards.chance * min(prizes, default=0) * estimated

    def alike(true: float, paid: float) -> bool:
        mean = true * rules.rewards.chance if true > 0 else true
        fair = mean, mean - rules.step_reward
        return any(math.isclose(paid, reward, abs_tol=leeway) for reward in fair)

    return mispayment(tables, machine, alike)


def mispayment(
    tables: Tables, machine: RewardMachine, alike: Callable[[float, float], bool]
) -> tuple[Label, ...] | None:
    """Labels whose last one `machine` pays wrongly. Once it has ended an episode it pays 0."""
    search = _Search(tables, machine)
    for situation, label, true, paid in search.steps():
        if not alike(true, paid):
            return (*search.labels_to(situation), label)
    return None


def _misprediction(tables: Tables, machine: RewardMachine) -> tuple[Label, ...] | None:
    """Labels after which `machine` and the perfect machine disagree on whether the last can come.

    A machine predicts N(state, label): all that follows that label in that state, on any history.
    """
    search = _Search(tables, machine)
    perfect: dict[tuple[int, Label], set[Label]] = defaultdict(set)
    predicted: dict[tuple[int, Label], set[Label]] = defaultdict(set)
    situations: dict[_Situation, None] = {}  # In the order found, so shortest first.
    for situation, label, _, _ in search.steps():
        perfect[situation.true_state, situation.label].add(label)
        predicted[situation.state, situation.label].add(label)
        situations[situation] = None
    for situation in situations:
        _, true_state, state, label = situation
        if disputed := perfect[true_state, label] ^ predicted[state, label]:
            return (*search.labels_to(situation), min(disputed, key=sorted))
    return None
