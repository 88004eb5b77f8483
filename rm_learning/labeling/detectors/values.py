"""Detectors: each tests the messages of one topic for one proposition."""

import math
import unicodedata
from array import array
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_learning.labeling.detector_file import NEVER, Proposition, nanoseconds
from rm_learning.labeling.detectors.scans import FLOAT32, least_range, sector
from rm_learning.labeling.fields import (
    FieldPath,
    describe_fields,
    elements,
    field_names,
    type_name,
)

MAX_VALUES_KEPT = 12
LONG_ARRAY = 32


class Detector:
    """A proposition's truth over time. `holds` is None while it is unknown.

    `matches` is the verdict on the latest message; `holds` follows it when the clock reaches
    `due`. `low`, `high` and `values` are what has been seen, for the preview.
    """

    def __init__(self, name: str, rule: Proposition) -> None:
        self.name = name
        self.rule = rule
        self.path = FieldPath(rule.field or 'data')
        self.pulse = rule.pulse
        self.low, self.high = math.inf, -math.inf
        self.values: dict[Any, None] = {}
        self.ever_false = False
        self._get = self.path.get
        self._debounce = nanoseconds(rule.debounce)
        self.clear()

    def clear(self) -> None:
        self.matches: bool | None = False if self.pulse else None
        self.holds = self.matches
        self.due = NEVER

    def test(self, message: Any) -> bool | None:
        """Whether the proposition holds by this message alone."""
        raise NotImplementedError

    def update(self, matches: bool | None, time: int) -> None:
        """Take a verdict that differs from `matches`, unless it is an instant's pulse."""
        if self.pulse:
            self.holds, self.due = True, time + nanoseconds(self.pulse)
            return
        self.ever_false |= matches is False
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


class Flag(Detector):
    """No test: a true or non-zero value. An Empty message, or any pulse with no data, is true."""

    def test(self, message: Any) -> bool:
        try:
            value = self._get(message)
        except AttributeError:
            if self.rule.field or not (self.pulse or type_name(message).endswith('/Empty')):
                raise
            self.pulse = self.pulse or True
            return True
        if value is True or value is False:
            return value
        if isinstance(value, np.ndarray | array):
            return bool((np.abs(value, dtype=float) > 0).any())
        values = elements(value)
        if any(isinstance(item, str) for item in values) and not self.pulse:
            raise self._misfit(value, 'add `equals`', message)
        if field_names(value):
            raise self._misfit(value, 'name one of its fields, or add `within`', message)
        return any(item and item == item for item in values)


class Equality(Detector):
    """`equals`: the value, or any element, is one of the choices. 3, 3.0 and '3' are the same."""

    def __init__(self, name: str, rule: Proposition) -> None:
        super().__init__(name, rule)
        self._choices: set[Any] = set()
        for choice in elements(rule.equals):
            text = str(choice)  # With both spellings of an accent, no message needs converting.
            self._choices |= {choice, text, composed(text), unicodedata.normalize('NFD', text)}
            if isinstance(choice, bool):
                self._choices.add(str(choice).lower())
            with suppress(ValueError, OverflowError), np.errstate(over='ignore'):
                number = float(choice)
                if not number.is_integer():
                    self._choices |= {number, float(np.float32(number))}
                elif isinstance(choice, str | float):
                    self._choices |= {int(number), str(int(number))}

    def test(self, message: Any) -> bool:
        value = self._get(message)
        if (type(value) is str or type(value) is int) and (
            value in self.values or len(self.values) >= MAX_VALUES_KEPT
        ):
            return value in self._choices
        if isinstance(value, np.ndarray | array) and len(value) > LONG_ARRAY:
            value = np.asarray(value)
            self._see(float(np.fmin.reduce(value)))
            self._see(float(np.fmax.reduce(value)))
            return any((value == x).any() for x in self._choices if not isinstance(x, str))
        matches = False
        for item in elements(value):
            if not isinstance(item, str | int | float):
                raise self._misfit(item, 'name one of its fields', message)
            matches |= item in self._choices
            if len(self.values) < MAX_VALUES_KEPT:
                self.values[item] = None
        return matches


