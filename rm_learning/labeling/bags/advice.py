"""What looks wrong with a proposition, and the change to its entry that would put it right."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rm_learning.errors import suggest
from rm_learning.labeling.detector_file import SECOND
from rm_learning.labeling.detectors.areas import Area
from rm_learning.labeling.detectors.contract import Detector
from rm_learning.labeling.detectors.values import GoalResult, Threshold
from rm_learning.labeling.fields import elements

CHATTER_GAP = SECOND // 2
CHATTER_COUNT = 5


class Symptoms(NamedTuple):
    """A proposition's detector and spells in each bag, and what they saw between them."""

    detectors: Sequence[Detector]
    spells: Sequence[Any]
    low: float
    high: float
    values: Sequence[Any]
    heard: bool


def span_text(low: float, high: float) -> str:
    """Two numbers, with the digits that it takes to choose a third between them."""
    digits = _digits(low, high)
    return f'{low:.{digits}g} to {high:.{digits}g}'


def _digits(low: float, high: float) -> int:
    size = max(abs(low), abs(high), 1e-300)
    needed = math.ceil(math.log10(size / (high - low))) + 3 if 0 < high - low < math.inf else 7
    return min(max(needed, 4, math.ceil(math.log10(size))), 17)


def advice(symptoms: Symptoms) -> Iterator[str]:
    detectors = symptoms.detectors
    rule, pulse = detectors[0].rule, any(detector.pulse for detector in detectors)
    if doubts := [detector.doubt() for detector in detectors if detector.doubt()]:
        yield doubts[0]
    elif (rule.field or '').startswith('status_list[') and not isinstance(
        detectors[0], GoalResult
    ):
        yield 'results are repeated; in place of field and equals, write `result: succeeded`'
    elif not any(map(len, symptoms.spells)):
        yield f'never true{_scale(symptoms) or _why_never(symptoms)}'
    elif not (pulse or rule.happened or any(detector.ever_false for detector in detectors)):
        yield f'always true once heard{_scale(symptoms) or _why_always(symptoms)}'
    elif scale := _scale(symptoms):
        yield scale.removeprefix('; ')
    elif not pulse:
        yield from _chatter(symptoms)


def _scale(symptoms: Symptoms) -> str:
    rule, high = symptoms.detectors[0].rule, symptoms.high
    limits = {
        key: value for key in ('above', 'below') if (value := getattr(rule, key)) is not None
    }
    if rule.field != 'percentage' or not limits or not high > 0:
        return ''
    if (max(limits.values()) > 1) == (high > 1):
        return ''
    factor, top = (100, 100) if high > 1 else (0.01, 1)
    cure = ', '.join(f'{value * factor:g} for `{key}`' for key, value in limits.items())
    return f'; values reach {high:.4g}, so the scale is 0 to {top}: write {cure}'


def _why_never(symptoms: Symptoms) -> str:
    detector = symptoms.detectors[0]
    rule = detector.rule
    if rule.guard is None and not symptoms.heard:
        return f'; no bag has a message on {rule.topic or "the topic of transforms"}'
    if rule.debounce and any(each.ever_matched for each in symptoms.detectors):
        return f'; it never lasts {rule.debounce:g} s, so shorten or remove `debounce`'
    if isinstance(detector, Area) and symptoms.low <= symptoms.high:
        miss = symptoms.low - (detector.region.radius or 0)
        miss = round(miss, 2 if miss < 10 else 0)
        return f'; it stays about {miss:g} m outside, so move or widen the region'
    wanted = elements(rule.equals)[0]
    if isinstance(wanted, str) and symptoms.values:
        return f'; {suggest(wanted, map(str, symptoms.values))}'
    return _better_threshold(symptoms)


def _why_always(symptoms: Symptoms) -> str:
    detector = symptoms.detectors[0]
    if isinstance(detector, Area):
        return '; it never leaves the region, so make that smaller'
    if detector.rule.guard is not None:
        return ''
    cure = 'add `pulse: true`' if not detector.rule.debounce else 'use `pulse: true`, not debounce'
    return _better_threshold(symptoms) or f'; if each message is an event, {cure}'


def _better_threshold(symptoms: Symptoms) -> str:
    low, high, detector = symptoms.low, symptoms.high, symptoms.detectors[0]
    if not (isinstance(detector, Threshold) and low <= high):
        return ''
    if low == high:
        return f'; the value is always {low:g}, so check the field'
    key = 'above' if detector.rule.below is None else 'below'
    middle = f'{(low + high) / 2:.{_digits(low, high)}g}'
    alone = ' alone' * (detector.rule.above is not None and key == 'below')
    return f'; choose a threshold within the range seen, such as `{key}: {middle}`{alone}'


def _chatter(symptoms: Symptoms) -> Iterator[str]:
    """A debounce bridges gaps, but also swallows a burst whose spells are all as short."""
    gaps = [each[1:, 0] - each[:-1, 1] for each in symptoms.spells]
    quick = np.concatenate([each[each < CHATTER_GAP] for each in gaps])
    if len(quick) < CHATTER_COUNT or 4 * len(quick) < sum(map(len, symptoms.spells)):
        return
    rule = symptoms.detectors[0].rule
    seconds = math.ceil((quick.max() / SECOND + rule.debounce) * 125 + 1) / 100
    longest = [
        np.maximum.reduceat(np.diff(spells)[:, 0], np.flatnonzero([True, *(each >= CHATTER_GAP)]))
        for spells, each in zip(symptoms.spells, gaps, strict=True)
        if len(spells)
    ]
    lasting = np.concatenate(longest).min() > seconds * SECOND
    cure = (
        f'debounce: {seconds:g}'
        if lasting or rule.guard or rule.debounce
        else f'pulse: {2 * seconds:g}'
    )
    count = f'{len(quick):,} times it came back within {CHATTER_GAP / SECOND} s'
    yield f'chatters: {count}; add `{cure}`'
