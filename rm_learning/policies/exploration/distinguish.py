"""Distinguish: find where the hypothesis is wrong, by shortcuts and by disputes with rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from rm_learning.compiled import Floats, Ints
from rm_learning.machine import Label, RewardMachine
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import Pursuit, Visits, patience
from rm_learning.policies.exploration.routes import BARRED, GOAL
from rm_learning.policies.exploration.seek import letters
from rm_learning.policies.planning.planner import ENDS, by_event

_MOST_PAIRS = 400
_FIRST_PARTS = 8
_LUCKY_PRIZES = 7
_MOST_TRIED = 200
_DRAWS = 20


def dispute(navigator: Navigator, journal: Journal, rival: RewardMachine) -> Pursuit | None:
    """Head for a step that `rival` pays otherwise than the hypothesis does."""
    labels = navigator.model.events.items_seen[: len(navigator.planner.tables.targets)]
    state = rival.state_after(labels[event] for event, _, _ in journal.episodes[-1])
    return _disagreement(navigator, *by_event(rival, labels), state)


def mutant(navigator: Navigator, journal: Journal) -> Pursuit | None:
    """Dispute with the hypothesis itself, with an edge changed that no recent step has tested.

    The edge may lead to any state or to a new dead one, or do what a paying edge does.
    """
    plan, below = navigator.planner.tables, navigator.below
    (events, states), paying = plan.targets.shape, np.argwhere(plan.rewards > 0)
    choices = letters(navigator) + letters(navigator, whole=True)
    for _ in range(_DRAWS) if choices and navigator.hopeful else ():
        targets = np.column_stack((plan.targets, np.full(events, states, np.int32)))
        rewards = np.column_stack((plan.rewards, np.zeros(events)))
        edge, target = (choices[below(len(choices))], below(states)), below(states + 2)
        if target <= states:
            targets[edge] = np.where(targets[edge] == ENDS, ENDS, target)
        else:
            like = tuple(paying[below(len(paying))])
            targets[edge], rewards[edge] = targets[like], rewards[like]
        changed = (targets[:, :-1] != plan.targets) | (rewards[:, :-1] != plan.rewards)
        if changed.any() and _pay_alike(navigator, journal, targets, rewards):
            return _disagreement(navigator, targets, rewards, navigator.state)
    return None


def _pay_alike(navigator: Navigator, journal: Journal, targets: Ints, rewards: Floats) -> bool:
    plan = navigator.planner.tables
    ours, we_pay, theirs, they_pay = (
        table.tolist() for table in (plan.targets, plan.rewards, targets, rewards)
    )
    for episode in journal.episodes:
        one = other = navigator.initial
        for event, _, _ in episode:
            if we_pay[event][one] != they_pay[event][other]:
                return False
            one, other = max(0, ours[event][one]), max(0, theirs[event][other])
    return True


def _disagreement(
    navigator: Navigator, targets: Ints, rewards: Floats, state: int
) -> Pursuit | None:
    plan = navigator.planner.tables
    events, states = plan.targets.shape
    if states * targets.shape[1] > _MOST_PAIRS:
        return None
    ours, theirs = plan.targets[:, None, :], targets[:, :, None]
    pairs = np.where((ours == ENDS) | (theirs == ENDS), BARRED, theirs * states + ours)
    pairs[plan.rewards[:, None, :] != rewards[:, :, None]] = GOAL
    table = pairs.astype(np.int32).reshape(events, -1)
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
