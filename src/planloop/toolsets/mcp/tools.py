"""Turns what a server lists into tools that every provider accepts, with checked arguments."""

import asyncio
import contextlib
import functools
import itertools
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from jsonschema import Draft202012Validator, validators
from mcp import Client, types
from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError
from referencing import Registry

from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.status import describe
from planloop.core.tools import Tool, make_tool, tool
from planloop.toolsets.mcp.connection import Asking, Connection, read_result
from planloop.toolsets.mcp.extras import prompt_functions, resource_functions
from planloop.util.schemas import kinds_of, loosened, tidy
from planloop.util.values import Json, JsonObject, dump, shorten

# A plan's check knows by these names that text with a reference in it can never fit.
_TYPE_ERRORS = {
    "integer": "int_type",
    "number": "float_type",
    "boolean": "bool_type",
    "array": "list_type",
    "object": "dict_type",
}
_OPENINGS = {"additionalProperties", "patternProperties", "unevaluatedProperties", "$ref"}
_COMPOSITIONS = {"allOf", "anyOf", "oneOf", "if", "dependentSchemas", "dependencies"}


def checker(schema: JsonObject, tidied: JsonObject) -> Callable[[JsonObject], dict[str, Any]]:
    """A `Tool.validate` that gives the one keyword `arguments`."""
    if schema.get("properties") and not schema.keys() & (_OPENINGS | _COMPOSITIONS):
        # Servers drop what they do not know: a misspelt `dryRun` would make a real change.
        undescribed = dict.fromkeys(schema.get("required", ()), True)
        properties = undescribed | schema["properties"]
        schema = schema | {"properties": properties, "additionalProperties": False}
    kind = validators.validator_for(schema, default=Draft202012Validator)
    validator = kind(schema, registry=Registry())  # empty, so that no `$ref` is ever fetched

    def validate(args: JsonObject) -> dict[str, Any]:
        arguments = loosened(args, tidied)
        try:
            found = [p for error in validator.iter_errors(arguments) for p in _problems(error)]
        except Exception:  # a broken schema, or a pattern that Python lacks: the server decides
            found = []
        if found:
            distinct = {(problem["loc"], str(problem["type"])): problem for problem in found}
            raise ValidationError.from_exception_data("Arguments", list(distinct.values()))
        return {"arguments": arguments}

    return validate


def _problems(error: Any) -> Iterator[InitErrorDetails]:
    place, given = tuple(error.absolute_path), error.instance
    if error.validator == "required":
        for name in error.validator_value:
            if name not in given:
                yield {"type": "missing", "loc": (*place, name), "input": given}
    elif error.validator == "additionalProperties" and "patternProperties" not in error.schema:
        for name in given:
            if name not in error.schema.get("properties", {}):
                yield {"type": "extra_forbidden", "loc": (*place, name), "input": given[name]}
    elif error.validator == "type":
        yield _wrong_type(error, kinds_of(error.schema))
    elif error.validator in ("anyOf", "oneOf") and error.context:
        yield from _union_problems(error)
    else:
        rule = shorten(dump({error.validator: error.validator_value}), 300)
        yield _problem(error, "schema_mismatch", f"Input should satisfy {rule}")


def _union_problems(error: Any) -> Iterator[InitErrorDetails]:
    """If only one option has the value's type, say what is wrong by that one."""
    mistyped = [inner for inner in error.context if inner.validator == "type" and not inner.path]
    ruled_out = {inner.schema_path[0] for inner in mistyped}
    rest = [e for e in error.context if e.schema_path and e.schema_path[0] not in ruled_out]
    if mistyped and not rest:
        yield _wrong_type(error, [kind for inner in mistyped for kind in kinds_of(inner.schema)])
    elif len({inner.schema_path[0] for inner in rest}) == 1:
        for inner in rest:
            yield from _problems(inner)
    else:
        yield _problem(error, "schema_mismatch", "Input should fit one of the allowed forms")


