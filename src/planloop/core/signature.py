"""A function's signature as schemas and a validator, made once for all functions that share it."""

import base64
import builtins
import contextlib
import dataclasses
import enum
import functools
import inspect
import re
import sys
import types
import typing
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from planloop.core.hints import described, is_injected, local, resolved, return_schema, with_notes
from planloop.core.results import ToolResult
from planloop.util.schemas import loosened, tidy
from planloop.util.values import BINARY, JsonObject, encode

Parameter = inspect.Parameter
Parameters = list[Parameter]

_MAX_KEPT = 4096
_DOTTED = re.compile(r"[^\W\d]\w*(?:\.\w+)*")
_LITERALS = (str, int, float, bool, bytes, type(None), type(...))


class Signature:
    """It holds neither the function nor its defaults. Raises TypeError."""

    def __init__(self, name: str, source: Any, parameters: Parameters, returns: Any) -> None:
        self.summary, notes = described(inspect.getdoc(source) or "")
        written = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
        try:
            hints = {key: resolved(source, hint) for key, hint in written.items()}
        except NameError as error:
            raise TypeError(f"A hint of the tool {name} cannot be resolved: {error}.") from None
        self.context_parameter = next((key for key in hints if is_injected(hints[key])), None)
        fields, others = _fields([p for p in parameters if p.name != self.context_parameter], hints)
        notes = {key.lstrip("*\\"): note for key, note in notes.items()}
        try:
            self._model = _model(fields, notes, others)
            schema = tidy(self._model.model_json_schema())
        except PydanticUserError as error:
            cause = error.message.split(". ")[0]
            raise TypeError(f"A parameter of the tool {name} has no JSON form: {cause}.") from None
        noted = {key: with_notes(one, fields[key][0]) for key, one in schema["properties"].items()}
        self._schema = schema | {"properties": noted}
        self._names = {key: str(field.alias) for key, field in self._model.model_fields.items()}
        try:
            returns = resolved(source, returns, may_import=False)
        except NameError:  # a return type is only a help
            returns = None
        self.returns = None if returns is ToolResult else return_schema(returns)
        #: What its key names by identity. Holding them keeps those identities from being reused.
        self.held: list[object] = []

    def schema(self, defaults: dict[str, Any]) -> JsonObject:
        fields = dict(self._schema["properties"])
        for name in defaults.keys() & fields.keys():
            with contextlib.suppress(ValueError, TypeError):  # the model is not shown such a one
                fields[name] = fields[name] | {"default": to_jsonable_python(defaults[name])}
        return self._schema | {"properties": fields}

    def validate(self, defaults: dict[str, Any], args: JsonObject) -> dict[str, Any]:
        args = loosened(args, self._schema)
        # JSON mode, so that strict models accept dates and tuples in their JSON form.
        valid = self._model.model_validate_json(encode(args))
        named = {name: _with_bytes(getattr(valid, key)) for key, name in self._names.items()}
        given = {name: value for name, value in named.items() if value is not _LEFT_OUT}
        # The function's own defaults, not copies: a default may be a shared list.
        return defaults | given | (valid.model_extra or {})


_LEFT_OUT = object()
_LEFT_OUT_FIELD = Field(default_factory=lambda: _LEFT_OUT)


def _with_bytes(value: Any) -> Any:
    """Bytes that one tool gave are the same bytes when a program hands them to another."""
    if type(value) is bytes and value.startswith(BINARY.encode()):
        return base64.b64decode(value[len(BINARY) :])
    return list(map(_with_bytes, value)) if type(value) is list else value


def defaults_of(parameters: Parameters) -> dict[str, Any]:
    plain = (p for p in parameters if p.default is not p.empty)
    return {p.name: p.default for p in plain if not isinstance(p.default, FieldInfo)}


