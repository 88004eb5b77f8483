"""Which propositions hold: those of detectors, of combinations and of the names topic."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterable

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_learning.imports import import_object
from rm_learning.labeling.detector_file import NEVER, DetectorFile, nanoseconds
from rm_learning.labeling.detectors.areas import Area
from rm_learning.labeling.detectors.contract import Detector, StepConfidence, as_chance
from rm_learning.labeling.detectors.frames import Frames
from rm_learning.labeling.detectors.functions import Function
from rm_learning.labeling.detectors.values import (
    GOAL_STATUSES,
    Bearing,
    Equality,
    GoalResult,
    Nonzero,
    Threshold,
)
from rm_learning.machine import EMPTY, Guard, Label, as_label
from rm_learning.machine.trace import SURE, Confidences
from rm_learning.machine.trace_files import MAX_PROPOSITIONS


class Propositions:
    """`held` is what holds now, hidden propositions included. `settle` brings it up to date.

    If `history` is kept, it has the times at which each proposition rose and fell, in turn.
    `doubtful` are the pulses since the last `settle` that were too unlikely for the label.
    """

    def __init__(self, file: DetectorFile, frames: Frames, keep_history: bool) -> None:
        self._guards = file.combinations()
        self.detectors = {name: _detector(name, file, frames) for name in file.propositions}
        self.hidden = frozenset(name for name, rule in file.propositions.items() if rule.hidden)
        self.history: dict[str, array[int]] | None = None
        if keep_history:
            self.history = defaultdict(lambda: array('q'))
        self._timed = [
            detector
            for detector in self.detectors.values()
            if detector.rule.debounce or not isinstance(detector.rule.pulse, bool)
        ]
        self._published: set[str] = set()
        self._memories = {name for name, rule in file.propositions.items() if rule.happened}
        self._scores = {name: each.score for name, each in self.detectors.items() if each.score}
        self._listed: set[str] = set()
        self.doubtful: set[str] = set()
        self.clear()

    def clear(self) -> None:
        for detector in self.detectors.values():
            detector.clear()
        self.held = self._named = EMPTY
        self._unknown = {name for name, each in self.detectors.items() if each.holds is None}
        self._true: set[str] = set()
        self._pulses: set[str] = set()
        self._of_last_episode: set[str] = set()
        self.due = NEVER

    @property
    def remembers(self) -> bool:
        """Whether a `happened` holds."""
        return not self._memories.isdisjoint(self._true)

    def take(self, detector: Detector, matches: bool | None, time: int) -> None:
        """Take a verdict that differs from the detector's last."""
        if detector.pulse is True:
            if matches:
                self._pulses.add(detector.name)
            elif matches is None:
                self.doubtful.add(detector.name)
            detector.matches = detector.holds = False
        else:
            detector.update(matches, time)
        self._note(detector)

    def presume_false(self, detector: Detector) -> None:
        detector.holds = False
        self._note(detector)

    def take_names(self, text: str, pulse: bool) -> None:
        """Take a message of the names topic."""
        chances = parse_names(text)
        names = frozenset(name for name, chance in chances.items() if chance > 0.5)
        if len(self._published | chances.keys()) > MAX_PROPOSITIONS:
            raise InputError(f'more than the limit of {MAX_PROPOSITIONS:,} different names')
        self._published |= chances.keys()
        for name, chance in chances.items():
            if 0 < chance < 1 and name not in self._scores:
                self._scores[name] = StepConfidence(pulse)
                self._listed.add(name)
        for name in self._listed.intersection(chances) if pulse else self._listed:
            self._scores[name].note(chances.get(name, 0))
        if pulse:
            self.doubtful.update(name for name, chance in chances.items() if 0 < chance <= 0.5)
            self._pulses |= names
        else:
            self._named = names

    def expire(self, time: int) -> int:
        """End the debounces and timed pulses that are due.

        Returns since when one of them has been true, if it has never been false; else `NEVER`.
        """
        since = NEVER
        for detector in self._timed:
            if detector.due <= time:
                detector.holds, detector.due = detector.matches, NEVER
                self._note(detector)
                if detector.holds and not detector.ever_false:
                    since = time - nanoseconds(detector.rule.debounce)
        return since

    def settle(self, time: int) -> tuple[Label, Label]:
        """Update `held`. Returns what has become true, and those of them that are pulses."""
        self._combine(time)
        before, self.held = self.held, self._named | self._true
        pulses = EMPTY
        if self._pulses:
            instant = self._pulses | self.held
            for name, guard in self._guards.items():
                late = self.detectors[name].rule.debounce or name in self._of_last_episode
                if not late and self.verdict(guard, instant):
                    instant.add(name)
            if news := self._memories & instant - self.held:
                for name in news:
                    self.take(self.detectors[name], True, time)
                self._combine(time)
                instant -= self.held
                self.held = self._named | self._true
            pulses = frozenset(instant - self.held)
            self._pulses.clear()
        if self._timed:
            self.due = min(detector.due for detector in self._timed)
        if self.history is not None:
            self._record([*(before ^ self.held), *pulses, *pulses], time)
        return (self.held - before) | pulses, pulses

    def _combine(self, time: int) -> None:
        for name, guard in self._guards.items():
            detector = self.detectors[name]
            verdict = self.verdict(guard, self._true | self._named)
            if name in self._memories:
                if not verdict:
                    self._of_last_episode.discard(name)
                verdict = bool(detector.matches or (verdict and name not in self._of_last_episode))
            if verdict is not detector.matches:
                self.take(detector, verdict, time)

    def end_episode(self, time: int) -> None:
        """Nothing has happened yet. What merely goes on holding has not happened again."""
        self._of_last_episode = set(self._memories)
        for name in self._memories:
            self.take(self.detectors[name], False, time)

    def close_step(self, label: Label) -> Confidences:
        """The confidences of the step that has this label."""
        chances = ((name, each.close_step(name in label)) for name, each in self._scores.items())
        doubts = {name: p for name, p in chances if 0 < p < 1 and name not in self.hidden}
        return dict(sorted(doubts.items())) or SURE

    def forget(self, time: int) -> None:
        self._record(self.held, time)
        self.clear()

    def verdict(self, guard: Guard, true: set[str] | Label) -> bool | None:
        """Whether `guard` holds. What is unknown is not false, so `!unknown` is unknown too."""
        verdict: bool | None = False
        unknown = self._unknown
        for required, forbidden in guard.terms:
            if forbidden.isdisjoint(true):
                if required <= true and forbidden.isdisjoint(unknown):
                    return True
                if unknown and required - unknown <= true:
                    verdict = None
        return verdict

    def _note(self, detector: Detector) -> None:
        name = detector.name
        (self._true.add if detector.holds else self._true.discard)(name)
        (self._unknown.add if detector.holds is None else self._unknown.discard)(name)

    def _record(self, names: Iterable[str], time: int) -> None:
        if self.history is not None:
            for name in names:
                self.history[name].append(time)


