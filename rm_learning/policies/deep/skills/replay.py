"""Every step, as all the skills learn from it. It depends on nothing but the steps."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rm_learning.machine import Action, Label, Mask, Observation
from rm_learning.policies.contract import Task
from rm_learning.policies.deep.skills.events import Events
from rm_learning.policies.deep.skills.records import TRAITS, RecordFormat, Records

MAX_BYTES = 2 << 30
_FIRST_FIT = 256
_NEAR_EVENTS = 0.375  # The share of a draw that comes shortly before an event.
_STEPS_BEFORE = 7.0  # How long before, on average.
_ENDINGS = -1


class Draw(NamedTuple):
    """Sampled steps. `causes` has the proposition for whose sake each was drawn, or else -1."""

    before: Records
    after: Records
    steps: NDArray[np.void]
    novelty: NDArray[np.float32]
    causes: NDArray[np.int64]


class SkillReplay:
    """A ring with an entry for each observation, and for the step that led to it if one did."""

    def __init__(self, task: Task, records: RecordFormat, capacity: int) -> None:
        self.format, self.events = records, Events()
        capacity = min(capacity, MAX_BYTES // records.dtype.itemsize)
        action: Any = (np.float32, (len(task.box.low),)) if task.box else np.int64
        self._records = np.zeros(capacity, records.dtype)
        self._steps = np.zeros(
            capacity,
            [
                ('action', action),
                ('event', np.int64),
                ('age', np.int64),  # Steps since the episode began.
                ('ended', np.bool_),
                ('new', np.bool_),  # Whether the episode had not been at this place.
                ('barred', np.bool_, (task.actions,)),
            ],
        )
        self._tries = np.zeros((TRAITS, task.actions), np.float32)
        self._boxed = bool(task.box)
        self._onsets: dict[int, list[int]] = defaultdict(list)
        self._places: set[int] = set()
        self.size = self._age = self._event = self._held = 0

    def add(
        self,
        action: Action | None,
        observation: Observation,
        label: Label,
        ended: bool,
        mask: Mask | None,
    ) -> bool:
        """Store a step, or with no action a start. Say whether `events` has learnt something."""
        events, at, known = self.events, self.size % len(self._steps), len(self.events.bits)
        event, news = events.number(label), False
        if action is None:
            self._age = self._held = 0
        else:
            self._age += 1
            if event != self._event:
                news = events.note(self._event, event, self._held)
                risen = events.bits[event] & ~events.bits[self._event]
                for proposition in range(risen.bit_length()):
                    if risen >> proposition & 1:
                        self._onsets[proposition].append(self.size)
            if ended:
                self._onsets[_ENDINGS].append(self.size)
        self._event, self._held = event, self._held | events.bits[event]
        self._records[at : at + 1] = self.format.record(observation, events.bits[event])
        barred = np.logical_not(mask) if mask else False
        self._steps[at] = action or 0, event, self._age, ended, False, barred
        self._count(at)
        self.size += 1
        if self.format.reals and self.size >= _FIRST_FIT and self.size.bit_count() == 1:
            self._refit()
        return news or event == known

    def _count(self, at: int) -> None:
        step, place = self._steps[at], self.format.place(self._records[at : at + 1])
        if step['age']:
            traits = self.format.traits(self._records[[at - 1]])
            self._tries[traits, 0 if self._boxed else step['action']] += 1
        else:
            self._places.clear()
        step['new'] = place not in self._places
        self._places.add(place)

    def _refit(self) -> None:
        self.format = self.format.fitted(self._records[: self.size])
        self._tries[:] = 0
        for index in range(max(0, self.size - len(self._steps) + 1), self.size):
            self._count(index % len(self._steps))

    def tries(self, records: Records) -> NDArray[np.float32]:
        """By [record, action]: 1, and how often the action was tried with the rarest trait."""
        least: NDArray[np.float32] = self._tries[self.format.traits(records)].min(axis=1)
        return 1 + least

    @property
    def _oldest(self) -> int:
        return max(1, self.size - len(self._steps) + 1)

    def moves(self, size: int, random: np.random.Generator) -> tuple[NDArray[Any], ...]:
        """Of up to `size` steps: the real numbers before, the action, and the numbers after."""
        at = random.integers(self._oldest, self.size, size) % len(self._steps)
        at, reals = at[self._steps['age'][at] > 0], self._records['reals']
        return reals[at - 1].astype(float), self._steps['action'][at], reals[at].astype(float)

    def onsets(self, proposition: int, most: int) -> NDArray[Any]:
        """The real numbers at the latest steps on which a proposition came to hold."""
        at = np.array(self._onsets.get(proposition, [])[-most:], np.int64)
        return np.asarray(self._records['reals'][at[at >= self._oldest] % len(self._steps)])

    def draw(self, size: int, random: np.random.Generator) -> Draw:
        """Steps at random, and others on the way to an event. Rare events count like common."""
        capacity, oldest = len(self._steps), self._oldest
        indices, causes = random.integers(oldest, self.size, size), np.full(size, -1)
        kinds = [kind for kind, onsets in self._onsets.items() if onsets[-1] >= oldest]
        near = int(_NEAR_EVENTS * size) if kinds else 0
        for n, (which, when) in enumerate(random.random((near, 2)).tolist()):
            causes[n] = kind = kinds[int(which * len(kinds))]
            indices[n] = (onsets := self._onsets[kind])[int(when * len(onsets))]
        indices[:near] -= random.geometric(1 / _STEPS_BEFORE, near) - 1
        at = np.where(indices < oldest, random.integers(oldest, self.size), indices) % capacity
        steps = self._steps[at]
        taken = steps['age'] > 0
        at, steps = at[taken], steps[taken]
        after = self._records[at]
        novelty = steps['new'] * (self.tries(after) ** -0.5).mean(axis=1)
        return Draw(self._records[at - 1], after, steps, novelty, causes[taken])
