"""A run's click log, which its trace holds."""

from collections.abc import Sequence

from planloop.core.event import Event
from planloop.toolsets.screen.geometry import offset_in_words
from planloop.trace.events import ToolReturned
from planloop.util.values import JsonObject


def clicks_of(trace: Sequence[Event]) -> list[JsonObject]:
    facts = (event.facts.get("click") for event in trace if isinstance(event, ToolReturned))
    return [click for click in facts if isinstance(click, dict) and "on_control" in click]


def described(click: JsonObject) -> str:
    (x, y), offset = click["point"], click["offset"]
    parts = [f"({x}, {y}) {'missed' if click['missed'] else 'hit ' + (click['hit'] or 'the page')}"]
    if click["on_control"]:
        parts.append("on the control")
    elif offset:
        parts.append(f"{offset_in_words(offset)} the control")
    return "; ".join([*parts, "the page changed" if click["changed"] else "nothing changed"])
