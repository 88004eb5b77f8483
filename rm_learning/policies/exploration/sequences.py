"""Which label sequences are worth trying: tours, shortcuts and new openings."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.machine import Label, Trace
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import Letter, Pursuit, Visits
from rm_learning.policies.exploration.routes import BARRED, GOAL
from rm_learning.policies.history import History

_MOST_ROUNDS = 4
_RECENT_STEPS = 5000
_LONGEST_OPENING = 10
_MOST_OPENING_NODES = 200_000  # Openings x observations, which bounds a search.
_SURVIVAL = 0.5  # The prior chance that one more event leaves a reward unspoilt.


Recent = list[list[tuple[Label, float]]]
"""The labels and rewards of recent episodes, without the steps on which nothing happened."""


def recent(history: History) -> Recent:
    """The latest episodes, up to a fixed number of steps. Longer ones count from their start."""
    episodes, left = [], _RECENT_STEPS
    newest_first: Iterable[History | Trace] = chain([history], reversed(history.episodes))
    for episode in newest_first:
        labels = episode.labels[:left]
        episodes.append(list(compress(zip(labels, episode.rewards, strict=False), labels)))
        if (left := left - len(labels)) == 0:
            break
    return episodes


def patience(navigator: Navigator, legs: int) -> int:
    """More steps than a probe with so many goals in turn should ever need."""
    return legs * (10 + 4 * int(len(navigator.model.observations) ** 0.5))


def letters(navigator: Navigator, whole: bool = False) -> list[Letter]:
    """A letter for each proposition, or for each `whole` label."""
    labels: list[Label] = navigator.model.events.items_seen
    if whole:
        return [[event] for event in range(1, len(labels))]
    holding: dict[str, Letter] = {}
    for event, label in enumerate(labels):
        for name in sorted(label):
            holding.setdefault(name, []).append(event)
    return list(holding.values())


def tour(navigator: Navigator) -> Visits | None:
    """Rounds of all letters, then one more, which may be one that ends the episode.

    A tour of k rounds holds every sequence of k letters as a subsequence. Some tours leave a
    letter out, in case it undoes progress.
    """
    below = navigator.below
    everything = letters(navigator, whole=below(6) == 0)
    if not everything:
        return None
    first, last = everything[below(len(everything))], everything[below(len(everything))]
    shunned = everything.pop(below(len(everything))) if below(4) == 0 else []
    rounds = [everything] * (1 + below(_MOST_ROUNDS))
    steps = patience(navigator, 2 + len(rounds) * len(everything))
    return Visits(steps, [[first], *rounds, [last]], shunned, bold=below(2))


def spell(navigator: Navigator, read: Label, word: Sequence[int]) -> Visits:
    """Make `word`'s events happen in order, and no others, as far as `read` tells them apart."""
    labels: list[Label] = navigator.model.events.items_seen
    stages = []
    for event in word:
        seen = labels[event] & read
        alike = [e for e, label in enumerate(labels) if label & read == seen] if seen else [event]
        stages.append([alike])
    shunned = [event for event, label in enumerate(labels) if label & read]
    return Visits(patience(navigator, len(word)), stages, shunned, bold=len(word))


def shortcuts(
    navigator: Navigator, read: Label, word: list[int], recent: Recent
) -> list[list[int]]:
    """A rewarded word less one event, or with two neighbours swapped, unless that has failed."""
    labels, inner = navigator.model.events.items_seen, range(len(word) - 1)
    edits = [(*word[:i], *word[i + 1 :]) for i in inner]
    edits += [(*word[:i], word[i + 1], word[i], *word[i + 2 :]) for i in inner[:-1]]
    return [
        list(edit)
        for edit in dict.fromkeys(edits)
        if edit != tuple(word) and not _went_unpaid([labels[e] & read for e in edit], recent)
    ]


def _went_unpaid(word: Sequence[Label], recent: Recent) -> bool:
    """Whether an episode has held `word` as a subsequence, its last label going unrewarded."""
    for episode in recent:
        matched = 0
        for label, reward in episode:
            if word[matched] <= label:
                if matched == len(word) - 1 and reward <= 0:
                    return True
                matched = min(matched + 1, len(word) - 1)
    return False


class Openings:
    """The tree of event sequences that episodes have begun with.

    Where one wrong event spoils an episode unseen, only its opening tells anything. So this
    looks for the quickest way to an event, by a sequence that no episode has begun with.
    """

    def __init__(self, edges: Sequence[Sequence[int]] = (), node: int = -1) -> None:
        self.edges = [list(edge) for edge in edges]  # Edge i leads to node i + 1.
        self.node = node
        self._children = {(edge[0], edge[1]): i + 1 for i, edge in enumerate(edges)}

    def begin(self, observations: int) -> None:
        """Start an episode. A tree that has grown too large to search is forgotten."""
        if len(self.edges) > min(1000, max(30, _MOST_OPENING_NODES // observations)):
            self.edges.clear()
            self._children.clear()
        self.node = 0

    def observe(self, event: int, terminated: bool) -> None:
        """Follow a step whose label is not empty."""
        if self.node < 0:
            return
        depth = self.edges[self.node - 1][2] + 1 if self.node else 1
        child = self._children.setdefault((self.node, event), len(self.edges) + 1)
        if child > len(self.edges):
            self.edges.append([self.node, event, depth, int(terminated)])
        self.node = child if depth < _LONGEST_OPENING else -1

    def probe(self, navigator: Navigator) -> Pursuit | None:
        """Mostly aim at the event, a paying one if any, least often reached while unspoilt."""
        rewards, below = navigator.planner.tables.rewards, navigator.below
        events = range(1, len(rewards))
        if not events:
            return None
        paying = [event for event in events if rewards[event].max() > 0]
        evidence = dict.fromkeys(paying or events, 0.0)
        for _, event, depth, terminated in self.edges:
            if event in evidence:
                evidence[event] += _SURVIVAL ** (1 if terminated else depth)
        goal = min(evidence, key=evidence.__getitem__) if below(8) else events[below(len(events))]
        return self._towards(navigator, goal)

    def _towards(self, navigator: Navigator, goal: int) -> Pursuit:
        beyond = len(self.edges) + 1
        targets: Ints = np.full((len(navigator.model.events), beyond + 1), beyond, np.int32)
        targets[0], targets[goal] = np.arange(beyond + 1), GOAL
        for child, (parent, event, _, terminated) in enumerate(self.edges, 1):
            targets[event, parent] = BARRED if terminated else child
        return Pursuit(patience(navigator, 2), targets, 0)
