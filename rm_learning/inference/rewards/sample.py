"""A sample of reward traces as arrays, and the questions that every search asks of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs
from rm_learning.errors import InputError
from rm_learning.inference.encoding import LabelSequences, encode_labels, numbered
from rm_learning.inference.result import Conflict
from rm_learning.machine import Label, Outcome, Trace
from rm_learning.machine.interpretation import ROUNDING

Table = list[dict[Label, Outcome]]
"""What each state does on the labels that it meets."""


@dataclass(frozen=True)
class Sample(LabelSequences):
    """Label sequences in which step `t` pays `values[outputs[t]]`.

    Output 0 is the usual reward: the one that the empty label pays most often. A step with
    the empty label and the usual reward is *quiet*.
    """

    values: Floats
    outputs: Ints
    terminated: Bools

    @classmethod
    def of(cls, traces: Sequence[Trace]) -> 'Sample':
        for index, trace in enumerate(traces):
            if len(trace.rewards) != len(trace.labels):
                raise InputError(
                    f'{episode_name(traces, index)} has no rewards: add "rewards" or "success" to '
                    'each episode, give --outcomes or --all-succeeded, put `reward:` or '
                    '`verdict:` in the detector file, or use the method lrm, which needs none'
                )
        rewards = [trace.rewards for trace in traces]
        values = sorted({0.0}.union(*rewards), key=lambda value: (abs(value), value))
        if not np.isfinite(values).all():
            raise InputError('rewards must be finite numbers')
        labels = encode_labels([trace.labels for trace in traces])
        terminated = np.array([trace.terminated for trace in traces], np.bool_)
        arrays = np.array(values, np.float64), numbered(rewards, values)
        sample = cls(labels.alphabet, labels.letters, labels.starts, *arrays, terminated)
        return sample.paying(*arrays)

    def paying(self, values: Floats, outputs: Ints) -> 'Sample':
        """The same labels with other rewards, renumbered so that the usual one is output 0."""
        empty = self.letters == 0
        usual = int(np.bincount(outputs[empty] if empty.any() else outputs, minlength=1).argmax())
        swap = np.arange(len(values), dtype=np.int32)
        swap[[0, usual]] = usual, 0
        return replace(self, values=values[swap], outputs=swap[outputs] if usual else outputs)

    def worth(self, rewards: Floats) -> 'Sample':
        """The same labels with these rewards."""
        values, outputs = np.unique(np.append(rewards, 0.0), return_inverse=True)
        return self.paying(values, outputs[:-1].astype(np.int32))

    def rounded(self) -> 'Sample':
        """The sample in which values that differ only by rounding take the shortest spelling."""
        order = np.argsort(self.values)
        values = self.values[order]
        near = np.diff(values) <= ROUNDING * (np.abs(values[1:]) + ROUNDING * np.ptp(values))
        if not near.any():
            return self
        for index in np.flatnonzero(near):
            values[index + 1] = min(values[index : index + 2].tolist(), key=lambda v: len(str(v)))
        for index in np.flatnonzero(near)[::-1]:
            values[index] = values[index + 1]
        return self.worth(values[np.argsort(order)][self.outputs])

    @property
    def rewards(self) -> Floats:
        return self.values[self.outputs]

    def holds(self, name: str) -> Bools:
        """The steps on which a proposition holds."""
        letters = np.zeros(len(self.alphabet), np.bool_)
        letters[self.holding[name]] = True
        return letters[self.letters]

    @cached_property
    def ended(self) -> Bools:
        """The steps on which the world ended an episode."""
        ended = np.zeros(len(self.letters), np.bool_)
        ended[self.starts[1:][self.terminated & (np.diff(self.starts) > 0)] - 1] = True
        return ended

    @cached_property
    def decisive(self) -> Bools:
        """The endings that a machine must explain: on labels whose propositions need not end."""
        survived = np.bincount(self.letters[~self.ended], minlength=len(self.alphabet))
        plain = np.arange(len(survived)) == 0
        for letters in self.holding.values() if self.terminated.any() else ():
            plain[letters] |= not survived[letters].any()
        decisive: Bools = self.ended & ~plain[self.letters]
        return decisive

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def holding(self) -> dict[str, Longs]:
        """For each proposition, in order of name, the letters in which it holds."""
        letters: dict[str, list[int]] = {}
        for letter, label in enumerate(self.alphabet):
            for name in label:
                letters.setdefault(name, []).append(letter)
        return {name: np.array(letters[name], np.int64) for name in sorted(letters)}

    @cached_property
    def eventful(self) -> Bools:
        """Which steps are not quiet."""
        return (self.letters | self.outputs).astype(np.bool_)

    @cached_property
    def memoryless(self) -> bool:
        """Whether each letter always pays the same, so that one state suffices."""
        last = np.zeros(len(self.alphabet), np.int32)
        last[self.letters] = self.outputs
        return bool(np.array_equal(last[self.letters], self.outputs))

    def episode_of(self, steps: Longs) -> Longs:
        """The episode that each of `steps` lies in."""
        return np.searchsorted(self.starts, steps, 'right') - 1

    def first(self, marked: Bools) -> tuple[Longs, Longs]:
        """The episodes with a `marked` step, and the first such step of each."""
        steps = np.flatnonzero(marked)
        before = np.searchsorted(steps, self.starts)
        episodes = np.flatnonzero(np.diff(before))
        return episodes, steps[before[episodes]]

    def count(self, marked: Bools) -> Longs:
        """How many steps of each episode are `marked`."""
        return np.diff(np.searchsorted(np.flatnonzero(marked), self.starts))

    def episodes(self, chosen: Longs) -> 'Sample':
        """The sample of the `chosen` episodes, in that order."""
        lengths = np.diff(self.starts)[chosen]
        starts = np.concatenate(([0], np.cumsum(lengths)))
        steps = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], lengths)
        return replace(self._taking(steps, starts), terminated=self.terminated[chosen])

    def steps(self, kept: Bools) -> 'Sample':
        """The sample without the steps that are not `kept`."""
        steps = np.flatnonzero(kept)
        return self._taking(steps, np.searchsorted(steps, self.starts))

    def _taking(self, steps: Longs, starts: Longs) -> 'Sample':
        return replace(
            self, letters=self.letters[steps], outputs=self.outputs[steps], starts=starts
        )

    def runs(self) -> tuple[Ints, Longs]:
        """Rows (letter, output, repeats) for runs of equal steps, and each episode's first row."""
        fresh = np.ones(len(self.letters) + 1, np.bool_)
        fresh[1:-1] = (np.diff(self.letters) | np.diff(self.outputs)) != 0
        fresh[self.starts] = True
        edges = np.flatnonzero(fresh)
        columns = self.letters[edges[:-1]], self.outputs[edges[:-1]], np.diff(edges)
        return np.stack(columns, axis=1, dtype=np.int32), np.searchsorted(edges, self.starts)

    def through(self, episodes: Longs, last: Longs) -> 'Sample':
        """The sample in which each of `episodes` stops after its step in `last`."""
        ends = self.starts[1:].copy()
        ends[episodes] = last + 1
        return self.steps(np.arange(len(self.letters)) < np.repeat(ends, np.diff(self.starts)))

    def projected(self, names: frozenset[str]) -> 'Sample':
        """The sample as seen by someone who knows only the propositions `names`."""
        seen = encode_labels([[label & names for label in self.alphabet]])
        return replace(self, alphabet=seen.alphabet, letters=seen.letters[self.letters])

    @cached_property
    def _twins(self) -> Ints:
        """For each step, one step that stands for all with the same labels up to there."""
        starts = self.starts.tolist()
        words = [self.letters[start:end] for start, end in pairwise(starts)]
        order = sorted(range(len(words)), key=lambda episode: words[episode].tobytes())
        twins = np.arange(len(self.letters), dtype=np.int32)
        for one, other in pairwise(order):
            shared = _common_length(words[one], words[other])
            twins[starts[other] :][:shared] = twins[starts[one] :][:shared]
        return twins

    @cached_property
    def conflicts(self) -> tuple[Conflict, ...]:
        """Pairs of episodes that contradict each other; none exactly if some machine fits."""
        episodes, steps = self.first(self.outputs != self.outputs[self._twins])
        pairs = np.sort([episodes, self.episode_of(self._twins[steps].astype(np.int64))], axis=0)
        offsets = steps - self.starts[episodes]
        return tuple(sorted(map(Conflict, *pairs.tolist(), offsets.tolist())))

    def without_conflicts(self) -> 'Sample':
        """The sample with each episode cut short where most episodes like it pay otherwise."""
        if not self.conflicts:
            return self
        claims = self._twins * np.int64(len(self.values)) + self.outputs
        _, claim, votes = np.unique(claims, return_inverse=True, return_counts=True)
        episodes, steps = self.first(2 * votes[claim] <= np.bincount(self._twins)[self._twins])
        return self.through(episodes, steps - 1)


def _common_length(one: Ints, other: Ints) -> int:
    length = min(len(one), len(other))
    differing = (one[:length] != other[:length]).tobytes().find(1)
    return length if differing < 0 else differing


def episode_name(traces: Sequence[Trace], index: int) -> str:
    """How messages refer to an episode: by its file and line, or else by its position."""
    return traces[index].source or f'episode {index}'
