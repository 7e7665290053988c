"""A program's text, read and checked, so that a slip in its last line precedes its first write."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from planloop.core.dispatch import bad_arguments
from planloop.core.schemas import explain, problems_of
from planloop.core.status import describe
from planloop.core.tools import Tool
from planloop.core.values import to_json
from planloop.strategies.program.functions import AGAIN, Functions, arguments
from planloop.strategies.program.prelude import MODULES, line_starts, rewritten

MAX_CHARACTERS = 200_000

_UNKNOWN = object()
_LOOPS = (ast.For, ast.While)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.comprehension)
# How many arguments each built-in needs, and the names of all that it takes.
_SHAPES = {
    "finish": (1, ("answer",)),
    "explore": (1, ("task",)),
    "ask": (1, ("question", "data", "type")),
}


class Invalid(Exception):
    """A fault that was found before the program ran."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


class Source:
    """Raises Invalid."""

    def __init__(self, text: str, functions: Functions) -> None:
        if len(text) > MAX_CHARACTERS:
            raise Invalid(f"It is over the limit of {MAX_CHARACTERS:,} characters.")
        self._functions = functions
        self._tree = parse(text)
        #: What runs. Its lines are those that were written.
        self.text = rewritten(text, self._tree)
        if self.text != text:
            self._tree = parse(self.text)
        self._nodes = list(ast.walk(self._tree))
        self._calls = list(plain_calls(self._nodes))
        #: The functions that it defines for itself.
        self.defined = {n.name for n in self._nodes if isinstance(n, ast.FunctionDef)}

    @cached_property
    def bound(self) -> set[str]:
        """Every name that it gives a value, in any scope."""
        names = set()
        for node in self._nodes:
            if isinstance(node, ast.Name) and _is_store(node):
                names.add(node.id)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.arg):
                names.add(node.arg)
            else:  # a definition, `except ... as`, or a pattern
                names.add(getattr(node, "name", None) or getattr(node, "rest", ""))
        return names

    @property
    def uses_clock(self) -> bool:
        fields = ("id", "name", "module")
        return any(getattr(n, f, "") in ("time", "datetime") for n in self._nodes for f in fields)

    @property
    def assigned(self) -> set[str]:
        """The global variables that it sets."""
        return {name.id for name, _ in _global_stores(self._tree)}

    def functions_used(self, variables: set[str]) -> list[str]:
        """The host's functions that it needs. A variable keeps a name that is not called."""
        called = {name for name, _ in self._calls}
        loaded = {node.id for node in self._nodes if isinstance(node, ast.Name)}
        return sorted(name for name in called | (loaded - variables) if name in self._functions)

    def line_at(self, offset: int) -> int:
        return self._encoded.count(b"\n", 0, offset) + 1

    @cached_property
    def _encoded(self) -> bytes:
        return self.text.encode()

    @cached_property
    def overlapping(self) -> set[int]:
        """Where the calls start that are written straight inside `parallel`."""
        return self._offsets(self._inside_parallel())

    @cached_property
    def statements(self) -> set[int]:
        """Where the calls start whose values it does not use."""
        values = (node.value for node in self._nodes if isinstance(node, ast.Expr))
        return self._offsets(call for _, call in plain_calls(values))

    def _offsets(self, calls: Iterable[ast.Call]) -> set[int]:
        starts = line_starts(self._encoded)
        return {starts[call.lineno - 1] + call.col_offset for call in calls}

    def _inside_parallel(self) -> Iterator[ast.Call]:
        for name, call in self._calls:
            for given in call.args if name == self._functions.own["parallel"] else ():
                inner = given.value if isinstance(given, ast.Starred) else given
                if isinstance(inner, ast.ListComp | ast.GeneratorExp):
                    items = [inner.elt]
                else:
                    items = inner.elts if isinstance(inner, ast.List | ast.Tuple) else [inner]
                yield from (item for item in items if isinstance(item, ast.Call))

    def probes(self, bound_before: set[str]) -> list[tuple[int, str]]:
        """Statements, each with its line, that fail if a module or a name is not there.

        Only the interpreter knows which parts of Python it has, and what earlier programs left.
        """
        imports = [n for n in self._nodes if isinstance(n, ast.Import | ast.ImportFrom)]
        tried = {id(n) for t in self._nodes if isinstance(t, ast.Try) for n in t.body}
        imports = [node for node in imports if id(node) not in tried]
        modules = {
            a.asname or a.name for n in imports if isinstance(n, ast.Import) for a in n.names
        }
        modules |= set(MODULES) - self.bound - bound_before
        modules -= {n.id for n in self._nodes if isinstance(n, ast.Name) and _is_store(n)}
        modules = {name for name in modules if name not in self._functions}
        found = {ast.unparse(node): node.lineno for node in imports}
        for node in self._nodes:
            if isinstance(node, ast.Name):
                if node.id not in self.bound and node.id not in self._functions:
                    found.setdefault(node.id, node.lineno)
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in modules:
                found.setdefault(ast.unparse(node), node.lineno)
        return [(line, statement) for statement, line in found.items()]

    def check(self) -> None:
        """Raise Invalid for the first fault that needs no interpreter to be seen."""
        problems = [*self._bad_calls(), *self._bad_syntax(), *self._hidden_tools()]
        if problems:
            raise Invalid(*min(problems, key=lambda problem: problem[1]))

    def _bad_calls(self) -> Iterator[tuple[str, int]]:
        for name, call in self._calls:
            spread = any(isinstance(one, ast.Starred) for one in call.args)
            if name in self.defined or spread or any(k.arg is None for k in call.keywords):
                continue
            if tool := self._functions.tools.get(name):
                if problem := _misfit(tool, call):
                    yield bad_arguments(tool, problem), call.lineno
            elif shape := _SHAPES.get(self._functions.built_ins.get(name, "")):
                least, names = shape
                given = [*names[: len(call.args)], *(one.arg for one in call.keywords)]
                fits = len(call.args) <= len(names) and len(set(given) & set(names)) == len(given)
                if not fits or not set(names[:least]) <= set(given):
                    yield f"The arguments of {name} are: {', '.join(names)}.", call.lineno
            elif name == "open" and name not in self.bound:
                yield "A program has no files. Use the functions that you were given.", call.lineno

    def _bad_syntax(self) -> Iterator[tuple[str, int]]:
        for node in self._nodes:
            if isinstance(node, ast.Await | ast.AsyncFunctionDef):
                yield "Leave out async and await: the functions are plain ones.", node.lineno
            # It would make every write, even where `any` or `next` wants only the first.
            elif isinstance(node, ast.GeneratorExp) and self._writes_in(ast.walk(node)):
                yield "A generator runs whole here, so make writes in a for loop.", node.lineno
        for call in self._inside_parallel():
            if self._writes_in([call]):
                yield "Only reads can overlap: make writes one after another.", call.lineno

    def _writes_in(self, nodes: Iterable[ast.AST]) -> bool:
        return any(name in self._writers for name, _ in plain_calls(nodes))

    @cached_property
    def _writers(self) -> set[str]:
        """The tools that write, and its own functions that lead to them."""
        writers = {name for name, tool in self._functions.tools.items() if not tool.read_only}
        uses = {
            node.name: {getattr(inner, "id", "") for inner in ast.walk(node)}
            for node in self._nodes
            if isinstance(node, ast.FunctionDef)
        }
        while more := {name for name, used in uses.items() if used & writers} - writers:
            writers |= more
        return writers

    def _hidden_tools(self) -> Iterator[tuple[str, int]]:
        """`price = price(item)` is sound only if nothing calls `price` afterwards."""
        for name, loop in _global_stores(self._tree):
            if name.id in self._functions and name.id not in self.defined:
                again = (
                    call.lineno > name.lineno and not _is_value_of(call, name, self._nodes)
                    if loop is None
                    else call.lineno >= loop.lineno
                    for called, call in self._calls
                    if called == name.id
                )
                if any(again):
                    yield f"The variable {name.id} hides the function: rename it.", name.lineno


def parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as for "\d", which works
            return ast.parse(text)
    except SyntaxError as error:
        raise Invalid(f"SyntaxError: {error.msg}", error.lineno) from None
    except (RecursionError, MemoryError):
        raise Invalid("It is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(describe(error)) from None


def plain_calls(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, ast.Call]]:
    """The calls of bare names, each with its name."""
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            yield node.func.id, node


def _is_store(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _is_value_of(call: ast.Call, name: ast.Name, nodes: Iterable[ast.AST]) -> bool:
    statements = (node for node in nodes if isinstance(node, ast.Assign) and name in node.targets)
    return any(call in ast.walk(statement) for statement in statements)


def _global_stores(tree: ast.Module) -> Iterator[tuple[ast.Name, ast.stmt | None]]:
    """Each assignment to a global name, with the outermost loop around it."""
    todo: list[tuple[ast.AST, ast.stmt | None]] = [(tree, None)]
    while todo:
        node, loop = todo.pop()
        if isinstance(node, ast.Name) and _is_store(node):
            yield node, loop
        elif not isinstance(node, _SCOPES):
            loop = loop or (node if isinstance(node, _LOOPS) else None)
            todo += [(child, loop) for child in ast.iter_child_nodes(node)]


def _misfit(tool: Tool, call: ast.Call) -> str | None:
    """What is wrong with a call's arguments, as far as they are written out."""
    keywords = {one.arg or "": _literal(one.value) for one in call.keywords if one.arg != AGAIN}
    try:
        given = arguments(tool, [_literal(one) for one in call.args], keywords)
    except TypeError as error:
        return str(error)
    schema, open_names = tool.parameters, {k for k, value in given.items() if value is _UNKNOWN}
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        for name in given.keys() - schema.get("properties", {}).keys():
            return f"there is no {name}"
    for name in schema.get("required", ()):
        if name not in given:
            return f"{name} is missing"
    try:
        tool.bind(to_json({k: value for k, value in given.items() if k not in open_names}))
    except ValidationError as error:
        known = [p for p in problems_of(error) if p["loc"] and p["loc"][0] not in open_names]
        return explain(known) or None
    except Exception:  # a validator of the user's own, which may need the other arguments
        return None
    return None


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return _UNKNOWN
