"""JSON Schemas: read from hints and docstrings, tidied for providers, and written for prompts."""

import functools
import inspect
import operator
import re
import sys
import types
import typing
from typing import Annotated, Any, TypeAlias

import docstring_parser
import typing_extensions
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


def hints_of(function: Any) -> dict[str, Any]:
    """The resolved hints. Raises NameError for a parameter's; a return type is only a help."""
    found = {}
    for name, written in inspect.get_annotations(function).items():
        try:
            found[name] = portable(_resolved(function, written))
        except NameError:
            if name != "return":
                raise
    return found


def _resolved(function: Any, written: Any) -> Any:
    holder = types.SimpleNamespace(__annotations__={"hint": written})
    module = getattr(function, "__globals__", {})
    try:
        return typing.get_type_hints(holder, module, include_extras=True)["hint"]
    except NameError:
        # A postponed hint may name a class that is local to the function making the agent.
        names: dict[str, Any] = {}
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            if frame.f_globals is module:
                names = dict(frame.f_locals) | names
        return typing.get_type_hints(holder, module, names, include_extras=True)["hint"]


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


def described(function: Any) -> tuple[str, dict[str, str]]:
    """What the docstring says about the function, and about each parameter."""
    text = inspect.getdoc(function) or ""
    parsed = docstring_parser.parse(text)
    parts = [parsed.description or ""]
    for section in parsed.meta:
        title = section.args[0].lower()
        if section.description and title.startswith(("return", "note", "warn")):
            parts.append(f"{title.capitalize()}: {section.description}")
    if parsed.style is docstring_parser.DocstringStyle.GOOGLE and parsed.meta:
        # The parser drops what follows its sections, and that may be "This cannot be undone."
        paragraphs = re.split(r"\n\n(?=\S)", text)
        known = re.compile(r"(Arg|Param|Return|Raise|Yield|Example|Attribute|Exception)\w*:")
        parts += [p for p in paragraphs if not known.search(p) and p.strip() not in parts[0]]
    notes = {p.arg_name: p.description for p in parsed.params if p.description}
    return "\n".join(part.strip() for part in parts).strip(), notes
