"""Typed answers."""

from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from planloop.core.hints import portable
from planloop.core.schemas import show_type, tidy
from planloop.core.values import Json, encode


class Output:
    """The type that a run's answer must have."""

    def __init__(self, kind: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(portable(kind))
            self.schema = tidy(self._adapter.json_schema())
        except PydanticUserError:
            raise TypeError(f"output={kind!r} is not a type that has a JSON form.") from None

    @property
    def shape(self) -> str:
        return show_type(self.schema)

    def validate(self, value: Json) -> Any:
        """Raises ValidationError."""
        return self._adapter.validate_json(encode(value))
