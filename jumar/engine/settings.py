"""The base of every typed configuration, and the field types that they share."""

from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from jumar.engine.errors import InputError, unknown_name


def _read_scientific(value: Any) -> Any:
    """Let a count be written 1e6. Decimal keeps every digit of a large one."""
    if not isinstance(value, str):
        return value
    try:
        number = Decimal(value)
    except InvalidOperation:
        return value
    return number if number.is_finite() and number.adjusted() < 30 else value


Whole = Annotated[int, Field(ge=0), BeforeValidator(_read_scientific)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_read_scientific)]


class Settings(BaseModel):
    """Frozen, closed to unknown names and to NaN. A field's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        arbitrary_types_allowed=True,
        defer_build=True,
    )


S = TypeVar("S", bound=Settings)


def checked(settings: type[S], values: Mapping[str, Any], kind: str = "setting") -> S:
    """Validate, with one message for the first thing wrong."""
    for name in values:
        if name not in settings.model_fields:
            raise unknown_name(kind, name, settings.model_fields)
    try:
        return settings(**values)
    except ValidationError as error:
        raise explain(error) from None


def explain(error: ValidationError) -> InputError:
    problem = error.errors()[0]
    name = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    if problem["type"] == "missing":
        return InputError(f"The setting {name!r} is required.")
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return InputError(f"Unknown setting {name!r}.")
    if problem["type"] == "value_error":
        return InputError((f"{name}: " if name else "") + str(problem["ctx"]["error"]))
    return InputError(f"{name}: {problem['msg']}, not {problem['input']!r:.80}.")
