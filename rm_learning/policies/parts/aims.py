"""Situations that practice brings about on purpose, however far away they are."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from random import Random

from rm_learning.policies.parts.experience import FactLog
from rm_learning.policies.parts.facts import bits_of
from rm_learning.policies.parts.planner import doubts_of
from rm_learning.policies.parts.search import PlannedSteps, Search
from rm_learning.policies.parts.world import PartsWorld

Aim = list[int]
"""Sets of facts. One fact of each is to hold."""

_DRAWS = 40
_BY_PROPOSITIONS, _WANTED_TRUE = 0.8, 2 / 3
_UPSET_COST = 12.0


class GoalGuesser:
    """Before any success: draws goals at random, and keeps those that no situation has met yet."""

    def __init__(self, experience: FactLog) -> None:
        self._experience, self._read = experience, 0
        self._where: Counter[int] = Counter()

    def guesses(self, world: PartsWorld, failed: Sequence[Aim], random: Random) -> Iterator[Aim]:
        """None of them asks for all of an aim that has `failed`."""
        for facts in islice(self._experience.seen.values(), self._read, None):
            for bit in bits_of(facts):
                self._where[bit] |= 1 << self._read
            self._read += 1
        signs, around = sorted(set(world.reading.shown.values())), world.facts.around
        events = [world.signs[name] for name in world.reading.events]
        parts = [of for part, of in world.facts.of_part.items() if part >= 0 and of & world.kept]
        values = [[1 << bit for bit in bits_of(of) if self._where[bit]] for of in parts]
        for _ in range(_DRAWS):
            if random.random() >= _BY_PROPOSITIONS:
                goal = list(map(random.choice, values))
            elif random.randrange(len(events) + len(signs) or 1) < len(events):
                yield [random.choice(events)]  # It may be their order that counts.
                continue
            else:
                goal = [s if random.random() < _WANTED_TRUE else around(s) & ~s for s in signs]
            random.shuffle(goal)
            aim = self._unmet(goal)
            if aim and not any(set(each) <= set(aim) for each in failed):
                yield aim

    def _unmet(self, goal: Aim) -> Aim:
        """As little of a goal as no situation has met; nothing if one has met it all."""
        for clause in goal.copy() if not self._met(goal) else ():
            fewer = [each for each in goal if each != clause]
            goal = goal if self._met(fewer) else fewer
        return [] if self._met(goal) else goal

    def _met(self, aim: Aim) -> bool:
        situations = -1
        for clause in aim:
            situations &= reduce(or_, map(self._where.__getitem__, bits_of(clause)), 0)
        return bool(situations)


def upset(world: PartsWorld, plan: PlannedSteps, random: Random) -> Aim:
    """Changes after which a plan defies its doubts, so that doing the task tests them.

    They are to parts that the plan leaves alone, such as a door that has always been open.
    """
    start, aim, doubted = plan[0][0], Aim(), defaultdict[int, float](float)
    changed = reduce(or_, (~effect.keeps for _, effect in plan))
    for _, (_, clause), belief in doubts_of(world, plan):
        held = world.facts.around(clause & start.facts)
        if held and not held & changed:
            doubted[held & ~clause] += belief
    costs = {each: Search(world.aiming([each])).outlook(start)[0] for each in doubted if each}
    spent = 0.0
    for each in sorted(costs, key=lambda each: costs[each] / doubted[each] * random.uniform(1, 2)):
        apart = not world.facts.around(each) & sum(aim)
        if apart and (spent := spent + costs[each]) < _UPSET_COST:
            aim.append(each)
    return aim
