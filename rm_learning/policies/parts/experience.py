"""Steps as facts, and the rules and the goal that follow from them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rm_learning.compiled import Floats
from rm_learning.machine import EMPTY, Label, Mask, Observation, Step
from rm_learning.policies.parts.conditions import Hints, find_conditions
from rm_learning.policies.parts.facts import EVENT, FAILED, Facts, parts_of
from rm_learning.policies.parts.model import SURE, ActionRule, Condition, PartRoles

_MASKED = 3.0  # A masked action counts as so many failures.
_MOST_MISSES, _MOST_HITS = 400, 100  # The latest distinct situations, which bounds the work.
_MOST_ROUTES = 5
_UNPAID, _UNJUDGED = 8.0, 2.0  # Nats against a goal that holds on a step of either kind.


class FactMove(NamedTuple):
    """A step between two sets of facts. `levels` are the parts before and after it."""

    before: int
    after: int
    step: Step
    levels: tuple[tuple[Observation, ...], tuple[Observation, ...]]


class FactEpisode(NamedTuple):
    """If it was `shown` by a person, its verdict may have come some steps after the goal."""

    start: Observation
    moves: list[FactMove]
    shown: bool


_Tries = dict[tuple[int, int], list[FactMove]]
"""An action's moves, by the facts before them and by their effect."""


