"""The mock robot's task with one move for each goal. It only scores policies."""

from gymnasium.wrappers import TimeLimit

from rm_learning.methods.simulation import Env
from rm_sim.env import WorldEnv
from rm_sim.robot.body import STATIONS, TASK
from rm_sim.rules import Move, Rules


class Twin(Rules[str]):
    """Actions and observations are those of `config/detectors/mock_robot.yaml`."""

    action_names = tuple(STATIONS)
    machine = TASK
    episode_steps = 20

    def starts(self) -> list[Move]:
        return [Move(1, 'dock', frozenset(['at_dock']))]

    def moves(self, state: str, action: int) -> list[Move]:
        station = self.action_names[action]
        return [Move(1, station, frozenset([f'at_{station}']))]

    def observe(self, state: str) -> tuple[int, ...]:
        return tuple(int(station == state) for station in STATIONS)


def make() -> Env:
    return TimeLimit(WorldEnv(Twin()), Twin.episode_steps)
