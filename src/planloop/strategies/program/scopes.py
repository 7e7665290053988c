"""Which of a program's names are global, and where those get their values."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

N = TypeVar("N", bound=ast.AST)

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)


class Scopes:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self._by_kind: dict[type, list[Any]] = {}
        self._nodes: list[ast.AST] = [tree]
        self._parents: dict[ast.AST, ast.AST] = {}
        for node in self._nodes:
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr_context | ast.operator):
                    self._nodes.append(child)
                    self._parents[child] = node
        #: The innermost scope around each node, and the top-level statement that holds it.
        self._scope: dict[ast.AST, ast.AST] = {}
        self._statement: dict[ast.AST, int] = {one: n for n, one in enumerate(tree.body)}
        for node in self._nodes[1:]:
            self._place(node)
        declared = {(self._scope[n], name) for n in self.all(ast.Global) for name in n.names}
        self._locals: set[tuple[ast.AST, str]] = set()
        #: The nodes that give each global name a value.
        self.bindings: dict[str, list[ast.AST]] = defaultdict(list)
        for node in self._nodes:
            if name := self._name_bound(node):
                scope = self._scope[node]
                if isinstance(self._parents[node], ast.NamedExpr):
                    while isinstance(scope, _COMPREHENSIONS):
                        scope = self._scope[scope]
                if scope is tree or (scope, name) in declared:
                    self.bindings[name].append(node)
                else:
                    self._locals.add((scope, name))
        self._first = {
            name: min(self._statement[node] for node in nodes)
            for name, nodes in self.bindings.items()
        }

    def _place(self, node: ast.AST) -> None:
        parent = self._parents[node]
        self._statement.setdefault(node, self._statement.get(parent, 0))
        scope = parent if isinstance(parent, _SCOPES) else self._scope.get(parent, self.tree)
        # A comprehension's first list and a function's defaults are worked out outside it.
        if isinstance(parent, ast.comprehension) and isinstance(scope, _COMPREHENSIONS):
            is_outside = node is scope.generators[0].iter
        else:
            is_outside = isinstance(parent, ast.arguments) and not isinstance(node, ast.arg)
        self._scope[node] = self._scope[scope] if is_outside else scope

    def _name_bound(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Name):
            return None if self.is_read(node) else node.id
        if isinstance(node, ast.alias):
            return node.asname or node.name.partition(".")[0]
        if isinstance(node, ast.arg):
            return node.arg
        # A definition, `except ... as`, or a pattern.
        return getattr(node, "name", None) or getattr(node, "rest", None)

    def all(self, kind: type[N]) -> list[N]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [node for node in self._nodes if isinstance(node, kind)]
        return self._by_kind[kind]

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents[node]

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes that hold this one, innermost first."""
        while node in self._parents:
            yield (node := self._parents[node])

    def inside(self, outer: Iterable[ast.AST | None]) -> set[ast.AST]:
        """These nodes, and all that they hold."""
        found = set(filter(None, outer))
        if found:
            for node in self._nodes[1:]:
                if self._parents[node] in found:
                    found.add(node)
        return found

    def holding(self, inner: Iterable[ast.AST]) -> set[ast.AST]:
        """These nodes, and all that hold them."""
        found: set[ast.AST] = set()
        for node in inner:
            while node not in found:
                found.add(node)
                node = self._parents.get(node, node)
        return found

    def _scopes(self, node: ast.AST) -> Iterator[ast.AST]:
        while (node := self._scope[node]) is not self.tree:
            yield node

    def is_read(self, name: ast.Name) -> bool:
        """`n += 1` needs a value before it gives one."""
        parent = self._parents[name]
        return isinstance(name.ctx, ast.Load) or isinstance(parent, ast.AugAssign)

    def is_global(self, name: ast.Name) -> bool:
        for depth, scope in enumerate(self._scopes(name)):
            is_visible = not (depth and isinstance(scope, ast.ClassDef))
            if is_visible and (scope, name.id) in self._locals:
                return False
        return True

    def in_function(self, node: ast.AST) -> bool:
        return any(isinstance(scope, _FUNCTIONS) for scope in self._scopes(node))

    def may_be_set(self, name: ast.Name) -> bool:
        """Whether the program itself may have given a global name a value before it is read."""
        first = self._first.get(name.id)
        return first is not None and (first <= self._statement[name] or self.in_function(name))


class Reach:
    """The functions and the nodes that lead to one of some mentions of a name.

    `earlier` names the functions of earlier programs that do.
    """

    def __init__(self, scopes: Scopes, mentions: Sequence[ast.AST], earlier: set[str]) -> None:
        bodies: list[tuple[str, ast.AST]] = [(n.name, n) for n in scopes.all(ast.FunctionDef)]
        for one in scopes.all(ast.Assign):
            if isinstance(one.value, ast.Lambda | ast.Name):
                bodies += [(t.id, one.value) for t in one.targets if isinstance(t, ast.Name)]
        users: dict[str, set[str]] = defaultdict(set)
        for name, body in bodies:
            for node in ast.walk(body):
                users[_word(node)].add(name)
        direct = scopes.holding(mentions)
        todo = [*earlier, *(name for name, body in bodies if body in direct)]
        self.names: set[str] = set()
        while todo:
            self.names.add(name := todo.pop())
            todo += users.pop(name, ())
        uses = (node for node in scopes.all(ast.expr) if _word(node) in self.names)
        self.nodes = direct | scopes.holding(uses)


def _word(node: ast.AST) -> str:
    return getattr(node, "id", getattr(node, "attr", ""))
