"""The base of every value that users write by hand."""

from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from blind_earth.errors import InputError, nearest


class Settings(BaseModel):
    """Frozen, and refuses a key that it does not know by naming the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                hint = nearest(str(key), cls.model_fields)
                raise InputError(f"{str(key)[:80]!r} is no known key. {hint}")
        # An empty key in YAML, or an empty field in Prefect's form, means the default.
        return {key: value for key, value in given.items() if value is not None}


def some_numbers(count: int, form: str) -> BeforeValidator:
    def split(given: Any) -> Any:
        parts = given.split(",") if isinstance(given, str) else given
        if not isinstance(parts, list | tuple) or len(parts) != count:
            raise InputError(f"{given!r} is not {count} numbers. Give {form}.")
        return parts

    return BeforeValidator(split)
