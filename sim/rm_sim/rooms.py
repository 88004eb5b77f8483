"""The three worlds of the LRM paper. The agent sees only the room that it is in."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from rm_learning.machine import RewardMachine
from rm_sim import EPISODE_STEPS
from rm_sim.rules import COMPASS, DATA, Cell, Move, Rules, read_plan, shifted

SLIP = 0.05
START = (8, 2)
CORNERS = ((1, 1), (1, 3), (15, 1), (15, 3))
ROOM_NAMES = {'n': 'north', 'h': 'hall', 's': 'south', 'e': 'east'}

Things = tuple[tuple[Cell, str], ...]


class Scene(NamedTuple):
    """Where the agent is, where the things that can change are, and whether it holds a key."""

    cell: Cell
    things: Things = ()
    has_key: bool = False

    def without(self, cell: Cell) -> 'Scene':
        return self._replace(things=tuple(thing for thing in self.things if thing[0] != cell))


class Rooms(Rules[Scene]):
    """The shared floor plan. A slip leaves the agent where it is, entering its cell anew."""

    partially_observable = True
    default_steps = 100_000
    default_gamma = 0.9
    name: str
    fixtures: Things = ()

    def __init__(self) -> None:
        self.room = {cell: ROOM_NAMES[mark] for cell, mark in read_plan('rooms.txt').items()}
        self.walls: set[Cell] = set()
        self.machine = RewardMachine.load(DATA / f'{self.name}.json')
        self.episode_steps = EPISODE_STEPS[self.name]

    def layouts(self) -> Iterable[tuple[float, Things]]:
        """The chance of each way in which things lie at the start."""
        return [(1, ())]

    @abstractmethod
    def enter(self, scene: Scene, cell: Cell) -> Iterable[Move]:
        """What comes of stepping into `cell`, labels aside."""

    @abstractmethod
    def detect(self, view: Scene) -> Iterable[str]:
        """The propositions besides the room's name, given what the agent sees."""

    def starts(self) -> Iterator[Move]:
        for chance, things in self.layouts():
            yield self._labelled(Move(1, Scene(START, things)), chance)

    def moves(self, state: Scene, action: int) -> Iterator[Move]:
        for chance, cell in (1 - SLIP, shifted(state.cell, COMPASS[action])), (SLIP, state.cell):
            is_open = cell in self.room and cell not in self.walls
            for move in self.enter(state, cell) if is_open else [Move(1, state)]:
                yield self._labelled(move, chance)

    def _labelled(self, move: Move, chance: float) -> Move:
        label = frozenset([self.room[move.state.cell], *self.detect(self.observe(move.state))])
        return move._replace(chance=move.chance * chance, label=label)

    def observe(self, state: Scene) -> Scene:
        room = self.room[state.cell]
        return state._replace(things=tuple(t for t in state.things if self.room[t[0]] == room))


class Cookie(Rooms):
    """The button puts a cookie in one of four corners. Eating it pays 1, again and again."""

    name = 'cookie'
    button = (8, 13)
    fixtures = ((button, 'button'),)

    def moves(self, state: Scene, action: int) -> Iterator[Move]:
        return super().moves(state.without(state.cell), action)

    def enter(self, scene: Scene, cell: Cell) -> list[Move]:
        if cell == self.button:
            return [Move(1 / 4, Scene(cell, ((corner, 'cookie'),))) for corner in CORNERS]
        return [Move(1, scene._replace(cell=cell), reward=float((cell, 'cookie') in scene.things))]

    def detect(self, view: Scene) -> Iterator[str]:
        if self.room[view.cell] == 'east':
            yield 'on_button' if view.cell == self.button else 'see_button'
        for cell, _ in view.things:
            yield 'eat_cookie' if cell == view.cell else 'see_cookie'


class Symbol(Rooms):
    """Signs in the east room name a symbol and a side. The right one pays 1, any other -1."""

    name = 'symbol'
    fixtures = tuple(((row, 1 + 'abc'.index(s)), f'on_{s}') for row in (1, 15) for s in 'abc')
    signs = (7, 14), (9, 14)

    def __init__(self) -> None:
        super().__init__()
        self.room.update(dict.fromkeys(self.signs, 'east'))
        self.walls.update(self.signs)

    def layouts(self) -> Iterator[tuple[float, Things]]:
        for symbol, side in product('abc', ['north', 'south', 'any']):
            yield 1 / 9, ((self.signs[0], f'sign_{symbol}'), (self.signs[1], f'go_{side}'))

    def enter(self, scene: Scene, cell: Cell) -> list[Move]:
        scene = scene._replace(cell=cell)
        if (symbol := dict(self.fixtures).get(cell)) is None:
            return [Move(1, scene)]
        (_, sign), (_, side) = scene.things
        right = sign[-1] == symbol[-1] and side in ('go_any', f'go_{self.room[cell]}')
        return [Move(1, scene, reward=1 if right else -1, ends=True)]

    def detect(self, view: Scene) -> list[str]:
        underfoot = [name for cell, name in self.fixtures if cell == view.cell]
        return underfoot + [name for _, name in view.things]


class Keys(Rooms):
    """Two doors stand before the coffee. Each uses up a key, and the agent carries one at most."""

    name = 'keys'
    coffee = (6, 13)
    fixtures = ((coffee, 'coffee'),)
    doors = (8, 9), (8, 11)

    def __init__(self) -> None:
        super().__init__()
        self.walls.update((row, column) for row in (6, 7, 9, 10) for _, column in self.doors)

    def layouts(self) -> Iterator[tuple[float, Things]]:
        north, south = CORNERS[:2], CORNERS[2:]
        apart = [(1 / 12, corners) for corners in product(north, south)]
        for chance, corners in (1 / 3, north), (1 / 3, south), *apart:
            yield chance, (*((c, 'key') for c in corners), *((c, 'door') for c in self.doors))

    def enter(self, scene: Scene, cell: Cell) -> list[Move]:
        thing = dict(scene.things).get(cell)
        if thing == ('door' if scene.has_key else 'key'):
            scene = scene.without(cell)._replace(has_key=not scene.has_key)
        elif thing == 'door':
            return [Move(1, scene)]
        done = cell == self.coffee
        return [Move(1, scene._replace(cell=cell), reward=float(done), ends=done)]

    def detect(self, view: Scene) -> Iterator[str]:
        if view.things:  # No room holds both keys and doors.
            yield f'{view.things[0][1]}s_{len(view.things)}'
        if view.has_key:
            yield 'has_key'
        if view.cell == self.coffee:
            yield 'on_coffee'
