"""The errors that rm_learning raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave cannot be used. The message says where, why and what to do."""


class NoPlanError(LookupError):
    """A strict agent does not know what to do. The message says why."""


def suggest(name: str, known: Iterable[str]) -> str:
    """End an error about `name` with the nearest known name, or else with a list of them."""
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return f'did you mean {nearest[0]!r}?'
    return f'choose from: {", ".join(names[:40])}' if names else 'there are none'


def condensed(problems: Iterable[str]) -> list[str]:
    """Lines of `PLACE: PROBLEM`, with a problem of many places said only once."""
    places: dict[str, list[str]] = {}
    for line in problems:
        place, colon, problem = line.partition(': ')
        places.setdefault(colon + problem, []).append(place)
    return [
        place + problem
        for problem, its in places.items()
        for place in ([f'{its[0]} and {len(its) - 1:,} more'] if problem and its[3:] else its)
    ]
