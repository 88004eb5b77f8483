"""Detectors: each tests the messages of one topic for one proposition."""

import math
import unicodedata
from array import array
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_learning.labeling.detector_file import Proposition
from rm_learning.labeling.detectors.contract import Detector, Test
from rm_learning.labeling.detectors.scans import FLOAT32, least_range, sector
from rm_learning.labeling.fields import (
    elements,
    field_names,
    type_name,
)

MAX_VALUES_KEPT = 12
LONG_ARRAY = 32
MAX_GOALS_KEPT = 10_000
GOAL_STATUSES = 'status_list[].status'
GOAL_RESULTS = {'succeeded': 4, 'canceled': 5, 'aborted': 6}

_RANGES = None, 'ranges', 'ranges[]'
_ROS1_RESULTS = {2: 5, 3: 4, 4: 6, 5: 6, 8: 5}  # actionlib's codes, as those of ROS 2


class Nonzero(Detector):
    """No test: a true or non-zero value. An Empty message, or any pulse with no data, is true."""

    def judge(self, message: Any) -> bool:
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

    def judge(self, message: Any) -> bool:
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

    def passes(self, element: Any) -> bool:
        return element in self._choices


class GoalResult(Equality):
    """`result`: a goal of a ROS action has just ended so.

    A server repeats each result for minutes, and its first message is of the past.
    """

    def __init__(self, name: str, rule: Proposition) -> None:
        codes = [GOAL_RESULTS[result] for result in rule.result] or rule.equals
        super().__init__(name, rule.model_copy(update={'equals': codes, 'field': GOAL_STATUSES}))
        self._get = self._news

    def clear(self) -> None:
        super().clear()
        self._known: dict[Any, int] | None = None

    def _news(self, message: Any) -> list[int]:
        if not hasattr(message, 'status_list'):
            raise InputError(
                f'result needs a topic such as /NAME/_action/status, not a {type_name(message)}'
            )
        first, known = self._known is None, self._known or {}
        news = []
        for goal in message.status_list:
            ros2 = hasattr(goal, 'goal_info')
            key = bytes(goal.goal_info.goal_id.uuid) if ros2 else goal.goal_id.id
            status = (
                goal.status if ros2 or not self.rule.result else _ROS1_RESULTS.get(goal.status, 0)
            )
            if known.pop(key, None) != status and not (
                first and status >= min(GOAL_RESULTS.values())
            ):
                news.append(status)
            known[key] = status
        for key in list(islice(known, max(0, len(known) - MAX_GOALS_KEPT))):
            del known[key]
        self._known = known
        return news


class Bearing(Detector):
    """`degrees` of a heading: it lies anticlockwise from the first angle to the second."""

    def judge(self, message: Any) -> bool:
        return True in [self.passes(angle) for angle in elements(self._get(message))]

    def passes(self, element: Any) -> bool:
        assert self.rule.degrees
        self._see(element)
        (start, stop), margin = self.rule.degrees, self.rule.hysteresis if self.matches else 0
        width = stop - start if stop >= start else (stop - start) % 360
        return bool((element - start + margin) % 360 <= width + 2 * margin)


class Threshold(Detector):
    """`above` and `below`: the value, or any valid element, lies between them."""

    def __init__(self, name: str, rule: Proposition) -> None:
        super().__init__(name, rule)
        above = -math.inf if rule.above is None else rule.above
        below = math.inf if rule.below is None else rule.below
        self._below_only = rule.above is None
        self._entry = above, below
        self._exit = above - rule.hysteresis, below + rule.hysteresis

    def test(self, message: Any) -> bool | None:
        test = self._prepare(message)
        if type_name(message).endswith('/BatteryState') and elements(self._get(message)) == [0]:
            self._see(0)  # Drivers publish once before their first reading.
            return False
        return test(message)

    @property
    def seeks_near(self) -> bool:
        """Whether, on a laser scan, it would look only for the least range."""
        plain = not (self.pulse or self.score)
        return plain and self._below_only and self.rule.field in _RANGES

    def calm_range(self) -> tuple[float, float]:
        """The values between which a `below` has nothing new to say or to see."""
        if self.matches is None:
            return 0, 0
        if self.matches:
            return self.low, min(self.high, self._exit[1])
        return max(self.low, self._entry[1]), self.high

    def passes(self, element: Any) -> bool:
        return self._between(float(element))

    def _judge_for(self, message: Any) -> Test:
        kind = type_name(message).rpartition('/')[2]
        if hasattr(message, 'angle_min') and self.rule.field in _RANGES:
            return self._test_scan
        if self.rule.degrees:
            raise InputError(f'degrees needs the ranges of a LaserScan, found a {kind}')
        is_range = kind == 'Range' and self.rule.field in (None, 'range')
        return self._test_range if is_range else self._test_number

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
