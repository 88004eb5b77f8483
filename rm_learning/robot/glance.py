"""What nodes tell the live page on `glance` and `machine`, while it listens.

Each glance is whole, so one that is lost or late does no harm.
"""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from rm_learning.machine import Label, RewardMachine
from rm_learning.machine.formats.json_format import fingerprint
from rm_learning.machine.progress import Standing

BEAT_SECONDS = 0.25
"""A node that has nothing new repeats its glance this often."""

LABELS = 100


class DetectorGlance(BaseModel):
    """`value` is what it last read. `age` is in seconds."""

    name: str
    topic: str
    holds: bool | None
    value: str
    age: float | None
    problem: str


class EpisodeGlance(BaseModel):
    """The latest episode's last `labels`, and its standing with the `machine`, a fingerprint."""

    steps: int
    labels: list[list[str]]
    machine: str = ''
    standing: Standing = Standing(0)


class Glance(BaseModel):
    """A node fills in what it knows.

    Attributes:
        mode: The name of the actuator's mode.
        skills: A teacher's, each with whether it may be chosen now.
        awaits: What a teacher is waiting for its operator to give.
        job: From a deployer, how its last job ended.
    """

    node: str = ''
    run: str = ''
    problems: list[str] = []
    mode: str = ''
    status: str = ''
    skill: str = ''
    detectors: list[DetectorGlance] = []
    episode: EpisodeGlance | None = None
    skills: dict[str, bool] = {}
    awaits: Literal['', 'skill', 'verdict'] = ''
    job: str | None = None


class Follower:
    """Keeps up with a growing list of labels, at the cost of only the new ones."""

    def __init__(self) -> None:
        self._machine: RewardMachine | None = None
        self._labels: Sequence[Label] = ()
        self._read, self._standing, self._fingerprint = 0, Standing(0), ''

    def glance(self, labels: Sequence[Label], machine: RewardMachine | None) -> EpisodeGlance:
        if machine is not None:
            if machine is not self._machine:
                self._fingerprint = fingerprint(machine)
            if machine is not self._machine or labels is not self._labels:
                self._read, self._standing = 0, machine.progress.start
            for label in labels[self._read :]:
                self._standing = machine.progress.after(self._standing, label)
            self._machine, self._labels, self._read = machine, labels, len(labels)
        last = labels[-LABELS:] if machine is None or len(labels) <= LABELS else labels[-10:]
        return EpisodeGlance.model_construct(
            steps=len(labels),
            labels=list(map(sorted, last)),
            machine=self._fingerprint,
            standing=self._standing,
        )
