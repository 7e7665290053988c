"""Finds the modules that give tests their cases and their right answers, from how tests use them.

A test imports those just as it does the code under test. But values from the code under test are
what an assertion is about, and values from an oracle are what it holds them against.
"""

import ast
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import PurePosixPath

Tree = Callable[[str], ast.Module]


class Modules:
    """A project's Python files."""

    def __init__(self, files: Collection[str], roots: Iterable[str], tree: Tree) -> None:
        self._files, self._roots, self.tree = files, [*roots, "src"], tree

    def imports(self, file: str) -> dict[str, str]:
        """The file that each imported name comes from, if it is the project's."""
        found = {}
        for node in ast.walk(self.tree(file)):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                base = getattr(node, "module", None) or ""
                options = (self._find(name, file) for name in (f"{base}.{alias.name}", base))
                if source := next(filter(None, options), None):
                    found[alias.asname or alias.name.partition(".")[0]] = source
                    found[f"{base}.{alias.name}"] = source  # so that none hides another
        return found

    def _find(self, name: str, importer: str) -> str | None:
        path = name.strip(".").replace(".", "/")
        folders = [*PurePosixPath(importer).parents, *map(PurePosixPath, self._roots)]
        options = (str(at / f"{path}{end}") for at in folders for end in (".py", "/__init__.py"))
        return next((one for one in options if path and one in self._files), None)

    def reached_from(self, files: Iterable[str]) -> set[str]:
        reached, left = set(), list(files)
        while left:
            if (file := left.pop()) not in reached:
                reached.add(file)
                left += self.imports(file).values()
        return reached


def oracles_of(tests: Collection[str], modules: Modules) -> set[str]:
    """With whatever only they import."""
    as_oracle: Counter[str] = Counter()
    as_subject: Counter[str] = Counter()
    left, read = list(tests), set()
    while left:
        if (file := left.pop()) not in read:
            read.add(file)
            use = _Use(file, modules, tests)
            as_oracle.update(use.oracles | use.checkers)
            as_subject.update(use.subjects)
            left += use.checkers
    # One test that is written the other way round must not free what the others rely on.
    oracles, subjects = set(as_oracle), {m for m, n in as_subject.items() if n >= as_oracle[m]}
    under_test = modules.reached_from(subjects - set(tests))
    others = {one for test in tests for one in modules.imports(test).values()} - oracles
    needed = under_test | modules.reached_from(others - set(tests))
    return (oracles - under_test) | (modules.reached_from(oracles) - needed - oracles)


class _Use:
    """What one file of tests does with each module that it imports."""

    def __init__(self, file: str, modules: Modules, tests: Collection[str]) -> None:
        self._modules, self._imported = modules, modules.imports(file)
        self._imported = {name: one for name, one in self._imported.items() if one not in tests}
        #: For each name, the modules that its value was made from, and those that made it last.
        self._from = {name: {source} for name, source in self._imported.items()}
        self._by = {name: {source} for name, source in self._imported.items()}
        self.subjects: set[str] = set()
        self.oracles: set[str] = set()
        #: Modules that make assertions on the tests' behalf.
        self.checkers: set[str] = set()
        nodes = list(ast.walk(modules.tree(file)))
        for _ in range(3):
            for node in nodes:
                self._follow(node)
        for node in nodes:
            self._judge(node)

    def _sources(self, node: ast.AST) -> set[str]:
        names = (one.id for one in ast.walk(node) if isinstance(one, ast.Name))
        return {source for name in names for source in self._from.get(name, ())}

    def _makers(self, node: ast.AST) -> set[str]:
        """The modules of its outermost calls into the project, or else of its names."""
        if isinstance(node, ast.Name):
            return self._by.get(node.id, set())
        if isinstance(node, ast.Call) and (called := self._makers(node.func)):
            return called
        return {source for child in ast.iter_child_nodes(node) for source in self._makers(child)}

    def _follow(self, node: ast.AST) -> None:
        for names, value in _bindings(node):
            for name in set(names) - self._imported.keys():
                self._from[name] = self._from.get(name, set()) | self._sources(value)
                self._by[name] = self._by.get(name, set()) | self._makers(value)

    def _judge(self, node: ast.AST) -> None:
        match node:
            case ast.Compare(left=left, comparators=[right]):
                self._compare(left, right)
            case ast.Assert(test=ast.Call(func=check, args=[left, right, *_])) if (
                self._sources(left) | self._sources(right)
            ) - self._makers(check):
                self.oracles |= self._makers(check)
                self._compare(left, right)
            case ast.Assert(test=test) if not any(
                isinstance(n, ast.Compare) for n in ast.walk(test)
            ):
                self.subjects |= self._makers(test)
            case ast.Call(func=ast.Attribute(attr=name), args=args) if name.startswith("assert"):
                self._compare(*[*args, ast.Constant(None), ast.Constant(None)][:2])
            case ast.Call(func=ast.Attribute(attr="parametrize")):
                self.oracles |= self._makers(node)
            case ast.Expr(value=ast.Call(func=called) as call):
                given = self._sources(call) - self._sources(called)
                asserting = {one for one in self._makers(called) if self._asserts(one)}
                self.checkers |= asserting if given else set()
                self.subjects |= given if asserting and len(given) == 1 else set()

    def _compare(self, left: ast.expr, right: ast.expr) -> None:
        """The side that more has gone into is under test. Of two alike, that is the left one."""
        sides = [(self._sources(side), self._is_computed(side), side) for side in (left, right)]
        (of_left, left_calls, _), (of_right, right_calls, _) = sides
        if of_left < of_right or (not of_right < of_left and right_calls and not left_calls):
            left, right, of_left, of_right = right, left, of_right, of_left
        self.oracles |= self._makers(right)
        # Cases that are only compared with each other put nothing under test.
        if not of_right or of_left != of_right or self._is_computed(left):
            self.subjects |= self._makers(left) - (of_right if of_left != of_right else set())

    def _is_computed(self, node: ast.AST) -> bool:
        return any(isinstance(one, ast.Call) and self._makers(one.func) for one in ast.walk(node))

    def _asserts(self, file: str) -> bool:
        return any(
            isinstance(node, ast.Assert) or getattr(node, "id", None) == "AssertionError"
            for node in ast.walk(self._modules.tree(file))
        )


def _bindings(node: ast.AST) -> Iterator[tuple[list[str], ast.AST]]:
    def names(*targets: ast.AST) -> list[str]:
        return [
            one.id for target in targets for one in ast.walk(target) if isinstance(one, ast.Name)
        ]

    match node:
        case ast.Assign(targets=targets, value=value):
            yield names(*targets), value
        case ast.For(target=target, iter=value) | ast.comprehension(target=target, iter=value):
            yield names(target), value
        case ast.withitem(optional_vars=ast.expr() as target, context_expr=value):
            yield names(target), value
        case ast.FunctionDef(name=name, args=parameters, decorator_list=decorators):
            for decorator in decorators:
                yield [parameter.arg for parameter in parameters.args], decorator
            for inner in ast.walk(node):  # a fixture's value has the fixture's name
                if isinstance(inner, ast.Return | ast.Yield) and inner.value:
                    yield [name], inner.value
