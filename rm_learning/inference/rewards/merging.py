"""Red-blue state merging on the sample's prefix tree: RPNI, by evidence, and exhaustive.

Red nodes are the states of the machine so far. A blue edge leads from a red node to a subtree,
whose root is either folded into a red node or becomes red itself.
"""

from collections.abc import Iterator

import numpy as np

from rm_learning.compiled import Floats, Ints, Longs, kernel
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.sample import Sample, Table
from rm_learning.machine import Outcome

# Row n of the tree describes node n and the edge that first led to it. Row 0 is the root, so 0
# also stands for "no edge". A node's edges form a list, from FIRST along NEXT.
LETTER, OUTPUT, TARGET, WEIGHT, DEPTH, FIRST, NEXT, RED, SURPRISE = range(9)

# Which blue edge is decided next.
SHALLOWEST, HEAVIEST, TIGHTEST, SUREST = range(4)
_CANDIDATES = 8

_Node = int | np.int64

_WORK_PER_EDGE = 4e-9
_WORK_PER_CHOICE = 8e-6


class Merger:
    """The prefix tree of a sample without conflicts, and the merges made in it so far."""

    def __init__(self, sample: Sample, budget: Budget) -> None:
        self._sample, self._budget = sample, budget
        self._tree = np.zeros((len(sample.letters) + 1, 9), np.int32)
        size = budget.call(_plant, self._tree, sample.letters, sample.outputs, sample.starts)
        self._tree[:size, SURPRISE] = _surprise(self._tree[:size], len(sample.values))
        self._log = np.empty((4 * size + 8, 3), np.int32)  # Each fold uses up the edges it reads.
        self._queue = np.empty((size, 2), np.int32)
        self._evidence = np.empty(size, np.int64)
        self._logged = 0
        self._reds = np.zeros(size, np.int32)
        self._states = 1
        budget.spend(5 * _WORK_PER_EDGE * len(sample.letters))

    def greedy(self, order: int, max_states: int, until: float) -> Table | None:
        """Merge without backtracking, unless that takes too many states or too much work.

        `SHALLOWEST` with the first merge that fits is RPNI; otherwise the best evidence wins.
        """
        self._rewind(0, 1)
        while self._states <= max_states and self._budget.spent < until:
            edge, options = (
                self._surest() if order == SUREST else self._choose(order, self._states + 1)
            )
            if not edge:
                return self._table()
            self._decide(edge, options[0])
        return None

    def exhaust(self, states: int) -> Iterator[Table | None]:
        """Try every way to merge into `states` states, yielding None after each choice.

        It ends without a machine only if none of that size fits.
        """
        trail: list[tuple[int, int, int, int]] = []
        self._rewind(0, 1)
        while True:
            edge, options = self._choose(TIGHTEST, states)
            yield None if edge else self._table()
            trail += [(edge, option, self._logged, self._states) for option in options[::-1]]
            if not trail:
                return
            edge, option, logged, reds = trail.pop()
            self._rewind(logged, reds)
            self._decide(edge, option)

    def _rewind(self, logged: int, states: int) -> None:
        self._budget.call(_undo, self._tree, self._log, self._logged, logged)
        self._tree[self._reds[states : self._states], RED] = 0
        self._logged, self._states = logged, states

    def _choose(self, order: int, max_states: int) -> tuple[int, list[int]]:
        """A blue edge (0 if none is left) and the states it may lead to, most likely first."""
        edge, work = self._budget.call(
            _survey, self._tree, self._log, self._logged, self._queue,
            self._reds[: self._states], order, self._evidence,
        )  # fmt: skip
        self._budget.spend(_WORK_PER_CHOICE + work * _WORK_PER_EDGE)
        evidence = self._evidence[: self._states].tolist()
        options = [state for state, score in enumerate(evidence) if score >= 0]
        options.sort(key=lambda state: -evidence[state])
        return edge, options + [self._states] * (self._states < max_states)

    def _surest(self) -> tuple[int, list[int]]:
        """Of the heaviest blue edges, one that fits nowhere, or the one with the clearest home."""
        tree, reds = self._tree, self._reds[: self._states].tolist()
        blues = [e for red in reds for e in self._edges(red) if not tree[tree[e, TARGET], RED]]
        self._budget.spend(_WORK_PER_CHOICE / 8 * len(blues))
        chosen, home, widest = 0, 0, -1
        for edge in sorted(blues, key=lambda edge: -tree[edge, WEIGHT])[:_CANDIDATES]:
            evidence = [self._try(edge, red) for red in reds]
            second, first = sorted([-1, *evidence])[-2:]
            if first < 0:
                return edge, [self._states]
            if first - second > widest:
                chosen, home, widest = edge, evidence.index(first), first - second
        return chosen, [home]

    def _try(self, edge: int, red: int) -> int:
        """The evidence for pointing `edge` at `red`."""
        end, evidence, work = _fold(self._tree, self._log, self._logged, self._queue, edge, red)
        _undo(self._tree, self._log, end, self._logged)
        self._budget.spend(_WORK_PER_CHOICE / 3 + work * _WORK_PER_EDGE)
        return evidence

    def _edges(self, node: int) -> Iterator[int]:
        edge = self._tree[node, FIRST]
        while edge:
            yield int(edge)
            edge = self._tree[edge, NEXT]

    def _decide(self, edge: int, state: int) -> None:
        if state == self._states:
            self._reds[state] = edge
            self._tree[edge, RED] = 1
            self._states += 1
        else:
            red = int(self._reds[state])
            arrays = self._tree, self._log, self._logged, self._queue
            self._logged = self._budget.call(_fold, *arrays, edge, red)[0]

    def _table(self) -> Table:
        states = {node: state for state, node in enumerate(self._reds[: self._states].tolist())}
        alphabet, values = self._sample.alphabet, self._sample.values.tolist()
        table = []
        for node, state in states.items():
            row = {alphabet[0]: Outcome(state, values[0])}
            for edge in self._edges(node):
                letter, output, target = self._tree[edge, [LETTER, OUTPUT, TARGET]]
                row[alphabet[letter]] = Outcome(states[int(target)], values[output])
            table.append(row)
        return table


