"""Which label sequences are worth trying: tours, new openings, edits and rivals' claims."""

from collections.abc import Sequence
from itertools import compress, product

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.machine import Label, RewardMachine, Trace
from rm_learning.policies.navigator import Navigator
from rm_learning.policies.probes import Letter, Pursuit, Visits
from rm_learning.policies.routes import BARRED, GOAL

_MOST_ROUNDS = 4
_LONGEST_OPENING = 10
_MOST_OPENING_NODES = 200_000  # Openings x observations, which bounds a search.
_SURVIVAL = 0.5  # The prior chance that one more event leaves a reward unspoilt.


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
    """Rounds of all letters, then one that may end the episode.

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
    return Visits(steps, [[first], *rounds, [last]], shunned, bold=1)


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


def shortcuts(word: Sequence[int]) -> list[list[int]]:
    """A rewarded word with one event left out, or with two neighbours swapped."""
    inner = range(len(word) - 1)
    edits = [(*word[:i], *word[i + 1 :]) for i in inner]
    edits += [(*word[:i], word[i + 1], word[i], *word[i + 2 :]) for i in inner[:-1]]
    return [list(edit) for edit in dict.fromkeys(edits) if edit != tuple(word)]


def went_unpaid(word: Sequence[Label], traces: Sequence[Trace]) -> bool:
    """Whether an episode has held `word` as a subsequence, its last label going unrewarded."""
    for trace in traces:
        matched = 0
        for label, reward in compress(
            zip(trace.labels, trace.rewards, strict=False), trace.labels
        ):
            if word[matched] <= label:
                if matched == len(word) - 1 and reward <= 0:
                    return True
                matched = min(matched + 1, len(word) - 1)
    return False


def variation(navigator: Navigator, word: Sequence[int]) -> list[int]:
    """One of a word's shortcuts, or the word with a random event put in or swapped in."""
    below = navigator.below
    if below(2) and (edits := shortcuts(word)):
        return edits[below(len(edits))]
    place, event = below(len(word)), 1 + below(len(navigator.model.events) - 1)
    return [*word[:place], event, *word[place + below(2) :]]


def dispute(navigator: Navigator, rival: RewardMachine, so_far: Sequence[Label]) -> Pursuit:
    """Head for a step that `rival` pays otherwise than the hypothesis does."""
    plan, labels = navigator.planner.tables, navigator.model.events.items_seen
    states = plan.targets.shape[1]
    targets = np.empty((len(labels), len(rival), states), np.int32)
    for (event, label), theirs in product(enumerate(labels), range(len(rival))):
        target, reward, ends = rival.outcome(theirs, label)
        ours = plan.targets[event]
        agreed = np.where((ours < 0) | ends, BARRED, target * states + ours)
        targets[event, theirs] = np.where(plan.rewards[event] == reward, agreed, GOAL)
    state = rival.state_after(so_far) * states + navigator.state
    return Pursuit(patience(navigator, len(rival)), targets.reshape(len(labels), -1), state)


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

    def least_tested(self, events: Sequence[int]) -> int:
        """Of `events`, the one least often reached while an episode was likely unspoilt."""
        evidence = dict.fromkeys(events, 0.0)
        for _, event, depth, _ in self.edges:
            if event in evidence:
                evidence[event] += _SURVIVAL**depth
        return min(events, key=evidence.__getitem__)

    def towards(self, navigator: Navigator, goal: int) -> Pursuit:
        """Reach the event `goal` by a new opening."""
        beyond = len(self.edges) + 1
        targets: Ints = np.full((len(navigator.model.events), beyond + 1), beyond, np.int32)
        targets[0], targets[goal] = np.arange(beyond + 1), GOAL
        for child, (parent, event, _, terminated) in enumerate(self.edges, 1):
            targets[event, parent] = BARRED if terminated else child
        return Pursuit(patience(navigator, 2), targets, 0)
