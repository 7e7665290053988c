"""Fills the interpreter's gaps: a prelude, and each program rewritten to use it, line for line."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from planloop.strategies.program.scopes import Scopes

#: Models often use these with no import.
MODULES = ("collections", "datetime", "json", "math", "re", "time")

MAX_ARGUMENT_DEPTH = 100
TOO_LARGE = "an argument is too large, or nested too deeply"

# A tool or a variable may take a built-in's name, so each one that is used here has an alias.
# A collection of over _MANY items and about _LONG characters is printed as its first _ROWS.
_MANY, _LONG, _ROWS = 100, 18_000, 5
_USED = "dict id isinstance iter len list max min print range sorted str type zip"

# The interpreter's own `sorted`, `sort`, `min`, `max`, `map` and `filter` cannot wait for a tool in
# the function that they are given. And it gives its host a view, a range or a function as the text
# of its `repr`, and a set in no fixed order.
PRELUDE = f"""\
import {", ".join(MODULES)}
ToolError = RuntimeError
{"; ".join(f"_{name}_ = {name}" for name in _USED.split())}
_CODE_ = ("function", "builtin_function_or_method", "partial", "type", "module", "Match", "Pattern")
_SCALARS_ = (str, int, float, bytes)

def sorted(items, key=None, reverse=False):
    if key is None:
        return _sorted_(items, reverse=reverse)
    items = _list_(items)
    keys = [key(item) for item in items]
    order = _sorted_(_range_(_len_(keys)), key=lambda i: keys[i], reverse=reverse)
    return [items[i] for i in order]

_sorted_by_ = sorted

def _extreme_(pick, args, key, options):
    items = _list_(args[0] if _len_(args) == 1 else args)
    if key is None or not items:
        return pick(items, **options)
    keys = [key(item) for item in items]
    return items[pick(_range_(_len_(keys)), key=lambda i: keys[i])]

def min(*args, key=None, **options):
    return _extreme_(_min_, args, key, options)

def max(*args, key=None, **options):
    return _extreme_(_max_, args, key, options)

def _map_(function, *lists):
    return _iter_([function(*items) for items in _zip_(*lists)])

def _filter_(test, items):
    return _iter_([item for item in items if test(item)])

class _InPlace_:
    def __init__(self, items):
        self.items = items

    def sort(self, key=None, reverse=False):
        ordered = _sorted_by_(self.items, key, reverse)
        self.items.clear()
        self.items.extend(ordered)

def _sortable_(value):
    return _InPlace_(value) if _isinstance_(value, _list_) else value

def _data_(value, seen=None, depth=0):
    if value is None or _isinstance_(value, _SCALARS_):
        return value
    if _type_(value).__name__ in _CODE_:
        raise TypeError("an argument must be data, not a " + _type_(value).__name__)
    if depth > {MAX_ARGUMENT_DEPTH}:
        raise ValueError("{TOO_LARGE}")
    seen = {{}} if seen is None else seen
    if _id_(value) not in seen:
        if _isinstance_(value, _dict_):
            plain = {{key: _data_(item, seen, depth + 1) for key, item in value.items()}}
        else:
            try:
                items = _iter_(value)
            except TypeError:
                return value
            plain = [_data_(item, seen, depth + 1) for item in items]
        seen[_id_(value)] = (value, plain)
    return seen[_id_(value)][1]

def _parallel_(make):
    def parallel(*items):
        if _len_(items) == 1 and not _isinstance_(items[0], _str_):
            if _isinstance_(items[0], _dict_):
                return items[0]
            items = _list_(items[0])
        for item in items:
            if _type_(item).__name__ == "function":
                raise TypeError("parallel takes calls, not functions: [read(x) for x in xs]")
        made = make([item if _isinstance_(item, _str_) else None for item in items])
        return [new if _isinstance_(old, _str_) else old for old, new in _zip_(items, made)]
    return parallel

