"""The Gymnasium loop: turns an environment and its labeler into steps for a driver."""

from rm_learning.machine import Label, Observation, Step
from rm_learning.methods.driver import Driver
from rm_learning.methods.simulation import Labelling, Simulation

_pack = tuple.__new__  # A third of the time that Step(...) takes.


class Loop:
    """Set `until` from an observer or a signal handler to stop `run` at the next step."""

    def __init__(self, simulation: Simulation, labelling: Labelling) -> None:
        self._simulation, self._labelling = simulation, labelling
        self.until = 0

    def reset(self, episode: int) -> tuple[Observation, Label]:
        """Start an episode."""
        simulation = self._simulation
        simulation.reset(episode)
        return simulation.observation, self._labelling.start(simulation.raw, simulation.info)

    def take(self, action: int) -> Step:
        """Take an action, counted from 0."""
        simulation, labelling = self._simulation, self._labelling
        reward, terminated, truncated = simulation.step(action)
        label = labelling.step(action + simulation.first_action, simulation.raw, simulation.info)
        success = simulation.verdict() if terminated or truncated else None
        return _pack(
            Step,
            (action, simulation.observation, label, reward, terminated, truncated,
             labelling.confidences, success, None, None),
        )  # fmt: skip

    def run(self, driver: Driver) -> None:
        """Step until the history has `until` steps, from within its open episode if possible."""
        history, simulation = driver.history, self._simulation
        if driver.running and history.steps < self.until:
            if simulation.rejoin(len(history.episodes), history.current()):
                self._labelling.start(simulation.raw, simulation.info)
            else:
                driver.end()
        act, take, step = driver.act, self.take, driver.step
        while history.steps < self.until:
            if not driver.running:
                driver.close()
                driver.start(*self.reset(len(history.episodes)))
            step(take(act()))
