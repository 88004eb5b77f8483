"""Tell from their times, metadata, contents and names which files are parts of one recording."""

import re
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from rm_learning.errors import InputError
from rm_learning.labeling.bags.file_names import (
    is_stamped,
    numbered,
    skipped_between,
    trial_of,
    with_gaps,
    wording,
)
from rm_learning.labeling.bags.spans import Span, spans_of

MAX_OVERLAP = MAX_HANDOVER = 10**9
"""A recorder changes files within a second, and mostly within `HANDOVER`."""

HANDOVER = MAX_HANDOVER // 5

PAUSES, LONG_PAUSES = 2, 10
"""A usual silence between parts, and the longest, in mean gaps between their messages."""

LooseFiles = Literal['parts', 'trials'] | None
"""What the user says that files with no metadata are."""

_FIRST_PART = re.compile(r'^0_|_0\.')
_ROUGHLY = 1.25


class UnclearPartsError(InputError):
    """Nothing shows whether two files are one recording or two."""

    def __init__(self, earlier: Span, later: Span) -> None:
        super().__init__(
            f'{later.file.name} begins {(later.start - earlier.end) / 1e9:.2g} s after '
            f'{earlier.file.name} ends, and neither metadata nor an unbroken stream shows whether '
            'they are one recording; say `loose_files: parts` or `loose_files: trials` in the '
            'detector file, or give each trial a folder of its own'
        )


def joined(files: list[Path], folder_name: str, told: LooseFiles) -> list[list[Path]]:
    """`files` as recordings, each with its parts in order of time, and with any that it lacks.

    A part goes on where another stops. Files that share a stretch of time are separate trials,
    and then a name must also say that two belong together.
    """
    if len(files) < 2:
        return [files] * len(files)
    spans = spans_of(files)
    groups = [spans]
    if _overlap(spans):
        groups = [list(group) for _, group in groupby(sorted(spans, key=_series), _series)]
    chains = (_chains(group, folder_name, told) for group in groups if not _overlap(group))
    recordings = [parts for each in chains for parts in each]
    used = {file for parts in recordings for file in parts}
    recordings += [[file] for file in files if file not in used]
    order = {file: index for index, file in enumerate(files)}
    return sorted(recordings, key=lambda parts: order[parts[0]])


def in_order(files: list[Path]) -> list[Path]:
    """The parts of one recording by time. Those that hold nothing readable come last."""
    timed = [span.file for span in spans_of(files)]
    return timed + [file for file in files if file not in timed]


def _series(span: Span) -> str:
    return numbered(span.file)[0]


