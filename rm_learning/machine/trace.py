"""Labels and traces: what a learner sees of an episode."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_learning.machine.guard import quote

Label = frozenset[str]
"""The propositions that hold on one step."""

Observation = Hashable
"""An observation as learners hold it: a number, a string or a tuple of such values."""

EMPTY: Label = frozenset()


def format_label(label: Iterable[str]) -> str:
    """A label for people to read, such as `{coffee, office}`."""
    return '{' + ', '.join(map(quote, sorted(label))) + '}'


@dataclass(frozen=True, slots=True)
class Trace:
    """One episode: `rewards[t]` and `actions[t]` come with `labels[t]`.

    `observations` starts with the one before the first step, so it is one longer. Rewards,
    observations and actions are empty where they were not recorded. `source` names the episode
    in messages (`file:line`) and plays no part in equality.
    """

    labels: tuple[Label, ...]
    rewards: tuple[float, ...] = ()
    terminated: bool = False
    initial_label: Label = EMPTY
    observations: tuple[Observation, ...] = ()
    actions: tuple[int, ...] = ()
    source: str = field(default='', compare=False)

    def __post_init__(self) -> None:
        steps = len(self.labels)
        for name, values, wanted in (
            ('rewards', self.rewards, steps),
            ('actions', self.actions, steps),
            ('observations', self.observations, steps + 1),
        ):
            if values and len(values) != wanted:
                raise InputError(f'{steps} labels need {wanted} {name}, found {len(values)}')

    @classmethod
    def of(
        cls,
        labels: Iterable[Iterable[str]],
        rewards: Iterable[float] = (),
        *,
        terminated: bool = False,
        initial_label: Iterable[str] = (),
    ) -> 'Trace':
        """A trace from plain lists, such as `Trace.of([['coffee'], []], [0, 1])`."""
        return cls(
            tuple(map(as_label, labels)),
            tuple(map(float, rewards)),
            terminated,
            as_label(initial_label),
        )

    def __len__(self) -> int:
        return len(self.labels)


def as_label(propositions: Iterable[str] | None) -> Label:
    """The label that a collection of names stands for. A string is one name; None is none."""
    if isinstance(propositions, str):
        return frozenset([composed(propositions)] if propositions else [])
    if isinstance(propositions, dict):
        propositions = [name for name, holds in propositions.items() if holds]
    try:
        return frozenset(map(composed, () if propositions is None else propositions))
    except TypeError:
        wanted = 'a label is a collection of proposition names'
        raise InputError(f'{wanted}, found {propositions!r:.60}') from None
