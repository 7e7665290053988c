"""Turns what a server lists into tools that every provider accepts, with checked arguments."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from jsonschema import Draft202012Validator, validators
from mcp import types
from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError
from referencing import Registry

from planloop.core.status import describe
from planloop.core.tools import Tool
from planloop.toolsets.mcp.connection import Connection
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
