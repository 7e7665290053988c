"""What every event of a trace has. Their types are in `planloop.trace.events`."""

from dataclasses import dataclass, fields
from functools import cache
from typing import ClassVar

from planloop.util.values import JsonObject

COMMON_FIELDS = ("seq", "path", "type", "time")


EVENT_TYPES: dict[str, type["Event"]] = {}


@dataclass(kw_only=True)
class Event:
    """One thing that happened in a run.

    Attributes:
        seq: Its place in the trace, from 0.
        path: The address of the call that it belongs to, whatever order calls finished in.
        type: Its kind, such as `tool_call`.
        time: When it happened, in seconds since 1970.
    """

    kind: ClassVar[str] = ""

    seq: int = 0
    path: str = ""
    type: str = ""
    time: float = 0.0

    def __init_subclass__(cls) -> None:
        if cls.kind:
            EVENT_TYPES[cls.kind] = cls

    @property
    def data(self) -> JsonObject:
        """The fields that its type adds."""
        return {name: getattr(self, name) for name in _own_fields(self.kind)}

    @property
    def record(self) -> JsonObject:
        return {name: getattr(self, name) for name in COMMON_FIELDS} | self.data


@cache
def _own_fields(kind: str) -> tuple[str, ...]:
    return tuple(
        f.name for f in fields(EVENT_TYPES.get(kind, Event)) if f.name not in COMMON_FIELDS
    )
