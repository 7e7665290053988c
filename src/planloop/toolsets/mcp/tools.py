"""Turns what a server lists into tools that every provider accepts."""

import functools
import itertools
import re
from collections.abc import Sequence
from urllib.parse import unquote

from mcp import types

from planloop.core.status import describe
from planloop.core.tools import Tool
from planloop.toolsets.mcp.arguments import checker
from planloop.toolsets.mcp.connection import Connection
from planloop.util.schemas import tidy
from planloop.util.values import Json, JsonObject

# Types that refer to each other can grow exponentially when written out.
_MAX_INLINED = 200


class Server:
    """One run's tools and warnings. `room` is the most characters that a name may have."""

    def __init__(self, connection: Connection, room: int, timeout: float) -> None:
        self.tools: list[Tool] = []
        self.warnings = [] if connection.listed else ["The MCP server lists no tools."]
        names = valid_names([listed.name for listed in connection.listed], room)
        for listed in connection.listed:
            try:
                tool = _tool(connection, listed, names[listed.name], timeout)
                _ = tool.listing  # a malformed schema fails here, and not in the middle of a run
            except (TypeError, AttributeError, KeyError, RecursionError) as error:
                self.warnings.append(
                    f"The MCP tool {listed.name} is left out, as its schema cannot be read "
                    f"({describe(error)})."
                )
            else:
                self.tools.append(tool)


def _tool(connection: Connection, listed: types.Tool, name: str, timeout: float) -> Tool:
    read_only = bool(listed.annotations and listed.annotations.read_only_hint)
    parameters = {"type": "object", "properties": {}} | inlined(listed.input_schema)
    return Tool(
        name=name,
        description=(listed.description or listed.title or "").strip(),
        parameters=parameters,
        returns=inlined(listed.output_schema) if listed.output_schema else None,
        read_only=read_only,
        timeout=timeout,
        validate=checker(listed.input_schema, parameters),
        function=functools.partial(connection.call, listed.name, read_only),
        is_async=True,
    )


def valid_names(names: Sequence[str], room: int) -> dict[str, str]:
    """A distinct valid name for each. One that is valid already is kept."""
    plain = {
        name: re.sub(r"^(?![A-Za-z_])", "_", re.sub(r"[^A-Za-z0-9_-]", "_", name))[:room]
        for name in names
    }
    chosen: dict[str, str] = {}
    for name in sorted(names, key=lambda name: plain[name] != name):
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        options = (plain[name][: room - len(ending)] + ending for ending in endings)
        chosen[name] = next(option for option in options if option not in chosen.values())
    return chosen


def inlined(schema: JsonObject) -> JsonObject:
    """`tidy`, for schemas that pydantic did not write: a `$ref` may point anywhere in them."""
    inlinings = itertools.count()

    def visit(node: Json, inside: tuple[str, ...]) -> Json:
        if isinstance(node, list):
            return [visit(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        if not isinstance(pointer := node.get("$ref"), str):
            return {key: visit(value, inside) for key, value in node.items()}
        beside = {key: value for key, value in node.items() if key != "$ref"}
        target = _look_up(schema, pointer)
        if pointer in inside or next(inlinings) >= _MAX_INLINED:
            target = {"type": target["type"]} if "type" in target else {}
        return visit(target | beside, (*inside, pointer))

    hidden = ("$schema", "$id", "$defs", "definitions")
    return tidy(visit({key: value for key, value in schema.items() if key not in hidden}, ("#",)))


def _look_up(schema: JsonObject, pointer: str) -> JsonObject:
    """What a `$ref` points to. One that leads nowhere, or out of the schema, allows anything."""
    start, *path = unquote(pointer).split("/")
    node: Json = schema if start == "#" else None
    try:
        for part in path:
            key = part.replace("~1", "/").replace("~0", "~")
            node = node[int(key) if isinstance(node, list) else key]
    except (LookupError, TypeError, ValueError):
        return {}
    return node if isinstance(node, dict) else {}