def _overlap(spans: list[Span]) -> bool:
    return any(
        later.end <= earlier.end
        or earlier.end - later.start > min(MAX_OVERLAP, (earlier.end - earlier.start) // 10)
        for earlier, later in pairwise(spans)
    )


def _chains(spans: list[Span], folder_name: str, told: LooseFiles) -> list[list[Path]]:
    """A gap in the numbers is a lost part only in a series that is known to be split."""
    begun = {_series(span) for span in spans if numbered(span.file)[1] == 0}
    seams, heard = [], dict[str, int]()
    for earlier, later in pairwise(spans):
        heard = heard | {t: first for t, first in earlier.first.items() if t in earlier.latched}
        series, skipped = _series(later), skipped_between(earlier.file, later.file)
        own = skipped >= 0 and (series == folder_name or is_stamped(later.file))
        seams.append(_Seam(earlier, later, skipped, own, skipped >= 0 and series in begun, heard))
    split = {_series(seam.later) for seam in seams if not seam.skipped and seam.follows(told)}
    longest = max((span.end - span.start + span.spacing for span in spans), default=0)
    chains = [[span.file] for span in spans[:1]]
    for seam in seams:
        known = _series(seam.later) in split or (seam.own and not seam.trials)
        follows = seam.follows(told, lost=max(seam.skipped, 0) * longest * known)
        if follows is None:
            raise UnclearPartsError(seam.earlier, seam.later)
        if not follows:
            chains.append([])
        chains[-1].append(seam.later.file)
    return [with_gaps(chain) for chain in chains]


class _Seam(NamedTuple):
    """Where one file ends and the next in time begins.

    Attributes:
        skipped: How many numbers lie between them; negative if they are of no series.
        own: Whether they are named as only a recorder names parts: by their folder, or the time.
        from_zero: Whether their series has a number 0, as parts have.
        heard: A hash of each latched topic's first message, from the files before.
    """

    earlier: Span
    later: Span
    skipped: int
    own: bool
    from_zero: bool
    heard: dict[str, int]

    @property
    def trials(self) -> bool:
        return trial_of(self.earlier.file) != trial_of(self.later.file)

    def follows(self, told: LooseFiles, lost: float = 0) -> bool | None:
        """Whether the later goes on from the earlier, or None if it could be either.

        Parts that lasted `lost` may be missing between them.
        """
        earlier, later = self.earlier, self.later
        if earlier.listed and later.listed[-2:-1] == earlier.listed[-1:]:
            return True
        if _FIRST_PART.search(later.name):
            return False
        if told:
            return told == 'parts'
        strangers = earlier.topics.isdisjoint(later.topics) and not self.own
        if strangers or (self.trials and not self.from_zero):
            return False
        pause = later.start - earlier.end - 1.5 * lost
        if pause > self._longest_pause:
            return False
        if lost or self._is_unbroken(pause):
            return True
        if self.heard.keys() & later.latched - later.first.keys():
            return True  # A new recorder would have been sent that message again.
        if self._beat and self.heard.items() & later.first.items():
            return False
        return self._by_names(pause)

    @property
    def _beat(self) -> int:
        beats = self.earlier.beat, self.later.beat
        return max(beats) if all(beats) else 0

    @property
    def _spacing(self) -> float:
        return max(self.earlier.spacing, self.later.spacing)

    @property
    def _silence(self) -> int:
        return max(self.earlier.silence, self.later.silence)

    @property
    def _longest_pause(self) -> float:
        if self.own and not self._spacing:
            return float('inf')
        if self._beat and (self.trials or not self.own):
            return self._beat + MAX_HANDOVER
        return max(MAX_HANDOVER, LONG_PAUSES * self._spacing, _ROUGHLY * self._silence)

    def _is_unbroken(self, pause: float) -> bool:
        """Whether a quick stream runs on, with no room for a recorder to stop and start."""
        if self.earlier.listed and self.later.listed and not self._is_named_alike:
            return False
        return 0 < self._beat <= HANDOVER and pause <= max(HANDOVER / 4, _ROUGHLY * self._beat)

    @property
    def _is_named_alike(self) -> bool:
        return not self.trials and wording(self.earlier.name) == wording(self.later.name)

    def _by_names(self, pause: float) -> bool | None:
        """Names decide only where nothing in the files speaks against them."""
        earlier, later, spacing = self.earlier, self.later, self._spacing
        in_step = max(self._silence, abs(pause - spacing) + spacing) <= 1.1 * spacing
        shared = earlier.last.keys() & later.first.keys()
        begins_alike = all(earlier.first[topic] == later.first[topic] for topic in shared)
        starts_over = begins_alike and any(earlier.last[t] != later.first[t] for t in shared)
        if not (self._is_named_alike or self.from_zero):
            strangers = earlier.topics != later.topics or (earlier.listed and later.listed)
            return in_step and not (starts_over or strangers)
        if in_step and (not starts_over or (self.own and not self.trials)):
            return True
        if self.trials:  # A recorder's bag may be called `demo` too.
            return None
        if self._beat:
            return pause <= max(HANDOVER, _ROUGHLY * self._beat) or None
        usual = pause <= max(HANDOVER, PAUSES * spacing, _ROUGHLY * self._silence)
        # A recorder cuts at a limit of time or size, so no later part exceeds both.
        cut = later.end - later.start <= later.start - earlier.start
        cut |= later.messages <= _ROUGHLY * earlier.messages
        return (not starts_over and (self.own or (self.from_zero and usual and cut))) or None
