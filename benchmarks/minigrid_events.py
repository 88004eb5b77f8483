"""A labeler for any MiniGrid task, which the agent still sees through its own view."""

from typing import Any

import gymnasium
import minigrid  # noqa: F401  Registers the tasks.


class Events(gymnasium.Wrapper):
    """Tells in `info` what is in hand, which doors are open, and what the agent stands on.

    With `lasting`, a fact is told for as long as it holds, and else only as it becomes true.
    """

    def __init__(self, env: gymnasium.Env, lasting: bool = False) -> None:
        super().__init__(env)
        self._lasting = lasting

    def reset(self, **arguments: Any) -> tuple:
        observation, info = self.env.reset(**arguments)
        doors = [cell for cell in self.unwrapped.grid.grid if cell and cell.type == 'door']
        self._doors = [(door, 'unlocked' if door.is_locked else 'door') for door in doors]
        self._before = self._facts()
        return observation, info

    def step(self, action: int) -> tuple:
        *returned, info = self.env.step(action)
        before, self._before = self._before, self._facts()
        told = self._before if self._lasting else self._before - before
        return *returned, {**info, 'events': {name for name, _ in told}}

    def _facts(self) -> set[tuple[str, int]]:
        world = self.unwrapped
        things = [world.carrying, world.grid.get(*world.agent_pos)]
        facts = {(thing.type, 0) for thing in things if thing and thing.type != 'door'}
        return facts | {(name, id(door)) for door, name in self._doors if door.is_open}


def labeler(observation: Any, action: int, next_observation: Any, info: dict) -> set[str]:
    return info['events']
