"""Take rewards that come late back to their cause, or read them as verdicts on episodes."""

import math
from dataclasses import replace

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import Edge, Guard, RewardMachine, Term

MAX_DELAY = 8
_STRAY_NATS = 10.0  # For a late reward that follows no cause.
_END = frozenset(['<end>'])


def scattered(sample: Sample, levels: Floats) -> bool:
    """Whether some prize has no one proposition that holds on most of the steps that pay it."""
    for level in np.unique(levels[levels > 0]):
        paid = np.bincount(sample.letters[levels == level], minlength=len(sample.alphabet))
        if all(4 * paid[letters].sum() < 3 * paid.sum() for letters in sample.holding.values()):
            return True
    return False


def moved_back(sample: Sample, levels: Floats) -> tuple[Sample, float]:
    """The sample with each prize on the proposition that best foretells it, and the delays' nats.

    An episode that ends on its prize ends on the cause. One that ends too soon after a possible
    cause to tell stops before it.
    """
    moved, last, nats = np.minimum(levels, 0), sample.starts[1:] - 1, 0.0
    terminated = sample.terminated.copy()
    for level in np.unique(levels[levels > 0]) if sample.holding else ():
        paid = np.flatnonzero(levels == level)
        episodes, options = sample.episode_of(paid), []
        for name in sample.holding:
            held = np.append(-1, np.flatnonzero(sample.holds(name)))
            causes = held[np.searchsorted(held, paid, 'right') - 1]
            found = causes >= np.maximum(sample.starts[episodes], paid - MAX_DELAY)
            delays = found.sum() * math.log((paid - causes)[found].max(initial=0) + 1)
            cost = delays + _STRAY_NATS * (~found).sum()
            options.append(
                (cost + found.sum() * math.log(len(held) / len(paid)), cost, name, found)
            )
        _, cost, name, found = min(options, key=lambda option: option[0])
        holds, nats = sample.holds(name), nats + cost
        for episode in np.flatnonzero((last >= sample.starts[:-1]) & (levels[last] <= 0)):
            first = max(sample.starts[episode], last[episode] - MAX_DELAY + 1)
            if holds[first : last[episode] + 1].any() and not levels[first : last[episode]].any():
                last[episode], terminated[episode] = first + holds[first:].argmax() - 1, False
        for step, episode in zip(paid[found], episodes[found], strict=True):
            cause = -1  # The first of its latest visits.
            for earlier in range(step, max(sample.starts[episode], step - MAX_DELAY) - 1, -1):
                if cause >= 0 and sample.letters[earlier] and not holds[earlier]:
                    break
                cause = earlier if holds[earlier] else cause
            moved[cause] = level
            if step == last[episode]:
                last[episode] = cause
    timely = replace(sample.worth(moved), terminated=terminated)
    return timely.through(np.arange(len(sample)), last), nats


def end_marked(sample: Sample, levels: Floats, finished: int) -> Sample | None:
    """The sample with a last step for the prize of each `finished` episode, if all come last."""
    ends = sample.starts[1 : finished + 1]
    verdicts = np.where(ends > sample.starts[:finished], np.maximum(levels[ends - 1], 0), 0)
    if np.count_nonzero(verdicts) < np.count_nonzero(levels > 0):
        return None
    marks = np.append(0, ends)  # First comes an empty episode, for doing nothing wins nothing.
    marked = replace(
        sample,
        alphabet=(*sample.alphabet, _END),
        letters=np.insert(sample.letters, marks, len(sample.alphabet)),
        starts=np.append(0, sample.starts + 1 + np.minimum(np.arange(len(sample) + 1), finished)),
        terminated=np.zeros(len(sample) + 1, np.bool_),
    )
    return marked.worth(np.insert(np.minimum(levels, 0), marks, np.append(0, verdicts)))


def as_judge(machine: RewardMachine) -> RewardMachine:
    """The machine that withholds the first prize of `machine` until the end mark."""
    prize, done = max((edge.reward for edge in machine.edges), default=0), len(machine)
    if prize <= 0:
        return machine
    edges = [e._replace(target=done, reward=0) if e.reward > 0 else e for e in machine.edges]
    verdict = Edge(done, Guard([Term(_END)]), done, prize)
    return RewardMachine(done + 1, [*edges, verdict], machine.initial)


def paying_at_once(judge: RewardMachine) -> RewardMachine:
    """The machine that pays each change in the verdict that `judge` would give, as it happens."""
    verdicts = [max(0.0, judge.outcome(state, _END).reward) for state in range(len(judge))]
    edges = []
    for source, guard, target, reward, _ in judge.edges:
        terms = [Term(on, off - _END) for on, off in guard.terms if not on & _END]
        paid = min(reward, 0) + verdicts[target] - verdicts[source]
        edges += [Edge(source, Guard(terms), target, paid)] if terms else []
    return RewardMachine(len(judge), edges, judge.initial).minimised()
