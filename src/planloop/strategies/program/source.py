"""A program's text, and the checks that find a slip in its last line before any write."""

import ast
import threading
import warnings
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pydantic import ValidationError

from planloop.core.status import describe
from planloop.core.tools import Tool, bad_arguments
from planloop.strategies.program.functions import AGAIN, Functions, arguments
from planloop.strategies.program.rewrite import MODULES, Rewrite
from planloop.strategies.program.scopes import Reach, Scopes
from planloop.util.schemas import explain, problems_of
from planloop.util.values import to_json

MAX_CHARACTERS = 200_000

# The filters of warnings are shared by all threads.
_PARSING = threading.Lock()


class Invalid(Exception):
    """A fault that was found before the program ran."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


@dataclass
class Names:
    """The global names that earlier programs have left."""

    bound: set[str] = field(default_factory=set)
    #: Functions and classes. Unlike a variable, one takes a tool's name for good.
    defined: set[str] = field(default_factory=set)
    #: The functions that lead to a write.
    writers: set[str] = field(default_factory=set)
    #: Those that lead to any call of the host's.
    callers: set[str] = field(default_factory=set)


class Source:
    """Raises Invalid. `orders` has each tool's parameters as they were when it was written."""

    def __init__(
        self, text: str, functions: Functions, earlier: Names, orders: Mapping[str, Sequence[str]]
    ) -> None:
        if len(text) > MAX_CHARACTERS:
            raise Invalid(f"It is over the limit of {MAX_CHARACTERS:,} characters.")
        self.functions, self.earlier, self.orders = functions, earlier, orders
        self.scopes = scopes = Scopes(parse(text))
        self._defined = earlier.defined | {
            name
            for name, nodes in scopes.bindings.items()
            if any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes)
        }
        #: Its calls of tools and built-ins, each with its name.
        self.calls = [
            (name, call)
            for name, call in plain_calls(scopes.all(ast.Call))
            if self._is_hosts(call.func)
        ]
        self.probes = _probes(self)
        self.uses_clock = any(
            getattr(node, field, "") in ("time", "datetime")
            for node in scopes.all(ast.AST)
            for field in ("id", "name", "module")
        )
        mentions = [name for name in scopes.all(ast.Name) if self._is_hosts(name)]
        #: The host's functions that it needs. A variable keeps a name that is not called.
        self.functions_used = sorted(
            {name for name, _ in self.calls} | ({name.id for name in mentions} - earlier.bound)
        )
        called = {call.func for _, call in self.calls}
        passed = [name for name in mentions if name not in called and not self._is_variable(name)]
        named = [*passed, *(name for name in mentions if name in called)]
        #: What leads to a call of the host's, and what to a write.
        self.calling = Reach(scopes, named, earlier.callers)
        self.writing = Reach(scopes, [n for n in named if functions.writes(n.id)], earlier.writers)
        bound = earlier.bound | set(scopes.bindings)
        self.names_after = Names(bound, self._defined, self.writing.names, self.calling.names)
        #: Its calls of `map` and `filter` with a function that calls the host.
        self.mappings = [
            call
            for name, call in plain_calls(scopes.all(ast.Call))
            if name in ("map", "filter") and name not in bound and name not in functions
            if call.args and call.args[0] in self.calling.nodes
        ]
        #: Its calls of `any` and `all` whose generators write for each item, and nowhere else.
        self.searches = [
            call
            for name, call in plain_calls(scopes.all(ast.Call))
            if name in ("any", "all") and name not in bound and name not in functions
            if len(call.args) == 1 and _writes_only_for_items(call.args[0], self.writing.nodes)
        ]
        built_ins = functions.built_ins
        self._rewrite = rewrite = Rewrite(
            text,
            scopes,
            [(built_ins.get(name), call) for name, call in self.calls],
            [(built_ins.get(name.id), name) for name in passed],
            self.mappings,
            self.searches,
        )
        #: What runs. Its lines are those that were written.
        self.text = rewrite.text
        self._overlapping = {rewrite.start_of(c) for c in self.in_parallel() if c.func in called}
        self._statements = {
            rewrite.start_of(c) for _, c in self.calls if isinstance(scopes.parent(c), ast.Expr)
        }

    def _is_hosts(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Name) or node.id in self._defined:
            return False
        return node.id in self.functions and self.scopes.is_global(node)

    def _is_variable(self, name: ast.Name) -> bool:
        return name.id in self.earlier.bound or self.scopes.may_be_set(name)

    def line_at(self, offset: int) -> int:
        return self._rewrite.line_at(offset)

    def overlaps(self, offset: int) -> bool:
        """Whether the call that starts here is written straight inside `parallel`."""
        return self._rewrite.place_of(offset) in self._overlapping

    def is_statement(self, offset: int) -> bool:
        """Whether the value of the call that starts here goes unused."""
        return self._rewrite.place_of(offset) in self._statements

    def in_parallel(self) -> Iterator[ast.Call]:
        """The calls whose values are the items of a `parallel`."""
        for name, call in self.calls:
            for given in call.args if name == self.functions.own["parallel"] else ():
                items: Sequence[ast.expr] = [given]
                inner = given.value if isinstance(given, ast.Starred) else given
                if inner is not given or len(call.args) == 1:
                    if isinstance(inner, ast.ListComp | ast.GeneratorExp):
                        items = [inner.elt]
                    elif isinstance(inner, ast.List | ast.Tuple):
                        items = inner.elts
                yield from (item for item in items if isinstance(item, ast.Call))


