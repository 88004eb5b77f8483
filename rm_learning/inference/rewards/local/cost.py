"""The local search's objective: the length of a machine, plus its misfit to the sample.

Both are in nats, so the lowest cost is the most probable machine.
"""

import math
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats, Ints, Longs, kernel
from rm_learning.inference.rewards.local.rules import (
    ANY,
    FORBIDDEN,
    MAX_RULES,
    MAX_STATES,
    REQUIRED,
    SOURCE,
    STAY,
    TARGET,
)
from rm_learning.inference.rewards.sample import Sample

_RULE_COST = 0.5
_NEGATION_COST = 1.0
_EVERY_STATE_COST = 1.5
_EMPTY_LABEL_COST = 5.0  # Most tasks ignore steps on which nothing happens.

MAX_STAGES = 16
_STAGE_ENDS = (60 * 2.5 ** np.arange(MAX_STAGES - 2)).astype(np.int64)
_MAX_CELLS = 2048


class Weights(NamedTuple):
    """Prices: of a machine's parts, of a nat of doubt about rewards, and of a wrong reward."""

    state: float
    move: float
    literal: float
    pay: float
    doubt: float
    error: float


class Workspace(NamedTuple):
    """Episodes laid out for `misfit`, in stages after each of which it may give up.

    `runs` has rows (letter, output, repeats, starts an episode), in two views: 0 leaves out the
    quiet steps and 1 has them all. `episodes[view]` and `stages[view]` are positions in it.

    The rest is room to work in. A *cell* is a state with one of its rules or with none: `cells`
    holds those two, and `counts` the outputs met there. Cell 0 is for empty labels that no rule
    takes. `table` holds `cell << 8 | target` for each state and letter met so far.
    """

    runs: Ints
    episodes: Longs
    stages: Longs
    letters: Longs
    table: Ints
    cells: Ints
    counts: Ints

    @classmethod
    def of(cls, sample: Sample, letters: Longs) -> 'Workspace':
        """Lay out `sample`, whose letters hold the propositions in the masks `letters`."""
        plain, starts = sample.runs()
        eventful = np.flatnonzero(plain[:, 0] | plain[:, 1])
        runs = np.zeros((len(plain) + len(eventful) + 1, 4), np.int32)
        runs[:-1, :3] = np.concatenate((plain, plain[eventful]))
        masks, runs[:, 0] = _renumbered(letters, runs[:, 0])
        ends = eventful[_STAGE_ENDS[: np.searchsorted(_STAGE_ENDS, len(eventful) / 1.5)]]
        episodes, stages = (
            np.stack((np.searchsorted(eventful, places) + len(plain), places))
            for places in (starts, np.concatenate(([0], ends, [len(plain)])))
        )
        runs[episodes, 3] = 1
        return cls(
            runs,
            episodes,
            stages,
            masks,
            np.empty(MAX_STATES * (len(masks) + MAX_RULES + 1), np.int32),
            np.zeros((_MAX_CELLS, 2), np.int32),
            np.zeros((_MAX_CELLS, len(sample.values)), np.int32),
        )


def _renumbered(masks: Longs, letters: Ints) -> tuple[Longs, Longs]:
    """The distinct masks among `letters`, the empty one first, and each letter's place there."""
    distinct = np.union1d(masks[letters], [0])
    return distinct, np.searchsorted(distinct, masks[letters])


@kernel
def length(rules: Longs, states: int, weights: Weights) -> float:
    """The cost of writing the rules down."""
    cost = weights.state * states
    for rule in range(len(rules)):
        cost += _RULE_COST + _EVERY_STATE_COST * (rules[rule, SOURCE] == ANY)
        cost += weights.move * (rules[rule, TARGET] != STAY)
        cost += _EMPTY_LABEL_COST * (rules[rule, REQUIRED] == 0)
        for column in range(REQUIRED, FORBIDDEN + 1):
            mask = rules[rule, column]
            while mask:
                cost += weights.literal + _NEGATION_COST * (column == FORBIDDEN)
                mask &= mask - 1
    return cost


