"""A program's text, and the checks that find a slip in its last line before any write."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from planloop.core.arguments import bad_arguments
from planloop.core.status import describe
from planloop.core.tools import Tool
from planloop.strategies.program.functions import AGAIN, Functions, arguments
from planloop.strategies.program.rewrite import MODULES, Rewrite
from planloop.strategies.program.scopes import Scopes
from planloop.util.schemas import explain, problems_of
from planloop.util.values import to_json

MAX_CHARACTERS = 200_000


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
        built_ins = functions.built_ins
        self._rewrite = Rewrite(text, scopes, [(built_ins.get(n), c) for n, c in self.calls])
        #: What runs. Its lines are those that were written.
        self.text = self._rewrite.text

    def _is_hosts(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Name) or node.id in self._defined:
            return False
        return node.id in self.functions and self.scopes.is_global(node)

    @property
    def names_after(self) -> Names:
        return Names(self.earlier.bound | set(self.scopes.bindings), self._defined, self._writers)

    @property
    def uses_clock(self) -> bool:
        nodes, fields = self.scopes.all(ast.AST), ("id", "name", "module")
        return any(getattr(n, f, "") in ("time", "datetime") for n in nodes for f in fields)

    @property
    def functions_used(self) -> list[str]:
        """The host's functions that it needs. A variable keeps a name that is not called."""
        loaded = {node.id for node in self.scopes.all(ast.Name) if self._is_hosts(node)}
        return sorted({name for name, _ in self.calls} | (loaded - self.earlier.bound))

    def line_at(self, offset: int) -> int:
        return self._rewrite.line_at(offset)

    def overlaps(self, offset: int) -> bool:
        """Whether the call that starts here is written straight inside `parallel`."""
        return self._rewrite.place_of(offset) in self._overlapping

    def is_statement(self, offset: int) -> bool:
        """Whether the value of the call that starts here goes unused."""
        return self._rewrite.place_of(offset) in self._statements

    @cached_property
    def _overlapping(self) -> set[int]:
        return {self._rewrite.start_of(c) for c in self.in_parallel() if self._is_hosts(c.func)}

    @cached_property
    def _statements(self) -> set[int]:
        calls = (call for _, call in self.calls if isinstance(self.scopes.parent(call), ast.Expr))
        return set(map(self._rewrite.start_of, calls))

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

    def leads_to_write(self, node: ast.AST) -> bool:
        return node in self._writing

    @cached_property
    def _writing(self) -> set[ast.AST]:
        return self._mentioning(self._writers)

    def _mentioning(self, writers: set[str]) -> set[ast.AST]:
        nodes = self.scopes.all(ast.expr)
        return self.scopes.holding(node for node in nodes if self._is_writer(node, writers))

    def _is_writer(self, node: ast.AST, writers: set[str]) -> bool:
        if isinstance(node, ast.Attribute):
            return node.attr in writers
        if not isinstance(node, ast.Name):
            return False
        if node.id in writers:
            return True
        is_variable = node.id in self.scopes.bindings or node.id in self.earlier.bound
        is_called = getattr(self.scopes.parent(node), "func", None) is node
        is_function = self._is_hosts(node) and (is_called or not is_variable)
        return is_function and self.functions.writes(node.id)

    @cached_property
    def _writers(self) -> set[str]:
        bodies: list[tuple[str, ast.AST]] = [(n.name, n) for n in self.scopes.all(ast.FunctionDef)]
        for one in self.scopes.all(ast.Assign):
            if isinstance(one.value, ast.Lambda | ast.Name):
                bodies += [(t.id, one.value) for t in one.targets if isinstance(t, ast.Name)]
        writers = set(self.earlier.writers)
        writing = self._mentioning(writers)
        todo = [name for name, body in bodies if body in writing]
        users: dict[str, set[str]] = {}
        for name, body in bodies:
            for node in ast.walk(body):
                users.setdefault(getattr(node, "id", getattr(node, "attr", "")), set()).add(name)
        while todo:
            writers.add(name := todo.pop())
            todo += users.pop(name, ())
        return writers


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


_UNKNOWN = object()
# How many arguments each built-in needs, and the names of all that it takes.
_SHAPES = {
    "finish": (1, ("answer",)),
    "explore": (1, ("task",)),
    "ask": (1, ("question", "data", "type")),
}
# These take every item of a generator, so it makes no difference that it runs whole.
_TAKE_ALL = ("list", "tuple", "set", "dict", "sum", "sorted", "min", "max", "join", "extend")


def check(source: Source) -> None:
    """Raise Invalid for the first fault that needs no interpreter to be seen."""
    problems = [*_bad_calls(source), *_bad_syntax(source), *_hidden_tools(source)]
    if problems:
        raise Invalid(*min(problems, key=lambda problem: problem[1]))


def probes(source: Source) -> list[tuple[int, str]]:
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


def _bad_calls(source: Source) -> Iterator[tuple[str, int]]:
    functions = source.functions
    for name, call in source.calls:
        spread = any(isinstance(one, ast.Starred) for one in call.args)
        if spread or any(one.arg is None for one in call.keywords):
            continue
        if tool := functions.tools.get(name):
            if problem := _misfit(tool, call, source.orders.get(tool.name)):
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
    for generator in scopes.all(ast.GeneratorExp):
        taker = getattr(scopes.parent(generator), "func", None)
        if getattr(taker, "id", getattr(taker, "attr", "")) in _TAKE_ALL:
            continue
        # It would make every write, even where `any` or `next` wants only the first.
        if source.leads_to_write(generator):
            yield "A generator runs whole here, so make writes in a for loop.", generator.lineno
    for call in source.in_parallel():
        if source.leads_to_write(call):
            yield "Only reads can overlap: make writes one after another.", call.lineno


def _hidden_tools(source: Source) -> Iterator[tuple[str, int]]:
    """`price = price(item)` is sound only if nothing calls `price` afterwards."""
    scopes = source.scopes
    last_lines: dict[str, int] = defaultdict(int)
    for called, call in source.calls:
        last_lines[called] = max(last_lines[called], call.lineno)
    for called, last in last_lines.items():
        for name in scopes.bindings.get(called, ()):
            if not isinstance(name, ast.Name):
                continue
            around = list(scopes.around(name))
            loops = [outer for outer in around if isinstance(outer, ast.For | ast.While)]
            statement = next(outer for outer in around if isinstance(outer, ast.stmt))
            end = statement.end_lineno if isinstance(statement, ast.Assign) else None
            if last >= loops[-1].lineno if loops else last > (end or name.lineno):
                yield f"The variable {called} hides the function: rename it.", name.lineno


def _misfit(tool: Tool, call: ast.Call, order: Sequence[str] | None) -> str | None:
    """What is wrong with a call's arguments, as far as they are written out."""
    keywords = {one.arg or "": _literal(one.value) for one in call.keywords if one.arg != AGAIN}
    try:
        given = arguments(tool, [_literal(one) for one in call.args], keywords, order)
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
