"""What a network sees: an observation and a memory of the episode, as a sparse vector."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from rm_learning.errors import InputError
from rm_learning.machine import EMPTY, Label, Observation, RewardMachine

MAX_INPUTS = 100_000
MAX_LABELS = 64
_LARGEST = 1e30  # Networks compute in 32 bits.


class Inputs(NamedTuple):
    """A vector that holds `values[i]` in `columns[i]` and is zero elsewhere."""

    columns: list[int]
    values: list[float]


class Encoder:
    """Gives each integer of an observation a one-hot block, and each real number a column.

    Column 0 always holds 1, for the first layer's bias. Every vector has `slots` entries.
    """

    def __init__(self, features: Sequence[int]) -> None:
        *starts, self.width = accumulate((size or 1 for size in features), initial=1)
        self.slots = 1 + len(features)
        self._blocks = list(zip(starts, features, strict=True))
        if not features:
            raise InputError(
                'deep methods need to know the numbers in an observation: use Discrete, '
                'MultiDiscrete, MultiBinary or Box observation spaces, and no state function'
            )
        if self.width > MAX_INPUTS:
            raise InputError(
                f'one-hot observations need {self.width:,} inputs, over the limit of '
                f'{MAX_INPUTS:,}; give integers with a wide range as floats'
            )

    def __call__(self, observation: Observation) -> Inputs:
        columns, values = [0], [1.0]
        try:
            for (start, size), number in zip(self._blocks, _numbers(observation), strict=True):
                columns.append(start + int(number) % size if size else start)
                values.append(1.0 if size else number)
            if sum(map(abs, values)) < _LARGEST:
                return Inputs(columns, values)
        except (TypeError, ValueError, OverflowError):
            pass
        raise InputError(
            f'an observation should be {len(self._blocks)} finite numbers, '
            f'found {observation!r:.60}'
        )


def _numbers(observation: Any) -> list[Any]:
    """The numbers in an observation, in order. Text, such as a mission, is left out."""
    if type(observation) is tuple:
        return [number for part in observation for number in _numbers(part)]
    return [] if isinstance(observation, str) else [observation]


class Memory(ABC):
    """Follows an episode, giving after each step the inputs and the network that reads them."""

    width: int
    slots: int
    networks = 1
    network = 0

    @abstractmethod
    def reset(self, observation: Observation, label: Label) -> Inputs: ...

    @abstractmethod
    def observe(self, observation: Observation, label: Label) -> Inputs: ...


class ObservationWindow(Memory):
    """The last `length` observations, newest first."""

    def __init__(self, encoder: Encoder, length: int) -> None:
        self.width, self.slots = encoder.width * length, encoder.slots * length
        self._encode = encoder
        self._starts = [age * encoder.width for age in range(length) for _ in range(encoder.slots)]
        self._columns: list[int] = []
        self._values: list[float] = []

    def reset(self, observation: Observation, label: Label) -> Inputs:
        self._columns, self._values = [0] * self.slots, [0.0] * self.slots
        return self.observe(observation, label)

    def observe(self, observation: Observation, label: Label) -> Inputs:
        columns, values = self._encode(observation)
        self._columns = (columns + self._columns)[: self.slots]
        self._values = (values + self._values)[: self.slots]
        return Inputs(list(map(int.__add__, self._starts, self._columns)), self._values)


class LabelWindow(Memory):
    """The observation and the last `length` labels, newest first.

    Empty labels and repeats take no place, so waiting forgets nothing. New labels are added
    to `known`, whose order gives their columns; all from the `MAX_LABELS`-th on share one.
    """

    def __init__(self, encoder: Encoder, length: int, known: list[Label]) -> None:
        self.width, self.slots = encoder.width + length * MAX_LABELS, encoder.slots + length
        self._encode, self._known = encoder, known
        self._starts = range(encoder.width, self.width, MAX_LABELS)
        self._recent: deque[int] = deque(maxlen=length)
        self._last = EMPTY

    def reset(self, observation: Observation, label: Label) -> Inputs:
        self._recent.clear()
        self._last = EMPTY
        return self.observe(observation, label)

    def observe(self, observation: Observation, label: Label) -> Inputs:
        if label and label != self._last:
            self._last = label
            known = self._known
            if label not in known and len(known) < MAX_LABELS:
                known.append(label)
            self._recent.appendleft(known.index(label) if label in known else MAX_LABELS - 1)
        columns, values = self._encode(observation)
        missing = len(self._starts) - len(self._recent)
        columns += [*map(int.__add__, self._starts, self._recent), *[0] * missing]
        return Inputs(columns, values + [1.0] * len(self._recent) + [0.0] * missing)


class MachineMemory(Memory):
    """The observation and a machine's state, which picks the network or else is one more input."""

    def __init__(self, encoder: Encoder, machine: RewardMachine, *, as_input: bool) -> None:
        self.machine, self.state = machine, machine.initial
        self.width = encoder.width + as_input * len(machine)
        self.slots = encoder.slots + as_input
        self.networks = 1 if as_input else len(machine)
        self._encode, self._as_input = encoder, as_input

    def reset(self, observation: Observation, label: Label) -> Inputs:
        return self.enter(self.machine.initial, observation)

    def observe(self, observation: Observation, label: Label) -> Inputs:
        return self.enter(self.machine.outcome(self.state, label).target, observation)

    def enter(self, state: int, observation: Observation) -> Inputs:
        """Move to `state`."""
        self.state = state
        inputs = self._encode(observation)
        if self._as_input:
            inputs.columns.append(self._encode.width + state)
            inputs.values.append(1.0)
        else:
            self.network = state
        return inputs