class FactLog:
    """All steps, by episode and by action. Those of other tasks are in no episode.

    `varying` has the propositions that have been both true and false.
    """

    def __init__(self, actions: int) -> None:
        self.facts = Facts()
        self.episodes: list[FactEpisode] = []
        self.by_action: list[list[FactMove]] = [[] for _ in range(actions)]
        self.masked: list[dict[int, None]] = [{} for _ in range(actions)]
        self.seen: dict[Observation, int] = {}
        self.steps, self.successes, self.best_reward = 0, 0, 0.0
        self.situation, self._parts, self._own = 0, parts_of(None), True
        self.varying = self._first = EMPTY
        self._sorted: dict[int, tuple[PartRoles, int, _Tries]] = {}

    def begin(
        self, observation: Observation, mask: Mask | None, own: bool = True, shown: bool = False
    ) -> None:
        """Start an episode, of this task if it is the run's `own`."""
        self._own = own
        if self._own:
            self.episodes.append(FactEpisode(observation, [], shown))
        self._arrive(observation, mask)

    def record(self, step: Step) -> FactMove:
        """Take in a step."""
        before, parts = self.situation, self._parts
        self._arrive(step.observation, None if step.terminated else step.mask)
        for name in sorted(step.label):
            self.facts.add(EVENT, name)
        self._first = step.label if not self.steps else self._first
        self.varying |= step.label ^ self._first
        step = step if self._own else step._replace(terminated=False)
        move = FactMove(before, self.situation, step, (parts, self._parts))
        self.by_action[step.action].append(move)
        self.steps += 1
        if self._own:
            self.episodes[-1].moves.append(move)
            self.best_reward = max(self.best_reward, step.reward)
            self.successes += self.won(step)
        return move

    def _arrive(self, observation: Observation, mask: Mask | None) -> None:
        if observation not in self.seen:
            self.seen[observation] = self.facts.learn(observation)
        self.situation, self._parts = self.seen[observation], parts_of(observation)
        for action, allowed in enumerate(mask or ()):
            if not allowed:
                self.masked[action][self.situation] = None

    def won(self, step: Step) -> bool:
        """By the verdict, or else by a reward near the best."""
        return 0 < step.reward > 0.6 * self.best_reward if step.success is None else step.success

    def kept(self, reading: PartRoles) -> int:
        """The facts that rules speak of."""
        return ~sum(self.facts.of_part[part] for part in reading.ignored)

    def effect(self, move: FactMove, reading: PartRoles) -> int:
        """The facts that a step made true. A failure on an empty gauge is the gauge's doing."""
        step = move.step
        events = sum(self.facts.get(EVENT, name) for name in reading.events if name in step.label)
        failed = step.terminated and not self.won(step) and _level(move, reading, 1) != 0
        return move.after & ~move.before & self.kept(reading) | events | FAILED * failed

    def _tries(self, action: int, reading: PartRoles) -> _Tries:
        old, read, tried = self._sorted.get(action, (None, 0, {}))
        if old is not reading:
            read, tried = 0, {}
        kept, moves = self.kept(reading), self.by_action[action]
        for move in moves[read:]:
            if (effect := self.effect(move, reading)) or _level(move, reading, 0) != 0:
                tried.setdefault((move.before & kept, effect), []).append(move)
        self._sorted[action] = reading, len(moves), tried
        return tried

    def rules(
        self,
        action: int,
        reading: PartRoles,
        failures: float,
        old: Sequence[ActionRule],
        only: Iterable[int] | None = None,
    ) -> list[ActionRule]:
        """A rule for each effect of an action, in a world with this share of random `failures`."""
        kept, tried = self.kept(reading), self._tries(action, reading)
        masked = [situation & kept for situation in self.masked[action]]
        rules, nearby, common = [], self._nearby(old, kept), self._common(old)
        for sets in only or dict.fromkeys(effect for _, effect in tried if effect):
            hits: dict[int, list[FactMove]] = {}
            misses = dict.fromkeys((s for s in masked[-_MOST_MISSES:] if sets & ~s), _MASKED)
            for (before, effect), moves in tried.items():
                if effect and effect == sets & ~before:
                    hits[before] = moves
                elif sets & ~before:
                    misses[before] = misses.get(before, 0) + len(moves)
            idle = [move for before in hits for move in tried.get((before, 0), ())]
            others = (rule for rule in old if rule.action == action and rule.sets != sets)
            usual = [
                [c.needs for c in rule.conditions if c.belief > SURE and not c.when]
                for rule in others
            ]
            if hits:
                hints = Hints(usual, nearby, common)
                rules.append(self._rule(sets, hits, misses, idle, hints, reading, failures))
        return rules

    def _common(self, rules: Sequence[ActionRule]) -> dict[int, float]:
        """As `Hints.common`, among the rules that leave the part alone."""
        sure = [[c.needs for c in r.conditions if c.belief > SURE and not c.when] for r in rules]
        needs = [(rule.sets, reduce(or_, its, 0)) for rule, its in zip(rules, sure, strict=True)]
        return {
            part: fmean([0, *(bool(needed & part) for sets, needed in needs if not sets & part)])
            for part in self.facts.of_part.values()
        }

    def _nearby(self, rules: Sequence[ActionRule], kept: int) -> dict[int, int]:
        """As `Hints.nearby`."""
        changed, around, places = defaultdict(set), self.facts.around, self.facts.widest(kept)
        for rule in (rule for rule in rules if rule.sets.bit_count() == 1):
            for each in rule.conditions:
                there = each.needs & places & ~around(rule.sets)
                if each.chosen and there and not each.when and each.needs.bit_count() == 1:
                    changed[each.needs].add(around(rule.sets))
        return {fact: min(parts) for fact, parts in changed.items() if len(parts) == 1}

    def _rule(
        self,
        sets: int,
        hits: dict[int, list[FactMove]],
        misses: dict[int, float],
        idle: list[FactMove],
        hints: Hints,
        reading: PartRoles,
        failures: float,
    ) -> ActionRule:
        moves = [move for alike in hits.values() for move in alike]
        good, bad = 3.0 + len(moves), 0.25 + 4 * failures

        def surprise(misses: Floats) -> Floats:
            """Minus the log of a beta function, by Stirling's formula."""
            few, all_ = bad + misses.clip(0), good + bad + misses.clip(0)
            nats: Floats = (all_ - 0.5) * np.log(all_) - (few - 0.5) * np.log(few) - 1 / (14 * few)
            return nats

        changed = self.facts.around(sets)
        if len(misses) > _MOST_MISSES:
            misses = _nearest(misses, hits)
        found = find_conditions(self.facts, hits, misses, changed, hints, surprise)
        sources = defaultdict(list)
        for move in moves:
            sources[move.before & changed].append(move)
        falls = [
            (before, after)
            for move in (*moves, *idle)
            if (before := _level(move, reading, 0)) is not None
            and (after := _level(move, reading, 1)) is not None
        ]
        refills = [after for before, after in falls if after > before]
        return ActionRule(
            action=moves[0].step.action,
            sets=sets,
            conditions=found.conditions,
            same=found.same,
            chance=good / (good + bad + found.unexplained),
            seconds=_seconds([*moves, *idle]),
            seconds_from=[(s, time) for s, its in sources.items() if (time := _seconds(its))],
            penalty=fmean(max(0.0, -move.step.reward) for move in moves) / (self.best_reward or 1),
            drain=(0.5 + sum(max(0, before - after) for before, after in falls))
            / (1 + len(falls)),
            refill=fmean(refills) if refills else None,
        )

    def routes(self, reading: PartRoles) -> list[list[tuple[int, int]]]:
        """The actions and effects of the shortest episodes that succeeded."""
        wins = (moves for _, moves, _ in self.episodes if any(self.won(m.step) for m in moves))
        return [
            [(move.step.action, sets) for move in moves if (sets := self.effect(move, reading))]
            for moves in sorted(wins, key=len)[:_MOST_ROUTES]
        ]

    def failures(self, reading: PartRoles) -> float:
        """The share of tries that did nothing where the same action has also done something."""
        kept, idle, total = self.kept(reading), 0, 1
        for moves in self.by_action:
            works = {move.before & kept for move in moves if move.after & ~move.before & kept}
            tries = [move for move in moves if move.before & kept in works]
            idle += sum(not move.after & ~move.before & kept for move in tries)
            total += len(tries)
        return idle / total

    def goal(self, reading: PartRoles) -> list[Condition] | None:
        """The conditions of success. None before any, or if the parts do not tell it."""
        kept, changed = self.kept(reading), 0
        hits: dict[int, None] = {}
        misses: dict[int, float] = {}
        for start, moves, shown in self.episodes:
            end = next((n for n, move in enumerate(moves) if self.won(move.step)), len(moves))
            last = moves[end].step if end < len(moves) else None
            told = not last or (not shown and (last.terminated or last.reward > 0))
            for move in moves[:end]:
                weight = _UNPAID if told else _UNJUDGED
                misses[move.after & kept] = max(weight, misses.get(move.after & kept, 0))
            if last:
                hits[moves[end].after & kept] = None
                misses.setdefault(self.seen[start] & kept, _UNJUDGED)
                changed |= moves[end].after & ~self.seen[start]
        if not hits:
            return None
        clashes = sum(misses.pop(hit, 0) == _UNPAID for hit in hits)
        hints = Hints(named=reduce(or_, reading.shown.values(), 0))
        found = find_conditions(
            self.facts, hits, _nearest(misses, hits), changed, hints, np.positive
        )
        cases = sum(each.chosen and bool(each.when and each.needs) for each in found.conditions)
        return None if clashes + max(0, cases - 2) > len(hits) // 8 else found.conditions


