"""Put a run's messages back in order, whatever the delays and duplicates."""

from collections.abc import Callable
from typing import Generic, TypeVar

from rm_learning.machine import Step
from rm_learning.robot.protocol import LabelsMessage, Message, StateMessage

SYNC_EVERY = 256
"""The policy waits for the inference node this often, so that no queue can overflow."""

WINDOW = 4 * SYNC_EVERY

_M = TypeVar('_M', bound=Message)


class Inbox(Generic[_M]):
    """The messages of one topic and one run, by sequence number."""

    def __init__(self, drop: Callable[[str], None]) -> None:
        self._drop = drop
        self._held: dict[int, _M] = {}
        self.next = 0

    def put(self, message: _M) -> None:
        if message.sequence >= self.next + WINDOW:
            self._drop(f'number {message.sequence} is far ahead of number {self.next}')
        elif message.sequence >= self.next:
            self._held.setdefault(message.sequence, message)

    def has_next(self) -> bool:
        return self.next in self._held

    def peek(self) -> _M | None:
        return self._held.get(self.next)

    def pop(self) -> _M:
        self.next += 1
        return self._held.pop(self.next - 1)


class LabelledStates:
    """Pairs each state with its label, in order."""

    def __init__(self, drop: Callable[[str], None]) -> None:
        self.states: Inbox[StateMessage] = Inbox(drop)
        self.labels: Inbox[LabelsMessage] = Inbox(drop)

    def pop(self) -> tuple[StateMessage, Step] | None:
        if not (self.states.has_next() and self.labels.has_next()):
            return None
        state = self.states.pop()
        return state, state.as_step(self.labels.pop())


def is_sync_point(state: StateMessage, due: bool) -> bool:
    """Whether the inference node answers this state, and the policy node waits for that."""
    return due or state.sequence % SYNC_EVERY == 0
