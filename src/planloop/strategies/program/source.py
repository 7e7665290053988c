"""A program's text, and what can be read from it before it runs."""

import ast
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from planloop.core.status import describe
from planloop.strategies.program.functions import Functions
from planloop.strategies.program.rewrite import Rewrite
from planloop.strategies.program.scopes import Scopes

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
