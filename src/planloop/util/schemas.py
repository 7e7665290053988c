"""JSON Schemas: tidied for providers, and written short for prompts."""

from typing import Annotated, TypeAlias

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from planloop.util.values import Json, JsonObject, dump, shorten

#: Running text in a result, as against a name or an id that can be passed on unread.
Prose: TypeAlias = Annotated[str, Field(json_schema_extra={"contentMediaType": "text/plain"})]

_SUBSCHEMAS = ("items", "additionalProperties", "not", "contains", "propertyNames")
_SUBSCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_TYPE_NAMES = {"string": "str", "integer": "int", "boolean": "bool"}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def tidy(schema: JsonObject) -> JsonObject:
    """Inline `$ref`s, which some providers reject, and drop titles, which only cost tokens.

    Where a type contains itself, the inner one is left as a plain object. Validation does not use
    this schema, so it stays exact.
    """
    definitions = schema.get("$defs", {})

    def visit(node: Json, inside: tuple[str, ...]) -> Json:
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
        for key in out.keys() & _SUBSCHEMA_LISTS:
            out[key] = [visit(option, inside) for option in out[key]]
        if "properties" in out:
            out["properties"] = {k: visit(v, inside) for k, v in out["properties"].items()}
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
        return " | ".join(dict.fromkeys(show_type(option) for option in options))
    kind = schema.get("type", "any")
    if isinstance(kind, list):
        return " | ".join(show_type(schema | {"type": one}) for one in kind)
    if kind == "array":
        if "prefixItems" in schema:
            return f"[{', '.join(show_type(item) for item in schema['prefixItems'])}]"
        return f"list[{show_type(schema['items'])}]" if schema.get("items") else "list"
    if kind == "object" and schema.get("properties"):
        return "{" + show_fields(schema, described=True) + "}"
    if (
        kind == "object"
        and isinstance(values := schema.get("additionalProperties"), dict)
        and values
    ):
        return f"dict[str, {show_type(values)}]"
    bounds = "".join(f" {sign} {schema[key]}" for key, sign in _BOUNDS.items() if key in schema)
    return str(schema.get("format") or _TYPE_NAMES.get(kind, kind)) + bounds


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
