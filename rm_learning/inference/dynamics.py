"""Find the moves that depend on the past, and those that have changed.

Each is a way to divide a pair's steps in two: by a flag, or at some time. It is adopted if the
two parts' outcomes take fewer nats than the whole's, the cost of naming the division included.
"""

import math
from itertools import product

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs, allocating_kernel
from rm_learning.inference.rewards.experience import Experience
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine.interpretation import MAX_FLAGS, Flag

_CONCENTRATION = 0.3  # Of the Dirichlet prior on a pair's outcomes.
_DOUBT_NATS = 2.0
_MANY_PROPOSITIONS = 24  # Past this, only flags that stay raised are tried.


def find_dynamics(
    experience: Experience, sample: Sample, read: frozenset[str]
) -> tuple[list[Flag], list[tuple[tuple[object, ...], int]]]:
    """The flags and the changes. An outcome is where a move leads, and what of `read` holds."""
    pairs, pair_of = experience.sites[1]
    pair = pair_of[experience.made].astype(np.int64)
    seen = sample.projected(read)
    outcome = experience.made * np.int64(len(seen.alphabet)) + seen.letters
    prices = _prices(experience)
    names, held, options, naming = _candidates(sample, experience.sample)
    flags: list[Flag] = []
    changes: dict[int, int] = {}
    group, current = pair.copy(), np.ones(len(pair), np.bool_)
    while True:
        steps, groups, outcomes, kinds = _varied(group, outcome, current)
        if not len(steps):
            break
        owner = np.zeros(len(kinds), np.int64)
        owner[groups] = pair[steps]
        gains, times = _best_times(groups, outcomes, kinds)
        gains -= prices[owner] + np.log(np.bincount(groups)) + 2 * _DOUBT_NATS
        changed = int(gains.argmax())
        best, by_flag = 0, np.zeros((1, len(kinds)))
        if len(flags) < MAX_FLAGS and len(options):
            by_flag = _flag_gains(options, held, sample.starts, steps, groups, outcomes, kinds)
            by_flag = np.maximum(by_flag - prices[owner], 0)
            best = int((by_flag.sum(axis=1) - naming).argmax())
        if by_flag[best].any() and by_flag[best].sum() - naming[best] > max(0, gains[changed]):
            on, off = options[best].tolist()
            gated = np.unique(owner[by_flag[best] > 0])
            sites = [pairs[each] for each in gated]
            name, reported = names[on]
            flags.append(Flag(on=name or '', off=names[off][0], reported=reported, pairs=sites))
            group = 2 * group + (
                _raised(held[on], held[off], sample.starts) & np.isin(pair, gated)
            )
        elif gains[changed] > 0:
            changes[owner[changed]] = first = int(steps[times[changed]])
            current[:first] &= pair[:first] != owner[changed]
        else:
            break
    return flags, [(pairs[each], first) for each, first in changes.items()]


def _candidates(
    true: Sample, reported: Sample
) -> tuple[list[tuple[str | None, bool]], Bools, Longs, Floats]:
    """Propositions, true or as reported, and the steps of each; flags as two of them, and nats."""
    names: list[tuple[str | None, bool]] = [(None, False)]
    held, options, naming = [np.zeros(len(true.letters), np.bool_)], [], []
    for sample in (true,) if true.letters is reported.letters else (true, reported):
        own = range(len(names), len(names) + len(sample.holding))
        names += [(name, sample is not true) for name in sample.holding]
        held += map(sample.holds, sample.holding)
        for on, off in product(own, [0, *own] if len(own) <= _MANY_PROPOSITIONS else [0]):
            options.append((on, off))
            naming.append(
                math.log(len(own)) * (1 + (off > 0)) + _DOUBT_NATS + (sample is not true)
            )
    return names, np.array(held), np.array(options, np.int64), np.array(naming)


def _prices(experience: Experience) -> Floats:
    """The nats to name each pair. Few pairs ever lead where no action usually does from there."""
    pairs, pair_of = experience.sites[1]
    commonest = np.zeros(len(pairs), np.int64)
    order = np.argsort(np.bincount(experience.made), kind='stable')
    commonest[pair_of[order]] = order
    usual = {experience.moves[move][::2] for move in commonest.tolist()}
    odd = np.bincount(pair_of, [move[::2] not in usual for move in experience.moves]) > 0
    return np.where(odd, math.log(odd.sum() + 1), math.log(len(pairs)) + _DOUBT_NATS)


