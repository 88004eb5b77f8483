"""Observers that follow a run for its user: a callback, and TensorBoard."""

import io
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from textwrap import indent
from typing import Any

import numpy as np

from rm_learning.experiments.run import Run
from rm_learning.experiments.session import Session
from rm_learning.files import PathLike, writing
from rm_learning.machine import RewardMachine
from rm_learning.machine.reward_machine import writer
from rm_learning.methods.driver import NEVER, Observer

_MOST_DRAWN_EDGES = 200


class CurveObserver(Observer):
    """Is told of each new point of the curve. It must come after the session."""

    def __init__(self, session: Session) -> None:
        self.session, self._points = session, len(session.log.curve)

    def stepped(self) -> int:
        if self._points < len(curve := self.session.log.curve):
            self._points = len(curve)
            self.on_point()
        return NEVER

    def on_point(self) -> None:
        raise NotImplementedError


class Callback(CurveObserver):
    """Shows a function the run so far, and calls `stop` if it returns False."""

    def __init__(
        self,
        session: Session,
        function: Callable[[Run], Any],
        state: Callable[[Any], Any] | None,
        stop: Callable[[], None],
    ) -> None:
        super().__init__(session)
        self._function, self._state, self._stop = function, state, stop

    def on_point(self) -> None:
        try:
            answer = self._function(self.session.so_far(self._state))
        except Exception:
            self.session.checkpoint(whole=True)
            raise
        if answer is not None and not answer:
            self._stop()


class Board(CurveObserver):
    """Logs the curve, and at its points each new machine as text and as a picture."""

    def __init__(self, stack: ExitStack, session: Session, folder: PathLike) -> None:
        from tensorboardX import SummaryWriter

        super().__init__(session)
        self._machine: RewardMachine | None = None
        resumed = session.log.resumed_from_step
        with writing(folder):
            (path := Path(folder).expanduser().resolve()).mkdir(parents=True, exist_ok=True)
            self._writer = SummaryWriter(
                str(path), purge_step=resumed and resumed + 1, flush_secs=5
            )
        stack.callback(self._writer.close)

    def on_point(self) -> None:
        point, machine = self.session.log.curve[-1], self.session.driver.hypothesis.machine
        for name, value in point._asdict().items():
            if name != 'step' and value is not None:
                self._writer.add_scalar(f'curve/{name}', value, point.step)
        if machine != self._machine:
            self._machine = machine
            # Indented, Markdown shows users' names as they are.
            self._writer.add_text('machine', indent(str(machine), '    '), point.step)
            if len(machine.edges) <= _MOST_DRAWN_EDGES:
                self._writer.add_image('machine', _picture(machine), point.step, dataformats='HWC')


def _picture(machine: RewardMachine) -> Any:
    from PIL import Image

    return np.asarray(Image.open(io.BytesIO(writer('machine.png')(machine))).convert('RGB'))
