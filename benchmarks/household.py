"""Houses with a mobile manipulator in them: worlds whose observations have many parts."""

import math
from dataclasses import dataclass
from random import Random

import gymnasium

from rm_learning import Trace


@dataclass
class House:
    """A layout and a task. Doors are places too, and a room is reached only through its door.

    `goal` maps an object to its place, and a cupboard to False if it must be shut.
    """

    positions: dict
    behind: dict
    objects: dict
    opened: dict
    goal: dict
    failures: dict
    battery: bool = False
    limit: int = 100


def random_house(seed: int) -> House:
    """Two or three objects to move, among cupboards, doors and objects that do not matter."""
    random = Random(seed)
    shelves = [f'shelf{number}' for number in range(random.randint(5, 7))]
    doors = [f'door{number}' for number in range(random.randint(1, 2))]
    positions = {name: (random.uniform(0, 8), random.uniform(0, 8)) for name in shelves + doors}
    cupboards = random.sample(shelves, random.randint(2, 3))
    objects = {f'thing{n}': random.choice(shelves) for n in range(random.randint(3, 5))}
    goal = {
        name: random.choice([shelf for shelf in shelves if shelf != objects[name]])
        for name in random.sample(list(objects), 2)
    }
    goal |= dict.fromkeys(cupboards[:2], False)
    opened = dict.fromkeys(cupboards, False) | {door: random.random() < 0.5 for door in doors}
    failures = {
        kind: random.choice([0, 0.1, 0.3]) for kind in ('go', 'pick', 'place', 'open', 'close')
    }
    behind = dict(zip(random.sample(shelves, len(doors)), doors, strict=True))
    return House(positions, behind, objects, opened, goal, failures)


class Household(gymnasium.Env):
    """With `anywhere`, the robot starts at any place, and doors and cupboards are left anyhow."""

    observation_space = gymnasium.spaces.Space()

    def __init__(self, house: House, anywhere: bool = False) -> None:
        self.house, self.anywhere = house, anywhere
        self.skills = [('go', place) for place in house.positions]
        self.skills += [('pick', name) for name in house.objects]
        self.skills += [(kind, None) for kind in ('place', 'open', 'close', 'look')]
        self.action_space = gymnasium.spaces.Discrete(len(self.skills))

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)
        house, random = self.house, self.np_random
        self.at, self.held, self.charge, self.steps = 'hall', '', 100.0, 0
        self.objects, self.opened = dict(house.objects), dict(house.opened)
        if self.anywhere:
            self.at = str(random.choice([p for p in house.positions if p not in house.behind]))
            self.opened = {name: bool(random.random() < 0.5) for name in house.opened}
        return self.observe(), {}

    def observe(self) -> tuple:
        level = [min(9, int(self.charge // 10))] * self.house.battery
        return self.at, self.held, *level, *self.objects.values(), *map(int, self.opened.values())

    def _can(self, kind: str, name: str | None) -> object:
        reachable = self.opened.get(self.at, True) and self.at != 'hall'
        return {
            'go': name != self.at and self.opened.get(self.house.behind.get(name), True),
            'pick': not self.held and reachable and self.objects.get(name) == self.at,
            'place': self.held and reachable and self.at not in self.house.behind.values(),
            'open': not self.held and self.opened.get(self.at) is False,
            'close': not self.held and self.opened.get(self.at) is True,
        }.get(kind)

    def step(self, action: int) -> tuple:
        (kind, name), house, seconds = self.skills[action], self.house, 0.5
        if self._can(kind, name):
            works = self.np_random.random() >= house.failures.get(kind, 0)
            seconds = 2.0
            if kind != 'go':
                self.charge -= 5 if kind in ('pick', 'place') else 8
            if works and kind == 'go':
                seconds = 1.3 * math.dist(
                    house.positions.get(self.at, (0, 0)), house.positions[name]
                )
                self.at, self.charge = name, self.charge - seconds / 2
            elif works and kind == 'pick':
                self.held, self.objects[name] = name, 'robot'
            elif works and kind == 'place':
                self.objects[self.held], self.held = self.at, ''
            elif works:
                self.opened[self.at] = kind == 'open'
        flat = house.battery and self.charge <= 0
        self.charge = 100.0 if self.at == 'charger' and not flat else max(0.0, self.charge)
        now = self.objects | self.opened
        met = {name for name, wanted in house.goal.items() if now[name] == wanted}
        done, self.steps = len(met) == len(house.goal), self.steps + 1
        info = {'duration': seconds, 'label': {f'{name}_right' for name in met}}
        return self.observe(), float(done), done or flat, self.steps >= house.limit, info

    def labeler(self, observation: tuple, action: int, following: tuple, info: dict) -> set:
        return info['label']

    def expert(self) -> tuple:
        """What a person's program would do next. It retries whatever fails."""
        house, opened = self.house, self.opened

        def at(place: str, kind: str, name: str | None = None) -> tuple:
            door = house.behind.get(place)
            if self.at == place:
                return kind, name
            return ('go', place) if opened.get(door, True) else at(door, 'open')

        def shut(place: str) -> bool:
            return not (opened.get(place, True) and opened.get(house.behind.get(place), True))

        if house.battery and (self.charge < 40 or (shut('charger') and not self.held)):
            return at('charger', 'look')
        if self.held:
            target = house.goal.get(self.held)
            if not target or shut(target):
                free = (p for p in house.positions if not shut(p) and p not in opened)
                return ('place', None) if self._can('place', None) else at(next(free), 'place')
            return at(target, 'place')
        for name, target in house.goal.items():
            if target and (source := self.objects[name]) != target:
                for place in target, source:
                    if shut(place) and not opened.get(place, True):
                        return at(place, 'open')
                    if shut(place):
                        return at(house.behind[place], 'open')
                return at(source, 'pick', name)
        return at(next(n for n, wanted in house.goal.items() if not wanted and opened[n]), 'close')


def demonstrate(env: gymnasium.Env, seed: int, waste: float = 0.25) -> Trace:
    """A successful run of the expert, with a share of random skills, and only a verdict."""
    random = Random(seed)
    while True:
        observations, actions, labels, over = (
            [env.reset(seed=random.getrandbits(30))[0]],
            [],
            [],
            False,
        )
        while not over:
            wasted = random.random() < waste
            actions.append(env.skills.index(random.choice(env.skills) if wasted else env.expert()))
            observation, reward, ended, cut, info = env.step(actions[-1])
            observations.append(observation)
            labels.append(frozenset(info['label']))
            over = ended or cut
        if reward:
            moves = {'observations': tuple(observations), 'actions': tuple(actions)}
            return Trace(tuple(labels), terminated=True, success=True, **moves)
