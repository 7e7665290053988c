"""Where the values in an agent's programs come from, read from their source.

It errs on one side: a name may be given more sources than it had, and never fewer.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from planloop.strategies.program.source import parse
from planloop.util.values import Json

#: The statements and expressions that decide whether, or how often, a part of them runs.
BRANCHES = (ast.If, ast.IfExp, ast.While, ast.For, ast.Try, ast.Match, ast.BoolOp)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

# A routine's references and templates do what these do.
_COPIES = ("str", "int", "float", "list", "tuple", "parallel", "get", "format", "loads")
_COUNTS = ("len", "sum", "round", "abs", "divmod", "pow", "count", "index")
_HOLDERS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.JoinedStr, ast.Starred, ast.NamedExpr)


@dataclass
class Derivation:
    """How one expression gets its value."""

    #: The constants that go into it.
    literals: list[Json] = field(default_factory=list)
    #: It depends on a tool, the model, or a module such as the clock's.
    is_external: bool = False
    #: The parts that do more than copy a value or join it to others.
    operations: list[ast.AST] = field(default_factory=list)
    #: Those of them that calculate.
    arithmetic: list[ast.AST] = field(default_factory=list)


class Dataflow:
    """
    Args:
        sources: The programs that ran, by their numbers.
        tools: The tools' names in them.
    """

    def __init__(self, sources: Mapping[int, str], tools: Collection[str]) -> None:
        self._sources, self._tools = sources, tools
        #: The names whose values come from outside the programs. Modules are added to them.
        self._external = {*tools, "ask"}
        self.trees = {number: parse(text) for number, text in sources.items()}
        self._parents: dict[ast.AST, ast.AST] = {}
        self._programs: dict[ast.AST, int] = {}
        self.functions: dict[str, ast.FunctionDef] = {}
        #: For each name, the nodes that give it a value or add to it, each with that value.
        self._bindings: dict[str, list[tuple[ast.AST, ast.AST]]] = defaultdict(list)
        for number, tree in self.trees.items():
            for node in ast.walk(tree):
                self._programs[node] = number
                self._parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
                if isinstance(node, ast.FunctionDef):
                    self.functions[node.name] = node
                elif isinstance(node, ast.alias):
                    self._external.add(node.asname or node.name)
        for node in self._programs:
            for name, value in self._bound_by(node):
                self._bindings[name].append((node, value))

    def place_of(self, node: ast.AST) -> tuple[int, int]:
        """Its program and its line."""
        placed = next(one for one in (node, *self.ancestors(node)) if hasattr(one, "lineno"))
        return self._programs[placed], getattr(placed, "lineno", 0)

    def line_of(self, node: ast.AST) -> str:
        program, line = self.place_of(node)
        return self._sources[program].split("\n")[line - 1].strip()

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while parent := self._parents.get(node):
            yield (node := parent)

    def is_in_function(self, node: ast.AST) -> bool:
        return any(isinstance(one, ast.FunctionDef | ast.Lambda) for one in self.ancestors(node))

    def derive(self, *nodes: ast.AST) -> Derivation:
        found, seen, ahead = Derivation(), set(), list(nodes)
        while ahead:
            if (node := ahead.pop()) not in seen:
                seen.add(node)
                ahead += self._parts(node, found)
        return found

    def _parts(self, node: ast.AST, found: Derivation) -> list[ast.AST]:
        """Take in one node, and give those that its value is made from."""
        children = [one for one in ast.iter_child_nodes(node) if isinstance(one, ast.expr)]
        match node:
            case ast.Constant(value):
                found.literals.append(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                found.literals.append(-value)
            case ast.Name(name):
                found.is_external |= name in self._external
                return self._values_of(node, found)
            case ast.Subscript(whole, key):
                if not _is_fixed(key):
                    found.operations.append(node)
                return [whole]
            case ast.Call():
                return self._parts_of_call(node, found)
            case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
                if not (isinstance(node.op, ast.Add | ast.Mod) and _is_joined(left, right)):
                    found.operations.append(node)
                    found.arithmetic.append(node)
                return [left, right]
            case ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item):
                found.operations.append(node)
                return [item]
            case ast.IfExp(_, then, otherwise):
                found.operations.append(node)
                return [then, otherwise]
            case ast.FormattedValue(value, _, form):
                found.operations += [node] * (form is not None)
                return [value]
            case _:
                found.operations += [node] * (not isinstance(node, (*_HOLDERS, ast.Attribute)))
                return list(children)
        return []

    def _parts_of_call(self, call: ast.Call, found: Derivation) -> list[ast.AST]:
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
        if isinstance(call.func, ast.Name) and name in (*self._tools, "ask"):
            found.is_external = True
            found.operations += [call] * (name not in self._tools)
            return []
        found.operations += [call] * (name not in (*_COPIES, *self.functions))
        found.arithmetic += [call] * (name in _COUNTS)
        args = call.args[1:] if name == "get" else call.args
        return [call.func, *args, *(one.value for one in call.keywords if one.arg != "key")]

    def _values_of(self, use: ast.Name, found: Derivation) -> list[ast.AST]:
        bindings = self._bindings.get(use.id, [])
        if not self.is_in_function(use):
            # An assignment that always runs hides the earlier ones, and comes too late for a use
            # before it.
            here = self._order(use)
            always = [self._order(n) for n, _ in bindings if self._always_sets(n, use.id)]
            first = max((place for place in always if place < here), default=(0, 0))
            end = min((place for place in always if place >= here), default=(here[0] + 1, 0))
            bindings = [
                (node, value)
                for node, value in bindings
                if first <= self._order(node) < end
                or self.is_in_function(node)
                or (self._order(node) == here and not self._always_sets(node, use.id))
            ]
        for node, _ in bindings:
            if not isinstance(node, ast.For | ast.comprehension):
                found.operations += (
                    one for one in self.ancestors(node) if isinstance(one, BRANCHES)
                )
        return [value for _, value in bindings]

    def _order(self, node: ast.AST) -> tuple[int, int]:
        """Its program, and the place there of the outermost statement that holds it."""
        *_, statement, tree = node, *self.ancestors(node)
        assert isinstance(tree, ast.Module)
        assert isinstance(statement, ast.stmt)
        return self._programs[tree], tree.body.index(statement)

    def _always_sets(self, node: ast.AST, name: str) -> bool:
        if not (isinstance(node, ast.Assign) and isinstance(self._parents[node], ast.Module)):
            return False
        return any(isinstance(one, ast.Name) and one.id == name for one in node.targets)

    def _bound_by(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        targets: list[ast.AST] = []
        values: list[ast.AST] = []
        match node:
            case ast.Assign(several, value):
                targets, values = [*several], [value]
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
                targets, values = [target], [value]
            case ast.For(target, value) | ast.comprehension(target, value):
                targets, values = [target], [value]
            case ast.AugAssign(target):
                targets, values = [target], [node]
            case ast.Expr(ast.Call(ast.Attribute(target)) as value):  # such as `found.append(x)`
                targets, values = [target], [value]
            case ast.Return(ast.expr() as value):
                owners = (one for one in self.ancestors(node) if isinstance(one, ast.FunctionDef))
                yield from ((owner.name, value) for owner in owners)
            case ast.Call(ast.Name(name), args, keywords) if name in self.functions:
                signature = self.functions[name].args
                names = [one.arg for one in (*signature.posonlyargs, *signature.args)]
                yield from zip(names, args, strict=False)
                yield from zip(reversed(names), reversed(signature.defaults), strict=False)
                yield from ((one.arg, one.value) for one in keywords if one.arg)
        yield from ((name, value) for one in targets for name in _names_in(one) for value in values)


def _names_in(target: ast.AST) -> list[str]:
    """The variables that an assignment to this changes."""
    match target:
        case ast.Name(name):
            return [name]
        case ast.Subscript(whole) | ast.Attribute(whole) | ast.Starred(whole):
            return _names_in(whole)
        case ast.Tuple(parts) | ast.List(parts):
            return [name for part in parts for name in _names_in(part)]
    return []


def _is_fixed(key: ast.AST) -> bool:
    return isinstance(key.operand if isinstance(key, ast.UnaryOp) else key, ast.Constant)


def _is_joined(*sides: ast.AST) -> bool:
    """Whether one side is plainly text or a list, so that the operator does not calculate."""
    for side in sides:
        match side:
            case ast.Constant(str()) | ast.JoinedStr() | ast.List() | ast.Call(ast.Name("str")):
                return True
            case ast.BinOp(left, ast.Add(), right) if _is_joined(left, right):
                return True
    return False
