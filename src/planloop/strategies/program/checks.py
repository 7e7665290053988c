"""What is checked before a program runs, so that a slip in its last line precedes any write."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from planloop.core.arguments import bad_arguments
from planloop.core.tools import Tool
from planloop.strategies.program.functions import AGAIN, arguments
from planloop.strategies.program.prelude import MODULES
from planloop.strategies.program.scopes import Scopes
from planloop.strategies.program.source import Invalid, Source, plain_calls
from planloop.util.schemas import explain, problems_of
from planloop.util.values import to_json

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
