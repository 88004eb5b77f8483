"""A situation as a set of facts, such as "part 2 is 'table'". Each fact is a bit of an integer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rm_learning.machine import Observation

Fact = tuple[int, Observation]
"""A part's number and its value."""

EVENT, OTHER = -1, -2
"""In place of a part: the proposition in the value holds; that part has a value never seen."""

FAILED = 1
"""The fact that the episode has ended without success."""


def parts_of(observation: Observation) -> tuple[Observation, ...]:
    """The numbers and strings in an observation, however they are nested."""
    if not isinstance(observation, tuple):
        return (observation,)
    return tuple(part for each in observation for part in parts_of(each))


def bits_of(facts: int) -> Iterator[int]:
    """The numbers of the facts in a set."""
    while facts:
        yield (facts & -facts).bit_length() - 1
        facts &= facts - 1


class Facts:
    """Numbers facts as they are met. `of_part[part]` is the set of all that part's values."""

    def __init__(self, listed: Iterable[Fact] = ((EVENT, None),)) -> None:
        self.listed: list[Fact] = []
        self.of_part: dict[int, int] = defaultdict(int)
        self._bits: dict[Fact, int] = {}
        self._around: dict[int, int] = {}
        for fact in listed:
            self.add(*fact)

    def add(self, part: int, value: Observation) -> int:
        """The set that has just this fact."""
        if (part, value) not in self._bits:
            bit = self._bits[part, value] = 1 << len(self.listed)
            self.listed.append((part, value))
            self._around.clear()
            self.of_part[value if part == OTHER and isinstance(value, int) else part] |= bit
        return self._bits[part, value]

    def get(self, part: int, value: Observation) -> int:
        """As `add`, but a value that has never been seen stays so."""
        return self._bits.get((part, value)) or self._bits.get((OTHER, part), 0)

    def learn(self, observation: Observation) -> int:
        """The facts of an observation."""
        parts = parts_of(observation)
        for part in range(len(parts)):
            self.add(OTHER, part)
        return sum(map(self.add, range(len(parts)), parts))

    def read(self, observation: Observation) -> int:
        """As `learn`, with no new facts."""
        return sum(self.get(*fact) for fact in enumerate(parts_of(observation)))

    def around(self, facts: int) -> int:
        """All values of the parts that `facts` speak of."""
        if facts not in self._around:
            parts = (of for part, of in self.of_part.items() if part >= 0)
            self._around[facts] = sum(of for of in parts if of & facts)
        return self._around[facts]

    def widest(self, kept: int) -> int:
        """All values of the `kept` part that has most, which is often the robot's place."""
        parts = (of & kept for part, of in self.of_part.items() if part >= 0)
        return max(parts, key=int.bit_count, default=0)

    def twins(self, one: int, other: int) -> list[int]:
        """Each pair of facts in which two parts have the same value."""
        values = (value for part, value in self.listed if part == one)
        return [
            self._bits[one, v] | self._bits[other, v] for v in values if (other, v) in self._bits
        ]
