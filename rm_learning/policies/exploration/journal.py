"""The events and prizes of recent episodes, from which probes are designed."""

from collections.abc import Iterator
from typing import NamedTuple

_MOST_ENTRIES = 3000


class Stretch(NamedTuple):
    """The events from a start or a top prize, up to the next prize if it was `paid`."""

    events: list[int]
    paid: bool


class Journal:
    """Each of `episodes` has a row (event, prize, ended) for each step with either."""

    def __init__(self) -> None:
        self.episodes: list[list[tuple[int, float, bool]]] = [[]]

    def clear(self) -> None:
        self.episodes = [[]]

    def begin(self) -> None:
        """Start an episode, and now and then forget the oldest."""
        episodes = self.episodes
        if episodes[-1]:
            episodes.append([])
        if len(episodes) % 8 == 0:
            excess = sum(map(len, episodes)) - _MOST_ENTRIES
            while excess > 0 and len(episodes) > 2:
                excess -= len(episodes.pop(0))

    def record(self, event: int, prize: float, ended: bool) -> None:
        """Note a step. A very long episode is noted only up to a limit, and anew from a prize."""
        if len(self.episodes[-1]) < _MOST_ENTRIES // 2:
            self.episodes[-1].append((event, prize, ended))
        elif prize:
            self.begin()

    def stretches(self) -> Iterator[Stretch]:
        """The episodes, cut after each prize near the largest. Repeats of an event count once."""
        top = max((prize for episode in self.episodes for _, prize, _ in episode), default=0)
        for episode in self.episodes:
            events: list[int] = []
            for event, prize, _ in episode:
                if event and event not in events[-1:]:
                    events.append(event)
                if 2 * prize > top:
                    yield Stretch(events, True)
                    events = []
            yield Stretch(events, False)
