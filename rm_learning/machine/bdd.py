"""Boolean functions as reduced ordered binary decision diagrams (Bryant, 1986)."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

FALSE, TRUE = 0, 1
_LAST = 1 << 30

Cube = tuple[tuple[int, bool], ...]
"""Variables, each with the value that it must have."""


class Node(NamedTuple):
    """Is `high` if its variable is true, and else `low`. Smaller variables are tested first."""

    variable: int
    low: int
    high: int


class Functions:
    """Numbers functions so that equal ones have equal numbers. Each step of work calls `spend`."""

    def __init__(self, spend: Callable[[int], None]) -> None:
        self.nodes = [Node(_LAST, FALSE, FALSE), Node(_LAST, TRUE, TRUE)]
        self._spend = spend
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        self._covers: dict[tuple[int, int], tuple[list[Cube], int]] = {}

    def node(self, variable: int, low: int = FALSE, high: int = TRUE) -> int:
        if low == high:
            return low
        number = self._numbers.setdefault((variable, low, high), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(Node(variable, low, high))
        return number

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        """If-then-else, which gives every other operator."""
        if condition == TRUE or then == otherwise:
            return then
        if condition == FALSE:
            return otherwise
        if (key := (condition, then, otherwise)) not in self._choices:
            self._spend(1)
            variable, lows, highs = self._split(key)
            self._choices[key] = self.node(variable, self.choose(*lows), self.choose(*highs))
        return self._choices[key]

    def negation(self, function: int) -> int:
        return self.choose(function, FALSE, TRUE)

    def substitute(self, function: int, values: Mapping[int, int], done: dict[int, int]) -> int:
        """`function` with `values` in place of its variables. `done` remembers the answers."""
        if function > TRUE and function not in done:
            variable, low, high = self.nodes[function]
            low, high = self.substitute(low, values, done), self.substitute(high, values, done)
            done[function] = self.choose(values[variable], high, low)
        return done.get(function, function)

    def cover(self, least: int, most: int) -> tuple[list[Cube], int]:
        """Cubes with nothing to spare whose union, also given, lies between two functions.

        This is Minato and Morreale's irredundant sum of products.
        """
        if least == FALSE or most == TRUE:
            return ([], FALSE) if least == FALSE else ([()], TRUE)
        if (least, most) not in self._covers:
            choose = self.choose
            variable, (least0, most0), (least1, most1) = self._split((least, most))
            off, union0 = self.cover(choose(most1, FALSE, least0), most0)
            on, union1 = self.cover(choose(most0, FALSE, least1), most1)
            left = choose(choose(union0, FALSE, least0), TRUE, choose(union1, FALSE, least1))
            either, union = self.cover(left, choose(most0, most1, FALSE))
            self._spend(1 + len(off) + len(on) + len(either))
            cubes = [((variable, False), *c) for c in off] + [((variable, True), *c) for c in on]
            both = self.node(variable, choose(union, TRUE, union0), choose(union, TRUE, union1))
            self._covers[least, most] = cubes + either, both
        return self._covers[least, most]

    def _split(self, functions: tuple[int, ...]) -> tuple[int, list[int], list[int]]:
        """The first variable that any of them tests, and what each is without it and with it."""
        nodes = self.nodes
        first, lows, highs = min([nodes[function][0] for function in functions]), [], []
        for function in functions:
            variable, low, high = nodes[function]
            lows.append(low if variable == first else function)
            highs.append(high if variable == first else function)
        return first, lows, highs
