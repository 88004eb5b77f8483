"""Rewards and episode endings, from their topics and from guards over propositions."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import DetectorFile, nanoseconds
from rm_learning.labeling.fields import FieldPath, elements
from rm_learning.labeling.propositions import Propositions
from rm_learning.labeling.steps import Signal
from rm_learning.machine import Guard, Label


class Signals:
    """Makes signals. Those read from topics go to `send`, which gives them their time.

    `window` is how far a signal may be from its event. `resting` says that `ends_on` holds.
    """

    def __init__(
        self, file: DetectorFile, propositions: Propositions, send: Callable[[Signal], None]
    ) -> None:
        self._propositions = propositions
        self._send = send
        self.reward_path = FieldPath(file.reward.field)
        self._triggers: list[tuple[Guard, Signal]] = [
            (file.guard(text, 'reward', 'proposition'), Signal(0, reward))
            for text, reward in file.reward.proposition.items()
        ]
        for key, text, signal in (
            ('ends_on', file.episode.ends_on, Signal(0, terminated=True)),
            ('cut_on', file.episode.cut_on, Signal(0, truncated=True)),
        ):
            if text:
                self._triggers.append((file.guard(text, 'episode', key), signal))
        unseen = any(guard.propositions & propositions.hidden for guard, _ in self._triggers)
        self.window = 0
        if file.reward.topic or file.episode.topic or unseen:
            debounce = max((rule.debounce for rule in file.propositions.values()), default=0)
            self.window = nanoseconds(file.reward.window + debounce)
        self.clear()

    def clear(self) -> None:
        self._held = [False] * len(self._triggers)
        self.resting = self._ended = False

    def triggered(self, time: int, risen: Label, pulses: Label) -> list[Signal]:
        """The signals of the guards that have just become true."""
        verdict, held = self._propositions.verdict, self._propositions.held
        signals = []
        self.resting = False
        self._ended &= not risen
        for index, (guard, signal) in enumerate(self._triggers):
            holds = verdict(guard, held) is True
            if not self._held[index] and (holds or (pulses and verdict(guard, held | pulses))):
                signals.append(signal._replace(time=time))
            self._held[index] = holds
            self.resting |= holds and signal.terminated
        return signals

    def read_reward(self, message: Any) -> None:
        for value in elements(self.reward_path.get(message)):
            if not isinstance(value, int | float) or not math.isfinite(value):
                raise InputError(f'a reward must be a finite number, found {value!r:.40}')
            if value:
                self._send(Signal(0, _shortest(value)))

    def read_ending(self, message: Any) -> None:
        """Any message but a false Bool is an ending. A Bool that stays true is one ending."""
        value = getattr(message, 'data', None)
        if value is not False and not self._ended:
            self._send(Signal(0, terminated=True))
        self._ended = value is True


@lru_cache(maxsize=256)
def _shortest(value: float) -> float:
    """0.1 for the float32 nearest to it, so that a Float32 reward reads as it was written."""
    return float(
        str(np.float32(value)) if value % 1 and float(np.float32(value)) == value else value
    )
