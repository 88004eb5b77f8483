"""An arm on a rail, among machines: many parts, built unlike a house.

Every part is a small number, moves are relative, switches toggle, and a lamp blinks at random.
"""

from random import Random

import gymnasium

TOOLS, PIECES, STAGES, LIMIT = 3, 3, 2, 100


class MachineShop(gymnasium.Env):
    """Two pieces must be finished, and one machine left off.

    Each stage of a piece needs a machine that is on, and a tool from the rack. A gate lies between
    its station and the next. With `anywhere`, the station, tool, gates and power start anyhow.
    """

    observation_space = gymnasium.spaces.Space()

    def __init__(self, seed: int, anywhere: bool = False) -> None:
        random, self.anywhere = Random(seed), anywhere
        self.stations = random.randint(5, 6)
        self.rack, *self.machines = random.sample(range(self.stations), 4)
        self.gates = {
            at: random.randrange(2) for at in random.sample([0, 3], random.randint(1, 2))
        }
        self.recipes = [
            [(random.choice(self.machines), random.randint(1, TOOLS)) for _ in range(STAGES)]
            for _ in range(PIECES)
        ]
        self.failures = random.choice([0, 0.1, 0.2])
        self.skills = [('move', -1), ('move', 1), ('gate', None), ('power', None)]
        self.skills += [('take', tool + 1) for tool in range(TOOLS)]
        self.skills += [('work', piece) for piece in range(PIECES)]
        self.action_space = gymnasium.spaces.Discrete(len(self.skills))

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple:
        super().reset(seed=seed)

        def draw(values: int) -> int:
            return int(self.np_random.integers(values)) * self.anywhere

        self.at, self.tool = draw(self.stations), draw(TOOLS + 1)
        self.opened = {at: usual ^ draw(2) for at, usual in self.gates.items()}
        self.power = {at: draw(2) for at in self.machines}
        self.stages, self.steps = [0] * PIECES, 0
        return self.observe(), {}

    def observe(self) -> tuple:
        flags = *self.opened.values(), *self.power.values(), int(self.np_random.integers(2))
        return *self.stages, self.tool, *flags, self.at

    def _do(self, kind: str, which: int) -> None:
        at = self.at
        if kind == 'move' and self.opened.get(min(at, at + which), 1):
            self.at = min(max(at + which, 0), self.stations - 1)
        elif kind == 'gate':
            self.opened = {to: up ^ (at - to in (0, 1)) for to, up in self.opened.items()}
        elif kind == 'power' and at in self.power:
            self.power[at] ^= 1
        elif kind == 'take' and at == self.rack:
            self.tool = which
        elif kind == 'work' and self.stages[which] < STAGES and self.power.get(at):
            self.stages[which] += self.recipes[which][self.stages[which]] == (at, self.tool)

    def step(self, action: int) -> tuple:
        if self.np_random.random() >= self.failures:
            self._do(*self.skills[action])
        label = {f'finished{n}' for n, stage in enumerate(self.stages) if stage == STAGES}
        done = {'finished0', 'finished1'} <= label and not self.power[self.recipes[0][0][0]]
        label |= {f'running{at}' for at, on in self.power.items() if on}
        self.steps += 1
        return self.observe(), float(done), done, self.steps >= LIMIT, {'label': label}

    def labeler(self, observation: tuple, action: int, following: tuple, info: dict) -> set:
        return info['label']

    def expert(self) -> tuple:
        """What a person's program would do next: one piece after the other."""

        def at(station: int, *skill: object) -> tuple:
            if not (way := (station > self.at) - (station < self.at)):
                return skill
            free = self.opened.get(min(self.at, self.at + way), 1)
            return ('move', way) if free else ('gate', None)

        for piece in (piece for piece in (0, 1) if self.stages[piece] < STAGES):
            machine, tool = self.recipes[piece][self.stages[piece]]
            if self.tool != tool:
                return at(self.rack, 'take', tool)
            return (
                at(machine, 'work', piece) if self.power[machine] else at(machine, 'power', None)
            )
        return at(self.recipes[0][0][0], 'power', None)
