"""Which actions may be taken: those in the world's mask that keep clear of the `never` guard."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from rm_learning.machine import Guard, Label, Mask, Observation, Trace

_BROKEN = object()
"""Stands for the next observation of a step on which `never` held."""

_TOLERATED = 0.005  # How much more risk than the safest action's is allowed, over all later steps.
_FADING = 0.9  # A step's worth of discount, so that risks far away do not add up to certainty.
_ACCURACY = 1e-5


class Shield:
    """Learns from the steps that it is shown where `never` could become true.

    `allowed` has the latest mask of each observation at which some action is, or was, ruled out.
    It depends only on the steps shown, so a resumed run gets the same.
    """

    def __init__(self, actions: int, never: Guard | None, traces: Iterable[Trace] = ()) -> None:
        self.never, self._actions = never, actions
        self.allowed: dict[Observation, Mask] = {}
        self._masks: dict[Observation, Mask] = {}
        self._seen: dict[Observation, dict[int, Counter[object]]] = defaultdict(dict)
        self._sources: dict[object, dict[Observation, None]] = defaultdict(dict)
        self._slips: dict[int, dict[int, float]] = {}
        self._risk: dict[object, float] = {_BROKEN: 1 / _FADING}
        self._steps = self._next_survey = 0
        for trace in traces:
            self.read(trace)

    def read(self, trace: Trace) -> None:
        """Take in a whole episode."""
        places, masks = trace.observations, trace.masks
        if places and (masks or self.never):
            masks = masks or (None,) * len(places)
            self.arrive(places[0], masks[0])
            for step in zip(places, trace.actions, places[1:], trace.labels, masks[1:]):  # noqa: B905
                self.record(*step)

    def arrive(self, observation: Observation, mask: Mask | None) -> None:
        """Note the world's mask at an observation."""
        if mask != self._masks.get(observation):
            if mask is None:
                del self._masks[observation]
            else:
                self._masks[observation] = mask
            self._update([observation])

    def record(
        self,
        source: Observation,
        action: int,
        target: Observation,
        label: Label,
        mask: Mask | None,
    ) -> None:
        """Take in a step."""
        if self.never:
            result = _BROKEN if self.never.holds(label) else target
            self._seen[source].setdefault(action, Counter())[result] += 1
            self._sources[result][source] = None
            self._steps += 1
            if self._steps >= self._next_survey and self._sources[_BROKEN]:
                self._next_survey = self._steps + self._steps // 8
                self._slips = self._count_slips()
                self._update([*self._sources[_BROKEN], *self._risk])
            elif result in self._risk:
                self._update([source])
        self.arrive(target, mask)

    def within(self, observation: Observation, mask: Mask | None) -> Mask:
        """What would be allowed at an observation under this mask."""
        return self._safest(observation, mask)[0]

    def _usual(self, source: Observation) -> dict[int, object]:
        return {a: max(seen, key=seen.__getitem__) for a, seen in self._seen[source].items()}

    def _count_slips(self) -> dict[int, dict[int, float]]:
        """How often each action, anywhere, has had the result that only another usually has."""
        slips: dict[int, Counter[int]] = defaultdict(Counter)
        for source, tried in self._seen.items():
            usual = self._usual(source)
            owners = Counter(usual.values())
            owner = {r: a for a, r in usual.items() if owners[r] == 1 and r != source}
            for action, seen in tried.items():
                for result, count in seen.items():
                    slips[action][owner.get(result, action)] += count
        return {
            action: {other: n / row.total() for other, n in row.items() if other != action}
            for action, row in slips.items()
        }

    def _risks(self, source: Observation, action: int) -> tuple[bool, float]:
        """Whether an action could break the guard at once, and its risk in all."""
        seen, risk = self._seen[source].get(action, Counter()), self._risk.get
        slips = self._slips.get(action, {})
        usual = self._usual(source) if slips else {}
        slipped = [(usual[other], share) for other, share in slips.items() if other in usual]
        own = sum(n * risk(result, 0.0) for result, n in seen.items()) / (seen.total() or 1)
        pooled = sum(share * risk(result, 0.0) for result, share in slipped)
        direct = _BROKEN in seen or any(result is _BROKEN for result, _ in slipped)
        return direct, _FADING * max(own, pooled)

    def _safest(self, source: Observation, mask: Mask | None) -> tuple[Mask, float]:
        """The actions of `mask` that are about as safe as the safest, and the risk of that."""
        mask = mask or (True,) * self._actions
        if source not in self._seen or not any(mask):
            return mask, 0.0
        risks = {a: self._risks(source, a) for a, open_ in enumerate(mask) if open_}
        direct, least = min(risks.values())
        bound = direct, least + _TOLERATED
        return tuple(a in risks and risks[a] <= bound for a in range(len(mask))), least

    def _update(self, sources: Iterable[object]) -> None:
        """Work out what is allowed at `sources`, and wherever that changes the risk."""
        waiting = dict.fromkeys(source for source in sources if source is not _BROKEN)
        while waiting:
            del waiting[source := next(iter(waiting))]
            mask, least = self._safest(source, self._masks.get(source))
            if abs(least - self._risk.get(source, 0.0)) > _ACCURACY:
                self._risk[source] = least
                waiting |= self._sources[source]
            if source in self.allowed or not all(mask):
                self.allowed[source] = mask
