"""Labels and traces: what a learner sees of an episode."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_learning.machine.guard import quote

Label = frozenset[str]
"""The propositions that hold on one step."""

Observation = Hashable
"""An observation as learners hold it: a number, a string or a tuple of such values."""

Action: TypeAlias = Any
"""An action as learners hold it: a number counted from 0, or of a Box, a tuple of real numbers."""

Confidences = Mapping[str, float]
"""How likely each proposition in doubt is to hold. Of the others, the label is the whole truth."""

Mask = tuple[bool, ...]
"""Whether each action, counted from 0, may be taken."""

EMPTY: Label = frozenset()
SURE: Confidences = {}


def format_label(label: Iterable[str]) -> str:
    """A label for people to read, such as `{coffee, office}`."""
    return '{' + ', '.join(map(quote, sorted(label))) + '}'


@dataclass(frozen=True, slots=True)
class Trace:
    """One episode: `rewards[t]` and `actions[t]` come with `labels[t]`.

    `observations` starts with the one before the first step, so it is one longer. Rewards,
    observations and actions are empty where they were not recorded. `source` names the episode
    in messages (`file:line`) and plays no part in equality. `success` is a verdict on the whole
    episode, if it has one. `confidences` is empty if no proposition was ever in doubt.
    `durations` has the seconds of each step and `masks` the action mask at each observation; both
    are empty if the world gave none.
    """

    labels: tuple[Label, ...]
    rewards: tuple[float, ...] = ()
    terminated: bool = False
    initial_label: Label = EMPTY
    observations: tuple[Observation, ...] = ()
    actions: tuple[Action, ...] = ()
    source: str = field(default='', compare=False)
    success: bool | None = None
    confidences: tuple[Confidences, ...] = field(default=(), hash=False)
    durations: tuple[float | None, ...] = ()
    masks: tuple[Mask | None, ...] = ()

    def __post_init__(self) -> None:
        steps = len(self.labels)
        for name, values, wanted in (
            ('rewards', self.rewards, steps),
            ('actions', self.actions, steps),
            ('confidences', self.confidences, steps),
            ('durations', self.durations, steps),
            ('masks', self.masks, steps + 1),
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
        success: bool | None = None,
    ) -> 'Trace':
        """A trace from plain lists, such as `Trace.of([['coffee'], {'mail': 0.9}], [0, 1])`."""
        given = list(labels)
        confidences = tuple(map(as_confidences, given))
        return cls(
            tuple(map(as_label, given)),
            tuple(map(float, rewards)),
            terminated,
            as_label(initial_label),
            success=as_verdict(success),
            confidences=confidences if any(confidences) else (),
        )

    def __len__(self) -> int:
        return len(self.labels)


def as_label(propositions: Iterable[str] | None) -> Label:
    """The label that a collection of names stands for. A string is one name; None is none.

    Of a dict of confidences, it has the propositions above one half.
    """
    if isinstance(propositions, str):
        return frozenset([composed(propositions)] if propositions else [])
    if isinstance(propositions, dict):
        propositions = [name for name, holds in propositions.items() if _chance(name, holds) > 0.5]
    try:
        return frozenset(map(composed, () if propositions is None else propositions))
    except TypeError:
        wanted = 'a label is a collection of proposition names'
        raise InputError(f'{wanted}, found {propositions!r:.60}') from None


def as_confidences(propositions: object) -> Confidences:
    """The propositions in doubt, if a labeler returned a dict of confidences."""
    if not isinstance(propositions, dict):
        return SURE
    chances = ((name, _chance(name, holds)) for name, holds in propositions.items())
    doubts = [(name, chance) for name, chance in chances if 0 < chance < 1]
    as_label(name for name, _ in doubts)
    return {composed(name): chance for name, chance in sorted(doubts)} or SURE


def _chance(name: object, holds: Any) -> float:
    """A real number is a confidence; a flag, a count or anything else is true or false."""
    holds = holds.item() if getattr(holds, 'ndim', None) == 0 else holds
    if not isinstance(holds, float):
        return bool(holds)
    if not -1e-6 < holds < 1 + 1e-6:
        raise InputError(f'the confidence of {name!r:.40} must be from 0 to 1, found {holds}')
    return holds


def as_mask(mask: Any, actions: int) -> Mask | None:
    """An action mask from an array or a list of flags; None allows every action."""
    if mask is None:
        return None
    flags = mask.tolist() if hasattr(mask, 'tolist') else mask
    whole = isinstance(flags, list | tuple) and len(flags) == actions
    if not whole or any(flag not in (0, 1) for flag in flags):
        wanted = f'a 0 or a 1 for each of the {actions} actions'
        raise InputError(f'action_mask should have {wanted}, found {mask!r:.60}')
    return tuple(map(bool, flags))


def as_duration(seconds: Any) -> float | None:
    """How long a step took; None if that is not known."""
    if seconds is not None and not (isinstance(seconds, Real) and 0 <= float(seconds) < 1e12):
        raise InputError(f'a duration should be a number of seconds, found {seconds!r:.40}')
    return None if seconds is None else float(seconds)


def as_verdict(success: Any) -> bool | None:
    """Whether an episode succeeded, from a flag, a 1 or a 0; None is no verdict."""
    if success is not None and (getattr(success, 'size', 1) != 1 or success not in (True, False)):
        raise InputError(f'success should be true or false, found {success!r:.40}')
    return None if success is None else bool(success)
