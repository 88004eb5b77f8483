"""What a page shows, whatever it was read from."""

import base64
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from rm_learning.machine import Label, RewardMachine, Trace

_NUMBERS = 4

compact = json.JSONEncoder(separators=(',', ':'), check_circular=False, allow_nan=False).encode


def packed(value: Any) -> str:
    """JSON, deflated and in base 64. The page unpacks it only when it is looked at."""
    return base64.b64encode(zlib.compress(compact(value).encode(), 1)).decode()


def _brief(actions: Sequence[Any]) -> Sequence[Any]:
    """Actions of a Box as text: their first few numbers, to two digits."""
    if not (actions and isinstance(actions[0], Sequence)):
        return actions
    more = ', \u2026' * (len(actions[0]) > _NUMBERS)
    return [f'({", ".join(f"{x:.2g}" for x in each[:_NUMBERS])}{more})' for each in actions]


@dataclass(eq=False)
class Episode:
    """Its `trace` may be replaced by one that has another verdict.

    Attributes:
        times: When each step came, in seconds or as a log has it; empty if that is not known.
        outcome: Its verdict, or else whether it was paid, where rewards are.
    """

    name: str
    trace: Trace
    times: Sequence[float] | Sequence[str] = ()
    outcome: bool | None = None
    under_way: bool = False

    @cached_property
    def reward(self) -> float | None:
        return sum(self.trace.rewards) if self.trace.rewards else None

    @cached_property
    def steps(self) -> str:
        """Its steps, `packed`. Each names one of the episode's distinct labels."""
        trace = self.trace
        numbers: dict[Label, int] = {x: at for at, x in enumerate(dict.fromkeys(trace.labels))}
        names = {name: at for at, name in enumerate(sorted(frozenset().union(*numbers)))}
        timed = bool(self.times) and not isinstance(self.times[0], str)
        return packed({
            'names': list(names),
            'labels': [sorted(map(names.__getitem__, label)) for label in numbers],
            'label': list(map(numbers.__getitem__, trace.labels)),
            'rewards': {at: reward for at, reward in enumerate(trace.rewards) if reward},
            'actions': _brief(trace.actions),
            'seconds': [round(float(time), 3) for time in self.times] if timed else [],
            'times': [] if timed else self.times,
        })  # fmt: skip

    def when(self, step: int) -> str:
        """The time of a step for people, or nothing."""
        time = self.times[step] if self.times else ''
        return time if isinstance(time, str) else f'{time:.1f} s'


class TitledMachine(NamedTuple):
    """A machine, where it is from, and what to know about it.

    Attributes:
        from_verdicts: Whether it should agree with verdicts, and not with each step's reward.
    """

    title: str
    machine: RewardMachine
    from_verdicts: bool = False
    notes: Sequence[str] = ()


class Line(NamedTuple):
    """A curve. `band` has its lower and upper edge, if it has them."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    band: Sequence[Sequence[float]] = ()


class Chart(NamedTuple):
    """Curves on shared axes. Among charts of a `world`, the reader chooses one `measure`."""

    measure: str
    along: str
    lines: Sequence[Line]
    world: str = ''


@dataclass
class Content:
    """Everything on a page.

    Attributes:
        grows: Whether episodes are added at the end, so that a live page lists the latest first.
        table: A sweep's results, beginning with their headings.
    """

    title: str
    summary: str = ''
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    machines: list[TitledMachine] = field(default_factory=list)
    no_machine: str = 'There is no machine.'
    episodes: list[Episode] = field(default_factory=list)
    no_episodes: str = 'There are no episodes.'
    grows: bool = False
    hypotheses: Sequence[str] = ()
    actions: Sequence[str] = ()
    charts: list[Chart] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
