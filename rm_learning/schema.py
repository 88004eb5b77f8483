"""Check settings and documents against pydantic models, with one clear error."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from rm_learning.errors import InputError, suggest
from rm_learning.files import composed


class Schema(BaseModel):
    """An immutable document that refuses a misspelt key with the nearest real one."""

    model_config = ConfigDict(frozen=True, extra='forbid', allow_inf_nan=False, defer_build=True)

    @model_validator(mode='before')
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise _UnknownKeyError(key, known)
        return data


class _UnknownKeyError(ValueError):
    def __init__(self, key: object, known: Sequence[str]) -> None:
        super().__init__(f'unknown key; {suggest(str(key), known)}')
        self.key = key


def as_name(value: object) -> object:
    """A validator for names, among which YAML reads 1 as a number."""
    named = isinstance(value, str | int) and not isinstance(value, bool)
    return composed(str(value)) if named else value


Name = Annotated[str, BeforeValidator(as_name)]
Topic = Annotated[str, Field(min_length=1)]
Point = tuple[float, float]

_S = TypeVar('_S', bound=BaseModel)


def validate(schema: type[_S], data: Any, source: object) -> _S:
    """Build `schema` from `data`, or name the source, line (for YAML), key and cause."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        raise _explain(error, data, source) from error


def validate_json(schema: type[_S], text: str, source: object) -> _S:
    """Build `schema` from JSON text, or name the source, key and cause."""
    try:
        return schema.model_validate_json(text)
    except ValidationError as error:
        raise _explain(error, None, source) from error


def _explain(error: ValidationError, data: Any, source: object) -> InputError:
    fault = error.errors()[0]
    cause = fault.get('ctx', {}).get('error')
    keys = [*fault['loc'], *([cause.key] if isinstance(cause, _UnknownKeyError) else [])]
    if cause is not None:
        message = str(cause)
    elif fault['type'] == 'missing':
        message = 'is missing'
    else:
        wanted = 'Input should be a mapping' if fault['type'] == 'model_type' else fault['msg']
        message = f'{wanted.removeprefix("Input ")}, found {fault["input"]!r:.60}'
    parts = [place(source, data, keys), '.'.join(map(str, keys)), message]
    return InputError(': '.join(filter(None, parts)))


def place(source: object, data: Any, keys: Sequence[object]) -> str:
    """`source:line` of the value at `keys` in a document from `read_yaml`, else `source`."""
    line = ''
    for key in keys:
        lines = getattr(getattr(data, 'lc', None), 'data', None) or {}
        if key in lines:
            line, data = f':{lines[key][0] + 1}', data[key]
    return f'{source}{line}'


def require_format(document: Any, name: str, version: int, source: object) -> dict[str, Any]:
    """Return `document` if it says that it has this format and version."""
    if not isinstance(document, dict) or document.get('format') != name:
        raise InputError(f'{source}: it lacks "format": "{name}"')
    if (found := document.get('version')) not in (version, str(version)):
        raise InputError(
            f'{source}: format version {found!r:.20}; this rm_learning reads version {version}'
        )
    return document
