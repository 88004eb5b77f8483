"""All steps so far, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats, Longs
from rm_learning.errors import InputError
from rm_learning.machine import EMPTY, Label, Mask, Observation
from rm_learning.policies.contract import Saved
from rm_learning.policies.numbering import Numbering, grown
from rm_learning.policies.points.lattice import row_of

START = -1
"""The action that leads to an episode's first observation."""


class Entries(NamedTuple):
    """Each observation, and the step that led to it. The reward of another task is NaN."""

    rows: Floats
    actions: Longs
    events: Longs
    rewards: Floats
    ended: Longs
    barred: Longs  # [entry, action]: 1 where the mask rules it out


class PointLog:
    """Numbers labels as `events`, and lists the parts that are not numbers in `texts`."""

    def __init__(self, actions: int) -> None:
        self.actions, self.size = actions, 0
        self.events = Numbering([EMPTY])
        self.texts: list[str] = []
        whole = np.zeros(64, np.int64)
        self._entries = Entries(
            np.zeros((64, 0)), whole, whole.copy(), np.zeros(64), whole.copy(),
            np.zeros((64, actions), np.int64),
        )  # fmt: skip

    def first(self, count: int) -> Entries:
        return Entries._make(table[:count] for table in self._entries)

    @property
    def entries(self) -> Entries:
        """With spare rows at the end."""
        return self._entries

    def add(
        self,
        observation: Observation,
        mask: Mask | None,
        step: tuple[int, Label, float, bool] = (START, EMPTY, 0.0, False),
    ) -> int:
        """Note an observation, after a step of (action, label, reward, ended). Gives its event."""
        row, at, entries = row_of(observation, self.texts), self.size, self._entries
        if not at:
            self._entries = entries = entries._replace(rows=np.zeros((64, len(row))))
        if len(row) != entries.rows.shape[1]:
            raise InputError(
                f'observations with real numbers must have one length, but {observation!r:.80} '
                f'has {len(row)} parts and the first had {entries.rows.shape[1]}'
            )
        if at == len(entries.rows):
            self._entries = entries = Entries._make(grown(table, 2 * at) for table in entries)
        entries.rows[at], entries.events[at] = row, (event := self.events[step[1]])
        entries.actions[at], _, entries.rewards[at], entries.ended[at] = step
        if mask:
            entries.barred[at] = np.logical_not(mask)
        self.size += 1
        return event

    def save(self) -> Saved:
        return {
            'size': self.size,
            'entries': [table.copy() for table in self._entries],
            'events': [sorted(label) for label in self.events.items_seen],
            'texts': list(self.texts),
        }

    def restore(self, saved: Saved) -> None:
        tables: Sequence[Floats] = saved['entries']
        self.size, self._entries = saved['size'], Entries._make(each.copy() for each in tables)
        self.events, self.texts = Numbering(map(frozenset, saved['events'])), list(saved['texts'])
