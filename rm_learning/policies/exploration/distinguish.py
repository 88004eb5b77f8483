"""Distinguish: find where the hypothesis is wrong, by shortcuts and by disputes with rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from rm_learning.machine import Label, RewardMachine
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import Pursuit, Visits, patience
from rm_learning.policies.exploration.routes import BARRED, GOAL
from rm_learning.policies.planning.planner import ENDS, by_event

_MOST_PAIRS = 400
_FIRST_PARTS = 8
_LUCKY_PRIZES = 7
_MOST_TRIED = 200


def dispute(navigator: Navigator, journal: Journal, rival: RewardMachine) -> Pursuit | None:
    """Head for a step that `rival` pays otherwise than the hypothesis does."""
    plan, labels = navigator.planner.tables, navigator.model.events.items_seen
    events, states = plan.targets.shape
    if states * len(rival) > _MOST_PAIRS:
        return None
    theirs, rewards = (table[:, :, None] for table in by_event(rival, labels[:events]))
    ours = plan.targets[:, None, :]
    targets = np.where((ours == ENDS) | (theirs == ENDS), BARRED, theirs * states + ours)
    targets[plan.rewards[:, None, :] != rewards] = GOAL
    state = rival.state_after(labels[event] for event, _, _ in journal.episodes[-1])
    table = targets.astype(np.int32).reshape(events, -1)
    return Pursuit(patience(navigator, states), table, state * states + navigator.state)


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

    def probe(self, navigator: Navigator, journal: Journal, late: bool) -> Visits | None:
        """The next cut that no unpaid word has ruled out by holding it as a subsequence.

        Unless it is lost, it takes the word of the hypothesis for the events that are not needed.
        """
        word = self.shortest(journal)
        known = None if self.lost else needed(navigator, word)
        unpaid = [w[: len(w) - paid] for w, paid in journal.stretches() if not (paid and late)]
        for cut, place in _cuts(word):
            ruled_out = (all(event in left for event in cut) for left in map(iter, unpaid))
            fresh = cut and cut not in self.tried and needed(navigator, cut) != known
            if fresh and not any(ruled_out):
                rest = word[place:] if self.lost and not late else []
                self.tried, self.rest = [*self.tried[-_MOST_TRIED:], cut], len(rest)
                return spell(navigator, cut + rest, None if self.lost else navigator.read)
        return None


def _cuts(word: list[int]) -> Iterator[tuple[list[int], int]]:
    """A word less a part, from its end backwards and by halves, or with two neighbours swapped."""
    sizes = [1 << power for power in range((len(word) // _FIRST_PARTS).bit_length())][::-1] or [1]
    parts = ((max(0, end - size), end) for end in range(len(word), 0, -1) for size in sizes)
    swaps = (([*word[:i], word[i + 1], word[i], *word[i + 2 :]], i) for i in range(len(word) - 2))
    return chain(((word[:start] + word[end:], start) for start, end in parts), swaps)


def needed(navigator: Navigator, word: list[int]) -> list[int]:
    """The events of `word` that move the hypothesis, or that it pays for."""
    plan, state, kept = navigator.planner.tables, navigator.initial, []
    for event in word:
        target = int(plan.targets[event, state])
        if target != state or plan.rewards[event, state] > 0:
            kept.append(event)
        state = state if target == ENDS else target
    return kept


def spell(navigator: Navigator, word: Sequence[int], read: Label | None) -> Visits:
    """Make `word`'s events happen in order, and no others, as far as `read` tells them apart."""
    labels = [
        label if read is None else label & read for label in navigator.model.events.items_seen
    ]
    stages = [
        [
            [e for e, label in enumerate(labels) if label == labels[event]]
            if labels[event]
            else [event]
        ]
        for event in word
    ]
    shunned = [event for event, label in enumerate(labels) if label]
    return Visits(patience(navigator, len(word)), stages, shunned, bold=len(word))
