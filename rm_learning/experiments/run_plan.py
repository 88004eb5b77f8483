"""What a run is to do. Nodes that only need this start without importing the learner's side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rm_learning.experiments.run_folder import RunFolder
    from rm_learning.experiments.settings import Settings
    from rm_learning.experiments.snapshot import Snapshot
    from rm_learning.robot.protocol import Interface


@dataclass(frozen=True)
class RunPlan:
    """What a run is to do, and where it stands if it is being resumed."""

    settings: Settings
    folder: RunFolder | None
    stored: Snapshot | None = None
    interface: Interface | None = None
