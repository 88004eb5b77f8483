"""The ways in which experience may be read as true labels and the task's own rewards."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np

from rm_learning.inference.rewards import payments, timing
from rm_learning.inference.rewards.detectors import corrected, fit_detectors
from rm_learning.inference.rewards.experience import Experience
from rm_learning.inference.rewards.sample import Sample
from rm_learning.inference.rewards.score import NOISE_NATS
from rm_learning.machine.interpretation import AT_THE_END, Interpretation

Rewards = Literal['raw', 'shared', 'late', 'verdict']
"""The machine pays all; or the world pays a part, and the machine at once, late or at the end."""
_REWARDS: tuple[Rewards, ...] = 'raw', 'shared', 'late', 'verdict'
_VALUE_NATS = 4.0
_ASSUMPTION_NATS = 6.0


class Assumptions(NamedTuple):
    """How rewards come, which varying reports are right, and the task's first episode."""

    rewards: Rewards = 'raw'
    trusted: tuple[str, ...] = ()
    since: int = 0


@dataclass(frozen=True)
class Reading:
    """The `sample` that a machine has to explain, and the `nats` of all else that happened.

    `played` is the sample without end marks, and `own` what single moves pay.
    """

    assumptions: Assumptions
    sample: Sample
    played: Sample
    nats: float = 0.0
    paid: payments.Payments = field(default=payments.Payments(np.zeros(0), 0.0, 0.0, 0.0))
    own: dict[int, float] = field(default_factory=dict)

    @property
    def cost(self) -> float:
        assumed = len(self.assumptions.trusted) + (self.assumptions.rewards != 'raw')
        values = np.count_nonzero(np.bincount(self.sample.outputs))
        return self.nats + _VALUE_NATS * int(values) + _ASSUMPTION_NATS * assumed

    @cached_property
    def views(self) -> list[Sample]:
        """Samples for the proposers: every output, just whether a step has one, just rewards."""
        sample = self.sample
        rewards, usual, ended = sample.rewards, sample.values[0], sample.decisive
        some = np.where(ended, 2, np.sign(rewards - usual))
        views = [rewards + ended * (1 + 2 * np.ptp(sample.values)), usual + some, rewards]
        distinct = {_pattern(view): view for view in reversed(views)}
        few = [
            v for v in views if distinct[_pattern(v)] is v and len(set(v)) <= payments.MAX_LEVELS
        ]
        return [replace(sample.worth(v), terminated=np.zeros_like(sample.terminated)) for v in few]


def _pattern(values: np.typing.NDArray[np.float64]) -> bytes:
    _, first, kind = np.unique(values, return_index=True, return_inverse=True)
    return first[kind].tobytes()


class Reader:
    """Reads one experience under any assumptions."""

    def __init__(self, experience: Experience) -> None:
        self.experience, self.detectors = experience, fit_detectors(experience)
        self.read, self._divided = cache(self._read), cache(self._divide)
        self.labelled = cache(self._labelled)

    def neighbours(self, now: Assumptions, read: frozenset[str]) -> Iterator[Reading]:
        """The readings that differ in one respect, for a machine that reads these propositions."""
        varying = tuple(self.detectors)
        trusts = [(), tuple(name for name in varying if self.detectors[name].erratic), varying]
        trusts += [tuple(sorted({*now.trusted} ^ {name})) for name in varying if name in read]
        trusts += [tuple(name for name in now.trusted if name in read)]
        options = [now._replace(rewards=rewards) for rewards in _REWARDS]
        for other in dict.fromkeys(options + [now._replace(trusted=names) for names in trusts]):
            if other != now and (reading := self.read(other)):
                yield reading

    def nearest(self, wanted: Assumptions) -> Reading:
        """The reading as wanted, or else with the first kind of rewards that can hold."""
        options = (wanted._replace(rewards=rewards) for rewards in (wanted.rewards, *_REWARDS))
        return next(filter(None, map(self.read, options)))

    def _labelled(self, trusted: tuple[str, ...]) -> Sample:
        erring = {name: fit for name, fit in self.detectors.items() if name not in trusted}
        return payments.timeless(corrected(self.experience, erring))

    def _divide(self, since: int) -> payments.Payments:
        sample = self.labelled(()).episodes(np.arange(since, len(self.experience.sample)))
        made = self.experience.made[self.experience.sample.starts[since] :]
        return payments.divide(sample, made, self.experience.recorded)

    def _read(self, assumed: Assumptions) -> Reading | None:
        """None where the assumptions cannot hold, or add nothing to simpler ones."""
        whole = self.labelled(assumed.trusted)
        sample = whole.episodes(np.arange(assumed.since, len(whole))) if assumed.since else whole
        if assumed.rewards == 'raw':
            many = len(sample.values) > payments.MAX_LEVELS
            if many and self.read(assumed._replace(rewards='shared')):
                return None
            return Reading(assumed, sample, sample)
        rewards = sample.rewards
        sparse = 10 * np.count_nonzero(rewards) <= len(rewards)
        if sparse and not (
            rewards[sample.letters == 0].any() or timing.scattered(sample, rewards)
        ):
            return None
        paid, made = self._divided(assumed.since), self.experience.made[-len(sample.letters) :]
        prizes = (paid.levels > 0) & (assumed.rewards != 'shared')
        levels = paid.levels * ((sample.letters > 0) | prizes)
        own, nats = payments.world_rewards(rewards - levels, made, paid)
        timely = played = sample.worth(levels)
        if assumed.rewards == 'shared':
            # A cost that some steps are let off is no cost of moving.
            if not (own or paid.noise) and (not paid.usual or (rewards == 0).any()):
                return None
        elif not timing.scattered(sample, levels):
            return None
        elif assumed.rewards == 'late':
            timely, delays = timing.moved_back(sample, levels)
            played, nats = timely, nats + delays
        elif marked := timing.end_marked(sample, levels, len(sample) - self.experience.unfinished):
            won = sample.count(prizes) > 0
            lengths = np.diff(sample.starts)
            full = (lengths == lengths.max()) & (np.count_nonzero(lengths == lengths.max()) > 1)
            if early := np.count_nonzero(won & sample.terminated & ~full):  # For no known reason.
                nats += NOISE_NATS / 2 + early * np.log(lengths.max())
            timely, played = marked, replace(played, terminated=played.terminated & ~won)
        else:
            return None
        return Reading(assumed, timely, played, nats, paid, own)

    def interpretation(self, reading: Reading) -> Interpretation:
        """What an actor needs in order to read further steps in the same way."""
        moves, paid, assumed = self.experience.moves, reading.paid, reading.assumptions
        unsure = [site for fit in self.detectors.values() for site in fit.unsure]
        left = {move[0] for move in moves} if unsure else set()
        return Interpretation.model_construct(
            usual={name: fit.sites for name, fit in self.detectors.items()},
            trusted=list(assumed.trusted),
            unsure=list(dict.fromkeys(site[:2] for site in unsure if site[0] in left)),
            step_reward=paid.usual,
            move_rewards=[(moves[move], reward) for move, reward in reading.own.items()],
            noise=paid.noise,
            reach=paid.reach,
            delay={'late': timing.MAX_DELAY, 'verdict': AT_THE_END}.get(assumed.rewards, 0),
            since=assumed.since,
        )