def _nearest(misses: dict[int, float], hits: Iterable[int]) -> dict[int, float]:
    """The misses that tell most: those that differ least from the hits."""
    seen, first = reduce(or_, hits), next(iter(hits))
    order = sorted(misses, key=lambda s: ((s & ~seen).bit_count(), (s & ~first).bit_count()))
    spread = order[_MOST_MISSES :: 1 + len(order) // _MOST_MISSES]
    return {miss: misses[miss] for miss in order[:_MOST_MISSES] + spread}


def _level(move: FactMove, reading: PartRoles, side: int) -> int | None:
    parts, gauge = move.levels[side], reading.gauge
    level = parts[gauge] if gauge is not None and gauge < len(parts) else None
    return level if isinstance(level, int) else None


def _seconds(moves: Iterable[FactMove]) -> float | None:
    known = [move.step.duration for move in moves if move.step.duration is not None]
    return fmean(known) if known else None


def survey(experience: FactLog, needed: Label) -> PartRoles:
    """Find which parts drift, which is a gauge, and which show the propositions.

    Those that no part shows are events if they are `needed`, or are brief and may yet be the task.
    One that comes on many steps anyway, like the failure of a skill, needs no seeking.
    """
    changes: dict[int, dict[int, list[tuple[Observation, Observation]]]] = {}
    for action, moves in enumerate(experience.by_action):
        for move in moves:
            for part, (old, new) in enumerate(zip(*move.levels, strict=False)):
                if old != new:
                    changes.setdefault(part, {}).setdefault(action, []).append((old, new))
    tries = list(map(len, experience.by_action))
    ignored, gauge = [], None
    for part, by_action in sorted(changes.items()):
        varied = [pairs for pairs in by_action.values() if len({new for _, new in pairs}) > 1]
        falling, rising = (sum(_all_go(pairs, way) for pairs in varied) for way in (-1, 1))
        if falling >= max(2 + (rising > 0), 3 * rising) and 4 * falling > 3 * len(varied) - 3:
            ignored.append(part)
            gauge = part if gauge is None else gauge
        elif len(varied) >= 3 and _is_even({a: len(p) for a, p in by_action.items()}, tries):
            ignored.append(part)
    if 2 * len(ignored) > len(changes):  # Then it is the actions that move them.
        ignored, gauge = [], None
    steps = {(m.after, m.step.label) for moves in experience.by_action for m in moves}
    shown = dict(_shown(experience.facts, steps, needed | experience.varying, ignored))
    unsolved = () if experience.successes else experience.episodes
    labels = [[move.step.label for move in each.moves] for each in unsolved]
    held = Counter(name for each in labels for label in each for name in label)
    lasted = Counter(name for each in labels for a, b in pairwise(each) for name in a & b)
    commonplace = 2 + sum(map(len, labels)) / 10
    brief = {name for name in held if 2 * lasted[name] < held[name] <= commonplace}
    events = sorted((needed | brief) - shown.keys())
    return PartRoles(ignored=ignored, gauge=gauge, shown=shown, events=events)


def _all_go(pairs: Sequence[tuple[Observation, Observation]], way: int) -> bool:
    return all(isinstance(a, int) and isinstance(b, int) and (b - a) * way > 0 for a, b in pairs)


def _is_even(changes: dict[int, int], tries: Sequence[int]) -> bool:
    """Whether a part changes about as often under every action, by Pearson's test."""
    rate = sum(changes.values()) / (1 + sum(tries))
    terms = [(changes.get(a, 0) - rate * n) ** 2 / (rate * n) for a, n in enumerate(tries) if n]
    return sum(terms) / (1 - rate) < 2.5 * len(terms)


def _shown(
    facts: Facts, steps: Collection[tuple[int, Label]], propositions: Label, ignored: list[int]
) -> Iterator[tuple[str, int]]:
    for name in sorted(propositions):
        true = reduce(or_, (after for after, label in steps if name in label), 0)
        false = reduce(or_, (after for after, label in steps if name not in label), 0)
        telling = [
            values & true
            for part, values in facts.of_part.items()
            if part not in ignored and values & true and not values & true & false
        ]
        if telling:
            yield name, min(telling, key=int.bit_count)
