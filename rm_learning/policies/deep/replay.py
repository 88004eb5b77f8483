"""The replay buffer that all the networks of a policy share."""

import numpy as np
import torch
from numpy.typing import NDArray

from rm_learning.errors import InputError
from rm_learning.policies.deep.inputs import Inputs, Memory
from rm_learning.policies.deep.networks import Batch

MAX_BYTES = 8 << 30

Lesson = NDArray[np.float32]
"""What a step teaches: for each network a successor, reward, discount and mask, as in `Batch`."""


class ReplayBuffer:
    """The last `capacity` steps. What is drawn depends on their order, not on their places."""

    def __init__(self, capacity: int, memory: Memory, actions: int, device: torch.device) -> None:
        if (size := capacity * (24 * memory.slots + 16 * memory.networks)) > MAX_BYTES:
            raise InputError(
                f'replay: {capacity:,} steps take {size >> 30} GiB, over the limit of '
                f'{MAX_BYTES >> 30}; keep fewer'
            )
        self._columns = np.zeros((2, capacity, memory.slots), np.int64)
        self._values = np.zeros((2, capacity, memory.slots), np.float32)
        self._actions = np.zeros(capacity, np.int64)
        self._lessons = np.zeros((capacity, memory.networks, 4), np.float32)
        self._one_hot = np.eye(actions, dtype=np.float32)
        self._device = device
        self._added = 0

    def add(self, before: Inputs, action: int, after: Inputs, lesson: Lesson) -> None:
        """Store a step, over the oldest one if the buffer is full."""
        at = self._added % len(self._actions)
        self._columns[0, at], self._values[0, at] = before
        self._columns[1, at], self._values[1, at] = after
        self._actions[at], self._lessons[at] = action, lesson
        self._added += 1

    def sample(self, size: int, random: np.random.Generator) -> Batch:
        """Draw `size` steps uniformly, with replacement."""
        capacity = len(self._actions)
        ages = (random.random(size) * min(self._added, capacity)).astype(np.int64)
        at = (self._added - 1 - ages) % capacity
        lessons = self._lessons[at].T[..., None]
        arrays = (
            self._columns.take(at, 1).reshape(2 * size, -1),
            self._values.take(at, 1).reshape(2 * size, -1),
            self._one_hot[self._actions[at]],
            lessons[0].astype(np.int64),
            *lessons[1:],
        )
        return Batch(*(torch.from_numpy(array).to(self._device) for array in arrays))