def parse_names(text: str) -> dict[str, float]:
    """Each name with its confidence. They are separated by commas, or else spaces, or are JSON."""
    if not isinstance(text, str):
        raise InputError(f'names come as a std_msgs/String, found {text!r:.40}')
    if not text.lstrip().startswith(('[', '{')):
        names = filter(None, map(str.strip, text.split(',' if ',' in text else None)))
        return dict.fromkeys(as_label(names), 1.0)
    try:
        document = json.loads(text)
        if isinstance(document, list):
            return dict.fromkeys(as_label(document), 1.0)
    except (ValueError, RecursionError) as error:
        wanted = 'a JSON list of names, such as ["a"], or confidences, such as {"a": 0.9}'
        raise InputError(f'{text!r:.60} is not {wanted}') from error
    return {composed(name): as_chance(chance) for name, chance in document.items()}


def _detector(name: str, file: DetectorFile, frames: Frames) -> Detector:
    rule = file.propositions[name]
    if rule.guard is not None:
        return Detector(name, rule)
    if rule.within:
        return Area(name, rule, frames)
    if rule.result or (rule.pulse and rule.field == GOAL_STATUSES and rule.equals is not None):
        return GoalResult(name, rule)
    if rule.equals is not None:
        return Equality(name, rule)
    if rule.above is not None or rule.below is not None:
        return Threshold(name, rule)
    if rule.degrees:
        return Bearing(name, rule)
    if not rule.function:
        return Nonzero(name, rule)
    in_file = rule.function.rpartition(':')[0].endswith('.py')
    try:
        function = import_object(str(file.beside(rule.function)) if in_file else rule.function)
    except InputError as error:
        raise InputError(f'{file.where("propositions", name, "function")}: {error}') from error
    return Function(name, rule, function)
