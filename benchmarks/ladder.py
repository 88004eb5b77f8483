"""Seeded samples with a known machine, for the inference benchmark and tests."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from rm_learning.machine import EMPTY, Edge, Guard, Label, RewardMachine, Trace

_LETTERS = 'abcdefghijkl'


@dataclass(frozen=True)
class Task:
    """A machine, the events of its world, and the share of them that an agent aims at."""

    machine: RewardMachine
    events: Sequence[Label]
    aim: float = 0.3

    def episodes(self, rng: random.Random, count: int, length: int) -> list[Trace]:
        """Episodes of between half and all of `length` steps, about 80% of them empty."""
        machine = self.machine
        useful = [
            [e for e in self.events if (edge := machine.edge(state, e)) and self._helps(edge)]
            for state in range(len(machine))
        ]
        traces = []
        for _ in range(count):
            state, label, labels, rewards = 0, EMPTY, [], []
            for _ in range(rng.randint(length // 2, length)):
                if not (label and rng.random() < self.aim):
                    choices = useful[state] if rng.random() < self.aim else []
                    label = rng.choice(choices or self.events) if rng.random() < 0.15 else EMPTY
                state, reward = machine.step(state, label)
                labels.append(label)
                rewards.append(reward)
            traces.append(Trace(tuple(labels), tuple(rewards)))
        return traces

    def _helps(self, edge: Edge) -> bool:
        return bool(edge.reward or self.machine.outgoing[edge.target])


def machine_of(
    states: int, *edges: tuple[int, str, int] | tuple[int, str, int, float]
) -> RewardMachine:
    """A machine from rows (source, guard, target) or (source, guard, target, reward)."""
    return RewardMachine(states, [Edge(row[0], Guard.parse(row[1]), *row[2:]) for row in edges])


def _events(names: str) -> list[Label]:
    return [frozenset(name) for name in [*names, 'u', 'v', 'au']]


def sequence(states: int, rng: random.Random) -> Task:
    """Subgoals in order, with a reward for the last."""
    plan = list(_LETTERS[: min(states - 1, 5)])
    while len(plan) < states - 1:
        plan.append(rng.choice([goal for goal in _LETTERS[:5] if goal != plan[-1]]))
    edges = [(i, goal, i + 1, float(i == states - 2)) for i, goal in enumerate(plan)]
    return Task(machine_of(states, *edges), _events(_LETTERS[: min(states - 1, 5)]))


def collection(items: int, _: random.Random) -> Task:
    """Fetch items in any order (of four, a before b) and deliver them at z; x is fatal."""
    names = _LETTERS[:items]
    held = [set(some) for size in range(items + 1) for some in combinations(names, size)]
    held = [some for some in held if items < 4 or 'a' in some or 'b' not in some]
    edges = [(len(held) - 1, 'z', len(held), 1.0)]
    for state, some in enumerate(held):
        edges.append((state, 'x', len(held), 0.0))
        more = [name for name in names if name not in some and some | {name} in held]
        edges += [(state, name, held.index(some | {name}), 0.0) for name in more]
    return Task(machine_of(len(held) + 1, *edges), [*_events(names + 'z') * 3, frozenset('x')])


def patrol(states: int, _: random.Random) -> Task:
    """Waypoints in a loop, with a reward for each lap."""
    edges = [(i, _LETTERS[i], (i + 1) % states, float(i == states - 1)) for i in range(states)]
    return Task(machine_of(states, *edges), _events(_LETTERS[:states]))


def tangle(states: int, rng: random.Random) -> Task:
    """A random machine that ignores the empty label."""
    names = _LETTERS[: 4 if states < 12 else 7]
    while True:
        edges = [
            (state, name, rng.randrange(states), float(rng.random() < 0.2))
            for state in range(states)
            for name in names
        ]
        if len((machine := machine_of(states, *edges)).minimised()) == states:
            return Task(machine, [frozenset(name) for name in names], aim=0.0)


def deadline(states: int, _: random.Random) -> Task:
    """A reward for b within a few steps of a, so empty labels count."""
    edges = [(state, 'a', states - 1, 0.0) for state in range(states)]
    edges += [(state, 'b', 0, 1.0) for state in range(1, states)]
    edges += [(state, 'true', state - 1, 0.0) for state in range(1, states)]
    return Task(machine_of(states, *edges), [frozenset(name) for name in 'abu'], aim=0.0)


LADDER: dict[str, tuple[Callable[[int, random.Random], Task], int, int, int]] = {
    # The family, its size, the episodes and their greatest length.
    'seq5': (sequence, 5, 50, 100),
    'seq8': (sequence, 8, 200, 300),
    'seq12': (sequence, 12, 500, 1000),
    'po5': (collection, 2, 50, 100),
    'po9': (collection, 3, 300, 150),
    'po13': (collection, 4, 2000, 300),
    'patrol4': (patrol, 4, 20, 200),
    'patrol8': (patrol, 8, 100, 1000),
    'rand8': (tangle, 8, 100, 150),
    'rand20': (tangle, 20, 1000, 300),
    'timed5': (deadline, 5, 50, 100),
}


def rung(name: str, seed: int, episodes: int = 0) -> tuple[Task, list[Trace], list[Trace]]:
    """A task of the ladder, a sample of it, and 200 more episodes to test on."""
    family, size, count, length = LADDER[name]
    rng = random.Random(f'{name}/{seed}')
    task = family(size, rng)
    return task, task.episodes(rng, episodes or count, length), task.episodes(rng, 200, length)


def relabelled(traces: Sequence[Trace], change: Callable[[Label], Label]) -> list[Trace]:
    return [replace(trace, labels=tuple(map(change, trace.labels))) for trace in traces]


def flickering(traces: Sequence[Trace], rng: random.Random, count: int = 12) -> list[Trace]:
    """The traces with `count` more propositions, each holding on a random fifth of the steps."""
    names = [f'noise{index}' for index in range(count)]
    return relabelled(traces, lambda label: label | {n for n in names if rng.random() < 0.2})


def mislabelled(task: Task, traces: Sequence[Trace], rng: random.Random) -> list[Trace]:
    """The traces with 2% of their labels replaced by random ones."""
    labels = [EMPTY, *dict.fromkeys(task.events)]
    return relabelled(traces, lambda label: rng.choice(labels) if rng.random() < 0.02 else label)


def pays_alike(task: Task, machine: RewardMachine) -> bool:
    """Whether `machine` pays as the task's does on every sequence of the task's labels."""
    pairs = [(0, machine.initial)]
    for true, learnt in pairs:
        for label in [EMPTY, *task.events]:
            steps = task.machine.step(true, label), machine.step(learnt, label)
            if steps[0][1] != steps[1][1]:
                return False
            if (steps[0][0], steps[1][0]) not in pairs:
                pairs.append((steps[0][0], steps[1][0]))
    return True
