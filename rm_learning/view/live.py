"""Decide when a run is drawn, and send the picture to a window and a GIF."""

import math
from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from rm_learning.machine import RewardMachine
from rm_learning.view.dashboard import Dashboard, Picture
from rm_learning.view.outputs import Recording, Window

_FRAME_SECONDS = 1 / 20
_SHARE_OF_TIME = 0.1  # The most that drawing for the window may take.
_LINGER_SECONDS = 2.0

# A GIF is a few clips of consecutive steps, spread over the run, so that motion can be followed.
_CLIPS = 10
_CLIP_FRAMES = 16


class LiveView:
    """Shows a run of `steps` steps. Call `show` whenever `due` says so, then `close`.

    With neither a window nor a GIF it is paced like a window, for callers that want the picture.
    """

    def __init__(self, title: str, window: bool, gif: Path | None, steps: int) -> None:
        self._recording = Recording(gif) if gif else None
        self._window = Window(title) if window else None
        self._dashboard = Dashboard(title, steps)
        self._steps = steps
        self._next_time = 0.0 if window or not gif else math.inf
        self._next_step = 0 if gif else steps
        self._clip_frames = 0
        self._asked: float | None = None

    def due(self, step: int) -> bool:
        """Whether to call `show` now. The last step is always due."""
        now = monotonic()
        if step < self._next_step and now < self._next_time:
            return False
        self._asked = now  # The caller's own drawing counts as well.
        return True

    def show(
        self,
        frame: Any,
        machine: RewardMachine,
        machine_state: int,
        step: int,
        curve: Sequence[tuple[int, float]],
        curve_name: str,
    ) -> Picture:
        """Compose the view around an RGB `frame`, or None, and return it as an RGB array."""
        began, self._asked = self._asked or monotonic(), None
        status = f'step {step:,} of {self._steps:,}'
        picture = self._dashboard.draw(frame, machine, machine_state, status, curve, curve_name)
        if self._window and not self._window.show(picture):
            self._window, self._next_time = None, math.inf
        if self._next_time < math.inf:
            self._next_time = began + max(_FRAME_SECONDS, (monotonic() - began) / _SHARE_OF_TIME)
        if step >= self._next_step:
            self._next_step = self._step_after(step)
            if self._recording:
                self._recording.add(picture)
        return picture

    def _step_after(self, step: int) -> int:
        self._clip_frames = (self._clip_frames + 1) % _CLIP_FRAMES
        if self._clip_frames or step >= self._steps:
            return step + 1
        last = self._steps - _CLIP_FRAMES
        starts = [last * clip // (_CLIPS - 1) for clip in range(_CLIPS)]
        return next((start for start in starts if start > step), self._steps)

    def close(self) -> None:
        """Write the GIF. After a whole run, the window keeps its last picture for a moment."""
        recording, self._recording = self._recording, None
        window, self._window = self._window, None
        try:
            if recording:
                recording.save()
            if window and self._next_step > self._steps:
                window.wait(_LINGER_SECONDS)
        finally:
            if window:
                window.close()
