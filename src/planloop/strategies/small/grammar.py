"""A llama.cpp grammar (GBNF) of the plans that make sense for one task.

A schema can only hold each step to its tool. A grammar also knows what the steps before it gave, so
a reference always has the right type, and a sum uses each number once and invents none.
"""

import itertools
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from planloop.core.tools import Tool
from planloop.core.values import Json, JsonObject, dump
from planloop.strategies.plans.conditions import COMPARISONS
from planloop.strategies.small.examples import is_search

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
_UNKNOWN, _PROSE, _SPENT = "{}", '{"type": "prose"}', '{"type": "spent"}'

#: One way to write an argument, and the step or the task's number that it uses up.
_Operand: TypeAlias = tuple[str, int | str | None]


class _TooLarge(Exception):
    pass


@dataclass(frozen=True)
class _State:
    #: The schema of each earlier step's result, as JSON.
    results: tuple[str, ...]
    #: The task's numbers that are still unused; None once that is no longer tracked.
    numbers: tuple[str, ...] | None
    #: How many more steps there are up to the one with the `expect`, that one included.
    unguarded: int


@dataclass(frozen=True, kw_only=True)
class PlanGrammar:
    tools: Sequence[Tool]
    numbers: Sequence[str]
    #: For a conditional task, the step that must have the `expect`; else 0. Left to choose, a
    #: small model never writes one.
    reads_to_condition: int
    for_each: bool
    #: The start of a description. The plan must search for it, extract its name, and search again.
    described: str | None = None
    #: The tool that the plan must start with.
    first: str | None = None
    #: Tools whose guessed arguments failed. They now take only references, or `proven` arguments.
    distrusted: Collection[str] = ()
    proven: Sequence[tuple[str, JsonObject]] = ()

    def text(self) -> str:
        """The grammar, tracking as many steps as its size allows."""
        if self.described:
            return _two_hops(next(filter(is_search, self.tools)), self.described)
        for tracked in range(_TRACKED_STEPS, 0, -1):
            try:
                return _Builder(self, tracked).build()
            except _TooLarge:
                continue
        return _Builder(self, 0).build()


def _two_hops(search: Tool, described: str) -> str:
    steps = [
        {"id": "E1", "tool": search.name, "args": {"query": f"{described}…"}},
        {
            "id": "E2",
            "tool": "extract",
            "args": {"source": "#E1", "question": f"What is the name of {described}…?"},
        },
        {"id": "E3", "tool": search.name, "args": {"query": "#E2 …"}},
    ]
    return f"root ::= {' char+ '.join(map(_literal, dump(steps).split('…')))}{_BASICS}"


def likely_reads(tools: Sequence[Tool]) -> list[Tool]:
    """With no tool marked read-only, those that return a value are the best guess."""
    own = [tool for tool in tools if not tool.built_in]
    return [tool for tool in own if tool.read_only] or [tool for tool in own if tool.returns] or own


def is_arithmetic(tool: Tool) -> bool:
    fields = list(tool.parameters.get("properties", {}).values())
    return len(fields) == 2 and all(_types(f) <= {"number"} and _types(f) for f in fields)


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


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _either(options: Collection[str]) -> str:
    return f"({' | '.join(options)})"


def _references(name: str, given: JsonObject, wanted: Json) -> Iterator[str]:
    """The ways in which a result, or a field of it, can fill a parameter."""
    given = _present(given)
    if not _types(given):
        yield _literal(f'"#{name}') + r' ("[" [A-Za-z0-9_]+ "]")? "\""'
    elif _types(given) & (_types(wanted) or set(_KINDS)):
        yield _literal(f'"#{name}"')
    for key, field in given.get("properties", {}).items():
        if key.isidentifier() and _types(field) & _types(wanted):
            yield _literal(f'"#{name}[{key}]"')


def _constants(schema: Json) -> list[str]:
    if not isinstance(schema, dict):
        return ["any"]
    if "enum" in schema or "const" in schema:
        return [_literal(dump(choice)) for choice in schema.get("enum") or [schema.get("const")]]
    if "anyOf" in schema:
        return [constant for option in schema["anyOf"] for constant in _constants(option)]
    return [schema["type"] if schema.get("type") in _KINDS else "any"]


