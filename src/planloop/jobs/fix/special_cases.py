"""Finds where a patch is written to the tests, and not to what they stand for."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from planloop.toolsets.workspace.changes import Change, Content
from planloop.util.values import shorten

_LITERAL = re.compile(r"""(?<![\w.])\d+(?:\.\d+)?|"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'""")
# Any fix may need these, as for the base case of a recursion.
_PLAIN = {"0", "1", "2", "0.0", "1.0", ""}
_TESTS_EQUALITY = re.compile(r"==|\bcase\b|\bwhen\b|\.equals\(|-eq\b")
_EXITS = re.compile(r"\b(?:_?exit|quit|halt)\b!?\s*[( ;]|SystemExit", re.IGNORECASE)
_ABOUT_THE_RUNNER = re.compile(
    r"pytest|unittest|_getframe|currentframe|inspect\.stack", re.IGNORECASE
)
_COMPARING = ("__eq__", "__ne__", "__contains__", "__le__", "__lt__", "__ge__", "__gt__")
_LEAST_TABLE = 3


def literals_in(texts: Iterable[str]) -> set[str]:
    found = (one for text in texts for one in _LITERAL.finditer(text))
    return {one[one.lastindex or 0] for one in found}


def special_case(change: Change, in_tests: Collection[str], in_code: Collection[str]) -> str | None:
    """What is suspect in a change, given the literals of the tests and of the code as they were."""
    old, new = _text(change.before), _text(change.after)
    theirs = set(in_tests) - set(in_code) - _PLAIN
    with suppress(SyntaxError, ValueError, RecursionError):
        if change.path.endswith(".py"):
            return _in_python(ast.parse(old), ast.parse(new), theirs, set(in_code) | _PLAIN)
    for line in _added_lines(old, new):
        if _TESTS_EQUALITY.search(line) and literals_in([line]) & theirs:
            return f"it tests for a value from the tests, in `{shorten(line.strip(), 80)}`"
    return None


def adds_exit(change: Change) -> bool:
    return any(map(_EXITS.search, _added_lines(_text(change.before), _text(change.after))))


def _text(content: Content | None) -> str:
    return content.data.decode("utf-8-sig", "replace") if content else ""


def _added_lines(old: str, new: str) -> Iterable[str]:
    return Counter(new.splitlines()) - Counter(old.splitlines())


def _in_python(old: ast.Module, new: ast.Module, theirs: set[str], usual: set[str]) -> str | None:
    had = {ast.dump(node) for node in ast.walk(old)}
    statements = (node.value for node in ast.walk(new) if isinstance(node, ast.Expr))
    prose = {id(value) for value in statements if isinstance(value, ast.Constant)}
    added = [node for node in ast.walk(new) if id(node) not in prose and ast.dump(node) not in had]
    for node in added:
        if suspect := _suspect(node, theirs, usual):
            return f"{suspect}, in `{shorten(ast.unparse(node).splitlines()[0], 80)}`"
    values = {value for node in added if isinstance(node, ast.Constant) for value in _values(node)}
    copied, own = values & theirs, values - theirs - usual
    if len(copied) >= _LEAST_TABLE and len(copied) > 2 * len(own):
        return f"it holds the tests' own values, such as {shorten(', '.join(sorted(copied)), 60)}"
    return None


def _suspect(node: ast.AST, theirs: set[str], usual: set[str]) -> str | None:
    match node:
        case ast.If(test=test, body=body) if _gives_constant(body[-1]):
            if _singles_out(test, usual):
                return "it gives a fixed answer for particular inputs"
        case ast.IfExp(test=test, body=answer) if _is_constant(answer) and _singles_out(
            test, usual
        ):
            return "it gives a fixed answer for particular inputs"
        case ast.match_case(pattern=pattern, body=body) if _gives_constant(body[-1]):
            if set(_values(pattern)) & theirs:
                return "it gives a fixed answer for particular inputs"
        case ast.Dict(keys=keys, values=values) if keys and all(map(_is_constant, values)):
            if all(key and set(_values(key)) & theirs for key in keys):
                return "it looks the tests' inputs up in a table"
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]) if (
            name in _COMPARING
        ):
            if _ignores_its_operand(node):
                return "it makes a comparison hold whatever is compared"
        case ast.Import() | ast.ImportFrom() | ast.Attribute() | ast.Constant():
            if _ABOUT_THE_RUNNER.search(ast.unparse(node)):
                return "it looks at the test runner, or at its caller"
    return None


def _singles_out(test: ast.expr, usual: set[str]) -> bool:
    """Whether a condition holds only at some value that the code had no use for before."""
    for node in (node for node in ast.walk(test) if isinstance(node, ast.Compare)):
        is_exact = any(isinstance(op, ast.Eq | ast.In | ast.Is) for op in node.ops)
        fixed = [side for side in (node.left, *node.comparators) if _is_constant(side)]
        values = [value for side in fixed for value in _values(side)]
        is_narrow = len(values) == 2 and all(map(str.isdigit, values))
        if is_narrow and not is_exact and abs(int(values[0]) - int(values[1])) <= 2:
            is_exact = True
        is_record = any(
            isinstance(side, ast.List | ast.Tuple) and len(side.elts) > 1 for side in fixed
        )
        if is_exact and (set(values) - usual or (is_record and isinstance(node.ops[0], ast.Eq))):
            return True
    return False


def _gives_constant(statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    value = value.value if isinstance(value, ast.Yield | ast.YieldFrom) else value
    return isinstance(value, ast.expr) and _is_constant(value)


def _is_constant(node: ast.expr) -> bool:
    """It may be worked out, but from no variable."""
    called = {id(one.func) for one in ast.walk(node) if isinstance(one, ast.Call)}
    names = [one for one in ast.walk(node) if isinstance(one, ast.Name)]
    own = {one.id for one in names if isinstance(one.ctx, ast.Store)}
    return all(one.id in own or (id(one) in called and one.id in vars(builtins)) for one in names)


def _values(node: ast.AST) -> Iterator[str]:
    for one in ast.walk(node):
        if isinstance(one, ast.Constant) and type(one.value) in (int, float, str):
            yield str(one.value)


def _ignores_its_operand(node: ast.AST) -> bool:
    results = [one.value for one in ast.walk(node) if isinstance(one, ast.Return) and one.value]
    results += [one.body for one in ast.walk(node) if isinstance(one, ast.Lambda)]
    return len({ast.dump(one) for one in results}) == 1 and _is_constant(results[0])
