"""The Gymnasium loop: turns an environment and its labeler into steps for a driver."""

from rm_learning.machine import Label, Mask, Observation, Step
from rm_learning.machine.step import StepFields
from rm_learning.methods.driver import Driver
from rm_learning.methods.simulation import Labelling, Simulation


class Loop:
    """Runs until the history has `until` steps."""

    def __init__(self, simulation: Simulation, labelling: Labelling) -> None:
        self.simulation, self._labelling = simulation, labelling
        self.until = 0

    def stop(self) -> None:
        """End `run` after the step under way. An observer or a signal handler may call it."""
        self.until = 0

    def reset(self, episode: int) -> tuple[Observation, Label, Mask | None]:
        """Start an episode."""
        simulation = self.simulation
        simulation.reset(episode)
        label = self._labelling.start(simulation.raw, simulation.info)
        return simulation.observation, label, simulation.mask()

    def take(self, action: int) -> Step:
        """Take an action, counted from 0."""
        return Step._make(self._take(action))

    def _take(self, action: int) -> StepFields:
        world, labelling = self.simulation, self._labelling
        reward, terminated, truncated = world.step(action)
        label = labelling.step(world.taken, world.raw, info := world.info)
        success = world.verdict() if terminated or truncated else None
        duration = world.duration() if 'duration' in info else None
        mask = world.mask() if 'action_mask' in info else None
        return (action, world.observation, label, reward, terminated, truncated,
                labelling.confidences, success, duration, mask)  # fmt: skip

    def run(self, driver: Driver) -> None:
        """Step until the history has `until` steps, from within its open episode if possible."""
        history, simulation = driver.history, self.simulation
        if driver.running and history.steps < self.until:
            if simulation.rejoin(len(history.episodes), history.current()):
                self._labelling.start(simulation.raw, simulation.info)
            else:
                driver.end()
        if not driver.running:
            driver.close()
        while history.steps < self.until:
            if not driver.running:
                driver.start(*self.reset(len(history.episodes)))
            driver.step(self._take(driver.act()))