class _Builder:
    def __init__(self, spec: PlanGrammar, tracked: int) -> None:
        self._spec, self._tracked = spec, tracked
        self._names: dict[_State, str] = {}
        self._rules: list[str] = []
        self._size = 0
        self._reads = likely_reads(spec.tools)

    def build(self) -> str:
        numbers = tuple(self._spec.numbers) if self._tracked else None
        first = self._rule(_State((), numbers, self._spec.reads_to_condition))
        return "\n".join([f'root ::= "[" {first} "]"', *self._rules]) + _BASICS

    def _rule(self, state: _State) -> str:
        if len(state.results) >= self._tracked:
            state = _State((_UNKNOWN,) * len(state.results), None, state.unguarded)
        if state not in self._names:
            name = self._names[state] = f"step{len(self._names)}"
            tools = [t for t in self._spec.tools if not state.unguarded or t in self._reads]
            if self._spec.first and not state.results:
                tools = [tool for tool in tools if tool.name == self._spec.first] or tools
            options = [option for tool in tools for option in self._steps(tool, state)]
            self._size += len(options)
            if self._tracked and self._size > _MAX_ALTERNATIVES:
                raise _TooLarge
            # With no step that fits, the plan is left to the checks that every plan gets.
            self._rules.append(f"{name} ::= {' | '.join(options) or 'object'}")
        return self._names[state]

    def _steps(self, tool: Tool, state: _State) -> Iterator[str]:
        opening = _literal(f'{{"id": "E{len(state.results) + 1}", "tool": "{tool.name}", ')
        result = _PROSE if is_search(tool) else dump(_shape(tool.returns))
        if tool.situated and not tool.read_only:
            result = _SPENT  # what a click says is no argument for a later step
        for arguments, after in self._calls(tool, state):
            call = f'{opening} "\\"args\\": {{" {arguments} "}}"'
            after = replace(after, results=(*after.results, result))
            expect = _expect(json.loads(result)) if state.unguarded == 1 else ""
            after = replace(after, unguarded=max(state.unguarded - 1, 0))
            yield f'{call} {expect} "}}" {self._more(after)}'
        for index, given in enumerate(state.results if self._spec.for_each else (), 1):
            listed = _present(json.loads(given))
            if listed.get("type") == "array" and (each := self._arguments(tool, state, listed)):
                source = _literal(f'"for_each": "#E{index}", "args": {{')
                after = replace(state, results=(*state.results, '{"type": "array"}'))
                yield f'{opening} {source} {each} "}}}}" {self._more(after)}'

    def _more(self, state: _State) -> str:
        return f'(", " {self._rule(state)})?' if len(state.results) < MAX_STEPS else ""

    def _calls(self, tool: Tool, state: _State) -> Iterator[tuple[str, _State]]:
        """Each way to write the tool's arguments, with the state that it leaves."""
        if is_arithmetic(tool) and state.numbers is not None:
            yield from _sums(tool, state, state.numbers)
        elif (arguments := self._arguments(tool, state)) is not None:
            yield arguments, state
        for name, args in self._spec.proven if tool.name in self._spec.distrusted else ():
            if name == tool.name:
                yield _literal(dump(args)[1:-1]), state

    def _arguments(self, tool: Tool, state: _State, each: JsonObject | None = None) -> str | None:
        required: list[str] = []
        optional: list[str] = []
        for key, wanted in tool.parameters.get("properties", {}).items():
            options = self._values(tool, key, wanted, state)
            # The first parameter takes the item, so that a `for_each` always uses it.
            if each is not None and not required + optional:
                options = list(_references("item", each.get("items") or {}, wanted))
            field = f"{_literal(dump(key) + ': ')} {_either(options)}"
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
            return f"{_either(starts)}?" if starts else ""
        return " ".join([' ", " '.join(required), *(f'(", " {field})?' for field in optional)])

    def _values(self, tool: Tool, key: str, wanted: Json, state: _State) -> list[str]:
        steps = [(f"E{index}", given) for index, given in enumerate(state.results, 1)]
        if tool.built_in and key == "source":
            return [_literal(f'"#{name}"') for name, given in steps if given in (_PROSE, _UNKNOWN)]
        options = [r for name, given in steps for r in _references(name, json.loads(given), wanted)]
        if tool.name in self._spec.distrusted and not is_search(tool):
            return options
        spliced = [_literal(f"#{name}") for name, given in steps if given != _PROSE]
        spliced = [] if tool.situated else spliced
        if spliced and tool.takes_text(key) and (is_search(tool) or not tool.returns):
            options.append(f'"\\"" char* ({_either(spliced)} char*)+ "\\""')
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


def _sums(tool: Tool, state: _State, numbers: tuple[str, ...]) -> Iterator[tuple[str, _State]]:
    operands: list[_Operand] = [(_literal(number), number) for number in numbers]
    for index, given in enumerate(state.results):
        shape = json.loads(given)
        fitting = _references(f"E{index + 1}", shape, {"type": "number"})
        operands += [(text, index if shape.get("type") == "number" else None) for text in fitting]
    first, second = (_literal(dump(key) + ": ") for key in tool.parameters["properties"])
    for (one, used), (other, also_used) in dict.fromkeys(itertools.permutations(operands, 2)):
        left = list(numbers)
        for number in (used, also_used):
            if isinstance(number, str):
                left.remove(number)
        results = [_SPENT if n in (used, also_used) else r for n, r in enumerate(state.results)]
        after = replace(state, results=tuple(results), numbers=tuple(left))
        yield f'{first} {one} ", " {second} {other}', after


def _expect(result: JsonObject) -> str:
    fields = result.get("properties", {})
    tests = [
        f"{_literal(dump({'part': key})[1:-1] + ', ')} {_test(v)}" for key, v in fields.items()
    ]
    if not tests:
        part = r'"\"part\": " string ", "'
        start = {"object": part, None: f"({part})?"}.get(result.get("type"), "")
        tests = [f"{start} {_test({} if start else result)}"]
    return f'", \\"expect\\": {{" {_either(tests)} "}}"'


def _test(value: JsonObject) -> str:
    kind = value.get("type")
    ordered = ("greater_than", "less_than", "at_least", "at_most")
    names = {
        "string": ("equals", "not_equals", "contains"),
        "number": ("equals", *ordered),
        "boolean": ("equals",),
    }.get(kind or "", tuple(COMPARISONS))
    operand = kind if kind in ("string", "number", "boolean") else "(string | number | boolean)"
    return f"{_either([_literal(dump(name) + ': ') for name in names])} {operand}"
