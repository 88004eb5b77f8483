"""Cover: try every action everywhere, and again where the counts may mislead."""

from dataclasses import dataclass

import numpy as np

from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import Frontier
from rm_learning.policies.model.world_model import TARGET

_FRONTIER_PULL, _RECOUNT_PULL = 0.5, 2.0  # Towards the greedy route, per step away from it.
_NOISY, _VERY_NOISY = 0.002, 0.2


@dataclass
class Cover:
    """Designs the probes that map the world.

    Attributes:
        start: The observation at which the episode began.
        level: How often the recount tries each pair.
        tours: The tours still to fail before the pairs that go nowhere are tried again.
    """

    start: int = 0
    level: int = 2
    tours: int = 3
    retries: int = 0

    def frontier(self, navigator: Navigator, journal: Journal) -> Frontier:
        """Untried pairs; and those that a door may bar, once much has happened in the episode."""
        if self.tours <= 0 and not navigator.hopeful:
            seen = [len({event for event, _, _ in episode}) for episode in journal.episodes]
            if seen[-1] == max(seen):
                self.retries += 1
                self.tours, model = Cover.tours << 2 * self.retries, navigator.model.tables
                stays = model.outcomes[model.usual, TARGET] == np.arange(len(model.usual))[:, None]
                navigator.wanted = stays & (model.tries > 0)
        return self._tries(navigator, 1, _FRONTIER_PULL)

    def recount(self, navigator: Navigator) -> Frontier:
        """Try every pair `level` times; when that is done, ask for half as many again."""
        probe = self._tries(navigator, self.level, _RECOUNT_PULL)
        if probe.act(navigator) is None:
            probe.level = self.level = self.level * 3 // 2
        navigator.drop_route()
        return probe

    def _tries(self, navigator: Navigator, level: int, pull: float) -> Frontier:
        navigator.centre_on(self.start, pull)
        noise = navigator.model.noise
        lead = 0 if noise < _NOISY else level + 1 + (noise > _VERY_NOISY)
        return Frontier(navigator.patience(1), level, lead)
