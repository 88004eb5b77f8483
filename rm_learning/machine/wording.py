"""A machine in plain words: a few sentences on its task, and a name for each state."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, product

from rm_learning.machine.automaton import Automaton
from rm_learning.machine.progress import Progress, Standing

MAX_WORDED_STATES = 300
MAX_WORDED_TERMS = 5000
MAX_WAYS = 5040
MAX_SENTENCE = 300
_NAMED_EVENTS = 4

Word = tuple[str, ...]


def is_wordy(machine: Automaton) -> bool:
    """Whether the machine is small enough to put into words."""
    terms = [sum(len(edge.guard.terms) for edge in row) for row in machine.outgoing]
    return (
        len(machine) <= MAX_WORDED_STATES and sum(terms) <= MAX_WORDED_TERMS and max(terms) < 100
    )


def state_names(machine: Automaton, progress: Progress) -> tuple[str, ...]:
    """`start`, `done`, `spoilt`, or what has happened. Others go by their numbers."""
    ways: dict[int, tuple[Standing, Word]] = {}
    for standing, way in progress.ways_in().items() if is_wordy(machine) else ():
        if not standing.ended:
            ways.setdefault(standing.state, (standing, way))
    lasts = [way[-1:] for its, way in ways.values() if progress.distance(its)]
    shown = 1 if len(set(lasts)) == len(lasts) else _NAMED_EVENTS
    names = []
    for state in range(len(machine)):
        standing, way = ways.get(state, (progress.start, ()))
        if not way:
            names.append('start' if state == machine.initial else f'state {state}')
        elif standing.succeeded:
            names.append('done')
        elif progress.distance(standing) is None and progress.is_a_task:
            names.append('spoilt')
        else:
            names.append('after ' + '..., ' * (1 < shown < len(way)) + ', '.join(way[-shown:]))
    counts = Counter(names)
    return tuple(f'{name} ({at})' if counts[name] > 1 else name for at, name in enumerate(names))


def sentences(machine: Automaton, progress: Progress) -> tuple[str, ...]:
    """What to do, then what not to. There are none if the machine is large, or never pays."""
    if not is_wordy(machine) or not progress.is_a_task:
        return ()
    ways = _ways(progress, progress.start, {})
    plan = _phrase(ways, False) if ways else ''
    if not plan or len(plan) > MAX_SENTENCE:
        plan = 'one way is ' + ', then '.join(progress.needs(progress.start))
    warnings = list(dict.fromkeys(_warnings(progress)))
    if plan == 'any step' or (plan.startswith('no ') and ',' not in plan and warnings):
        return tuple(warnings) or (plan,)
    return plan, *warnings[:8], *['and more, as the table shows'] * (len(warnings) > 8)


def _ways(progress: Progress, at: Standing, known: dict[Standing, set[Word]]) -> set[Word] | None:
    """The ways to succeed that have no needless event; None if there are too many."""
    if at.succeeded:
        return {()}
    if at not in known:
        known[at], ways = set(), set()
        for event, target in progress.moves(at).items():
            left = progress.distance(target)
            if left is not None and left <= (progress.distance(at) or 0):
                if (rests := _ways(progress, target, known)) is None:
                    return None
                ways |= {(event, *rest) for rest in rests}
        if len(ways) > (MAX_WAYS if len(set(map(len, ways))) == 1 else MAX_WAYS // 10):
            return None
        shorter = (
            [way for way in ways if len(way) < max(map(len, ways))] if len(ways) < 600 else []
        )
        known[at] = {
            w for w in ways if not any(len(s) < len(w) and _within(s, w) for s in shorter)
        }
    return known[at]


def _within(part: Word, whole: Word) -> bool:
    rest = iter(whole)
    return all(event in rest for event in part)


def _phrase(ways: set[Word], nested: bool) -> str:
    """A set of ways as stages, parts in any order and alternatives."""
    if len(stages := _stages(ways)) > 1:
        counted = [(stage, len(list(repeats))) for stage, repeats in groupby(stages)]
        text = ', then '.join(
            _phrase(stage, n > 1) + f' {n} times' * (n > 1) for stage, n in counted
        )
    elif len(first := min(ways)) == len(ways) == 1:
        return first[0]
    elif parts := _interleaved(ways):
        *most, last = (_phrase(part, True) for part in parts)
        text = f'{", ".join(most)} and {last} in {"any" if most[1:] else "either"} order'
    else:
        text = 'either ' + ' or '.join(_phrase(part, True) for part in _alternatives(ways))
    return f'({text})' if nested else text


def _stages(ways: set[Word]) -> list[set[Word]]:
    first = min(ways)
    for cut in range(1, len(first)):
        head, tail = first[:cut], first[cut:]
        heads = {way[: -len(tail)] for way in ways if way[-len(tail) :] == tail}
        tails = {way[cut:] for way in ways if way[:cut] == head}
        fits = len(heads) * len(tails) == len(ways) and () not in heads | tails
        if fits and {a + b for a, b in product(heads, tails)} == ways:
            return [heads, *_stages(tails)]
    return [ways]


def _interleaved(ways: set[Word]) -> list[set[Word]]:
    """The parts that the ways shuffle together freely, if there are several."""
    orders = {(a, b) for way in ways for at, a in enumerate(way) for b in way[at + 1 :]}
    events = sorted({event for way in ways for event in way})
    tied = ({a, b} for a in events for b in events if a == b or not {(a, b), (b, a)} <= orders)
    parts = [{tuple(e for e in way if e in its) for way in ways} for its in _connected(tied)]
    if (
        len(parts) < 2
        or any(() in part for part in parts)
        or math.prod(map(len, parts)) > len(ways)
    ):
        return []
    shuffles = sum(
        math.factorial(sum(map(len, words))) // math.prod(math.factorial(len(w)) for w in words)
        for words in product(*parts)
    )
    return parts if shuffles == len(ways) else []


def _alternatives(ways: set[Word]) -> list[set[Word]]:
    """Split by the events used, or else by how the ways begin."""
    components = _connected(map(set, ways))
    for key in (
        lambda way: next(at for at, its in enumerate(components) if way[0] in its),
        lambda way: tuple(sorted(way)),
        lambda way: way[0],
    ):
        groups: dict[object, set[Word]] = {}
        for way in sorted(ways):
            groups.setdefault(key(way), set()).add(way)
        if len(groups) > 1:
            return list(groups.values())
    return [{way} for way in sorted(ways)]


def _connected(links: Iterable[set[str]]) -> list[set[str]]:
    components: list[set[str]] = []
    for link in links:
        apart = [its for its in components if its.isdisjoint(link)]
        components = [*apart, link.union(*(its for its in components if its & link))]
    return sorted(components, key=min)


def _warnings(progress: Progress) -> Iterator[str]:
    """For each event that spoils an episode or sets it back, a sentence that says when or how."""
    ways = {at: way for at, way in progress.ways_in().items() if progress.distance(at) is not None}
    histories = [(way, at) for at, way in ways.items() if not at.ended]
    histories += [
        ((*way, event), target)
        for way, at in histories
        for event, target in progress.moves(at).items()
        if target in ways and not target.ended and (*way, event) != ways[target]
    ]
    spoils: dict[str, set[Standing]] = {}
    setbacks: dict[str, set[str]] = {}
    for at, way in ways.items():
        for event, target in progress.moves(at).items():
            if target not in ways:
                spoils.setdefault(event, set()).add(at)
            elif len(progress.needs(target)) > len(progress.needs(at)):
                setbacks.setdefault(event, set()).add(_setback(progress, at, target, way))
    for event, where in sorted(spoils.items()):
        when = _window([(way, at in where, at.succeeded) for way, at in histories])
        allowed = min(ways[at].count(event) for at in where)
        if when is None and all(ways[at].count(event) == allowed > 0 for at in where):
            when = f' more than {allowed} times'
        yield f'{event} can spoil it' if when is None else f'never {event}{when}'
    causes: dict[str, list[str]] = {}
    for event, effects in sorted(setbacks.items()):
        restarts = all(progress.moves(at).get(event, at) in (at, progress.start) for at in ways)
        varied = 'means starting again' if restarts else 'can set it back'
        causes.setdefault(varied if len(effects) > 1 else min(effects), []).append(event)
    for effect, events in causes.items():
        yield f'{" or ".join(events)} {effect}'


def _setback(progress: Progress, at: Standing, target: Standing, way: Word) -> str:
    extra = list((Counter(progress.needs(target)) - Counter(progress.needs(at))).elements())
    if set(extra) <= set(way):
        return 'undoes ' + ' and '.join(extra)
    return 'must be followed by ' + ', then '.join(extra)


def _window(cases: Sequence[tuple[Word, bool, bool]]) -> str | None:
    """When something is forbidden. A case is a history, whether it is then, and if it is done."""
    events = ['', *sorted({event for way, _, _ in cases for event in way})]
    windows = sorted(product(events, events), key=lambda pair: bool(pair[0]) + bool(pair[1]))
    for opens, closes in windows:
        for once_done in False, True:
            if all(
                (_is_open(way, opens, closes) and (once_done or not done)) == forbidden
                for way, forbidden, done in cases
            ):
                limits = [f' after {opens}'] * bool(opens) + [f' before {closes}'] * bool(closes)
                return ' and'.join(limits) + ', even once done' * (once_done and not closes)
    return None


def _is_open(way: Word, opens: str, closes: str) -> bool:
    last = next((event for event in reversed(way) if event in (opens, closes)), '')
    return last == opens
