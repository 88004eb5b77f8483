"""Distinguish: find where the hypothesis is wrong, by shortcuts and by disputes with rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from rm_learning.compiled import Floats, Ints
from rm_learning.machine import Label, RewardMachine
from rm_learning.policies.exploration.guide import Guide
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.probes import Pursuit, Visits
from rm_learning.policies.exploration.routes import BARRED, GOAL
from rm_learning.policies.exploration.seek import letters
from rm_learning.policies.planning.planner import ENDS, by_event

_MOST_PAIRS = 400
_FIRST_PARTS = 8
_LUCKY_PRIZES = 7
_MOST_TRIED = 200
_DRAWS = 20


def dispute(guide: Guide, journal: Journal, rival: RewardMachine) -> Pursuit | None:
    """Head for a step that `rival` pays otherwise than the hypothesis does."""
    labels = guide.labels[: len(guide.edges[0])]
    state = rival.state_after(labels[event] for event, _, _ in journal.episodes[-1])
    return _disagreement(guide, *by_event(rival, labels), state)


def mutant(guide: Guide, journal: Journal) -> Pursuit | None:
    """Dispute with the hypothesis itself, with an edge changed that no recent step has tested.

    The edge may lead to any state or to a new dead one, or do what a paying edge does.
    """
    (ours, we_pay), below = guide.edges, guide.below
    (events, states), paying = ours.shape, np.argwhere(we_pay > 0)
    choices = letters(guide) + letters(guide, whole=True)
    for _ in range(_DRAWS) if choices and guide.hopeful else ():
        targets = np.column_stack((ours, np.full(events, states, np.int32)))
        rewards = np.column_stack((we_pay, np.zeros(events)))
        edge, target = (choices[below(len(choices))], below(states)), below(states + 2)
        if target <= states:
            targets[edge] = np.where(targets[edge] == ENDS, ENDS, target)
        else:
            like = tuple(paying[below(len(paying))])
            targets[edge], rewards[edge] = targets[like], rewards[like]
        changed = (targets[:, :-1] != ours) | (rewards[:, :-1] != we_pay)
        if changed.any() and _pay_alike(guide, journal, targets, rewards):
            return _disagreement(guide, targets, rewards, guide.state)
    return None


def _pay_alike(guide: Guide, journal: Journal, targets: Ints, rewards: Floats) -> bool:
    ours, we_pay, theirs, they_pay = (table.tolist() for table in (*guide.edges, targets, rewards))
    for episode in journal.episodes:
        one = other = guide.initial
        for event, _, _ in episode:
            if we_pay[event][one] != they_pay[event][other]:
                return False
            one, other = max(0, ours[event][one]), max(0, theirs[event][other])
    return True


def _disagreement(guide: Guide, targets: Ints, rewards: Floats, state: int) -> Pursuit | None:
    ours, we_pay = guide.edges
    events, states = ours.shape
    if states * targets.shape[1] > _MOST_PAIRS:
        return None
    ours, theirs = ours[:, None, :], targets[:, :, None]
    pairs = np.where((ours == ENDS) | (theirs == ENDS), BARRED, theirs * states + ours)
    pairs[we_pay[:, None, :] != rewards[:, :, None]] = GOAL
    table = pairs.astype(np.int32).reshape(events, -1)
    return Pursuit(guide.patience(states), table, state * states + guide.state)


@dataclass
class Shortcuts:
    """Cuts down the shortest word that has been paid for.

    Attributes:
        lucky: The prizes since the greedy policy last won one from a fresh start, and a share of
            its failures.
        tried: The words that have been set out on.
        rest: How many events follow the latest, to finish the task in case it fails.
        word: The latest that was paid. What happened on the way may have been longer.
    """

    lucky: float = 0
    tried: list[list[int]] = field(default_factory=list)
    rest: int = 0
    word: list[int] = field(default_factory=list)

    @property
    def lost(self) -> bool:
        """Whether hypotheses keep failing, so that it is better to go by what has been paid."""
        return self.lucky > _LUCKY_PRIZES

    def give_up(self) -> None:
        """Be lost from now on."""
        self.lucky = _LUCKY_PRIZES + 1

    def shortest(self, journal: Journal) -> list[int]:
        words = [events for events, paid in journal.stretches() if paid]
        return min(filter(None, [self.word, *reversed(words)]), key=len, default=[])

    def probe(self, guide: Guide, journal: Journal, late: bool) -> Visits | None:
        """The next cut that no unpaid word has ruled out by holding it as a subsequence.

        Unless it is lost, it takes the word of the hypothesis for the events that are not needed.
        """
        word = self.shortest(journal)
        known = None if self.lost else needed(guide, word)
        unpaid = [w[: len(w) - paid] for w, paid in journal.stretches() if not (paid and late)]
        for cut, place in _cuts(word):
            ruled_out = (all(event in left for event in cut) for left in map(iter, unpaid))
            fresh = cut and cut not in self.tried and needed(guide, cut) != known
            if fresh and not any(ruled_out):
                rest = word[place:] if self.lost and not late else []
                self.tried, self.rest = [*self.tried[-_MOST_TRIED:], cut], len(rest)
                return spell(guide, cut + rest, None if self.lost else guide.read)
        return None


def _cuts(word: list[int]) -> Iterator[tuple[list[int], int]]:
    """A word less a part, from its end backwards and by halves, or with two neighbours swapped."""
    sizes = [1 << power for power in range((len(word) // _FIRST_PARTS).bit_length())][::-1] or [1]
    parts = ((max(0, end - size), end) for end in range(len(word), 0, -1) for size in sizes)
    swaps = (([*word[:i], word[i + 1], word[i], *word[i + 2 :]], i) for i in range(len(word) - 2))
    return chain(((word[:start] + word[end:], start) for start, end in parts), swaps)


def needed(guide: Guide, word: list[int]) -> list[int]:
    """The events of `word` that move the hypothesis, or that it pays for."""
    (targets, rewards), state, kept = guide.edges, guide.initial, []
    for event in word:
        target = int(targets[event, state])
        if target != state or rewards[event, state] > 0:
            kept.append(event)
        state = state if target == ENDS else target
    return kept


def spell(guide: Guide, word: Sequence[int], read: Label | None) -> Visits:
    """Make `word`'s events happen in order, and no others, as far as `read` tells them apart."""
    labels = [label if read is None else label & read for label in guide.labels]
    stages = [
        [
            [e for e, label in enumerate(labels) if label == labels[event]]
            if labels[event]
            else [event]
        ]
        for event in word
    ]
    shunned = [event for event, label in enumerate(labels) if label]
    return Visits(guide.patience(len(word)), stages, shunned, bold=len(word))
