"""Detectors that are the user's own functions."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import Proposition
from rm_learning.labeling.detectors.contract import Detector, Test
from rm_learning.labeling.fields import as_recorded


class Function(Detector):
    """`function`: the user's own test of the message, or of its field. None or NaN is silence."""

    def __init__(self, name: str, rule: Proposition, function: Callable[[Any], Any]) -> None:
        super().__init__(name, rule)
        self._function = function

    def judge(self, message: Any) -> bool | None:
        answer = self._call(message, scores=False)
        return self.pass_over() if answer is None else bool(answer)

    def _chances(self, judge: Test, message: Any) -> list[Any] | None:
        answer = self._call(message, self.rule.only_scores)
        if answer is None:
            return None
        if self.rule.only_scores:
            return [float(answer)]
        return super()._chances(lambda _: bool(answer), message)

    def _call(self, message: Any, scores: bool) -> float | None:
        value = as_recorded(message)
        if self.rule.field:
            value = self._get(value)
            if type(value) is list:
                value = [item.item() if isinstance(item, np.generic) else item for item in value]
        try:
            answer = self._function(value)
        except Exception as error:
            cause = f'{type(error).__name__}: {error}'
            raise InputError(f'{self.rule.function} raised {cause}') from error
        if answer is None or type(answer) is bool:
            return answer
        if (number := _as_number(answer, scores)) is not None:
            return number if number == number else None
        wanted = 'a number from 0 to 1' if scores else 'True, False or None'
        if inspect.iscoroutine(answer):
            answer.close()
            raise InputError(f'{self.rule.function} is async; it must return {wanted} at once')
        raise InputError(f'{self.rule.function} returned {answer!r:.40}; it must return {wanted}')


def _as_number(answer: Any, scores: bool) -> float | None:
    """None where Python's own truth could mislead, as it does for 'no', [False] or a generator.

    A list of things that were found is true unless it is empty.
    """
    if isinstance(answer, str | bytes):
        return None if answer or scores else 0
    if hasattr(answer, 'shape') and hasattr(answer, 'item'):  # An array or a tensor.
        single = all(size == 1 for size in answer.shape)
        return _as_number(answer.item(), scores) if single else None
    if hasattr(answer, '__float__'):
        return float(answer)
    if scores or not isinstance(answer, Collection):
        return None
    items = answer.values() if isinstance(answer, dict) else answer
    return None if any(isinstance(item, bool | np.bool_) for item in items) else len(answer)
