"""What the detectors made of some bags, and what a bag holds, for a person to check."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from rm_learning.labeling.bags.reading import Bag
from rm_learning.labeling.detector_file import SECOND
from rm_learning.labeling.detectors.areas import Area
from rm_learning.labeling.detectors.values import Detector
from rm_learning.labeling.fields import leaf_paths
from rm_learning.labeling.labeler import Labeler
from rm_learning.machine.guard import quote

CHATTER_GAP = SECOND // 2
CHATTER_COUNT = 5
SAMPLED_MESSAGES = 50


@dataclass
class Preview:
    """A labeler that has been through a bag, with the times of its rewards and episode ends."""

    name: str
    labeler: Labeler
    start: int = 0
    end: int = 0
    rewards: list[tuple[int, float]] = field(default_factory=list)
    endings: list[int] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The file's propositions, then those that came by name."""
        propositions = self.labeler.propositions
        return list(dict.fromkeys([*propositions.detectors, *sorted(propositions.history or ())]))

    def spells(self, name: str) -> Any:
        """An array with a row for each time that `name` held: when it rose and when it fell."""
        times = np.array((self.labeler.propositions.history or {}).get(name, ()), np.int64)
        return np.append(times, [self.end] * (len(times) % 2)).astype(np.int64).reshape(-1, 2)


@dataclass
class Sightings:
    """One proposition over all bags. `share` is of the time; `low` to `high` is the range seen."""

    name: str
    fired: int
    share: float
    low: float | None
    high: float | None
    values: list[Any]
    seen: str
    hints: list[str]


def summarize(previews: Sequence[Preview]) -> list[Sightings]:
    names = dict.fromkeys(name for preview in previews for name in preview.names)
    return [_summary(name, previews) for name in names]


def _summary(name: str, previews: Sequence[Preview]) -> Sightings:
    found = [preview.labeler.propositions.detectors.get(name) for preview in previews]
    detectors = [detector for detector in found if detector]
    spells = [preview.spells(name) for preview in previews]
    held = sum(int((each[:, 1] - each[:, 0]).sum()) for each in spells)
    duration = sum(abs(preview.end - preview.start) for preview in previews)
    low = min((detector.low for detector in detectors), default=math.inf)
    high = max((detector.high for detector in detectors), default=-math.inf)
    values = list(dict.fromkeys(value for detector in detectors for value in detector.values))
    values = [value for value in values if value == value]
    seen = ', '.join(f'{value!r:.24}' for value in values[:6]) + ', ...' * (len(values) > 6)
    if numeric := low <= high:
        seen = f'{low:.4g} to {high:.4g}'
        if isinstance(area := detectors[0], Area):
            shape = 'center' if area.center else 'polygon'
            seen = f'about {low:.1f} to {high:.1f} from the {shape}'
            seen += f', in frame {area.locator.frame}' * bool(area.locator.frame)
    return Sightings(
        name,
        sum(map(len, spells)),
        min(1.0, max(0.0, held / (duration or 1))),
        low if numeric else None,
        high if numeric else None,
        values,
        seen,
        list(_hints(detectors, spells, high)) if detectors else [],
    )


def _hints(detectors: Sequence[Detector], spells: Sequence[Any], high: float) -> Iterator[str]:
    rule, pulse = detectors[0].rule, any(detector.pulse for detector in detectors)
    fired = sum(map(len, spells))
    limits = [limit for limit in (rule.above, rule.below) if limit is not None]
    if not fired:
        yield 'never true'
    elif not pulse and not any(detector.ever_false for detector in detectors):
        yield 'always true once heard; if each message is an event, add `pulse: true`'
    if rule.field == 'percentage' and limits and max(limits) <= 1 < high:
        yield f'values reach {high:.4g}, so the scale is 0 to 100: write {max(limits) * 100:g}'
    gaps = np.concatenate([each[1:, 0] - each[:-1, 1] for each in spells])
    quick = int((gaps < CHATTER_GAP).sum())
    if quick >= CHATTER_COUNT and 4 * quick >= fired and not pulse:
        cure = '`hysteresis` or `debounce`' if limits or rule.within else '`debounce`'
        yield f'chatters: {quick:,} times it came back within {CHATTER_GAP / SECOND} s; add {cure}'


def format_summaries(summaries: Sequence[Sightings]) -> str:
    rows = [('proposition', 'fired', 'true', 'seen')]
    rows += [(quote(s.name), f'{s.fired:,}', f'{s.share:.0%}', s.seen) for s in summaries]
    hints = [f'{quote(summary.name)}: {hint}' for summary in summaries for hint in summary.hints]
    return '\n'.join([*_aligned(rows), *[''] * bool(hints), *hints])


def list_topics(bag: Bag) -> list[dict[str, Any]]:
    """Each topic of a bag, with its type, its number of messages and its field paths."""
    fields: dict[str, list[str]] = {}
    for part in bag.parts():
        for topic in part.channels:
            if topic not in fields and part.counts[topic]:
                with closing(part.sample(topic)) as messages:
                    fields[topic] = _paths(islice(messages, SAMPLED_MESSAGES))
    return [
        {
            'topic': topic,
            'type': channel.kind,
            'messages': bag.counts[topic],
            'fields': fields.get(topic, []),
        }
        for topic, channel in sorted(bag.channels.items())
    ]


def _paths(messages: Iterable[Any]) -> list[str]:
    """The paths in the first message that has no empty array to hide some, or the most found."""
    best: list[str] = []
    for message in messages:
        paths = list(leaf_paths(message))
        best = max(best, paths, key=lambda each: (len(each), len(''.join(each))))
        if not any(path.endswith('[]') for path in paths):
            break
    return best


def format_topics(name: str, topics: Sequence[dict[str, Any]]) -> str:
    rows = [(each['topic'], each['type'], f'{each["messages"]:,} messages') for each in topics]
    lines = [f'{name}: {sum(each["messages"] for each in topics):,} messages']
    for line, topic in zip(_aligned(rows), topics, strict=True):
        fields = textwrap.wrap(', '.join(topic['fields']), 92)
        lines += [f'  {line}', *(f'      {each}' for each in fields)]
    return '\n'.join(lines)


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ['  '.join(map(str.ljust, row, widths)).rstrip() for row in rows]
