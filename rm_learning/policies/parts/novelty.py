"""How likely a try is to show an effect that is still unknown, and that is worth knowing.

Such an effect ends one fact, belongs to one action, and has a context: values of a few other parts
that it needs. The known effects give the prior of each, and every fruitless try counts against
all that it would have shown. Ending a fact is worth most if no known effect ends it, as with a
door that has always been open, or has only ever been shut.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from operator import or_

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.machine import Observation
from rm_learning.policies.parts.conditions import as_rows
from rm_learning.policies.parts.facts import bits_of
from rm_learning.policies.parts.model import ActionRule
from rm_learning.policies.parts.world import PartsWorld, possible

_KINDS, _WIDEST = 12, 3  # How many sets of parts can be a context, and how many parts one has.
_MOST_CONTEXTS, _MOST_TRIES = 1000, 50
_ANOTHER_WAY = 0.3, 0.01  # The worth of ending a fact anew, before any success and after.
_DISCOUNT = 0.8  # Actions tend to have one effect or many.
_ALIKE, _UNLIKE = 10.0, 0.2
_PURPOSE = 0.3  # The chance that a switch on which nothing known depends lets something work.
_TWO_AT_ONCE = 0.03  # The chance of a second effect where an action has a known one.


class TryCounts:
    """How often each action has been tried with each fact, in any context that is asked for."""

    def __init__(self, actions: int) -> None:
        self._actions, self._width = actions, 0
        self.at: dict[int, Floats] = {}
        self._within: dict[int, Floats] = {}

    def record(self, facts: int, tries: Floats) -> None:
        """Count tries, by action, in a situation."""
        self.at[facts] = self.at.get(facts, 0) + tries
        if facts >> self._width:
            self._within.clear()
        elif contexts := [context for context in self._within if context & facts == context]:
            more = np.outer(tries, as_rows([facts], self._width))
            for context in contexts:
                self._within[context] += more

    def within(self, contexts: Sequence[int], width: int) -> Floats:
        """The counts by [context, action, fact]."""
        if width != self._width or len(self._within) > _MOST_CONTEXTS:
            self._width, self._within = width, {}
        for context in contexts:
            if context not in self._within:
                met = [facts for facts in self.at if context & facts == context]
                tries = np.reshape([self.at[facts] for facts in met], (-1, self._actions))
                self._within[context] = (tries.T @ as_rows(met, width)).astype(np.float32)
        return np.array([self._within[context] for context in contexts])


class Novelty:
    """The prior that one model gives, in a world with this share of random `failures`."""

    def __init__(self, world: PartsWorld, actions: int, failures: float, solved: bool) -> None:
        self._world, self._width = world, len(world.facts.listed)
        self._parts = [of for p, of in world.facts.of_part.items() if p >= 0 and of & world.kept]
        self._of_part = as_rows(self._parts, self._width).astype(float)
        self._seen: dict[int, set[Observation]] = {}
        for part, value in (fact for fact in world.facts.listed if fact[0] >= 0):
            self._seen.setdefault(part, set()).add(value)
        self._rules: list[list[ActionRule]] = [[] for _ in range(actions)]
        for rule in world.model.rules:
            self._rules[rule.action].append(rule)
        needed, self._values = self._needs()
        self._kinds = self._likely_kinds(needed)
        promise = np.array([self._promise(rules, solved) for rules in self._rules])
        odds = promise[:, None] * np.array(list(map(self._likeness, self._rules)))
        self._ended_by = odds / odds.sum(axis=0)
        self._worth, self._suggested = self._ends(_ANOTHER_WAY[solved])
        self._fruitless = _fruitless(self._rules, failures)
        self._switches = list(dict.fromkeys(self._idle_switches()))

    def _needs(self) -> tuple[Floats, Floats]:
        """How likely a new effect is to need each part, and then each of its values, by action.

        An action's own rules count, and what is usual among all actions counts as one more.
        """
        of_part, facts = self._of_part, self._world.facts
        counts, squares = np.zeros((2, len(self._rules), self._width))
        for rule in self._world.model.rules:
            needs = [(each.needs, each.belief) for each in rule.conditions if not each.when]
            for clause, belief in needs + [(facts.of_part[p], 1.0) for p in (rule.same or ())[:1]]:
                counts[rule.action, list(bits_of(clause))] += belief / clause.bit_count()
                squares[rule.action, list(bits_of(clause))] += (belief / clause.bit_count()) ** 2
        found = np.array([[len(rules)] for rules in self._rules])
        totals, sizes = counts @ of_part.T, of_part.sum(axis=1)
        own = counts / found.clip(1)
        own *= own.sum(axis=1, keepdims=True) > 1  # A move that needs nothing says nothing.
        pooled = own.sum(axis=0)
        variety = (sizes - 1.8).clip(0.1) ** 2
        usual = (of_part @ pooled + variety / variety.sum()) / (1 + own.any(axis=1).sum())

        def agreement(counts: Floats, squares: Floats, prior: Floats | float) -> Floats:
            """How often two rules that need a part need the same value."""
            pairs = (counts @ of_part.T) ** 2 - squares @ of_part.T
            shares: Floats = ((counts**2 - squares) @ of_part.T + prior) / (pairs + 1)
            return shares

        even = of_part.T @ (1 / (sizes - 1).clip(1))
        common = (pooled + 0.1 * even) / (of_part @ pooled @ of_part + 0.1)
        alike = agreement(counts, squares, agreement(pooled, (own**2).sum(axis=0), 0.3)) @ of_part
        values = alike * (counts + common) / (totals @ of_part + 1) + (1 - alike) * even
        return ((totals + usual) / (found + 1)).clip(0.01, 0.9), values

    def _likely_kinds(self, needed: Floats) -> list[tuple[int, Floats]]:
        """The likeliest sets of parts for a context, each with its chance by action."""
        odds = needed / (1 - needed)
        order = np.argsort(-odds.mean(axis=0), kind='stable')[:_KINDS].tolist()
        kinds = [list(kind) for size in range(_WIDEST + 1) for kind in combinations(order, size)]
        usual = (odds.mean(axis=0) / self._of_part.sum(axis=1) ** 0.5).tolist()
        kinds.sort(key=lambda kind: -reduce(float.__mul__, (usual[part] for part in kind), 1.0))
        chances = np.array([odds[:, kind].prod(axis=1) for kind in kinds[:_KINDS]])
        masks = (sum(self._parts[part] for part in kind) for kind in kinds)
        return list(zip(masks, chances / chances.sum(axis=0), strict=False))

    def _promise(self, rules: list[ActionRule], solved: bool) -> float:
        """The odds that a new effect is this action's.

        Once the task can be done, only effects on further parts are of interest.
        """
        around = self._world.facts.around
        changed = [[around(1 << bit) for bit in bits_of(rule.sets)] for rule in rules]
        counts = Counter(part for parts in changed for part in parts)
        lone = sum(any(counts[part] == 1 for part in parts) for parts in changed)
        if not rules:
            return 1.0
        return (len(rules) - _DISCOUNT) * ((lone + 0.1) / len(rules) if solved else 1.0)

    def _likeness(self, rules: list[ActionRule]) -> Floats:
        """By fact, the factor on those odds. What has shut one door is likely to shut another."""
        facts, alike = self._world.facts, np.zeros(self._width)
        for bit in bits_of(reduce(or_, (rule.sets for rule in rules), 0)):
            changed, result = facts.listed[bit]
            values = self._seen.get(changed, set())
            for part, seen in self._seen.items():
                if seen <= values:
                    ended = [facts.get(part, value).bit_length() - 1 for value in seen - {result}]
                    share = 1 if part == changed else 1 / max(1, len(values) - 1)
                    alike[ended] = np.maximum(alike[ended], share)
        return _UNLIKE + _ALIKE * alike if rules else np.ones(self._width)

    def _ends(self, another_way: float) -> tuple[Floats, dict[int, int]]:
        """By fact, the worth of ending it; and for those that nothing ends, where to look first.

        That is where it was brought about, or where another part has the same value.
        """
        facts, rules = self._world.facts, self._world.model.rules
        made = reduce(or_, (rule.sets for rule in rules), 0)
        worth, suggested = self._of_part.sum(axis=0) * another_way, {}
        widest = self._world.facts.widest(self._world.kept)
        for part in self._parts:
            for bit in (bit for bit in bits_of(part) if not made & part & ~(1 << bit)):
                value = facts.listed[bit][1]
                twins = (1 << b for b in bits_of(widest & ~part) if facts.listed[b][1] == value)
                worth[bit] = 1.0
                suggested[bit] = sum(twins) if value not in (0, 1) else 0
                for rule in (rule for rule in rules if rule.sets >> bit & 1):
                    needs = (c.needs for c in rule.conditions if c.chosen and not c.when)
                    suggested[bit] = reduce(or_, needs, 0) & widest
        return worth, suggested

    def _idle_switches(self) -> Iterator[int]:
        """Each fact that one action brings about and no other needs, with where that is done."""
        around, rules = self._world.facts.around, self._world.model.rules
        chosen = [(rule, each) for rule in rules for each in rule.conditions if each.chosen]
        needed = reduce(or_, (around(c.needs | c.when) & ~around(r.sets) for r, c in chosen), 0)
        widest = self._world.facts.widest(self._world.kept)
        for rule, condition in chosen:
            if rule.sets.bit_count() == 1 and around(rule.sets) & ~needed & ~widest:
                yield from (rule.sets | 1 << bit for bit in bits_of(condition.needs & widest))

    def _unlocked(self, situations: Sequence[int], counts: TryCounts) -> Floats:
        """The chance that a switch has let an action work, by [situation, action]."""
        chances = np.zeros((len(situations), len(self._rules)))
        actions = np.arange(len(self._rules))
        for context in self._switches:
            tries = counts.within([context], self._width)[0, :, context.bit_length() - 1]
            left = self._fruitless[actions, tries.clip(0, _MOST_TRIES).astype(np.intp)]
            chances[[facts & context == context for facts in situations]] += left
        return _PURPOSE / len(actions) * chances

    def of(self, situations: Sequence[int], counts: TryCounts) -> Floats:
        """The worth of a try, by [situation, action]."""
        contexts: dict[int, Floats] = {}
        for mask, chance in self._kinds:
            contexts |= dict.fromkeys((facts & mask for facts in situations), chance)
        rows, listed = as_rows(situations, self._width), as_rows(contexts, self._width)
        prior = np.array([*contexts.values()]) * np.exp(listed @ np.log(self._values + 1e-9).T)
        worth = np.tile(self._worth, (len(contexts), 1))
        for bit, places in self._suggested.items():
            if places:
                size = self._world.facts.around(places).bit_count()
                worth[[bool(places & context) for context in contexts], bit] *= size
        tries = counts.within(list(contexts), self._width).clip(0, _MOST_TRIES).astype(np.intp)
        tries += np.arange(len(self._rules))[:, None] * (_MOST_TRIES + 1)
        left = self._fruitless.take(tries) * prior[:, :, None] * worth[:, None, :]
        holds = rows.astype(float) @ listed.T == listed.sum(axis=1)
        summed = (holds @ left.reshape(len(contexts), -1)).reshape(len(rows), -1, self._width)
        novelty: Floats = (summed * rows[:, None, :] * self._ended_by).sum(axis=2)
        novelty += self._unlocked(situations, counts)
        for row, facts in enumerate(situations):
            known = {effect.rule.action for effect in possible(self._world.useful, facts)}
            novelty[row, list(known)] *= _TWO_AT_ONCE
        return novelty


def _fruitless(rules: Sequence[Sequence[ActionRule]], failures: float) -> Floats:
    """The chance that an effect fails to show, by [action, tries]. Its own rate is unsure."""
    usual = 0.02 + 1.3 * min(failures, 0.5)
    rates = np.array([[max([usual, *(min(0.6, 1 - r.chance) for r in own)])] for own in rules])
    earlier = np.arange(_MOST_TRIES)
    each = (1 + earlier) / (1 / rates + earlier)
    return np.hstack([np.ones_like(rates), each.cumprod(axis=1)])
