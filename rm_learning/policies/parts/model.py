"""The model of parts as plain data: what is stored, and all that the search reads."""

from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field, PlainSerializer

from rm_learning.schema import Schema

SURE = 0.9
"""A belief above this rests on evidence, and not on hints alone."""

FactSet = Annotated[
    int,
    BeforeValidator(lambda facts: int(facts, 16) if isinstance(facts, str) else facts),
    PlainSerializer(lambda facts: f'{facts:#x}', when_used='json'),
    Field(ge=0),
]
_Likelihood = Annotated[float, Field(ge=0, le=1)]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Condition(NamedTuple):
    """Where the fact `when` holds, or always if it is 0, one of the facts `needs` must hold too.

    `belief` is the chance that this is so. The simplest explanation has only `chosen` conditions.
    """

    when: FactSet
    needs: FactSet
    belief: _Likelihood
    chosen: bool


class ActionRule(Schema):
    """Where its conditions are met, `action` makes the facts `sets` true with some `chance`.

    Attributes:
        same: Two parts that must have the same value, as the robot's place and an object's.
        seconds: How long a try takes, if that is known.
        seconds_from: The same, by what the changed parts were before.
        penalty: What it costs in reward, as a share of what success pays.
        drain: How far a try lowers the gauge.
        refill: Where success leaves the gauge, if it raises it.
    """

    action: int = Field(ge=0)
    sets: FactSet
    conditions: list[Condition]
    same: tuple[int, int] | None = None
    chance: float = Field(gt=0, lt=1)
    seconds: _Amount | None = None
    seconds_from: list[tuple[FactSet, _Amount]] = Field([])
    penalty: _Amount = 0.0
    drain: _Amount = 0.0
    refill: _Amount | None = None


class PartRoles(Schema):
    """How steps are read.

    Attributes:
        ignored: The facts of parts that drift whatever is done, and of the gauge.
        gauge: The part that runs down and can be refilled, as a battery does.
        shown: For each proposition that a part shows, the facts that make it true.
        events: The other propositions that matter. They count among an action's effects.
    """

    ignored: list[int] = Field([])
    gauge: int | None = None
    shown: dict[str, FactSet] = Field({})
    events: list[str] = Field([])


class Model(Schema):
    """`goal` has the conditions of success. It is None if the machine says what success is."""

    reading: PartRoles = PartRoles()
    rules: list[ActionRule] = Field([])
    goal: list[Condition] | None = None
