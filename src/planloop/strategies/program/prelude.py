"""Fills the interpreter's gaps: by code that runs first, and by rewriting a program."""

import ast

#: Models often use these with no import.
MODULES = ("collections", "datetime", "json", "math", "re", "time")

_TAKE_KEYS = ("sorted", "min", "max", "sort")

# The interpreter's own `sorted`, `min` and `max` cannot wait for a tool inside `key=`. The aliases
# are there because a tool or a variable may take a built-in's name.
PRELUDE = f"""\
import {", ".join(MODULES)}
ToolError = RuntimeError
_iter, _len, _list, _range, _sorted, _min, _max = iter, len, list, range, sorted, min, max

def sorted(items, key=None, reverse=False):
    if key is None:
        return _sorted(items, reverse=reverse)
    items = _list(items)
    keys = [key(item) for item in items]
    return [items[i] for i in _sorted(_range(_len(keys)), key=lambda i: keys[i], reverse=reverse)]

def _extreme(pick, args, key, options):
    items = _list(args[0] if _len(args) == 1 else args)
    if key is None or not items:
        return pick(items, **options)
    keys = [key(item) for item in items]
    return items[pick(_range(_len(keys)), key=lambda i: keys[i])]

def min(*args, key=None, **options):
    return _extreme(_min, args, key, options)

def max(*args, key=None, **options):
    return _extreme(_max, args, key, options)
"""


def line_starts(encoded: bytes) -> list[int]:
    starts = [0]
    for line in encoded.split(b"\n"):
        starts.append(starts[-1] + len(line) + 1)
    return starts


def rewritten(text: str, tree: ast.Module) -> str:
    """The same program on the same lines, without two idioms that the interpreter lacks.

    It makes a list of a generator, which `next` does not take; and a method such as `counts.get`
    can be called but not passed on.
    """
    encoded = text.encode()
    starts = line_starts(encoded)
    edits: list[tuple[int, int, bytes]] = []
    for node in (*_stepped_generators(tree), *_passed_methods(tree)):
        first = starts[node.lineno - 1] + node.col_offset
        last = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        if not _is_written(node, encoded[first:last]):  # before 3.12, f-strings misplace theirs
            continue
        if not isinstance(node, ast.Attribute):
            edits += [(first, first, b"(_iter"), (last, last, b")")]
        elif getattr(node.value, "id", "") == "str":
            edits.append((first, last, f"(lambda _v: _v.{node.attr}())".encode()))
        else:
            edits += [(first, first, b"(lambda _v: "), (last, last, b"(_v))")]
    for first, last, new in sorted(edits, reverse=True):
        encoded = encoded[:first] + new + encoded[last:]
    return encoded.decode()


def _is_written(node: ast.expr, text: bytes) -> bool:
    try:
        return ast.dump(ast.parse(b"(" + text + b")", mode="eval").body) == ast.dump(node)
    except (SyntaxError, ValueError, RecursionError):
        return False


def _calls_of(tree: ast.Module, *names: str) -> list[ast.Call]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if getattr(call.func, "id", "") in names and call.args]


def _stepped_generators(tree: ast.Module) -> list[ast.expr]:
    values = [call.args[0] for call in _calls_of(tree, "next")]
    names = {value.id for value in values if isinstance(value, ast.Name)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") in names:
            values.append(node.value)
    return [value for value in values if isinstance(value, ast.GeneratorExp)]


def _passed_methods(tree: ast.Module) -> list[ast.expr]:
    values = [call.args[0] for call in _calls_of(tree, "map", "filter") if len(call.args) == 2]
    for node in ast.walk(tree):
        if not isinstance(node, ast.Call):
            continue
        if getattr(node.func, "id", getattr(node.func, "attr", "")) in _TAKE_KEYS:
            values += [one.value for one in node.keywords if one.arg == "key"]
    return [value for value in values if isinstance(value, ast.Attribute)]
