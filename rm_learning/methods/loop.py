"""The Gymnasium loop: drives a learner through an environment."""

import math
from collections.abc import Callable
from time import monotonic

from rm_learning.methods.learner import Learner
from rm_learning.methods.simulation import Labelling, Simulation


class Loop:
    """Steps on request, so that its caller can evaluate, save and draw in between."""

    def __init__(
        self,
        simulation: Simulation,
        labelling: Labelling,
        learner: Learner,
        revise: Callable[[], object],
    ) -> None:
        self._simulation, self._labelling = simulation, labelling
        self._learner, self._revise = learner, revise
        self.deadline = math.inf

    def rejoin(self) -> None:
        """Bring the environment back to where a restored history stands, or end that episode."""
        history = self._learner.history
        if not history.observations:
            return
        if self._simulation.rejoin(len(history.episodes), history.current()):
            self._labelling.start(self._simulation.raw, self._simulation.info)
        else:
            self._learner.close()

    def run(self, until: int) -> None:
        """Step until the history has `until` steps, or the monotonic clock passes `deadline`."""
        simulation, learner, history = self._simulation, self._learner, self._learner.history
        act, step, label_of, observe = (
            learner.act,
            simulation.step,
            self._labelling.step,
            learner.observe,
        )
        first_action = simulation.first_action
        while history.steps < until and monotonic() < self.deadline:
            if not history.observations:
                simulation.reset(len(history.episodes))
                label = self._labelling.start(simulation.raw, simulation.info)
                learner.begin(simulation.observation, label)
            action = act()
            reward, terminated, truncated = step(action)
            label = label_of(action + first_action, simulation.raw, simulation.info)
            if observe(action, simulation.observation, label, reward, terminated, truncated):
                self._revise()
            if terminated or truncated:
                learner.close()
