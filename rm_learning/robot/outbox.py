"""Hold states back until those who follow them have room, so that a burst deafens nobody."""

from collections import deque
from collections.abc import Callable, Iterable

from rm_learning.robot.ordering import WINDOW
from rm_learning.robot.protocol import LabelsMessage, StateMessage

MAX_WAITING = 100_000


class Outbox:
    """Never sends further ahead of the slowest of the `followers` than its queue reaches.

    Only the first state goes out before they have all answered it.
    """

    def __init__(
        self, followers: Iterable[str], send: Callable[[StateMessage, LabelsMessage], None]
    ) -> None:
        self._read = dict.fromkeys(followers, -WINDOW // 2)
        self._send = send
        self._waiting: deque[tuple[StateMessage, LabelsMessage]] = deque()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def steps(self) -> int:
        """How many of the waiting states are steps."""
        return sum(state.kind == 'step' for state, _ in self._waiting)

    def put(self, state: StateMessage, labels: LabelsMessage) -> None:
        self._waiting.append((state, labels))
        self._flush()

    def acknowledge(self, follower: str, sequence: int) -> None:
        """`follower` has read this far."""
        if follower in self._read:
            self._read[follower] = max(sequence, self._read[follower])
            self._flush()

    def _flush(self) -> None:
        reach = min(self._read.values(), default=1 << 62) + WINDOW // 2
        while self._waiting and self._waiting[0][0].sequence <= reach:
            self._send(*self._waiting.popleft())