def _writes_only_for_items(node: ast.expr, writing: Collection[ast.AST]) -> bool:
    if not isinstance(node, ast.GeneratorExp) or node.elt not in writing:
        return False
    clauses = (part for one in node.generators for part in (one.iter, *one.ifs))
    binds = any(isinstance(one, ast.NamedExpr) for one in ast.walk(node))
    return not binds and not any(part in writing for part in clauses)


def checked(
    text: str, functions: Functions, earlier: Names, orders: Mapping[str, Sequence[str]]
) -> Source:
    """Raises Invalid for the first fault that needs no interpreter to be seen."""
    source = Source(text, functions, earlier, orders)
    checks = (_bad_calls, _bad_syntax, _bad_callbacks, _hidden_tools)
    if problems := [problem for check in checks for problem in check(source)]:
        raise Invalid(*min(problems, key=lambda problem: problem[1]))
    return source


def parse(text: str) -> ast.Module:
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):  # such as for "\d", which works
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


_UNKNOWN = object()
# How many arguments each built-in needs, and the names of all that it takes.
_SHAPES = {
    "finish": (1, ("answer",)),
    "explore": (1, ("task",)),
    "ask": (1, ("question", "data", "type")),
}
# These take every item of a generator, so it makes no difference that it runs whole.
_TAKE_ALL = ("list", "tuple", "set", "dict", "sum", "sorted", "min", "max", "join", "extend")
_CAN_WAIT = ("reduce", "partial")


def _probes(source: Source) -> list[tuple[int, str]]:
    """Statements, each with its line, that fail if a module or a name is not there.

    Only the interpreter knows which parts of Python it has, and what earlier programs left.
    """
    scopes = source.scopes
    imports = [
        node
        for node in scopes.all(ast.stmt)
        if isinstance(node, ast.Import | ast.ImportFrom)
        if node not in _tried(scopes.parent(node))
    ]
    imported = {
        a.asname or a.name for n in imports if isinstance(n, ast.Import) for a in n.names
    } - {name.id for name in scopes.all(ast.Name) if not scopes.is_read(name)}
    modules = imported | (set(MODULES) - set(scopes.bindings) - source.earlier.bound)
    found = {ast.unparse(node): node.lineno for node in imports}
    optional = _need_not_exist(scopes)
    for name in scopes.all(ast.Name):
        if name.id in source.functions or not (scopes.is_read(name) and scopes.is_global(name)):
            continue
        if not scopes.may_be_set(name) and name not in optional:
            found.setdefault(name.id, name.lineno)
        if name.id in modules and isinstance(parent := scopes.parent(name), ast.Attribute):
            found.setdefault(ast.unparse(parent), name.lineno)
    return [(line, statement) for statement, line in found.items()]


def _tried(node: ast.AST) -> Sequence[ast.stmt]:
    return node.body if isinstance(node, ast.Try) else ()


def _need_not_exist(scopes: Scopes) -> set[ast.AST]:
    """Annotations are never worked out, and a program may ask whether it has a variable."""
    nodes = scopes.all(ast.AST)
    annotations = [getattr(n, "annotation", None) or getattr(n, "returns", None) for n in nodes]
    handlers = scopes.all(ast.ExceptHandler)
    asking = [scopes.parent(one) for one in handlers if getattr(one.type, "id", "") == "NameError"]
    return scopes.inside([*annotations, *(line for one in asking for line in _tried(one))])


def _spreads(call: ast.Call) -> bool:
    starred = any(isinstance(one, ast.Starred) for one in call.args)
    return starred or any(one.arg is None for one in call.keywords)


def _bad_calls(source: Source) -> Iterator[tuple[str, int]]:
    functions = source.functions
    for name, call in source.calls:
        if _spreads(call):
            continue
        if tool := functions.tools.get(name):
            if problem := misfit(tool, call, source.orders.get(tool.name), functions.marks):
                yield bad_arguments(tool, problem), call.lineno
        elif shape := _SHAPES.get(functions.built_ins[name]):
            least, names = shape
            given = [*names[: len(call.args)], *(one.arg for one in call.keywords)]
            if functions.built_ins[name] == "explore" and AGAIN in given:
                given.remove(AGAIN)
            fits = len(call.args) <= len(names) and len(set(given) & set(names)) == len(given)
            if not fits or not set(names[:least]) <= set(given):
                yield f"The arguments of {name} are: {', '.join(names)}.", call.lineno
    if "open" not in functions and "open" not in source.names_after.bound:
        for name, call in plain_calls(source.scopes.all(ast.Call)):
            if name == "open":
                yield "A program has no files. Use the functions that you were given.", call.lineno