def _surprise(tree: Ints, values: int) -> Floats:
    """The evidence in two edges agreeing: how unlikely the output is for the letter."""
    pairs = tree[:, LETTER] * np.int64(values) + tree[:, OUTPUT]
    _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    nats: Floats = np.log(np.bincount(tree[:, LETTER])[tree[:, LETTER]] / counts[pair])
    return 1 + 50 * nats


@kernel
def _plant(tree: Ints, letters: Ints, outputs: Ints, starts: Longs) -> int:
    """Build the prefix tree, and return its size."""
    size = 1
    tree[0, RED] = 1
    for episode in range(len(starts) - 1):
        node = 0
        for step in range(starts[episode], starts[episode + 1]):
            edge = tree[node, FIRST]
            while edge and tree[edge, LETTER] != letters[step]:
                edge = tree[edge, NEXT]
            if not edge:
                edge = size
                size += 1
                tree[edge, LETTER], tree[edge, OUTPUT] = letters[step], outputs[step]
                tree[edge, TARGET], tree[edge, DEPTH] = edge, tree[node, DEPTH] + 1
                tree[edge, NEXT], tree[node, FIRST] = tree[node, FIRST], edge
            tree[edge, WEIGHT] += 1
            node = edge
    return size


@kernel
def _fold(
    tree: Ints, log: Ints, logged: int, queue: Ints, blue: _Node, red: _Node
) -> tuple[int, int, int]:
    """Point `blue` at `red` and fold its subtree in, logging each change for `_undo`.

    Returns the log's length, the evidence (-1 if two rewards clash) and the edges read.
    """
    log[logged, 0], log[logged, 1], log[logged, 2] = blue, TARGET, blue
    logged += 1
    tree[blue, TARGET] = red
    queue[0, 0], queue[0, 1] = red, blue
    head, tail, evidence, work = 0, 1, 0, 0
    while head < tail:
        kept, edge = queue[head, 0], tree[queue[head, 1], FIRST]
        head += 1
        while edge:
            following, twin = tree[edge, NEXT], tree[kept, FIRST]
            while twin and tree[twin, LETTER] != tree[edge, LETTER]:
                twin = tree[twin, NEXT]
                work += 1
            work += 2
            if not twin:
                log[logged, 0], log[logged, 1], log[logged, 2] = edge, NEXT, following
                logged += 1
                log[logged, 0], log[logged, 1], log[logged, 2] = kept, FIRST, tree[kept, FIRST]
                tree[edge, NEXT], tree[kept, FIRST] = tree[kept, FIRST], edge
            elif tree[twin, OUTPUT] == tree[edge, OUTPUT]:
                log[logged, 0], log[logged, 1], log[logged, 2] = twin, WEIGHT, tree[twin, WEIGHT]
                tree[twin, WEIGHT] += tree[edge, WEIGHT]
                evidence += tree[edge, SURPRISE]
                queue[tail, 0], queue[tail, 1] = tree[twin, TARGET], edge
                tail += 1
            else:
                return logged, -1, work
            logged += 1
            edge = following
    return logged, evidence, work


@kernel
def _undo(tree: Ints, log: Ints, logged: int, kept: int) -> None:
    for entry in range(logged - 1, kept - 1, -1):
        tree[log[entry, 0], log[entry, 1]] = log[entry, 2]


@kernel
def _survey(
    tree: Ints, log: Ints, logged: int, queue: Ints, reds: Ints, order: int, evidence: Longs
) -> tuple[int, int]:
    """Pick a blue edge and fill in its `evidence` for each red node. Returns it and the work."""
    chosen, best, work = 0, -np.inf, 0
    for source in reds:
        edge = tree[source, FIRST]
        while edge:
            work += 1
            if not tree[tree[edge, TARGET], RED]:
                merit = -1.0 * tree[edge, DEPTH] if order == SHALLOWEST else tree[edge, WEIGHT]
                for red in reds[: len(reds) if order == TIGHTEST else 0]:
                    end, score, read = _fold(
                        tree, log, logged, queue, np.int64(edge), np.int64(red)
                    )
                    _undo(tree, log, end, logged)
                    work += read
                    merit -= 1e9 * (score >= 0)
                    if merit < best:
                        break
                if merit > best:
                    chosen, best = edge, merit
            edge = tree[edge, NEXT]
    settled = not chosen
    for state in range(len(reds)):
        evidence[state] = -1
        if not settled:
            end, score, read = _fold(tree, log, logged, queue, chosen, np.int64(reds[state]))
            _undo(tree, log, end, logged)
            work += read
            evidence[state] = score
            settled = order == SHALLOWEST and score >= 0
    return chosen, work
