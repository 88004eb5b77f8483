"""What all detectors share: truth over time, messages that say nothing, and confidence."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rm_learning.errors import InputError, suggest
from rm_learning.labeling.detector_file import NEVER, Proposition, nanoseconds
from rm_learning.labeling.fields import (
    FieldPath,
    describe_fields,
    elements,
    field_names,
    type_name,
)
from rm_learning.labeling.navigation import has_fix, is_gps

Test = Callable[[Any], bool | None]


class StepConfidence:
    """A proposition's confidences during a step. Above one half, it is in the label."""

    def __init__(self, pulse: bool) -> None:
        self._pulse = pulse
        self._latest = self._peak = 0.0
        self._passed = 1.0

    def note(self, chance: float) -> None:
        self._latest, self._peak = chance, max(self._peak, chance)
        if chance > 0.5:
            self._passed = chance

    def close_step(self, in_label: bool) -> float:
        """The step's confidence. Where a debounce overrules the scores, it is 0 or 1."""
        peak, self._peak = self._peak, 0 if self._pulse else self._latest
        if in_label:
            return peak if peak > 0.5 else self._passed
        chance = peak if self._pulse else self._latest
        return chance if chance <= 0.5 else 0


def as_chance(value: Any) -> float:
    """A confidence, with a float32's noise rounded off."""
    if not isinstance(value, int | float) or not -1e-6 < value < 1 + 1e-6:
        raise InputError(f'a confidence is a number from 0 to 1, found {value!r:.40}')
    return abs(round(float(value), 6))


class Detector:
    """A proposition's truth over time. `holds` is None while it is unknown.

    `matches` is the verdict on the latest message; `holds` follows it when the clock reaches
    `due`. `low`, `high` and `values` are what has been seen, for the preview, and `passed_over`
    counts the messages that said nothing.
    """

    def __init__(self, name: str, rule: Proposition) -> None:
        self.name = name
        self.rule = rule
        self.path = FieldPath(rule.field or 'data')
        self.pulse = rule.pulse
        self.low, self.high = math.inf, -math.inf
        self.values: dict[Any, None] = {}
        self.ever_false = self.ever_matched = False
        self.passed_over = 0
        self._indexed: dict[str, None] = {}
        self.score = StepConfidence(bool(rule.pulse)) if rule.confidence else None
        self._scores = (
            FieldPath(rule.confidence) if isinstance(rule.confidence, str) else self.path
        )
        self._get = self.path.get
        self._debounce = nanoseconds(rule.debounce)
        self.clear()

    def clear(self) -> None:
        self.matches: bool | None = False if self.pulse else None
        self.holds = self.matches
        self.due = NEVER

    def test(self, message: Any) -> bool | None:
        """The verdict after this message. The first one decides how to test them all."""
        return self._prepare(message)(message)

    def judge(self, message: Any) -> bool | None:
        """Whether the proposition holds by this message alone."""
        raise NotImplementedError

    def passes(self, element: Any) -> bool:
        """Whether one element of an array passes the test."""
        return bool(element and element == element)

    def pass_over(self) -> bool | None:
        """The verdict on a message that says nothing."""
        self.passed_over += 1
        return self.matches

    def doubt(self) -> str:
        """Why this detector probably does not mean what its author meant, with the cure."""
        if len(self._indexed) > 1:
            names = list(self._indexed)
            return (
                f'{self.path.text} is now {names[0]} and now {names[1]}; '
                'choose one by name, as in '
                f"`field: '{self.path.text.partition('[')[0]}[name={names[1]}]'`"
            )
        if self.passed_over and self.matches is None:
            if self.path.chosen and not self.path.names:
                return f'in every message, the array of {self.path.text} is empty'
            if self.path.chosen and self.path.chosen[-1] not in self.path.names:
                name = self.path.chosen[-1]
                return f'no message has {name!r}; {suggest(name, self.path.names)}'
            cause = 'had no fix, or no reading'
            if self.rule.function:
                cause = 'made its function return None or NaN'
            return f'it is unknown: all {self.passed_over:,} messages {cause}'
        return ''

    def _judge_for(self, message: Any) -> Test:
        return self.judge

    def _prepare(self, message: Any) -> Test:
        rule, judge = self.rule, self._judge_for(message)
        test = (lambda each: self._weigh(judge, each)) if self.score else judge
        if self.path.may_be_absent:
            test = self._only_if(lambda each: not _is_absent(self._get(each)), test)
        elif is_gps(message) and (
            rule.within or not (rule.field or 'status').startswith('status')
        ):
            test = self._only_if(has_fix, test)
        if (index := re.fullmatch(r'\w+\[(\d+)\]', self.path.text)) and hasattr(message, 'name'):
            test = self._only_if(partial(self._note_name, int(index[1])), test)
        self.test = test  # type: ignore[method-assign]
        return test

    def _note_name(self, index: int, message: Any) -> bool:
        if isinstance(message.name, list) and len(self._indexed) < 2:
            self._indexed.update(dict.fromkeys(message.name[index : index + 1]))
        return True

    def _only_if(self, speaks: Callable[[Any], bool], test: Test) -> Test:
        return lambda message: test(message) if speaks(message) else self.pass_over()

    def _chances(self, judge: Test, message: Any) -> list[Any] | None:
        """The scores of what passes the test; None if the message says nothing."""
        rule = self.rule
        try:
            scores = elements(self._scores.get(message))
        except AttributeError as error:
            raise InputError(self._scores.explain(message)) from error
        if not scores and self._scores.may_be_absent:
            return None
        if rule.only_scores:
            return scores
        if len(scores) > 1 and '[' in self.path.text and not (rule.function or rule.within):
            judge(message)  # It notes what it sees, and what does not fit.
            values = elements(self._get(message))
            if len(values) != len(scores):
                raise InputError(f'{len(values)} values of {rule.field} have {len(scores)} scores')
            return [s for value, s in zip(values, scores, strict=True) if self.passes(value)]
        return scores if judge(message) else []

    def _weigh(self, judge: Test, message: Any) -> bool | None:
        """None is an instant's pulse that is too doubtful to be in the label."""
        assert self.score
        scores = self._chances(judge, message)
        numbers = [as_chance(score) for score in scores or () if score == score]
        if scores is None or (scores and not numbers):
            return self.pass_over()
        self.score.note(chance := max(numbers, default=0.0))
        if self.rule.only_scores:
            self._see(chance)
        return None if self.pulse is True and 0 < chance <= 0.5 else chance > 0.5

    def update(self, matches: bool | None, time: int) -> None:
        """Take a verdict that differs from `matches`, unless it is an instant's pulse."""
        if self.pulse:
            self.holds, self.due = True, time + nanoseconds(self.pulse)
            return
        self.ever_false |= matches is False
        self.ever_matched |= matches is True
        self.matches, self.due = matches, NEVER
        if self._debounce and bool(matches) != bool(self.holds):
            self.due = time + self._debounce
        else:
            self.holds = matches

    def _see(self, value: float) -> None:
        if math.isfinite(value):
            self.low, self.high = min(self.low, value), max(self.high, value)

    def _misfit(self, value: Any, wanted: str, message: Any) -> InputError:
        found = type_name(value) if field_names(value) else f'{value!r:.40}'
        return InputError(f'{self.path.text} is {found}; {wanted} ({describe_fields(message)})')


def _is_absent(value: Any) -> bool:
    """Drivers send NaN for a joint or a heading that they cannot measure."""
    values = value if isinstance(value, list) else [value]
    return all(isinstance(item, float | np.floating) and math.isnan(item) for item in values)
