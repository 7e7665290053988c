"""What a function's type hints and docstring say, beyond what pydantic reads in them."""

import ast
import collections.abc
import contextlib
import enum
import functools
import inspect
import re
import sys
import types
import typing
from typing import Annotated, Any

import docstring_parser
from pydantic import PydanticUserError, TypeAdapter

from planloop.util.schemas import portable, tidy
from planloop.util.values import Json, JsonObject, dump

_STREAMS = (
    collections.abc.Iterator,
    collections.abc.Generator,
    collections.abc.AsyncIterator,
    collections.abc.AsyncIterable,
    collections.abc.AsyncGenerator,
)


class Injected:
    """Base of the types that dispatch passes to a tool, and that its schema hides."""


def is_injected(hint: object) -> bool:
    return any(
        inspect.isclass(option) and Injected in option.__mro__
        for option in (hint, typing.get_origin(hint), *typing.get_args(hint))
    )


def resolved(function: Any, written: Any, *, may_import: bool = True) -> Any:
    """A hint with its names looked up, wherever a type checker finds them. Raises NameError."""
    holder = types.SimpleNamespace(__annotations__={"hint": written})
    module = getattr(function, "__globals__", {})
    names: dict[str, Any] = {}
    while True:
        try:
            return portable(typing.get_type_hints(holder, module, names, True)["hint"])
        except NameError as error:
            if not error.name or error.name in names:
                raise
            found = local(error.name, module) or _for_checkers(error.name, module, may_import)
            if not found:
                raise
            names |= found


def local(name: str, module: dict[str, Any]) -> dict[str, Any]:
    """A postponed hint may name a class that is local to the function making the agent."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals is module and name in frame.f_locals:
            return {name: frame.f_locals[name]}
    return {}


def _for_checkers(name: str, module: dict[str, Any], may_import: bool) -> dict[str, Any]:
    """Make the one import of a name that its module makes only under `TYPE_CHECKING`."""
    with contextlib.suppress(OSError, TypeError, KeyError, SyntaxError, ImportError):
        source = inspect.getsource(sys.modules[module["__name__"]])
        for node in ast.walk(ast.parse(source)):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            for alias in node.names:
                is_loaded = (getattr(node, "module", None) or alias.name) in sys.modules
                binds = (alias.asname or alias.name.partition(".")[0]) == name
                if binds and (may_import or is_loaded):
                    node.names, found = [alias], dict[str, Any]()
                    exec(ast.unparse(node), dict(module), found)
                    return found
    # With no source to read, as at a prompt, the name is all that there is to go by.
    return {name: Injected} if name == "Context" else {}


def return_schema(hint: Any) -> JsonObject | None:
    """The shape of the result, which a planner needs in order to take a part of it."""
    if hint in (None, type(None), bytes):
        return None
    if typing.get_origin(hint) in _STREAMS:
        hint = types.GenericAlias(list, typing.get_args(hint)[:1])
    try:
        schema = tidy(TypeAdapter(hint).json_schema(mode="serialization"))
    except PydanticUserError:
        return None
    return dict(with_notes(schema, hint, names_tuples=True))


def with_notes(schema: Json, hint: Any, *, names_tuples: bool = False) -> Json:
    """A tidy schema, with the words of each `Annotated` and the names of each enum's members.

    If it `names_tuples`, a named tuple is an object, as it is in a result.
    """
    hint = getattr(hint, "__value__", hint)  # of a `type` statement
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    inner = functools.partial(with_notes, names_tuples=names_tuples)
    if not isinstance(schema, dict):
        return schema
    if origin is Annotated:
        words = [getattr(part, "documentation", part) for part in parts[1:]]
        return _noted(inner(schema, parts[0]), " ".join(w for w in words if isinstance(w, str)))
    if origin in (typing.Required, typing.NotRequired):
        return inner(schema, parts[0])
    if origin is None and isinstance(hint, type):
        return _of_class(schema, hint, names_tuples)
    if origin in (typing.Union, types.UnionType):
        parts = tuple(sorted(parts, key=lambda part: part is type(None)))  # as pydantic has them
    for key in ("anyOf", "oneOf", "prefixItems"):
        if parts and len(schema.get(key, ())) == len(parts):
            return schema | {key: list(map(inner, schema[key], parts))}
    if parts and "items" in schema:
        return schema | {"items": inner(schema["items"], parts[0])}
    if len(parts) == 2 and "additionalProperties" in schema:
        return schema | {"additionalProperties": inner(schema["additionalProperties"], parts[1])}
    return schema


def _of_class(schema: JsonObject, kind: Any, names_tuples: bool) -> JsonObject:
    if issubclass(kind, enum.Enum) and "enum" in schema:
        named = zip(schema["enum"], kind.__members__, strict=False)
        telling = [f"{dump(v)} = {name}" for v, name in named if _bare(v) != _bare(name)]
        return _noted(schema, ", ".join(telling))
    if names_tuples and hasattr(kind, "_asdict") and "prefixItems" in schema:
        fields = dict(zip(kind._fields, schema["prefixItems"], strict=False))
        schema = {"type": "object", "properties": fields, "required": list(fields)}
    if "properties" not in schema:
        return schema
    if model := getattr(kind, "__pydantic_fields__", None):
        hints = {field.alias or name: field.rebuild_annotation() for name, field in model.items()}
        names_tuples = False  # a model writes them as lists
    else:
        try:
            hints = typing.get_type_hints(kind, include_extras=True)
        except NameError:
            return schema
    fields = {
        name: with_notes(field, hints.get(name), names_tuples=names_tuples)
        for name, field in schema["properties"].items()
    }
    return schema | {"properties": fields}


def _bare(word: object) -> str:
    return re.sub(r"[\W_]", "", str(word)).casefold()


def _noted(schema: JsonObject, note: str) -> JsonObject:
    before = schema.get("description", "")
    return schema if note in before else schema | {"description": f"{before} {note}".strip()}


def described(text: str) -> tuple[str, dict[str, str]]:
    """What a docstring says about its function, and about each parameter."""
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
