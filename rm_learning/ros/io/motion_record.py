"""A file that exists while the robot may be moving on our order, for whoever has to take over."""

import os
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from rm_learning.files import writing


class Leftover(BaseModel):
    """A twist's topic; or a skill, its goal's id in hex, and when it was sent by ROS time."""

    twist_topic: str = ''
    skill: str = ''
    goal_sent: float = 0.0
    goal_id: str = ''


class MotionRecord:
    """One for each namespace and ROS domain, beside ROS's own logs."""

    def __init__(self, namespace: str) -> None:
        home = Path(os.environ.get('ROS_HOME') or '~/.ros').expanduser() / 'rm_learning'
        name = quote(f'{os.environ.get("ROS_DOMAIN_ID") or 0}{namespace}', safe='')
        self._path = home / f'moving-{name}'
        self._written: Leftover | None = None
        with writing(home):
            home.mkdir(parents=True, exist_ok=True)

    def read(self) -> Leftover | None:
        try:
            self._written = Leftover.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            self._written = None
        except ValidationError:  # The power failed as it was written, and nothing moves since.
            self._written = Leftover()
        return self._written

    def write(self, leftover: Leftover | None) -> None:
        """It need not outlast the computer, so nothing waits for the disk."""
        if leftover == self._written:
            return
        self._written = leftover
        with writing(self._path):
            if leftover is None:
                self._path.unlink(missing_ok=True)
            else:
                scratch = self._path.with_name(f'.{os.getpid()}')
                scratch.write_text(leftover.model_dump_json())
                scratch.replace(self._path)
