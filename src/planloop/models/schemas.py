"""Rewrites the forms of JSON Schema that providers refuse. Values are still validated whole."""

import json
from contextlib import suppress
from dataclasses import replace

from planloop.core.messages import Message
from planloop.util.schemas import show_type
from planloop.util.values import Json, JsonObject, dump

_CHOICES = ("anyOf", "oneOf", "allOf")


def without_tuples(schema: Json) -> Json:
    """A tuple becomes a list of any of its types, with their order in its description."""
    if isinstance(schema, list):
        return [without_tuples(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    made = {name: without_tuples(part) for name, part in schema.items()}
    places = next(
        (key for key in ("prefixItems", "items") if isinstance(made.get(key), list)), None
    )
    if places and made.get("type") == "array":
        kinds = made.pop(places)
        order = f"[{', '.join(map(show_type, kinds))}]"
        made["description"] = f"{made.get('description', '')} {order}".strip()
        made["items"] = _any_of([*kinds, *filter(None, [made.get("items")])])
    return made


def _any_of(options: list[Json]) -> Json:
    different = list({dump(option): option for option in options}.values())
    return {"anyOf": different} if len(different) > 1 else next(iter(different), {})


def as_parameters(schema: JsonObject) -> JsonObject:
    """A tool's parameters as one object. A choice of objects has the fields of them all."""
    made: JsonObject = without_tuples(schema)
    for choice in (name for name in _CHOICES if name in schema):
        options = [one for one in made.pop(choice) if isinstance(one, dict)]
        fields: dict[str, list[Json]] = {}
        for option in (made, *options):
            for name, kind in option.get("properties", {}).items():
                fields.setdefault(name, []).append(kind)
        needs = [set(option.get("required", ())) for option in options] or [set()]
        needed = set.union(*needs) if choice == "allOf" else set.intersection(*needs)
        made["properties"] = {name: _any_of(kinds) for name, kinds in fields.items()}
        made["required"] = sorted({*made.get("required", ()), *needed})
        if choice != "allOf":
            sets = " or ".join(f"({', '.join(sorted(need))})" for need in needs)
            made["description"] = f"{made.get('description', '')} Give {sets}.".strip()
    return made | {"type": "object"}


def wrapped(schema: JsonObject) -> JsonObject:
    inner = {name: part for name, part in schema.items() if name != "$defs"}
    shared = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    return {"type": "object", "properties": {"value": inner}, "required": ["value"]} | shared


def unwrapped(reply: Message) -> Message:
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(reply.content), dict) and list(given) == ["value"]:
            return replace(reply, content=dump(given["value"]))
    return reply
