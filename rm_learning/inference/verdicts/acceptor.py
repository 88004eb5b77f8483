"""A task as a table from state and letter to state, and the reward machine that pays for it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Bools, Longs
from rm_learning.errors import InputError
from rm_learning.inference.verdicts.plans import NOTHING, Plan, after, events_of
from rm_learning.inference.verdicts.runs import Runs
from rm_learning.machine import Edge, Guard, Label, Outcome, RewardMachine, Term
from rm_learning.machine.disjoint import disjoint_edges

MAX_STATES = 2048


class Acceptor(NamedTuple):
    """Starts in state 0. A run is a success if it ends in an `accepting` state."""

    moves: Longs
    accepting: Bools

    @classmethod
    def of(cls, plan: Plan, runs: Runs) -> 'Acceptor':
        """A state is what is left of the plan."""
        used = sorted(set(events_of(plan)))
        kinds: dict[frozenset[int], int] = {}
        columns = [
            kinds.setdefault(
                frozenset(e for e, held in zip(used, x, strict=True) if held), len(kinds)
            )
            for x in runs.holds[used].T.tolist()
        ]
        numbers, states, rows = {plan: 0}, [plan], []
        for state in states:
            if len(states) > MAX_STATES:
                raise InputError(
                    f'the task that these runs share needs more than the limit of {MAX_STATES:,} '
                    'states; leave out some of the events that may come in any order'
                )
            targets = [after(state, happened) for happened in kinds]
            for target in targets:
                if numbers.setdefault(target, len(states)) == len(states):
                    states.append(target)
            rows.append([numbers[target] for target in targets])
        accepting = np.array([state == NOTHING for state in states])
        return cls(np.array(rows)[:, columns], accepting).minimised()

    def accepts(self, words: Sequence[Longs]) -> Bools:
        order, columns = _in_columns(words)
        states = np.zeros(len(words), np.int64)
        for letters in columns:
            states[: len(letters)] = self.moves[states[: len(letters)], letters]
        return self.accepting[states[np.argsort(order)]]

    def minimised(self) -> 'Acceptor':
        """With the fewest states, numbered as a search from the start meets them."""
        blocks, count = self.accepting.astype(np.int64), 0
        while count < (count := len(set(blocks.tolist()))):
            names: dict[bytes, int] = {}
            rows = np.column_stack([blocks, blocks[self.moves]])
            blocks = np.array([names.setdefault(row.tobytes(), len(names)) for row in rows])
        kept: dict[int, int] = {}
        for state in self.shortest_words(range(self.moves.shape[1])):
            kept.setdefault(int(blocks[state]), state)
        numbers = np.zeros(len(blocks), np.int64)
        numbers[list(kept)] = range(len(kept))
        states = list(kept.values())
        return Acceptor(numbers[blocks[self.moves[states]]], self.accepting[states])

    def shortest_words(self, letters: Sequence[int]) -> dict[int, tuple[int, ...]]:
        """For each state that these letters can reach, a shortest way there."""
        words: dict[int, tuple[int, ...]] = {0: ()}
        for state in (queue := [0]):
            for letter, target in zip(letters, self.moves[state, letters].tolist(), strict=True):
                if target not in words:
                    words[target] = (*words[state], letter)
                    queue.append(target)
        return words

    def machine(self, labels: Sequence[Label], names: Label) -> RewardMachine:
        """Pays 1 when a run becomes a success, and takes it back if it stops being one.

        Its guards read `names` alone.
        """
        states = np.arange(len(self.moves))
        spoilt = ~self.accepting & (self.moves == states[:, None]).all(1)
        order = np.argsort((self.accepting + 2 * spoilt) * (states > 0), kind='stable')
        moves = np.argsort(order)[self.moves[order]].tolist()
        paid, stuck = self.accepting[order].astype(int).tolist(), spoilt[order].tolist()
        if paid[0]:  # Only a step can pay, so a start comes before the state that has been paid.
            moves = [[target + 1 for target in row] for row in (moves[0], *moves)]
            paid, stuck = [0, *paid], [False, *stuck]
        letters = {label & names: letter for letter, label in enumerate(labels)}
        edges = []
        for state, row in enumerate(moves):
            targets = {label: row[letter] for label, letter in letters.items()}
            edges += [
                Edge(state, Guard([Term(label)]), *Outcome(target, paid[target] - paid[state]))
                for label, target in _cases(targets, state, stuck)
            ]
        machine = RewardMachine(len(moves), edges)
        return RewardMachine(len(moves), disjoint_edges(machine) or edges)


def _cases(
    targets: dict[Label, int], state: int, stuck: Sequence[bool]
) -> Iterator[tuple[Label, int]]:
    """Cases to try in order; one applies if all its propositions hold.

    On a label that was never seen, whatever spoils the run comes first.
    """
    spoilers = [
        label
        for label, target in targets.items()
        if len(label) == 1 and stuck[target] and target != state
        if all(its == target for other, its in targets.items() if label <= other)
    ]
    cases: list[Label] = []
    for label in sorted(targets, key=lambda label: (len(label), sorted(label))):
        usual = next((targets[case] for case in spoilers + cases if case <= label), state)
        if usual != targets[label]:
            cases.insert(0, label)
    return ((label, targets[label]) for label in spoilers + cases)


def _in_columns(words: Sequence[Longs]) -> tuple[Longs, list[Longs]]:
    """The words' order from longest to shortest, and in that order their letters at each step."""
    lengths = np.array([len(word) for word in words], np.int64)
    order = np.argsort(-lengths, kind='stable')
    starts = (lengths.cumsum() - lengths)[order]
    letters = np.concatenate([*words, np.zeros(0, np.int64)])
    going = np.searchsorted(-lengths[order], -np.arange(lengths.max(initial=0)))
    return order, [letters[starts[:count] + step] for step, count in enumerate(going.tolist())]