def _fields(parameters: Parameters, hints: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Each argument's hint and whether it may be left out; and the hint of any other keywords."""
    fields: dict[str, Any] = {}
    others = None
    for parameter in parameters:
        hint, default = hints.get(parameter.name, Any), parameter.default
        if parameter.kind is Parameter.VAR_POSITIONAL:
            fields[parameter.name] = types.GenericAlias(list, hint), True
        elif typing.get_origin(hint) is typing.Unpack:
            (keys,) = typing.get_args(hint)
            for name, kind in typing.get_type_hints(keys, include_extras=True).items():
                while typing.get_origin(kind) in (typing.Required, typing.NotRequired):
                    (kind,) = typing.get_args(kind)
                fields[name] = kind, name in keys.__optional_keys__
        elif parameter.kind is Parameter.VAR_KEYWORD:
            others = hint
        elif isinstance(default, FieldInfo):
            fields[parameter.name] = Annotated[hint, default], False
        else:
            fields[parameter.name] = hint, default is not Parameter.empty
    return fields, others


def _model(fields: dict[str, Any], notes: dict[str, str], others: Any) -> type[BaseModel]:
    made: dict[str, Any] = {}
    for index, (name, (hint, is_optional)) in enumerate(fields.items()):
        if name in notes:
            hint = Annotated[hint, Field(description=notes[name])]
        # Aliases, since a parameter may have a name that pydantic reserves (`schema`, `_id`).
        hint = Annotated[hint, Field(alias=name)]
        made[f"argument_{index}"] = (hint, _LEFT_OUT_FIELD) if is_optional else hint
    if others not in (None, Any):
        made["__pydantic_extra__"] = types.GenericAlias(dict, (str, others))
    config = ConfigDict(extra="forbid" if others is None else "allow")
    return create_model("Arguments", __config__=config, **made)


def by_keyword(function: Callable[..., Any], parameters: Parameters) -> Callable[..., Any]:
    """The function, taking by name what it takes only by position."""
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), None)
    last = Parameter.POSITIONAL_OR_KEYWORD if rest else Parameter.POSITIONAL_ONLY
    positional = [p.name for p in parameters if p.kind <= last]
    if not positional and not rest:
        return function

    def call(**keywords: Any) -> Any:
        leading = [keywords.pop(name) for name in positional]
        return function(*leading, *keywords.pop(rest or "", ()), **keywords)

    return call


# A signature lives while a tool uses it. Beyond that it is kept only if it names nothing but what
# modules define, so no request's class, closure or object can outlive the request through it.
_living: weakref.WeakValueDictionary[Hashable, Signature] = weakref.WeakValueDictionary()
_kept: OrderedDict[Hashable, Signature] = OrderedDict()


def signature_of(name: str, source: Any, parameters: Parameters, returns: Any) -> Signature:
    """`source` is the function that holds the docstring, and in whose module hints are read."""
    keys = _Keys(source)
    shape = [
        (p.name, p.kind, keys.hint(p.annotation), p.default is p.empty)
        + ((keys.value(p.default),) if isinstance(p.default, FieldInfo) else ())
        for p in parameters
    ]
    key = (inspect.getdoc(source), keys.hint(returns), *shape)
    if (signature := _living.get(key)) is None:
        signature = _living[key] = Signature(name, source, parameters, returns)
        signature.held = keys.held
    if keys.is_lasting:
        _kept[key] = signature
        if len(_kept) > _MAX_KEPT:
            _kept.popitem(last=False)
    return signature


class _Keys:
    """Makes keys that are equal where hints are, though each closure has hints of its own."""

    def __init__(self, source: Any) -> None:
        self._source = source
        # Such a function's hints were made once, along with its module.
        self._is_in_module = _is_global(getattr(source, "__func__", source))
        self.held: list[object] = []
        self.is_lasting = True

    def hint(self, hint: Any) -> Hashable:
        if isinstance(hint, typing.ForwardRef):
            hint = hint.__forward_arg__
        if isinstance(hint, str):
            return hint, *map(self._name, _names_in(hint))
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if origin is None:
            return self.value(hint)
        # What follows these is no type, so its text is no name.
        types_end = {Annotated: 1, typing.Literal: 0}.get(origin, len(parts))
        return origin, *map(self.hint, parts[:types_end]), *map(self.value, parts[types_end:])

    def _name(self, path: tuple[str, ...]) -> Hashable:
        module = getattr(self._source, "__globals__", {})
        found = module.get(path[0], vars(builtins).get(path[0]))
        if found is None and path[0] != "None":
            found = local(path[0], module).get(path[0])
        if found is None:  # a name that only type checkers import
            return module.get("__name__")
        for attribute in path[1:]:
            found = getattr(found, attribute, None)
        return self.hint(found) if typing.get_origin(found) else self.value(found)

    def value(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind in _LITERALS:
            return kind, value
        if kind in (list, tuple):
            return kind, *map(self.value, value)
        if kind is dict:
            return kind, *map(self.value, value.items())
        if kind is FieldInfo:
            return kind, self.value(value._attributes_set), self.value(value.metadata)
        if hasattr(kind, "__dataclass_fields__") and _is_global(kind):  # a bound, or a validator
            return kind, *(self.value(getattr(value, f.name)) for f in dataclasses.fields(kind))
        self.held.append(value)
        if not self._is_in_module:
            self.is_lasting &= _is_global(kind if isinstance(value, enum.Enum) else value)
        return id(value)


def _is_global(value: Any) -> bool:
    if isinstance(value, types.ModuleType):
        return True
    found: Any = sys.modules.get(getattr(value, "__module__", ""))
    for name in str(getattr(value, "__qualname__", "")).split("."):
        found = getattr(found, name, None)
    is_wrapped = callable(found) and inspect.unwrap(found) is value
    return found is value or is_wrapped or value is type(None)


@functools.lru_cache(_MAX_KEPT)
def _names_in(hint: str) -> list[tuple[str, ...]]:
    return [tuple(path.split(".")) for path in _DOTTED.findall(hint)]
