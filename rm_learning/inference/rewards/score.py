"""The one score: the nats that it takes to write a machine down, and then the sample with it."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rm_learning.compiled import Floats
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import Edge, Guard, Label, RewardMachine, Term

NOISE_NATS = 40.0
"""For calling rewards random at all, and again for endings: most tasks are exact."""
STATE_NATS = 4.0
_RULE_NATS = 1.5
_EMPTY_LABEL_NATS = 5.0
RANDOM_SHARE = 0.15
"""An edge that pays otherwise more often than this is random, rather than mistaken at times."""


class Fit(NamedTuple):
    """A machine's `length`, the nats of what it leaves to chance, and the price of leaving any."""

    machine: RewardMachine
    length: float
    misfit: float
    penalty: float

    @property
    def cost(self) -> float:
        return self.length + self.misfit + self.penalty


def code(groups: NDArray[Any], symbols: NDArray[Any]) -> float:
    """The nats of `symbols` given their `groups`, each of which has frequencies of its own."""
    width = np.int64(symbols.max(initial=0) + 1)
    cases, counts = np.unique(groups * width + symbols, return_counts=True)
    _, group, kinds = np.unique(cases // width, return_inverse=True, return_counts=True)
    totals = np.bincount(group, counts)
    return float(counts @ np.log(totals[group] / counts) + (kinds - 1) @ (np.log(totals) / 2 + 2))


def typical(mean: float, margin: float, scale: float) -> float:
    """The number with the fewest decimals within `margin` of `mean`, and a tenth of `scale`."""
    rounded = (round(float(mean), decimals) + 0.0 for decimals in range(16))
    return next((r for r in rounded if abs(r - mean) <= min(margin, scale / 10)), float(mean))


def length(machine: RewardMachine, sample: Sample) -> float:
    """A rule is written for each state that has it, or once and for each state that does not."""
    rules = Counter(
        (term, edge.target if edge.target != edge.source else -1)
        for edge in machine.edges
        for term in edge.guard.terms
        if edge.target != edge.source or edge.reward
    )
    literal, nats = math.log(len(sample.holding) + 2), STATE_NATS * len(machine)
    for ((on, off), _), count in rules.items():
        each = _RULE_NATS + literal * len(on | off) + len(off) + _EMPTY_LABEL_NATS * (not on)
        nats += each * min(count, len(machine) - count + 1.3)
    return nats


def assess(machine: RewardMachine, sample: Sample) -> Fit:
    """Give each edge the reward that suits the sample, and count the cost.

    That is its commonest reward. It is the mean where rewards are random, or where one is larger
    than any that is commonly paid. Leaving a large penalty to chance costs more than a prize.
    """
    prediction, rewards = Prediction(machine, sample, Budget()), sample.rewards
    taken = prediction.taken
    cases, counts = np.unique(
        taken * np.int64(len(sample.values)) + sample.outputs, return_counts=True
    )
    edges, outputs = np.divmod(cases, len(sample.values))
    modes = np.zeros(len(machine.edges) + 1)
    order = np.lexsort((outputs, counts))
    modes[edges[order]], modes[-1] = sample.values[outputs[order]], 0
    wrong = rewards != modes[taken]
    large = wrong & ((rewards > modes.max()) | (rewards < modes.min()))
    if (unpaid := large & (taken < 0)).any():
        return assess(_with_edges_for(machine, sample, prediction.cells[unpaid]), sample)
    paid, uses = modes.copy(), np.bincount(taken + 1, minlength=len(modes))[1:]
    for edge in np.unique(taken[wrong & (taken >= 0)]):
        mine = taken == edge
        if large[mine].any() or wrong[mine].sum() > max(1, RANDOM_SHARE * uses[edge]):
            paid[edge] = _mean(rewards[mine])
    renamed = {e.reward: r for e, r, n in zip(machine.edges, paid, uses, strict=False) if n}
    fitted = [
        edge._replace(reward=reward if used else renamed.get(edge.reward, edge.reward))
        for edge, reward, used in zip(machine.edges, paid, uses, strict=False)
    ]
    machine = RewardMachine(len(machine), fitted, machine.initial)
    groups = np.where(paid[taken] != 0, -1 - taken, prediction.cells)
    endings = code(groups, sample.decisive) if sample.decisive.any() else 0.0
    misfit, penalty = endings, NOISE_NATS * (endings > 0)
    if wrong.any():
        misfit += code(2 * groups + sample.decisive, sample.outputs) + _RULE_NATS
        stakes = -np.minimum(rewards, modes[taken])[wrong].min() / (modes.max() or math.inf)
        foretold = not endings and sample.decisive[wrong].all()  # Then it has found the task.
        penalty += NOISE_NATS * (1 + math.log(max(stakes, 1)) - foretold / 2)
    return Fit(machine, length(machine, sample), misfit, penalty)


def _mean(rewards: Floats) -> float:
    return typical(rewards.mean(), 3 * rewards.std() / len(rewards) ** 0.5, abs(rewards.mean()))


def _with_edges_for(machine: RewardMachine, sample: Sample, cells: NDArray[Any]) -> RewardMachine:
    """The machine with a last edge in each state, on what its labels in `cells` have in common."""
    labels: dict[int, list[Label]] = defaultdict(list)
    for cell in np.unique(cells).tolist():
        labels[cell // len(sample.alphabet)].append(sample.alphabet[cell % len(sample.alphabet)])
    added = [Edge(u, Guard([Term(frozenset.intersection(*row))]), u) for u, row in labels.items()]
    return RewardMachine(len(machine), [*machine.edges, *added], machine.initial)
