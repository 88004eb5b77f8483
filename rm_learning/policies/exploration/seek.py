"""Seek: look for a first prize, or a larger one, by tours and new openings."""

from itertools import islice

import numpy as np

from rm_learning.compiled import Ints
from rm_learning.machine import Label
from rm_learning.policies.exploration.guide import Guide
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.probes import Letter, Pursuit, Visits
from rm_learning.policies.exploration.routes import BARRED, GOAL

_MOST_ROUNDS = 4
_LONGEST_OPENING = 10
_MOST_OPENING_NODES = 200_000  # Openings x observations, which bounds a search.
_SURVIVAL = 0.5  # The prior chance that one more event leaves a reward unspoilt.


def letters(guide: Guide, whole: bool = False) -> list[Letter]:
    """A letter for each proposition, or for each `whole` label."""
    labels: list[Label] = guide.labels
    if whole:
        return [[event] for event in range(1, len(labels))]
    holding: dict[str, Letter] = {}
    for event, label in enumerate(labels):
        for name in sorted(label):
            holding.setdefault(name, []).append(event)
    return list(holding.values())


def tour(guide: Guide) -> Visits | None:
    """Rounds of all letters, then one more, which may be one that ends the episode.

    A tour of k rounds holds every sequence of k letters as a subsequence. Some tours leave a
    letter out, in case it undoes progress. While no prize is known, an ending that has to be
    earned may be one that went unpaid.
    """
    below = guide.below
    everything = letters(guide, whole=below(6) == 0)
    if not everything:
        return None
    first, last = everything[below(len(everything))], everything[below(len(everything))]
    shunned = everything.pop(below(len(everything))) if below(4) == 0 else []
    bold = below(2)
    ending = guide.targets == BARRED
    earned = np.flatnonzero(ending.any(axis=1) & ~ending[:, guide.initial]).tolist()
    if earned and bold and not guide.hopeful:
        last = earned
    rounds = [everything] * (1 + below(_MOST_ROUNDS))
    steps = guide.patience(2 + len(rounds) * len(everything))
    return Visits(steps, [[first], *rounds, [last]], shunned, bold)


def opening(guide: Guide, journal: Journal) -> Pursuit | None:
    """The quickest way to an event, by a sequence of events that no episode has begun with.

    Where one wrong event spoils or ends an episode, only its opening tells anything. Where several
    events have ended episodes, mostly just those count. It mostly aims at the event, a paying one
    if any, that has least often been reached while unspoilt.
    """
    rewards, below = guide.edges[1], guide.below
    labels: list[Label] = guide.labels
    last = sorted({episode[-1][0] for episode in journal.episodes if episode and episode[-1][2]})
    events = [event for event in last if event] if len(last) > 2 and below(4) else []
    if not (events := events or list(range(1, len(labels)))):
        return None
    evidence = dict.fromkeys([e for e in events if rewards[e].max() > 0] or events, 0.0)
    counted, children, fatal = set(events), dict[tuple[int, int], int](), set()
    for episode in reversed(journal.episodes):
        node, steps = 0, (step for step in episode if step[0] in counted)
        for depth, (event, _, ended) in enumerate(islice(steps, _LONGEST_OPENING), 1):
            if (node, event) not in children and event in evidence:
                evidence[event] += _SURVIVAL ** (1 if ended else depth)
            node = children.setdefault((node, event), len(children) + 1)
            if ended:
                fatal.add(node)
        if len(children) * guide.places > _MOST_OPENING_NODES:
            break
    goal = min(evidence, key=evidence.__getitem__) if below(8) else events[below(len(events))]
    targets: Ints = np.tile(np.arange(len(children) + 2, dtype=np.int32), (len(labels), 1))
    targets[events], targets[goal] = len(children) + 1, GOAL
    for (parent, event), child in children.items():
        targets[event, parent] = BARRED if child in fatal else child
    return Pursuit(guide.patience(2), targets, 0)
