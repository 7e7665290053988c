"""A llama.cpp grammar (GBNF) of the plans that a set of tools allows.

A schema can only hold each step to its tool. A grammar also knows what the steps before it gave, so
a reference always has the right type.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from planloop.core.tools import Tool
from planloop.strategies.plan.conditions import COMPARISONS
from planloop.strategies.small.gbnf import either, literal
from planloop.strategies.small.shapes import gives_prose
from planloop.util.values import Json, JsonObject, dump

MAX_STEPS = 9

_TRACKED_STEPS = 4
_MAX_ALTERNATIVES = 6000

_BASICS = r"""
char ::= [^"\\#\x00-\x1f] | "#" [^E"\\\x00-\x1f] | "\\" ["\\nt]
string ::= "\"" char* "\""
words ::= "\"" [^"\\#<\[ \x00-\x1f] char* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,8})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (any (", " any)*)? "]"
object ::= "{" (string ": " any (", " string ": " any)*)? "}"
any ::= string | number | boolean | null | array | object | "\"#E" [1-9] "\""
"""
_KINDS = ("string", "integer", "number", "boolean", "null", "array", "object")
_UNKNOWN, _SPENT = "{}", '{"type": "spent"}'
_TEXTS = (_UNKNOWN, '{"type": "string"}')

#: The schema of each earlier step's result, as JSON.
_State: TypeAlias = tuple[str, ...]


class _TooLarge(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class PlanGrammar:
    tools: Sequence[Tool]
    #: Tools whose guessed arguments failed. They now take only references, or `proven` arguments.
    distrusted: Collection[str] = ()
    proven: Sequence[tuple[str, JsonObject]] = ()

    def text(self) -> str:
        """The grammar, tracking as many steps as its size allows."""
        for tracked in range(_TRACKED_STEPS, 0, -1):
            try:
                return _Builder(self, tracked).build()
            except _TooLarge:
                continue
        return _Builder(self, 0).build()


def may_be_conditional(tools: Sequence[Tool]) -> bool:
    """Whether an `expect` could hold anything back: a result to test, and a write after it."""
    own = [tool for tool in tools if not tool.built_in and not tool.situated]
    return any(not tool.read_only for tool in own) and any(map(_is_testable, own))


def _is_testable(tool: Tool) -> bool:
    return tool.read_only or bool(tool.returns)


def _types(schema: Json) -> set[str]:
    """The JSON types that a schema allows; none if it does not say."""
    if not isinstance(schema, dict):
        return set()
    found = {kind for option in schema.get("anyOf", ()) for kind in _types(option)}
    found |= {schema["type"]} if isinstance(schema.get("type"), str) else set()
    return {"number" if kind == "integer" else kind for kind in found} - {"null"}


def _present(schema: JsonObject) -> JsonObject:
    """The schema of an optional value, when it is there."""
    options = [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]
    return options[0] if len(options) == 1 else schema


def _references(name: str, given: JsonObject, wanted: Json) -> Iterator[str]:
    """The ways in which a result, or a field of it, can fill a parameter."""
    given = _present(given)
    if not _types(given):
        yield literal(f'"#{name}') + r' ("[" [A-Za-z0-9_]+ "]")? "\""'
    elif _types(given) & (_types(wanted) or set(_KINDS)):
        yield literal(f'"#{name}"')
    for key, field in given.get("properties", {}).items():
        if key.isidentifier() and _types(field) & _types(wanted):
            yield literal(f'"#{name}[{key}]"')


def _constants(schema: Json) -> list[str]:
    if not isinstance(schema, dict):
        return ["any"]
    if "enum" in schema or "const" in schema:
        return [literal(dump(choice)) for choice in schema.get("enum") or [schema.get("const")]]
    if "anyOf" in schema:
        return [constant for option in schema["anyOf"] for constant in _constants(option)]
    return [schema["type"] if schema.get("type") in _KINDS else "any"]


class _Builder:
    def __init__(self, spec: PlanGrammar, tracked: int) -> None:
        self._spec, self._tracked = spec, tracked
        self._names: dict[_State, str] = {}
        self._rules: list[str] = []
        self._size = 0
        self._conditional = may_be_conditional(spec.tools)

    def build(self) -> str:
        first = self._rule(())
        return "\n".join([f'root ::= "[" {first} "]"', *self._rules]) + _BASICS

    def _rule(self, state: _State) -> str:
        if len(state) >= self._tracked:
            state = (_UNKNOWN,) * len(state)
        if state not in self._names:
            name = self._names[state] = f"step{len(self._names)}"
            options = [option for tool in self._spec.tools for option in self._steps(tool, state)]
            self._size += len(options)
            if self._tracked and self._size > _MAX_ALTERNATIVES:
                raise _TooLarge
            # With no step that fits, the plan is left to the checks that every plan gets.
            self._rules.append(f"{name} ::= {' | '.join(options) or 'object'}")
        return self._names[state]

    def _steps(self, tool: Tool, state: _State) -> Iterator[str]:
        opening = literal(f'{{"id": "E{len(state) + 1}", "tool": "{tool.name}", ')
        shape = {} if gives_prose(tool) else _shape(tool.returns)
        # What a click says is no argument for a later step.
        result = _SPENT if tool.situated and not tool.read_only else dump(shape)
        expect = f"({_expect(shape)})?" if self._conditional and _is_testable(tool) else ""
        for arguments in self._calls(tool, state):
            call = f'{opening} "\\"args\\": {{" {arguments} "}}"'
            yield f'{call} {expect} "}}" {self._more((*state, result))}'
        for index, given in enumerate(state, 1):
            listed = _present(json.loads(given))
            if listed.get("type") == "array" and (each := self._arguments(tool, state, listed)):
                source = literal(f'"for_each": "#E{index}", "args": {{')
                after = (*state, '{"type": "array"}')
                yield f'{opening} {source} {each} "}}}}" {self._more(after)}'

    def _more(self, state: _State) -> str:
        return f'(", " {self._rule(state)})?' if len(state) < MAX_STEPS else ""

    def _calls(self, tool: Tool, state: _State) -> Iterator[str]:
        """Each way to write the tool's arguments."""
        if (arguments := self._arguments(tool, state)) is not None:
            yield arguments
        for name, args in self._spec.proven if tool.name in self._spec.distrusted else ():
            if name == tool.name:
                yield literal(dump(args)[1:-1])

    def _arguments(self, tool: Tool, state: _State, each: JsonObject | None = None) -> str | None:
        required: list[str] = []
        optional: list[str] = []
        for key, wanted in tool.parameters.get("properties", {}).items():
            options = self._values(tool, key, wanted, state)
            # The first parameter takes the item, so that a `for_each` always uses it.
            if each is not None and not required + optional:
                options = list(_references("item", each.get("items") or {}, wanted))
            field = f"{literal(dump(key) + ': ')} {either(options)}"
            if key in tool.parameters.get("required", ()):
                if not options:
                    return None
                required.append(field)
            elif options:
                optional.append(field)
        if not required:
            starts = [
                " ".join([field, *(f'(", " {later})?' for later in optional[n + 1 :])])
                for n, field in enumerate(optional)
            ]
            return f"{either(starts)}?" if starts else ""
        return " ".join([' ", " '.join(required), *(f'(", " {field})?' for field in optional)])

    def _values(self, tool: Tool, key: str, wanted: Json, state: _State) -> list[str]:
        steps = [(f"E{index}", given) for index, given in enumerate(state, 1)]
        if tool.built_in and key == "source":
            return [literal(f'"#{name}"') for name, given in steps if given in _TEXTS]
        options = [r for name, given in steps for r in _references(name, json.loads(given), wanted)]
        if tool.name in self._spec.distrusted and not (tool.situated or gives_prose(tool)):
            return options
        spliced = [] if tool.situated else [literal(f"#{name}") for name, _ in steps]
        if spliced and tool.takes_text(key) and (not tool.returns or gives_prose(tool)):
            options.append(f'"\\"" char* ({either(spliced)} char*)+ "\\""')
        constants = _constants(wanted)
        if tool.situated:  # left free, a small model writes a CSS selector for an element
            constants = ["words" if one == "string" else one for one in constants]
        return options + constants


def _shape(schema: JsonObject | None, depth: int = 2) -> JsonObject:
    """Only what the grammar looks at, so that results of one shape share their rules."""
    schema = _present(schema or {})
    if len(_types(schema)) != 1:
        return {}
    shape: JsonObject = {"type": _types(schema).pop()}
    if depth and "properties" in schema:
        shape["properties"] = {key: _shape(v, 0) for key, v in schema["properties"].items()}
    if depth and isinstance(schema.get("items"), dict):
        shape["items"] = _shape(schema["items"], depth - 1)
    return shape


def _expect(result: JsonObject) -> str:
    fields = result.get("properties", {})
    tests = [f"{literal(dump({'part': key})[1:-1] + ', ')} {_test(v)}" for key, v in fields.items()]
    if not tests:
        part = r'"\"part\": " string ", "'
        start = {"object": part, None: f"({part})?"}.get(result.get("type"), "")
        tests = [f"{start} {_test({} if start else result)}"]
    return f'", \\"expect\\": {{" {either(tests)} "}}"'


def _test(value: JsonObject) -> str:
    kind = value.get("type")
    ordered = ("greater_than", "less_than", "at_least", "at_most")
    names = {
        "string": ("equals", "not_equals", "contains"),
        "number": ("equals", *ordered),
        "boolean": ("equals",),
    }.get(kind or "", tuple(COMPARISONS))
    operand = kind if kind in ("string", "number", "boolean") else "(string | number | boolean)"
    return f"{either([literal(dump(name) + ': ') for name in names])} {operand}"
