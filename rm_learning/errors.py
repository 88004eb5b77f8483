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