def _brief_(value, depth):
    is_dict = _isinstance_(value, _dict_)
    if depth > 3 or not (is_dict or _type_(value).__name__ in ("list", "tuple")):
        return value
    items = _list_(value.items()) if is_dict else value
    if _len_(items) > {_MANY} and _len_(_str_(items[:{_MANY}])) * _len_(items) > {_MANY * _LONG}:
        rest = "... " + _str_(_len_(items) - {_ROWS}) + " more"
        head = _brief_(_dict_(items[:{_ROWS}]) if is_dict else _list_(items[:{_ROWS}]), depth)
        return _dict_(_list_(head.items()) + [(rest, "...")]) if is_dict else head + [rest]
    parts = [item[1] for item in items] if is_dict else items
    brief = [_brief_(part, depth + 1) for part in parts]
    if not [1 for old, new in _zip_(parts, brief) if _id_(old) != _id_(new)]:
        return value
    return _dict_(_zip_(value.keys(), brief)) if is_dict else brief

def print(*values, **options):
    _print_(*[_brief_(value, 0) for value in values], **options)

_print_briefly_ = print

def _show_(value):
    if value is not None:
        _print_briefly_(value)
"""


_TAKE_KEYS = ("sorted", "min", "max", "sort")

#: A call of the host's, after the built-in that it is, if any.
HostCalls = Sequence[tuple[str | None, ast.Call]]
#: A function of the host's that is named and not called, likewise.
HostValues = Sequence[tuple[str | None, ast.Name]]
#: An expression, and the text to put before and after it.
_Wrap = tuple[ast.expr, str, str]


class Rewrite:
    """An offset counts bytes of the new text, and a place those of the written one."""

    def __init__(
        self,
        text: str,
        scopes: Scopes,
        calls: HostCalls,
        passed: HostValues,
        mappings: Sequence[ast.Call],
        searches: Sequence[ast.Call],
    ) -> None:
        self._written = written = text.encode()
        self._lines = [0, *(found.end() for found in re.finditer(b"\n", written))]
        wraps = [*_shown(scopes), *_arguments(calls), *_generators(scopes), *_methods(scopes)]
        wraps += [*_values(passed), *_sorts(scopes), *((c.func, "_", "_") for c in mappings)]
        wraps += _stopping_early(searches)
        inserts: list[tuple[int, int, int, int, str]] = []
        quoted = scopes.inside(scopes.all(ast.JoinedStr))
        for index, (node, before, after) in enumerate(wraps):
            first = self.start_of(node)
            last = self._lines[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
            if node not in quoted or _is_placed(node, written[first:last]):
                # At one place, ends come before starts, and the pairs nest.
                inserts += [(first, 1, -last, index, before), (last, 0, -first, -index, after)]
        pieces, size = [], 0
        #: Where each stretch of the written text starts.
        self._offsets, self._places = [0], [0]
        for place, *_, new in sorted(inserts):
            pieces.append(written[self._places[-1] : place] + str(new).encode())
            size += len(pieces[-1])
            self._offsets.append(size)
            self._places.append(place)
        self.text = b"".join([*pieces, written[self._places[-1] :]]).decode()

    def start_of(self, node: ast.expr) -> int:
        return self._lines[node.lineno - 1] + node.col_offset

    def place_of(self, offset: int) -> int:
        index = bisect_right(self._offsets, offset) - 1
        place = self._places[index] + offset - self._offsets[index]
        return min([place, *self._places[index + 1 : index + 2]])

    def line_at(self, offset: int) -> int:
        return bisect_right(self._lines, self.place_of(offset))


def _is_placed(node: ast.expr, text: bytes) -> bool:
    """Before Python 3.12, an f-string may give its parts the wrong places."""
    try:
        return ast.dump(ast.parse(b"(" + text + b")", mode="eval").body) == ast.dump(node)
    except (SyntaxError, ValueError, RecursionError):
        return False


def _through(function: str, node: ast.expr) -> _Wrap:
    # The outer brackets are for a generator that shares a call's, and the inner for a bare tuple.
    return node, f"({function}((", ")))"


def _shown(scopes: Scopes) -> Iterator[_Wrap]:
    """As at a prompt, the last value is shown."""
    last = [one for one in scopes.tree.body[-1:] if isinstance(one, ast.Expr)]
    returns = [one for one in scopes.all(ast.Return) if not scopes.in_function(one)]
    values = [*(one.value for one in last), *(one.value for one in returns)]
    return (_through("_show_", value) for value in values if value)


def _arguments(calls: HostCalls) -> Iterator[_Wrap]:
    for built_in, call in calls:
        if built_in == "parallel":
            yield _through("_parallel_", call.func)
            continue
        is_ask = built_in == "ask"  # its type is no data
        values = call.args[:2] if is_ask else call.args
        named = [one.value for one in call.keywords if not (is_ask and one.arg in ("type", None))]
        for value in (*values, *named):
            if isinstance(value, ast.Starred):
                yield from () if is_ask else [_through("_data_", value.value)]
            elif not isinstance(value, ast.Constant | ast.JoinedStr):
                yield _through("_data_", value)


def _values(passed: HostValues) -> Iterator[_Wrap]:
    """Whatever calls such a function later, its arguments become data, on this line."""
    for built_in, name in passed:
        if built_in == "parallel":
            yield _through("_parallel_", name)
        elif built_in == "ask":
            call = "lambda question, data=None, type=_str_: _f_(question, _data_(data), type)"
            yield name, f"((lambda _f_: {call})(", "))"
        else:
            yield name, "((lambda _f_: lambda *a, **k: _f_(*_data_(a), **_data_(k)))(", "))"


def _sorts(scopes: Scopes) -> Iterator[_Wrap]:
    for call in scopes.all(ast.Call):
        method, has_key = call.func, any(one.arg == "key" for one in call.keywords)
        if has_key and isinstance(method, ast.Attribute) and method.attr == "sort":
            yield _through("_sortable_", method.value)


def _calls_of(scopes: Scopes, *names: str) -> list[ast.Call]:
    return [c for c in scopes.all(ast.Call) if getattr(c.func, "id", "") in names and c.args]


def _generators(scopes: Scopes) -> Iterator[_Wrap]:
    """The interpreter makes a list of a generator, which `next` does not take."""
    values = [call.args[0] for call in _calls_of(scopes, "next")]
    names = {value.id for value in values if isinstance(value, ast.Name)}
    values += [n.value for n in scopes.all(ast.Assign) if getattr(n.targets[0], "id", "") in names]
    return (_through("_iter_", value) for value in values if isinstance(value, ast.GeneratorExp))


def _stopping_early(searches: Sequence[ast.Call]) -> Iterator[_Wrap]:
    """A generator runs whole, so once `any` or `all` has its answer, the rest must do nothing."""
    for call in searches:
        generator = call.args[0]
        assert isinstance(generator, ast.GeneratorExp)
        yield call, "((lambda _over_: ", ")([]))"
        if getattr(call.func, "id", "") == "all":
            yield generator.elt, "(not _over_ and ((", ") or _over_.append(1)))"
        else:
            yield generator.elt, "(_over_ or ((", ") and not _over_.append(1)))"


def _methods(scopes: Scopes) -> Iterator[_Wrap]:
    """A method such as `counts.get` can be called, but not passed on."""
    values = [call.args[0] for call in _calls_of(scopes, "map", "filter") if len(call.args) == 2]
    for call in scopes.all(ast.Call):
        if getattr(call.func, "id", getattr(call.func, "attr", "")) in _TAKE_KEYS:
            values += [one.value for one in call.keywords if one.arg == "key"]
    for value in values:
        if isinstance(value, ast.Attribute) and getattr(value.value, "id", "") == "str":
            yield value, "(lambda str: ", "())"
        elif isinstance(value, ast.Attribute):
            yield value, "(lambda _v_: ", "(_v_))"