class Threshold(Detector):
    """`above` and `below`: the value, or any valid element, lies between them."""

    def __init__(self, name: str, rule: Proposition) -> None:
        super().__init__(name, rule)
        above = -math.inf if rule.above is None else rule.above
        below = math.inf if rule.below is None else rule.below
        self._below_only = rule.above is None
        self._entry = above, below
        self._exit = above - rule.hysteresis, below + rule.hysteresis

    def test(self, message: Any) -> bool:
        """Choose, by the first message, how to test them all."""
        kind = type_name(message).rpartition('/')[2]
        test: Callable[[Any], bool] = self._test_number
        if hasattr(message, 'angle_min') and self.rule.field in (None, 'ranges', 'ranges[]'):
            test = self._test_scan
        elif self.rule.degrees:
            raise InputError(f'degrees needs the ranges of a LaserScan, found a {kind}')
        elif kind == 'Range' and self.rule.field in (None, 'range'):
            test = self._test_range
        self.test = test  # type: ignore[method-assign, assignment]
        if kind == 'BatteryState' and elements(self._get(message)) == [0]:
            self._see(0)  # Drivers publish once before their first reading.
            return False
        return test(message)

    def _test_number(self, message: Any) -> bool:
        value = self._get(message)
        if type(value) is float or type(value) is int:
            return self._between(value)
        try:
            if isinstance(value, np.ndarray | array):
                return self._any_between(np.asarray(value))
            return self._any_between(np.asarray(elements(value), float))
        except (TypeError, ValueError):
            raise self._misfit(value, 'above and below need numbers', message) from None

    def _between(self, value: float) -> bool:
        if not self.low <= value <= self.high:
            self._see(value)
            if math.isinf(value):
                return (self.rule.below if value > 0 else self.rule.above) is None
        above, below = self._exit if self.matches else self._entry
        return above < value < below

    def _any_between(self, values: Any) -> bool:
        if not len(values):
            return False
        if self._below_only:
            return self._between(float(np.fmin.reduce(values)))
        if self.rule.below is None:
            return self._between(float(np.fmax.reduce(values)))
        self._see(float(np.fmin.reduce(values)))
        self._see(float(np.fmax.reduce(values)))
        above, below = self._exit if self.matches else self._entry
        return bool(((above < values) & (values < below)).any())

    def _test_range(self, message: Any) -> bool:
        value = message.range
        valid = math.isinf(value) or message.min_range <= value <= message.max_range
        return valid and self._between(value)

    def _test_scan(self, scan: Any) -> bool:
        """REP 117: -inf is too close, +inf is no return, and the rest out of range is void."""
        ranges = np.asarray(scan.ranges, FLOAT32)
        if degrees := self.rule.degrees:
            ranges = ranges[sector(degrees, scan.angle_min, scan.angle_increment, len(ranges))]
        nearest, farthest = scan.range_min or 1e-9, scan.range_max or math.inf
        if self._below_only and len(ranges) and (least := least_range(ranges, nearest)) >= nearest:
            return least <= farthest and self._between(least)
        valid = ((ranges >= nearest) & (ranges <= farthest)) | np.isinf(ranges)
        return self._any_between(ranges[valid])


class Function(Detector):
    """`function`: the user's own test of the message, or of its field."""

    def __init__(self, name: str, rule: Proposition, function: Callable[[Any], Any]) -> None:
        super().__init__(name, rule)
        self._function = function

    def test(self, message: Any) -> bool:
        value = self._get(message) if self.rule.field else message
        try:
            return bool(self._function(value))
        except Exception as error:
            cause = f'{type(error).__name__}: {error}'
            raise InputError(f'{self.rule.function} raised {cause}') from error
