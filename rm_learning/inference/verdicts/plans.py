"""Plans: events to bring about one after another, in any order, or as alternatives."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

THEN, ALL, ANY = 'then', 'all', 'any'


class Group(NamedTuple):
    """Parts to do in order (`THEN`), in any order (`ALL`), or of which one will do (`ANY`)."""

    kind: str
    parts: tuple['Plan', ...]


Plan = int | Group
"""An event's number, or a group. Other events may come in between and afterwards."""

NOTHING = Group(THEN, ())


def group(kind: str, parts: Iterable[Plan]) -> Plan:
    """The plan in its one spelling."""
    flat = [piece for part in parts for piece in parts_of(part, kind)]
    if NOTHING in flat:
        flat = [] if kind == ANY else [part for part in flat if part != NOTHING]
    if kind != THEN:
        flat = sorted(set(flat), key=events_of)
    if len(flat) < 2:
        return flat[0] if flat else NOTHING
    return Group(kind, tuple(flat))


def parts_of(plan: Plan, kind: str) -> tuple[Plan, ...]:
    """The plan seen as a group of this kind, perhaps of one part."""
    return plan.parts if isinstance(plan, Group) and plan.kind == kind else (plan,)


@lru_cache(maxsize=1 << 14)
def events_of(plan: Plan) -> tuple[int, ...]:
    """The plan's events as they are written, with repeats."""
    if isinstance(plan, int):
        return (plan,)
    return tuple(event for part in plan.parts for event in events_of(part))


@lru_cache(maxsize=1 << 16)
def after(plan: Plan, happened: frozenset[int]) -> Plan:
    """What is left to do after one step on which these events happen."""
    if isinstance(plan, int):
        return NOTHING if plan in happened else plan
    if happened.isdisjoint(events_of(plan)):
        return plan
    if plan.kind == THEN:
        return group(THEN, [after(plan.parts[0], happened), *plan.parts[1:]])
    return group(plan.kind, [after(part, happened) for part in plan.parts])


def either(one: Plan, other: Plan) -> Plan:
    """A choice of two plans, with their common beginning and end written once."""
    left, right = list(parts_of(one, THEN)), list(parts_of(other, THEN))
    head: list[Plan] = []
    tail: list[Plan] = []
    for shared, end in (head, 0), (tail, -1):
        while left and right and left[end] == right[end]:
            shared.append(left.pop(end))
            right.pop(end)
    return group(THEN, [*head, group(ANY, [group(THEN, left), group(THEN, right)]), *tail[::-1]])


Rewrite = Callable[[Group], Iterable[Plan]]


def rewritten(plan: Plan, rewrite: Rewrite) -> Iterator[Plan]:
    """Each plan that results from rewriting one group, however deep."""
    whole = plan if isinstance(plan, Group) else Group(THEN, (plan,))
    yield from rewrite(whole)
    kind, parts = whole
    for at, part in enumerate(parts):
        for new in rewritten(part, rewrite) if isinstance(part, Group) else ():
            yield group(kind, [*parts[:at], new, *parts[at + 1 :]])


def without_a_part(whole: Group) -> Iterator[Plan]:
    kind, parts = whole
    return (group(kind, parts[:at] + parts[at + 1 :]) for at in range(len(parts)))


def without_an_order(whole: Group) -> Iterator[Plan]:
    """Two neighbours in a sequence may come in either order."""
    kind, parts = whole
    for at in range(len(parts) - 1) if kind == THEN else ():
        if set(events_of(parts[at])).isdisjoint(events_of(parts[at + 1])):
            yield group(THEN, [*parts[:at], group(ALL, parts[at : at + 2]), *parts[at + 2 :]])


def regrouped(whole: Group) -> Iterator[Plan]:
    """Two parts of any order get an order, or two alternatives are written as one."""
    kind, parts = whole
    for one, other in combinations(parts, 2) if kind != THEN else ():
        rest = [part for part in parts if part not in (one, other)]
        if kind == ANY:
            yield group(ANY, [either(one, other), *rest])
        else:
            yield group(ALL, [group(THEN, [one, other]), *rest])
            yield group(ALL, [group(THEN, [other, one]), *rest])


def widened(whole: Group) -> Iterator[Plan]:
    """What one alternative does alongside the rest is asked of all of them."""
    kind, parts = whole
    for at, part in enumerate(parts if kind == ANY else ()):
        pieces = parts_of(part, ALL)
        for shared in pieces if len(pieces) > 1 else ():
            rest = group(ALL, [piece for piece in pieces if piece != shared])
            yield group(ALL, [shared, group(ANY, [*parts[:at], rest, *parts[at + 1 :]])])