def _varied(group: Longs, outcome: Longs, current: Bools) -> tuple[Longs, Longs, Longs, Longs]:
    """The steps of groups with several outcomes, both numbered anew; and how many each has."""
    steps, width = np.flatnonzero(current), outcome.max(initial=0) + 1
    cases, case = np.unique(group[steps] * width + outcome[steps], return_inverse=True)
    _, owner, kinds = np.unique(cases // width, return_inverse=True, return_counts=True)
    kept = kinds[owner[case]] > 1
    renumbered = np.cumsum(kinds > 1) - 1
    return steps[kept], renumbered[owner[case[kept]]], case[kept], kinds[kinds > 1]


@allocating_kernel
def _raised(on: Bools, off: Bools, starts: Longs) -> Bools:
    """Whether the flag is raised before each step."""
    raised = np.empty(len(on), np.bool_)
    for episode in range(len(starts) - 1):
        up = False
        for step in range(starts[episode], starts[episode + 1]):
            raised[step] = up
            up = not off[step] if up else on[step]
    return raised


@allocating_kernel
def _flag_gains(
    options: Longs, held: Bools, starts: Longs, steps: Longs, groups: Longs, outcomes: Longs,
    kinds: Longs,
) -> Floats:  # fmt: skip
    """By [option, group], the nats saved by knowing the flag."""
    gains = np.zeros((len(options), len(kinds)))
    owners, both = np.zeros(outcomes.max() + 1, np.int64), np.zeros(outcomes.max() + 1, np.int64)
    for index in range(len(steps)):
        owners[outcomes[index]] = groups[index]
        both[outcomes[index]] += 1
    rising = np.zeros(len(steps) + 1)
    for count in range(both.max()):
        rising[count + 1] = rising[count] + math.log(count + _CONCENTRATION)
    for option in range(len(options)):
        raised = _raised(held[options[option, 0]], held[options[option, 1]], starts)
        counts, totals = np.zeros(len(both), np.int64), np.zeros((len(kinds), 2))
        for index in range(len(steps)):
            counts[outcomes[index]] += raised[steps[index]]
        for case in range(len(both)):
            up, down = counts[case], both[case] - counts[case]
            gains[option, owners[case]] += rising[up] + rising[down] - rising[up + down]
            totals[owners[case], 0] += up
            totals[owners[case], 1] += down
        for group in range(len(kinds)):
            one, other, prior = totals[group, 0], totals[group, 1], _CONCENTRATION * kinds[group]
            if one and other:
                gains[option, group] += math.lgamma(one + other + prior) + math.lgamma(prior)
                gains[option, group] -= math.lgamma(one + prior) + math.lgamma(other + prior)
    return gains


@allocating_kernel
def _best_times(groups: Longs, outcomes: Longs, kinds: Longs) -> tuple[Floats, Longs]:
    """For each group, the most nats saved by a fresh start, and the position of that start."""
    early, late = np.zeros(outcomes.max() + 1), np.zeros(outcomes.max() + 1)
    before, after = np.zeros(len(kinds)), np.zeros(len(kinds))
    for index in range(len(groups)):
        late[outcomes[index]] += 1
        after[groups[index]] += 1
    gain, best, times = np.zeros(len(kinds)), np.zeros(len(kinds)), np.zeros(len(kinds), np.int64)
    for index in range(len(groups)):
        group, case, prior = groups[index], outcomes[index], _CONCENTRATION * kinds[groups[index]]
        if gain[group] > best[group]:
            best[group], times[group] = gain[group], index
        late[case] -= 1
        after[group] -= 1
        gain[group] += math.log(
            (early[case] + _CONCENTRATION) / (before[group] + prior)
            / (late[case] + _CONCENTRATION) * (after[group] + prior)
        )  # fmt: skip
        early[case] += 1
        before[group] += 1
    return best, times
