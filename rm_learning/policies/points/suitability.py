"""Whether observations are points, which hardly ever repeat, and whether they are few enough."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

from rm_learning.errors import InputError
from rm_learning.machine import Observation, Trace
from rm_learning.policies.contract import Task
from rm_learning.policies.parts.facts import parts_of

MOST_REALS = 6
LAST_LOOK = 1024
"""The number of observations that decide whether floats are real numbers."""

_MANY_VALUES, _FINE_GRID = 40, 200


def reals_in(task: Task, traces: Iterable[Trace]) -> int:
    """How many parts are real numbers: as their space declares, or else as the first show."""
    seen = islice(chain.from_iterable(trace.observations for trace in traces), LAST_LOOK)
    if task.features:
        first = map(parts_of, islice(seen, _MANY_VALUES if 0 in task.features else 0))
        return max((len(parts) - len(rest_of(parts)) for parts in first), default=0)
    return sum(map(_looks_measured, zip(*map(parts_of, seen), strict=False)))


def rest_of(observation: Observation) -> tuple[Observation, ...]:
    """The parts that are not floats."""
    return tuple(part for part in parts_of(observation) if type(part) is not float)


def require_few_reals(count: int) -> None:
    if count > MOST_REALS:
        raise InputError(
            f'observations hold {count:,} real numbers, and jirp takes at most {MOST_REALS}: use '
            'the method jirp-deep, or keep only those that matter, as with a state function'
        )


def _looks_measured(column: Sequence[Observation]) -> bool:
    """Whether a part keeps taking new values, which are not rounded to a coarse grid."""
    values = sorted({float(f'{part:.6e}') for part in column if type(part) is float})
    if len(values) < max(_MANY_VALUES, len(column) / 5):
        return False
    return _FINE_GRID * min(map(float.__sub__, values[1:], values)) < values[-1] - values[0]
