"""Correct a machine learnt from noisy labels, by the likelihood of a hidden Markov model.

Counting wrong rewards finds the states, but says little about a rare event that is nearly as
often a false alarm as real: obeying it costs about as many errors as ignoring it. A model in
which any label may have been another one tells the two apart.
"""

import math
from collections.abc import Iterator

import numpy as np

from rm_learning.compiled import Floats, Longs, allocating_kernel
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.rewards.score import length
from rm_learning.machine import Edge, Guard, RewardMachine, Term
from rm_learning.machine.tabulation import tabulate

MAX_LABELS = 128
MAX_STATES = 24
_WRONG_LABELS = 0.02
_MOST_FALSE = 0.5


def rewired(machine: RewardMachine, sample: Sample, budget: Budget, work: float) -> RewardMachine:
    """`machine` after the edits that make the sample more probable than they make it long."""
    if len(sample.alphabet) > MAX_LABELS or len(machine) > MAX_STATES:
        return machine
    channel, until = _Channel(sample, budget), budget.spent + work
    false = channel.false_alarms
    best, improved = channel.cost(machine, false), True
    while improved:
        improved = False
        for edited, doubted in _edits(machine, sample):
            rates = false.copy()
            rates[doubted] = _MOST_FALSE
            if budget.spent < until and (cost := channel.cost(edited, rates)) < best - 1e-6:
                machine, false, best, improved = edited, rates, cost, True
        machine = machine.minimised()
    return machine


def misfit(machine: RewardMachine, sample: Sample) -> float:
    """The nats of the rewards, if any label may have been another one."""
    if len(sample.alphabet) > MAX_LABELS or len(machine) > MAX_STATES:
        return math.inf
    channel = _Channel(sample, Budget())
    return channel.cost(machine, channel.false_alarms) - length(machine, sample)


def _edits(machine: RewardMachine, sample: Sample) -> Iterator[tuple[RewardMachine, list[int]]]:
    """Drop an edge, or let a proposition lead from every state to one state, perhaps a new one.

    Each machine comes with the letters that it takes to be false alarms as often as not.
    """
    states, edges, usual = len(machine), machine.edges, sample.values[0]
    for index in range(len(edges)):
        yield RewardMachine(states, edges[:index] + edges[index + 1 :]), []
    for name, letters in sample.holding.items():
        guard = Guard([Term(frozenset([name]))])
        paid = {edge.source: edge.reward for edge in edges if edge.guard == guard}
        others = [edge for edge in edges if edge.guard != guard]
        for target in range(states + 1):
            added = [Edge(state, guard, target, paid.get(state, usual)) for state in range(states)]
            sink = [Edge(states, Guard([Term()]), states, usual)] * (target == states)
            edited = RewardMachine(max(states, target + 1), added + others + sink)
            yield from ((edited, []), (edited, letters.tolist()))


class _Channel:
    """A sample in which a small share of the labels were replaced by random ones."""

    def __init__(self, sample: Sample, budget: Budget) -> None:
        self._sample, self._budget = sample, budget
        runs, self._starts = sample.runs()
        self._kinds, kind = np.unique(runs, axis=0, return_inverse=True)
        self._runs = kind.ravel().astype(np.int64)
        counts = np.bincount(sample.letters, minlength=len(sample.alphabet))
        self._frequency = counts / counts.sum()
        rates = _WRONG_LABELS / len(counts) / (self._frequency + 1e-9)
        self.false_alarms = np.minimum(rates, _MOST_FALSE)
        empty = sample.outputs[sample.letters == 0]
        self._wrong_reward = np.count_nonzero(empty) / (len(empty) + 1) + 1e-5

    def cost(self, machine: RewardMachine, false_alarms: Floats) -> float:
        """The machine's length, less the log-probability of the rewards given the labels."""
        _, targets, paid, _ = tabulate(machine, self._sample.alphabet)
        emits = np.where(paid == self._sample.values[:, None, None], 1.0, self._wrong_reward)
        moves = np.eye(len(machine))[targets]
        anything = np.einsum('osl,slt,l->ost', emits, moves, self._frequency)
        letters, outputs, repeats = self._kinds.T
        seen = emits[outputs, :, letters][:, :, None] * moves[:, letters].swapaxes(0, 1)
        false = false_alarms[letters, None, None]
        steps = np.ascontiguousarray((1 - false) * seen + false * anything[outputs])
        surprise = self._budget.call(_surprise, _powers(steps, repeats), self._runs, self._starts)
        self._budget.spend(5e-4 + 2e-9 * len(self._runs) * len(machine) ** 2)
        return surprise + length(machine, self._sample)


def _powers(matrices: Floats, exponents: Longs) -> Floats:
    powers = np.broadcast_to(np.eye(matrices.shape[1]), matrices.shape).copy()
    for bit in range(int(exponents.max()).bit_length()):
        odd = (exponents >> bit) % 2 == 1
        powers[odd] = powers[odd] @ matrices[odd]
        matrices = matrices @ matrices
    return powers


@allocating_kernel
def _surprise(matrices: Floats, runs: Longs, starts: Longs) -> float:
    """The forward algorithm, in which each run multiplies the belief by one of `matrices`."""
    states, surprise = matrices.shape[1], 0.0
    belief, following = np.empty(states), np.empty(states)
    for episode in range(len(starts) - 1):
        for state in range(states):
            belief[state] = state == 0
        for run in range(starts[episode], starts[episode + 1]):
            total = 0.0
            for target in range(states):
                following[target] = 1e-200
                for state in range(states):
                    following[target] += belief[state] * matrices[runs[run], state, target]
                total += following[target]
            for state in range(states):
                belief[state] = following[state] / total
            surprise -= math.log(total)
    return surprise
