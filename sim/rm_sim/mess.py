"""The ways in which a world's labels and rewards may reach a learner imperfectly."""

from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from rm_learning.errors import InputError
from rm_learning.schema import Schema

Probability = Annotated[float, Field(ge=0, le=1, strict=True)]
_Deviation = Annotated[float, Field(ge=0, strict=True)]
_Steps = Annotated[int, Field(ge=0, strict=True)]


def _as_range(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


class DetectorNoise(Schema):
    """Errors that each proposition's detector makes on each step, independently.

    With `blur`, detectors report confidences, which lie that far from 0 or 1 (one deviation).
    """

    missed: Probability = 0.0
    spurious: Probability = 0.0
    blur: _Deviation = 0.0


class RewardNoise(Schema):
    """`noise` is added to every step. The rest say whether and when a positive reward is paid."""

    noise: _Deviation = 0.0
    chance: Annotated[Probability, Field(gt=0)] = 1.0
    delay: Annotated[tuple[_Steps, _Steps], BeforeValidator(_as_range)] = (0, 0)
    at_end: bool = False

    @field_validator('delay')
    @classmethod
    def _in_order(cls, delay: tuple[int, int]) -> tuple[int, int]:
        if delay[0] > delay[1]:
            raise InputError(f'should be [fewest, most] steps, found {list(delay)}')
        return delay


def is_set(noise: DetectorNoise | RewardNoise) -> bool:
    """Whether any option differs from its default."""
    return any(getattr(noise, key) != f.default for key, f in type(noise).model_fields.items())