def _wrong_type(error: Any, kinds: list[str]) -> InitErrorDetails:
    name = next((_TYPE_ERRORS[kind] for kind in kinds if kind in _TYPE_ERRORS), "string_type")
    return _problem(error, name, f"Input should be a valid {' or '.join(dict.fromkeys(kinds))}")


def _problem(error: Any, name: str, message: str) -> InitErrorDetails:
    kind = PydanticCustomError(name, message)
    return {"type": kind, "loc": tuple(error.absolute_path), "input": error.instance}


# Types that refer to each other can grow exponentially when written out.
_MAX_INLINED = 200
_RELIST_SECONDS = 10


class Server:
    """One run's tools and warnings.

    Args:
        reconnect: Gives a connection in place of one that has expired.
        room: The most characters that a name may have.
    """

    _changes_tools = True

    def __init__(
        self,
        connection: Connection,
        reconnect: Callable[[], Awaitable[Connection]],
        room: int,
        timeout: float,
    ) -> None:
        self._connection, self._reconnect = connection, reconnect
        self._room, self._timeout = room, timeout
        self.tools: list[Tool] = []
        self.warnings: list[str] = []
        self._describe()
        if not self.tools and not self.warnings:
            self.warnings.append("The MCP server lists no tools.")

    async def observe(self, task: str) -> str:
        said, name = self._connection.instructions, shorten(self._connection.name, 80)
        return said and f"The MCP server {name} says of its tools:\n{said}"

    def _describe(self) -> None:
        connection, reading = self._connection, functools.partial(self._ask, read_only=True)
        self._listed, self.tools = connection.listed, []
        extras = resource_functions(reading) if connection.has_resources else []
        extras += prompt_functions(reading) if connection.has_prompts else []
        # With the server's name, since several servers may have these.
        own = {f"{connection.name[:24] or 'server'}_{one.__name__}": one for one in extras}
        own = {name: one for name, one in own.items() if name not in (t.name for t in self._listed)}
        names = valid_names([*(listed.name for listed in self._listed), *own], self._room)
        for listed in self._listed:
            try:
                made = self._tool(listed, names[listed.name])
                _ = made.listing  # a malformed schema fails here, and not in the middle of a run
            except (TypeError, AttributeError, KeyError, RecursionError) as error:
                self.warnings.append(
                    f"The MCP tool {listed.name} is left out, as its schema cannot be read "
                    f"({describe(error)})."
                )
            else:
                self.tools.append(made)
        for name, function in own.items():
            marked = tool(function, name=names[name], read_only=True, timeout=self._timeout)
            self.tools.append(make_tool(marked))

    def _tool(self, listed: types.Tool, name: str) -> Tool:
        read_only = bool(listed.annotations and listed.annotations.read_only_hint)
        parameters = {"type": "object", "properties": {}} | inlined(listed.input_schema)

        async def call(arguments: JsonObject) -> ToolResult:
            async def calling(client: Client) -> ToolResult:
                reply = await client.call_tool(listed.name, arguments)
                return read_result(reply, read_only=read_only)

            return await self._ask(calling, read_only=read_only)

        return Tool(
            name=name,
            description=(listed.description or listed.title or "").strip(),
            parameters=parameters,
            returns=inlined(listed.output_schema) if listed.output_schema else None,
            read_only=read_only,
            timeout=self._timeout,
            validate=checker(listed.input_schema, parameters),
            function=call,
            is_async=True,
        )

    async def _ask(self, asking: Asking, *, read_only: bool) -> ToolResult:
        """Only a read is sent again in a new session."""
        for _ in range(2 if read_only else 1):
            if self._connection.has_expired:
                try:
                    self._connection = await self._reconnect()
                except ConnectionError as error:
                    return failure(f"Not run. {error}", ErrorKind.DISCONNECTED, effect="none")
            connection = self._connection
            result = await connection.ask(asking, read_only=read_only)
            if result.outcome != "error" or not connection.has_expired:
                break
        if connection.is_stale:
            with contextlib.suppress(Exception):  # the call's own result must not be lost
                await asyncio.wait_for(connection.relist(), _RELIST_SECONDS)
        if connection.listed is not self._listed:
            self._describe()
        return result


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
