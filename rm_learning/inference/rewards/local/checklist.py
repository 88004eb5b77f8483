"""Draft a machine for a checklist: chains of subgoals, hazards, and a goal that then pays.

Each chain multiplies the states, so edits to single rules are slow to find such a machine. Yet
its parts are easy to read off: a first reward comes after all the chains and before any hazard.
"""

import math
from itertools import product

import numpy as np

from rm_learning.compiled import Longs
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.local.rules import ANY, MAX_RULES, MAX_STATES, STAY
from rm_learning.inference.rewards.sample import Sample

_Chain = tuple[int, ...]

_MAX_EVENTS = 60_000
_BEAM = 4
_WORK_PER_LOOKUP = 4e-9
_WORK_PER_CALL = 1e-5


def checklist(early: Sample, masks: Longs, budget: Budget, until: float) -> Longs | None:
    """Rules for episodes that stop at their first reward, whose letters have the bits `masks`."""
    events = early.steps(early.eventful)
    events = events.episodes(np.flatnonzero(events.starts[1:] <= _MAX_EVENTS))
    labels = masks[events.letters]
    goal = int(np.bitwise_and.reduce(labels[events.outputs != 0]))
    if goal <= 0:
        return None
    evidence = _Evidence(events, labels, goal, budget)
    chains: list[_Chain] = []
    while evidence.errors() and (chain := evidence.add_chain(until)):
        chains.append(chain)
    if math.prod(len(chain) + 1 for chain in chains) > MAX_STATES - 2:
        return None
    rules = _rules(chains, evidence.needed_hazards(), goal)
    return np.array(rules, np.int64) if len(rules) <= MAX_RULES else None


class _Evidence:
    """The goal steps that do not pay although the chains found so far are complete."""

    def __init__(self, events: Sample, labels: Longs, goal: int, budget: Budget) -> None:
        self._budget, self._starts = budget, events.starts[:-1]
        self._paid, self._rewards = events.first(events.outputs != 0)
        self._ready, self._ends = self._starts, events.starts[1:].copy()
        self._ends[self._paid] = self._rewards
        self._goals_before = np.cumsum(np.append(0, labels & goal == goal))
        # `_after[p, step]` is the step after the next one on which proposition `p` holds.
        size, propositions = len(labels), int(labels.max()).bit_length()
        self._after = np.full((propositions, size + 2), size + 1, np.int32)
        for proposition, row in enumerate(self._after):
            steps = np.flatnonzero(labels >> proposition & 1)
            row[steps] = steps + 1
            row[:] = np.minimum.accumulate(row[::-1])[::-1]
        firsts = self._after[:, self._starts]
        avoided = np.flatnonzero((firsts[:, self._paid] > self._rewards + 1).all(axis=1))
        self._hazards = {hazard: firsts[hazard] - 1 for hazard in avoided.tolist()}
        budget.spend(_WORK_PER_LOOKUP * self._after.size)

    def errors(self, done: Longs | None = None) -> int:
        """How many are left, if one more chain is `done` at these steps."""
        ends = np.minimum.reduce([self._ends, *self._hazards.values()])
        ready = self._ready if done is None else np.maximum(self._ready, done)
        return int((self._goals_before[ends] - self._goals_before[np.minimum(ready, ends)]).sum())

    def add_chain(self, until: float) -> _Chain:
        """The chain that rules out the most, by a beam search that inserts a subgoal at a time."""
        best: _Chain = ()
        beam, least, best_done = [best], self.errors(), self._ready
        while beam and least and self._budget.spent < until:
            longer = {new: done for chain in beam for new, done in self._longer(chain).items()}
            errors = {chain: self.errors(done) for chain, done in longer.items()}
            beam = sorted(errors, key=errors.__getitem__)[:_BEAM]
            if beam and errors[beam[0]] < least:
                best, least, best_done = beam[0], errors[beam[0]], longer[beam[0]]
        self._ready = np.maximum(self._ready, best_done)
        return best

    def needed_hazards(self) -> list[int]:
        """Drop each hazard that explains nothing, and return the others."""
        errors = self.errors()
        for hazard in list(self._hazards):
            steps = self._hazards.pop(hazard)
            if self.errors() > errors:
                self._hazards[hazard] = steps
        return list(self._hazards)

    def _longer(self, chain: _Chain) -> dict[_Chain, Longs]:
        """Each chain with one more subgoal that precedes every reward, and when it is done."""
        longer, reached = {}, self._starts
        for place in range(len(chain) + 1):
            done = self._after[:, reached]
            for subgoal in chain[place:]:
                done = self._after[subgoal][done]
            for new in np.flatnonzero((done[:, self._paid] <= self._rewards).all(axis=1)).tolist():
                longer[(*chain[:place], new, *chain[place:])] = done[new]
            reached = self._after[chain[place]][reached] if place < len(chain) else reached
            lookups = done.size * (len(chain) - place + 2)
            self._budget.spend(_WORK_PER_CALL + _WORK_PER_LOOKUP * lookups)
        self._budget.spend(2 * _WORK_PER_CALL * len(longer))
        return longer


def _rules(chains: list[_Chain], hazards: list[int], goal: int) -> list[tuple[int, int, int, int]]:
    """A state for each amount of progress along the chains, and one more for after a hazard."""
    progress = product(*(range(len(chain) + 1) for chain in chains))
    states = {done: state for state, done in enumerate(progress)}
    rules = [(ANY, 1 << hazard, 0, len(states)) for hazard in hazards]
    for done, state in states.items():
        due = [chain[count : count + 1] for chain, count in zip(chains, done, strict=True)]
        for subgoal in sorted(set().union(*due)):
            onward = tuple(
                count + (subgoal in step) for count, step in zip(done, due, strict=True)
            )
            rules.append((state, 1 << subgoal, 0, states[onward]))
    return [*rules, (len(states) - 1, goal, 0, STAY)]
