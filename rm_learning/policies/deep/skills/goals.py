"""What each skill is for, what must come before it, and which one a machine state calls for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rm_learning.machine import Guard, RewardMachine
from rm_learning.machine.tabulation import tabulate
from rm_learning.policies.deep.skills.events import Events

MAX_GOALS = 64
NOVELTY, NO_GOAL = 0, -1
WON, LOST = 1, -1

_EDGE_DISCOUNT = 0.95
_SWEEPS = 200
_MARGIN = 1e-3

Outcomes = NDArray[np.int8]


@dataclass(frozen=True)
class Goals:
    """Goal 0 is to see something new. Then comes each proposition, and what the machine needs.

    Attributes:
        outcomes: By [goal, event]: `WON`, `LOST` or 0.
        of_state: The goal of each machine state, or `NO_GOAL`.
        earlier: For each goal, the propositions that had held before, each time that it was won.
        during: Those that held on the step before, each time.
        counts: How often each event has come about.
    """

    outcomes: Outcomes
    of_state: list[int]
    earlier: list[int]
    during: list[int]
    counts: NDArray[np.int64]

    @classmethod
    def of(
        cls, events: Events, machine: RewardMachine, step_reward: float, never: Guard | None
    ) -> 'Goals':
        labels, bits = events.numbers.items_seen, np.array(events.bits, np.int64)
        changes = np.array([(*k, *v) for k, v in events.changes.items()], np.int64).reshape(-1, 4)
        before, after, times, held = changes.T
        counts = np.bincount(after, times, len(labels)).astype(np.int64)
        plain = bits >> np.arange(len(events.propositions))[:, None] & 1
        rows = np.vstack([0 * bits, plain, _progress(machine, events, counts, step_reward)])
        rows[:, [bool(never and never.holds(label)) for label in labels]] = LOST
        kept, of_state = list(rows[: 1 + len(plain)]), []
        for row in rows[len(kept) :]:
            goal = nearest(np.array(kept), row, counts) if WON in row else NO_GOAL
            if goal != NO_GOAL and (kept[goal] != row).any() and len(kept) < MAX_GOALS:
                goal = len(kept)
                kept.append(row)
            of_state.append(goal)
        earlier: list[int] = []
        during: list[int] = []
        for row in kept:
            wins = (row[after] == WON) & (row[before] != WON)
            harmless = ~np.bitwise_or.reduce(bits[(row == LOST) & (bits & bits - 1 == 0)])
            for found, sets in (earlier, held), (during, bits[before]):
                found.append(int(np.bitwise_and.reduce(sets[wins]) & harmless) * bool(wins.any()))
        return cls(np.array(kept, np.int8), of_state, earlier, during, counts)

    def wins(self, goal: int) -> int:
        return int(self.counts @ (self.outcomes[goal] == WON))

    def first_steps(self, goals: Sequence[int], held: int, holding: int) -> list[int]:
        """`goals`, each replaced by what it lacks, given what has `held` and is `holding`."""
        ready, waiting = [], list(goals)
        for goal in waiting:
            lacking = self.earlier[goal] & ~held | self.during[goal] & ~holding
            needed = [1 + bit for bit in range(lacking.bit_length()) if lacking >> bit & 1]
            ready += [goal] * (not needed)
            waiting += [other for other in needed if other not in waiting]
        return ready or list(goals)

    def bringing(self, wanted: NDArray[np.bool_], propositions: int) -> list[int]:
        """The propositions' goals that most surely bring one of the `wanted` events about."""
        won = (self.outcomes[1 : 1 + propositions] == WON) * self.counts
        shares = won @ wanted / np.maximum(won.sum(axis=1), 1)
        best = np.flatnonzero(shares > 0.75 * shares.max(initial=0))
        return [1 + int(proposition) for proposition in best]


def nearest(outcomes: Outcomes, row: Outcomes, counts: NDArray[np.int64]) -> int:
    """The goal that differs least from `row`, on the events that `outcomes` knows."""
    known = outcomes.shape[1]
    differences = (outcomes != row[:known]) * (1 + 9 * ((outcomes == WON) | (row[:known] == WON)))
    return int((differences @ (1 + counts[:known])).argmin())


def _progress(
    machine: RewardMachine, events: Events, counts: NDArray[np.int64], step_reward: float
) -> Outcomes:
    """By [state, event]: whether the event raises what can still be earned, or lowers it.

    An edge is discounted the more, the more seldom it has been met, so that a rare short cut does
    not hide the usual way.
    """
    edges, targets, rewards, ends = tabulate(machine, events.numbers.items_seen)
    idle = min(0.0, rewards[machine.initial, 0])
    rewards = rewards - idle
    if rewards.max() <= -idle and idle + step_reward < 0:  # Only costs, so the task is to end.
        rewards = rewards - ends * (idle + step_reward) / (1 - _EDGE_DISCOUNT)
    met = np.bincount(edges.ravel() + 1, np.tile(counts, len(machine)))[edges + 1]
    discounts, values = _EDGE_DISCOUNT * (met + 1) / (met + 2), np.zeros(len(machine))
    for _ in range(_SWEEPS):
        worths = rewards + values[targets] * ~ends
        values, last = np.maximum(0, (discounts * worths).max(axis=1)), values
        if np.array_equal(values, last):
            break
    gains = rewards + values[targets] * ~ends - values[:, None]
    return np.asarray(np.sign(gains) * (np.abs(gains) > _MARGIN * values[:, None]), np.int8)
