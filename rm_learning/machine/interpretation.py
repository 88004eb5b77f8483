"""What is known of a world apart from its task: how to read its steps before a machine does."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rm_learning.machine.trace import EMPTY, Label, Observation, Trace
from rm_learning.machine.trace_files import as_observation
from rm_learning.schema import Schema

Move = tuple[Observation, int, Observation]
"""An observation, an action and the next observation."""

SITES = slice(2, 3), slice(0, 2), slice(0, 3)
"""The parts of a move that a true label may depend on: where it leads, its pair, or all of it."""

AT_THE_END = 10**9
"""The `delay` of a reward that comes only as a verdict on the episode."""

ROUNDING = 1e-6
"""Rewards that differ by a smaller share are one value, even in single precision."""

MAX_FLAGS = 3

_Site = Annotated[tuple[Any, ...], BeforeValidator(as_observation)]


def moves_of(trace: Trace) -> Iterator[Move]:
    """The moves of a trace; none if they were not recorded."""
    return zip(trace.observations, trace.actions, trace.observations[1:], strict=False)


def move_standing_for(label: Label) -> Move:
    """What takes the place of a move that is not known."""
    return (names := tuple(sorted(label))), -1, names


class Flag(Schema):
    """One bit of memory, on which the moves of some (observation, action) `pairs` depend.

    The proposition `on` raises it and `off` lowers it. If they are the same, it flips. They count
    as `reported` if that tells more than what usually holds, as with a button that may fail.
    """

    on: str
    off: str | None
    reported: bool = False
    pairs: list[_Site]


class Interpretation(Schema):
    """The part of a hypothesis that is not its machine. The default takes steps as they come.

    Attributes:
        usual: For each proposition whose reports vary on the same move, the sites where it holds.
        trusted: Those of them that really are random, so that their reports stand.
        unsure: Observations that need more visits to tell what holds there.
        step_reward: What the world pays on a move that is not among `move_rewards`.
        noise: How far by chance a reward may lie from what a listed move pays.
        reach: The same for any other move.
        delay: The most steps by which the task's reward may be late.
        flags: The memory on which moves depend.
        changes: Pairs whose moves have changed, with the step of the history from which they hold.
        since: The first episode of the present task.
    """

    usual: dict[str, list[_Site]] = Field({})
    trusted: list[str] = Field([])
    unsure: list[_Site] = Field([])
    step_reward: float = 0.0
    move_rewards: list[tuple[_Site, float]] = Field([])
    noise: float = 0.0
    reach: float = 0.0
    delay: int = 0
    flags: list[Flag] = Field([], max_length=MAX_FLAGS)
    changes: list[tuple[_Site, int]] = Field([])
    since: int = 0

    @cached_property
    def corrected(self) -> Label:
        """The propositions whose reports give way to what usually holds."""
        return frozenset(self.usual).difference(self.trusted)

    @cached_property
    def _holding(self) -> dict[Hashable, Label]:
        holding: dict[Hashable, Label] = {}
        for name, sites in self.usual.items():
            holding.update({site: holding.get(site, EMPTY) | {name} for site in sites})
        return holding

    @cached_property
    def _paid(self) -> dict[Hashable, float]:
        return dict(self.move_rewards)

    def usual_label(self, move: Move) -> Label:
        """Which of the propositions in `usual` hold on `move`."""
        at = self._holding.get
        return at(move[2:], EMPTY) | at(move[:2], EMPTY) | at(move, EMPTY)

    def label(self, move: Move, reported: Label) -> Label:
        """The true label of a step."""
        if corrected := self.corrected:
            return reported - corrected | self.usual_label(move) & corrected
        return reported

    def usual_reward(self, move: Move) -> float:
        """What the world itself pays on `move`."""
        return self._paid.get(move, self.step_reward)

    def surplus(self, move: Move, reward: float, paid: float = 0.0) -> float:
        """What is left of a reward after `paid` and the world's part; 0 if that may be chance."""
        own = self._paid.get(move)
        left = reward - paid - (self.step_reward if own is None else own)
        margin = (self.reach if own is None else self.noise) + ROUNDING * (abs(reward) + ROUNDING)
        return left if abs(left) > margin else 0.0

    def prize(self, move: Move, reward: float, won: bool | None) -> float:
        """What a step gains for the task. A success that brings no reward counts as 1."""
        gain = max(0.0, self.surplus(move, reward)) if reward else 0.0
        return gain or float(bool(won) and reward <= 0)

    def remember(self, memory: int, true: Label, reported: Label) -> int:
        """The flags, one to a bit, after a step."""
        for bit, flag in enumerate(self.flags):
            label = reported if flag.reported else true
            if memory >> bit & 1:
                memory ^= (flag.off in label) << bit
            else:
                memory ^= (flag.on in label) << bit
        return memory