@kernel
def misfit(
    rules: Longs, states: int, workspace: Workspace, weights: Weights, limits: Floats, pace: Floats
) -> tuple[float, int, int, int]:
    """Run the rules over the workspace, noting in `pace` the cost after each stage.

    Returns the cost (infinite once a stage's is over its limit), the wrong rewards, the cells
    filled in and the runs read.
    """
    runs, _, stages, letters, table, cells, counts = workspace
    width = len(letters)
    slots = states * width  # Past this, the table holds the cell of each state and rule.
    for entry in range(slots + states * (len(rules) + 1)):
        table[entry] = -1
    for other in range(counts.shape[1]):
        counts[0, other] = 0
    view = 0
    for rule in range(len(rules)):
        view |= rules[rule, REQUIRED] == 0
    state, used, cost, errors = 0, 1, 0.0, 0
    for stage in range(1, stages.shape[1]):
        for run in range(stages[view, stage - 1], stages[view, stage]):
            at = np.uint64(run)  # Unsigned indices spare numba's check for negative ones.
            letter, output, repeats = runs[at, 0], np.uint64(runs[at, 1]), runs[at, 2]
            state = 0 if runs[at, 3] else state
            while repeats:
                step = table[np.uint64(state * width + letter)]
                if step < 0:
                    rule = _first_rule(rules, state, letters[letter])
                    slot = slots + state * (len(rules) + 1) + rule
                    if table[slot] < 0:
                        if used == len(cells):
                            return math.inf, 1, used, run - stages[view, 0]
                        table[slot], cells[used, 0], cells[used, 1] = used, state, rule
                        for other in range(counts.shape[1]):
                            counts[used, other] = 0
                        used += 1
                    moves = rule < len(rules) and rules[rule, TARGET] != STAY
                    step = table[slot] * (letter > 0 or rule < len(rules)) << 8
                    step |= rules[rule, TARGET] if moves else state
                    table[state * width + letter] = step
                if step & 255 == state:
                    counts[np.uint64(step >> 8), output] += repeats
                    break
                counts[np.uint64(step >> 8), output] += 1
                state = step & 255
                repeats -= 1
        cost, errors = _cost_of_cells(counts, cells, used, len(rules), weights)
        pace[stage] = cost
        if cost > limits[stage]:
            return math.inf, errors, used, stages[view, stage] - stages[view, 0]
    return cost, errors, used, stages[view, -1] - stages[view, 0]


@kernel
def _first_rule(rules: Longs, state: int, label: int) -> int:
    for rule in range(len(rules)):
        if (
            (rules[rule, SOURCE] == state or rules[rule, SOURCE] == ANY)
            and label & rules[rule, REQUIRED] == rules[rule, REQUIRED]
            and not label & rules[rule, FORBIDDEN]
        ):
            return rule
    return len(rules)


@kernel
def _cost_of_cells(
    counts: Ints, cells: Ints, used: int, no_rule: int, weights: Weights
) -> tuple[float, int]:
    """The cost of the outputs given their cells, and how many differ from what is paid."""
    errors = 0
    for output in range(1, counts.shape[1]):
        errors += counts[0, output]
    doubt, paying = 8.0 * errors, 0
    for cell in range(1, used):
        total, paid = counts[cell, 0], 0
        for output in range(1, counts.shape[1]):
            total += counts[cell, output]
            if counts[cell, output] > counts[cell, paid] and cells[cell, 1] != no_rule:
                paid = output
        paying += paid > 0
        if counts[cell, paid] < total:
            errors += total - counts[cell, paid]
            for output in range(counts.shape[1]):
                if counts[cell, output]:
                    doubt += counts[cell, output] * math.log(total / counts[cell, output])
    return weights.pay * paying + weights.doubt * doubt + weights.error * errors, errors
