"""Reads a function's type hints and docstring, as people really write them."""

import functools
import inspect
import operator
import re
import sys
import types
import typing
from typing import Any

import docstring_parser
import typing_extensions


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
