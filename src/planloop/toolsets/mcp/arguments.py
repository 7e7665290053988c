"""Checks arguments against a server's JSON Schema, and reports as pydantic does for a function."""

import contextlib
import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from jsonschema import Draft202012Validator, validators  # type: ignore[import-untyped]
from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError
from referencing import Registry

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
        arguments = _loosened(args, tidied)
        try:
            found = [p for error in validator.iter_errors(arguments) for p in _problems(error)]
        except Exception:  # a broken schema, or a pattern that Python lacks: the server decides
            found = []
        if found:
            distinct = {(problem["loc"], str(problem["type"])): problem for problem in found}
            raise ValidationError.from_exception_data("Arguments", list(distinct.values()))
        return {"arguments": arguments}

    return validate


def _loosened(args: JsonObject, schema: JsonObject) -> JsonObject:
    """Allow what loses nothing: "3" for a number, "true" for a flag, null for "left out"."""
    arguments = dict(args)
    for name, value in args.items():
        kinds = _kinds(schema["properties"].get(name))
        if not kinds:
            continue
        if value is None and "null" not in kinds and name not in schema.get("required", ()):
            del arguments[name]
        elif isinstance(value, str) and "string" not in kinds:
            with contextlib.suppress(ValueError, OverflowError, RecursionError):
                if isinstance(read := json.loads(value), int | float) and math.isfinite(read):
                    arguments[name] = read
    return arguments


def _kinds(schema: Json) -> list[str]:
    """The JSON types that a schema takes; none if it does not say."""
    if not isinstance(schema, dict):
        return []
    if kind := schema.get("type"):
        return kind if isinstance(kind, list) else [kind]
    options = [_kinds(option) for option in schema.get("anyOf") or schema.get("oneOf") or ()]
    return [kind for option in options for kind in option] if all(options) else []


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
        yield _wrong_type(error, _kinds(error.schema))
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
        yield _wrong_type(error, [kind for inner in mistyped for kind in _kinds(inner.schema)])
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