def _bad_syntax(source: Source) -> Iterator[tuple[str, int]]:
    scopes = source.scopes
    for node in scopes.all(ast.AST):
        if isinstance(node, ast.Await | ast.AsyncFunctionDef):
            yield "Leave out async and await: the functions are plain ones.", node.lineno
    writing = [call for call in source.mappings if call.args[0] in source.writing.nodes]
    for generator in (*scopes.all(ast.GeneratorExp), *writing):
        taker = getattr(scopes.parent(generator), "func", None)
        if getattr(taker, "id", getattr(taker, "attr", "")) in _TAKE_ALL:
            continue
        if scopes.parent(generator) in source.searches:
            continue
        # It would make every write, even where `next` wants only the first.
        if generator in source.writing.nodes:
            what = ast.unparse(generator.func) if isinstance(generator, ast.Call) else "A generator"
            yield f"{what} runs whole here, so make writes in a for loop.", generator.lineno
    for call in source.in_parallel():
        if call in source.writing.nodes:
            yield "Only reads can overlap: make writes one after another.", call.lineno


def _bad_callbacks(source: Source) -> Iterator[tuple[str, int]]:
    """Most of the interpreter's own functions cannot wait for the host in a callback."""
    scopes, calling = source.scopes, source.calling
    imported = {alias.asname or alias.name for alias in scopes.all(ast.alias)}
    variables = source.names_after.bound - imported
    library = {*MODULES, *imported, "iter"} - variables
    for call in scopes.all(ast.Call):
        owner = getattr(call.func, "value", call.func)
        name = getattr(call.func, "attr", getattr(owner, "id", ""))
        if not isinstance(owner, ast.Name) or owner.id not in library or name in _CAN_WAIT:
            continue
        if owner.id in source.functions or not scopes.is_global(owner):
            continue
        for given in (*call.args, *(one.value for one in call.keywords)):
            is_named = isinstance(given, ast.Name) and scopes.is_global(given)
            if (is_named or isinstance(given, ast.Lambda)) and given in calling.nodes:
                yield f"{name} cannot call a tool for you here: use a for loop.", given.lineno


def _hidden_tools(source: Source) -> Iterator[tuple[str, int]]:
    """`price = price(item)` is sound only if nothing can call `price` afterwards."""
    lines: dict[str, list[int]] = defaultdict(list)
    for called, call in source.calls:
        lines[called].append(call.lineno)
    for called, calls in lines.items():
        calls.sort()
        for name in source.scopes.bindings.get(called, ()):
            if isinstance(name, ast.Name) and _may_follow(source.scopes, name, calls):
                yield f"The variable {called} hides the function: rename it.", name.lineno


def _may_follow(scopes: Scopes, name: ast.Name, lines: Sequence[int]) -> bool:
    """Whether one of these lines, which are in order, can run after a name is given its value."""
    around = list(scopes.around(name))
    if loops := [outer for outer in around if isinstance(outer, ast.For | ast.While)]:
        return lines[-1] >= loops[-1].lineno
    statement = next(outer for outer in around if isinstance(outer, ast.stmt))
    is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
    end = (statement.end_lineno if is_assignment else None) or name.lineno
    later = len(lines) - bisect_right(lines, end)
    for inner, outer in pairwise(around):
        if others := _alternatives(outer, inner, is_whole=inner is statement and is_assignment):
            first, last = others[0].lineno, others[-1].end_lineno or 0
            later -= bisect_right(lines, last) - bisect_left(lines, first)
    return later > 0


def _alternatives(
    outer: ast.AST, inner: ast.AST, *, is_whole: bool
) -> Sequence[ast.stmt | ast.ExceptHandler]:
    """The later arms of a statement that cannot run once this part of it has given a value."""
    if isinstance(outer, ast.If) and inner is not outer.test:
        in_else = outer.orelse and getattr(inner, "lineno", 0) >= outer.orelse[0].lineno
        return () if in_else else outer.orelse
    if isinstance(outer, ast.Try) and isinstance(inner, ast.ExceptHandler):
        return [*outer.handlers[outer.handlers.index(inner) + 1 :], *outer.orelse]
    if isinstance(outer, ast.Try) and is_whole and inner is outer.body[-1]:
        return outer.handlers
    return ()


def misfit(
    tool: Tool,
    call: ast.Call,
    order: Sequence[str] | None,
    marks: Collection[str],
    known: Mapping[str, Any] | None = None,
) -> str | None:
    """What is wrong with a call's arguments, as far as they are written out or `known` by name."""

    def value(node: ast.expr) -> Any:
        return (
            (known or {}).get(node.id, _UNKNOWN) if isinstance(node, ast.Name) else _literal(node)
        )

    if _spreads(call):
        return None
    keywords = {one.arg or "": value(one.value) for one in call.keywords if one.arg not in marks}
    try:
        given = arguments(tool, [value(one) for one in call.args], keywords, order)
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
        sure = [p for p in problems_of(error) if p["loc"] and p["loc"][0] not in open_names]
        return explain(sure) or None
    except Exception:  # a validator of the user's own, which may need the other arguments
        return None
    return None


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return _UNKNOWN
