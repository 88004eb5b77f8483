"""The observation that a detector file describes."""

import math
from bisect import bisect_right
from typing import Any

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import DetectorFile, Feature
from rm_learning.labeling.detectors.frames import Frames, Locator
from rm_learning.labeling.fields import FieldPath, describe_fields, elements
from rm_learning.labeling.navigation import has_fix, is_gps
from rm_learning.labeling.propositions import Propositions
from rm_learning.machine import Label, Observation
from rm_learning.machine.guard import quote


class FeatureValue:
    """The latest value of an observation entry that reads a topic. None stands for unknown."""

    def __init__(self, feature: Feature, frames: Frames) -> None:
        self._feature = feature
        self.path = FieldPath(feature.field or 'data')
        path = self.path if feature.field else None
        self.locator = Locator(frames, feature.frame, path, feature.link, 3)
        self.passed_over = 0
        self.clear()

    def clear(self) -> None:
        self.values: tuple[Any, ...] = (None,) * (
            2 if self._feature.cell else len(self._feature.pose) or 1
        )

    def read(self, message: Any) -> None:
        """Take a reading. One that is missing or not a number leaves the last in place."""
        if is_gps(message) and not (has_fix(message) or self.path.text.startswith('status')):
            self.passed_over += 1
            return
        if size := self._feature.cell:
            for x, y, _ in self.locator.locate(message)[:1]:
                if math.isfinite(x + y):
                    self.values = math.floor(x / size), math.floor(y / size)
            return
        if self._feature.pose:
            self._read_pose(message)
            return
        bins = self._feature.bins
        values = elements(self.path.get(message))
        allowed = (int, float) if bins else (int, float, str)
        if len(values) > 1 or not all(isinstance(value, allowed) for value in values):
            raise InputError(
                f'{self.path.text} is not one number{"" if bins else " or text"} '
                f'({describe_fields(message)})'
            )
        if values and values[0] == values[0]:
            self.values = (bisect_right(bins, values[0]) if bins else values[0],)
        else:
            self.passed_over += 1

    def _read_pose(self, message: Any) -> None:
        names = self._feature.pose
        for position in self.locator.locate(message)[:1]:
            pose = dict(zip('xyz', position, strict=True))
            if 'heading' in names:
                pose['heading'] = self.locator.heading(message)
            if all(math.isfinite(pose[name]) for name in names):
                self.values = tuple(float(pose[name]) for name in names)


class ObservationMaker:
    """Puts the file's entries together as one flat tuple. `gauges` are keyed by entry."""

    def __init__(self, file: DetectorFile, propositions: Propositions, frames: Frames) -> None:
        self._features, self._propositions = file.observation, propositions
        self.gauges: dict[int, FeatureValue] = {}
        for index, feature in enumerate(file.observation):
            if feature.proposition is None:
                self.gauges[index] = FeatureValue(feature, frames)
            else:
                file.guard(quote(feature.proposition), 'observation', index)

    @property
    def complete(self) -> bool:
        return not any(None in gauge.values for gauge in self.gauges.values())

    def gaps(self) -> list[str]:
        """The entries that have no value yet, each with any names that it has seen."""
        return [
            gauge.path.text + f' (among {", ".join(gauge.path.names)})' * bool(gauge.path.names)
            for gauge in self.gauges.values()
            if None in gauge.values
        ]

    def clear(self) -> None:
        for gauge in self.gauges.values():
            gauge.clear()

    def observe(self, label: Label) -> Observation:
        if not self._features:
            return None
        true = label | self._propositions.held
        values: list[Any] = []
        for index, feature in enumerate(self._features):
            gauge = self.gauges.get(index)
            values += gauge.values if gauge else [int(feature.proposition in true)]
        return tuple(values)
