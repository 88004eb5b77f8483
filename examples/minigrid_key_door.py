"""JIRP on MiniGrid's key-and-door task (`pip install minigrid`).

The Dict observation works as it is. MiniGrid's reward shrinks with the step count, which no small
machine can pay, so `reward='sign'` turns it into 1.
"""

import gymnasium
from minigrid.core.constants import OBJECT_TO_IDX, STATE_TO_IDX
from minigrid.wrappers import FullyObsWrapper

import rm_learning


def make() -> gymnasium.Env:
    return FullyObsWrapper(gymnasium.make('MiniGrid-DoorKey-5x5-v0'))


def facts(observation: dict) -> set[str]:
    kinds, states = observation['image'][..., 0], observation['image'][..., 2]
    holds = {
        'key': OBJECT_TO_IDX['key'] not in kinds,
        'door': (states[kinds == OBJECT_TO_IDX['door']] == STATE_TO_IDX['open']).all(),
        'goal': OBJECT_TO_IDX['goal'] not in kinds,
    }
    return {name for name, held in holds.items() if held}


def labeler(observation: dict, action: int, next_observation: dict, info: dict) -> set[str]:
    """What has just become true: the key is in hand, the door is open, the goal is reached."""
    return facts(next_observation) - facts(observation)


if __name__ == '__main__':
    print(rm_learning.check(make(), labeler, reward='sign'))
    run = rm_learning.train(make(), labeler, reward='sign', steps=15_000)
    print(run.machine)
    last = run.traces[-21:-1]
    print(f'{sum(trace.terminated for trace in last)} of the last 20 episodes reached the goal')
