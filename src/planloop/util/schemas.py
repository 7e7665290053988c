"""JSON Schemas: tidied for providers, written for prompts, and applied to arguments."""

import contextlib
import functools
import operator
import sys
import types
import typing
from typing import Annotated, Any, TypeAlias

import typing_extensions
from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from planloop.util.lenient_json import Unreadable, read_whole
from planloop.util.values import Json, JsonObject, dump, shorten

#: Running text in a result, as against a name or an id that can be passed on unread.
Prose: TypeAlias = Annotated[str, Field(json_schema_extra={"contentMediaType": "text/plain"})]

# The keywords that hold a schema or a list of them, and those that hold schemas by name.
_SUBSCHEMAS = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
}
_NAMED_SUBSCHEMAS = {"properties", "patternProperties", "dependentSchemas"}
_KINDS: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
}
_TYPE_NAMES = {"string": "str", "integer": "int", "boolean": "bool"}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def tidy(schema: JsonObject) -> JsonObject:
    """Inline `$ref`s, which some providers reject, and drop titles, which only cost tokens.

    Where a type contains itself, the inner one is left as a plain object. Validation does not use
    this schema, so it stays exact.
    """
    definitions = schema.get("$defs", {})

    def visit(node: Json, inside: tuple[str, ...]) -> Json:
        if isinstance(node, list):
            return [visit(option, inside) for option in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            beside = {key: value for key, value in node.items() if key != "$ref"}
            if name in inside or name not in definitions:
                return {"type": "object"}
            return visit(definitions[name] | beside, (*inside, name))
        out = {k: v for k, v in node.items() if k not in ("title", "$defs", "discriminator")}
        for key in out.keys() & _SUBSCHEMAS:
            out[key] = visit(out[key], inside)
        for key in out.keys() & _NAMED_SUBSCHEMAS:
            out[key] = {name: visit(part, inside) for name, part in out[key].items()}
        return out

    return dict(visit(schema, ()))


def closed_object(properties: JsonObject, *, optional: tuple[str, ...] = ()) -> JsonObject:
    """The schema of an object with these properties and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name not in optional],
        "additionalProperties": False,
    }


def show_type(schema: Json) -> str:
    """Write a schema the way a type hint reads, in a fraction of its tokens."""
    if not isinstance(schema, dict):
        return "any"
    if "const" in schema or "enum" in schema:
        return " | ".join(dump(choice) for choice in schema.get("enum") or [schema.get("const")])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(dict.fromkeys(show_noted(option) for option in options))
    if "type" not in schema and schema.get("allOf"):
        return " & ".join(map(show_noted, schema["allOf"]))
    kind = schema.get("type", "any")
    if isinstance(kind, list):
        return " | ".join(show_type(schema | {"type": one}) for one in kind)
    if kind == "array":
        if "prefixItems" in schema:
            return f"[{', '.join(show_noted(item) for item in schema['prefixItems'])}]"
        return f"list[{show_noted(schema['items'])}]" if schema.get("items") else "list"
    if kind == "object":
        return _show_object(schema)
    bounds = "".join(f" {sign} {schema[key]}" for key, sign in _BOUNDS.items() if key in schema)
    return str(schema.get("format") or _TYPE_NAMES.get(kind, kind)) + bounds


def _show_object(schema: JsonObject) -> str:
    if schema.get("properties"):
        return "{" + show_fields(schema, described=True) + "}"
    names = schema.get("propertyNames")
    keys = show_noted({"type": "string"} | names) if isinstance(names, dict) else "str"
    entries = [(f"str /{p}/", part) for p, part in schema.get("patternProperties", {}).items()]
    if isinstance(values := schema.get("additionalProperties"), dict) and values:
        entries.append((keys, values))
    return " | ".join(f"dict[{key}, {show_noted(part)}]" for key, part in entries) or "object"


def show_noted(schema: Json) -> str:
    """A type with its description, for a place that has no name to hang that on."""
    is_plain = isinstance(schema, dict) and "properties" not in schema  # a class's is a docstring
    note = " ".join(schema.get("description", "").split()) if is_plain else ""
    return f"{show_type(schema)} ({note})" if note else show_type(schema)


def show_fields(schema: JsonObject, *, described: bool = False) -> str:
    """Write an object's properties as `name: type, other: type = default, optional?: type`."""
    shown = []
    for name, field in schema.get("properties", {}).items():
        details = field if isinstance(field, dict) else {}
        optional = name not in schema.get("required", ()) and "default" not in details
        text = f"{name}{'?' if optional else ''}: {show_type(field)}"
        if "default" in details:
            text += f" = {dump(details['default'])}"
        if described and details.get("description"):
            text += f" ({' '.join(details['description'].split())})"
        shown.append(text)
    return ", ".join(shown)


def kinds_of(schema: Json) -> list[str]:
    """The JSON types that a schema takes; none if it does not say."""
    if not isinstance(schema, dict):
        return []
    if kind := schema.get("type"):
        return kind if isinstance(kind, list) else [kind]
    options = [kinds_of(option) for option in schema.get("anyOf") or schema.get("oneOf") or ()]
    return [kind for option in options for kind in option] if all(options) else []


def loosened(value: Json, schema: Json) -> Json:
    """Allow what loses nothing: JSON in a string where no text fits, and null for "left out"."""
    if not (kinds := kinds_of(schema)):
        return value
    if isinstance(value, str) and "string" not in kinds:
        with contextlib.suppress(Unreadable):
            read = read_whole(value)
            value = read if set(_KINDS.get(type(read), ())) & set(kinds) else value
    if not isinstance(value, list | dict):
        return value
    options = schema.get("anyOf") or schema.get("oneOf") or [schema]
    fitting = [option for option in options if _KINDS[type(value)][0] in kinds_of(option)]
    if len(fitting) != 1:
        return value
    (schema,) = fitting
    if isinstance(value, list):
        items = None if "prefixItems" in schema else schema.get("items")
        return [loosened(item, items) for item in value]
    fields, others = schema.get("properties", {}), schema.get("additionalProperties")
    optional = fields.keys() - schema.get("required", ())
    return {
        name: loosened(item, fields.get(name, others))
        for name, item in value.items()
        if item is not None or name not in optional or _takes_null(fields[name])
    }


def _takes_null(schema: Json) -> bool:
    kinds = kinds_of(schema)
    return "null" in kinds or not kinds or bool(schema.get("nullable"))


def problems_of(error: ValidationError) -> list[ErrorDetails]:
    return error.errors(include_url=False, include_context=False)


def explain(problems: list[ErrorDetails]) -> str:
    """Say what to correct, field by field."""
    lines = []
    for problem in problems[:8]:
        where = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "missing":
            lines.append(f"{where} is missing")
        elif problem["type"] == "extra_forbidden":
            lines.append(f"there is no {where}")
        else:
            got = shorten(repr(problem["input"]), 80)
            lines.append(f"{where or 'value'}: {problem['msg']} (got {got})")
    return "; ".join(lines)


def portable(hint: Any, inside: tuple[Any, ...] = ()) -> Any:
    """The hint with each `typing.TypedDict` rebuilt, since pydantic refuses them on Python 3.11."""
    if sys.version_info >= (3, 12):
        return hint
    if typing.is_typeddict(hint):
        if hint in inside:
            return dict[str, Any]
        optional = typing_extensions.NotRequired
        fields = {
            name: portable(
                optional[kind] if name in hint.__optional_keys__ else kind, (*inside, hint)
            )
            for name, kind in typing.get_type_hints(hint, include_extras=True).items()
        }
        rebuild: Any = typing_extensions.TypedDict
        return rebuild(hint.__name__, fields)
    origin, given = typing.get_origin(hint), typing.get_args(hint)
    arguments = tuple(portable(argument, inside) for argument in given)
    if all(map(operator.is_, arguments, given)):
        return hint
    if origin is types.UnionType:
        return functools.reduce(operator.or_, arguments)
    return origin[arguments if len(arguments) > 1 else arguments[0]]
