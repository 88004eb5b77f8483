"""Guess the way back: where one action nearly always undoes another, a step teaches two pairs."""

from collections import Counter

from rm_learning.policies.contract import Saved
from rm_learning.policies.model.world_model import TARGET
from rm_learning.policies.planning.planner import Planner

_LEAST_RETURNS = 2
_LEAST_SHARE = 0.6
_TRIES_TO_OVERRULE = 3


class Reversal:
    """Records each step with the planner, and an imagined step back if that pair is in doubt.

    Which action undoes which is learnt from consecutive steps. A guess is made only between two
    steps with the same event, so it never promises an event. It counts as one try until real
    tries overrule it: the first, in a world that has shown no noise.
    """

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._last = [-1, -1, -1, -1]  # Source, action, target and event of the step before.
        self._tries: Counter[tuple[int, int]] = Counter()
        self._returns: Counter[tuple[int, int]] = Counter()
        self._undoing: dict[int, int] = {}
        self._guesses: dict[tuple[int, int], tuple[int, int]] = {}

    def record(
        self, source: int, action: int, target: int, event: int, ended: bool | None
    ) -> None:
        planner, model = self._planner, self._planner.model
        if (source, action) in self._guesses and (
            not model.noise or model.tables.tries[source, action] >= _TRIES_TO_OVERRULE
        ):
            model.retract(source, action, *self._guesses.pop((source, action)))
        planner.record(source, action, target, event, ended)
        origin, last_action, arrival, last_event = self._last
        self._last = [source, action, target, event]
        if arrival != source:
            return
        if origin != source:
            self._learn(last_action, action, returned=target == origin)
        back = self._undoing.get(action, -1)
        plain = event == last_event and target != source and not ended
        if back >= 0 and plain and self._is_open(target, back, source):
            self._guesses[target, back] = source, event
            planner.record(target, back, source, event, None)

    def _is_open(self, source: int, action: int, target: int) -> bool:
        """Whether a pair is untried, or may only have slipped instead of reaching `target`."""
        model = self._planner.model
        tries = model.tables.tries[source, action]
        if not tries:
            return True
        if not model.noise or tries >= _TRIES_TO_OVERRULE or (source, action) in self._guesses:
            return False
        return bool(model.tables.outcomes[model.tables.usual[source, action], TARGET] != target)

    def _learn(self, first: int, second: int, returned: bool) -> None:
        pair = first, second
        self._tries[pair] += 1
        self._returns[pair] += returned
        if self._returns[pair] >= max(_LEAST_RETURNS, _LEAST_SHARE * self._tries[pair]):
            self._undoing[first] = second
        elif self._undoing.get(first) == second:
            del self._undoing[first]

    def save(self) -> Saved:
        return {
            'last': self._last,
            'pairs': [[*pair, tries, self._returns[pair]] for pair, tries in self._tries.items()],
            'undoing': [list(pair) for pair in self._undoing.items()],
            'guesses': [[*pair, *guess] for pair, guess in self._guesses.items()],
        }

    def restore(self, saved: Saved) -> None:
        self._last, self._undoing = saved['last'], dict(saved['undoing'])
        for first, second, tries, returns in saved['pairs']:
            self._tries[first, second], self._returns[first, second] = tries, returns
        self._guesses = {(row[0], row[1]): (row[2], row[3]) for row in saved['guesses']}
