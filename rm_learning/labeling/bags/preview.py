"""What the detectors made of some bags, for a person to check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rm_learning.labeling.bags.advice import Symptoms, advice, span_text
from rm_learning.labeling.detectors.areas import Area
from rm_learning.labeling.labeler import Labeler
from rm_learning.machine.guard import quote


@dataclass
class Preview:
    """A labeler that has been through a bag, with the times of what else happened.

    `arrivals` are when rewards came on their topic, and `rewards` where they were put.
    """

    name: str
    labeler: Labeler
    start: int = 0
    end: int = 0
    rewards: list[tuple[int, float]] = field(default_factory=list)
    endings: list[int] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)
    verdicts: list[tuple[int, bool]] = field(default_factory=list)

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
        seen = span_text(low, high)
        if isinstance(area := detectors[0], Area):
            region, digits = area.region, max(1, math.ceil(-math.log10(area.precision)))
            shape = 'center' if region.center else 'box' if region.box else 'polygon'
            seen = f'about {low:.{digits}f} to {high:.{digits}f} m from the {shape}'
            frame = next(
                filter(None, (d.locator.frame for d in detectors if isinstance(d, Area))), ''
            )
            seen += f', in frame {frame}' * bool(frame)
    sources = [source for preview in previews for source in preview.labeler.sources.values()]
    heard = any(each.heard for each in sources if any(d.name == name for d in each.detectors))
    symptoms = Symptoms(detectors, spells, low, high, values, heard)
    return Sightings(
        name,
        sum(map(len, spells)),
        min(1.0, max(0.0, held / (duration or 1))),
        low if numeric else None,
        high if numeric else None,
        values,
        seen,
        list(advice(symptoms)) if detectors else [],
    )


def format_summaries(summaries: Sequence[Sightings]) -> str:
    rows = [('proposition', 'fired', 'true', 'seen')]
    rows += [(quote(s.name), f'{s.fired:,}', f'{s.share:.0%}', s.seen) for s in summaries]
    hints = [f'{quote(summary.name)}: {hint}' for summary in summaries for hint in summary.hints]
    return '\n'.join([*aligned(rows), *[''] * bool(hints), *hints])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ['  '.join(map(str.ljust, row, widths)).rstrip() for row in rows]
