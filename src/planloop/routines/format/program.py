"""A routine's program as it is written: its inputs, its calls and their marks."""

import ast
import builtins
import keyword
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import TypeAlias

from planloop.routines.format.browser import action_of
from planloop.routines.format.helpers import HELPERS
from planloop.strategies.program.functions import BUILT_INS
from planloop.strategies.program.rewrite import MODULES
from planloop.strategies.program.source import parse, plain_calls
from planloop.util.values import Json

#: Keywords that any call may have. They are the routine's, and the tool never gets them.
MARKS = ("_leads_to", "_shows", "_gives", "_nonempty", "_partial", "_commits", "_harmless")
#: Starts a list that stands for a text. Each value that was put into it is in a list of its own.
PIECES = "\0pieces"
#: A node's first line and byte in it, and its last.
Span: TypeAlias = tuple[int, int, int, int]

_TYPES = ("bool", "dict", "float", "int", "list", "str")
_OWN = {*BUILT_INS, *HELPERS, *(f"{name}_" for name in HELPERS)}


def variables_for(inputs: Iterable[str], functions: Collection[str]) -> dict[str, str]:
    """Each input's variable, in a program that calls or imports these names."""
    taken = {*functions, *_OWN, *MODULES, *_TYPES, "print", "ToolError"}
    return {name: name + "_" * (name in taken or keyword.iskeyword(name)) for name in inputs}


def functions_in(tree: ast.AST) -> set[str]:
    imported = (one.asname or one.name for one in ast.walk(tree) if isinstance(one, ast.alias))
    return {*imported, *(name for name, _ in plain_calls(ast.walk(tree)))}


def is_constant(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return False
    return True


def pieces_of(node: ast.expr) -> list[str | ast.expr] | None:
    """The parts of an f-string, or of texts joined by `+`: written text, and expressions."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
            return [value]
        case ast.FormattedValue():
            return [ast.JoinedStr([node])]
        case ast.JoinedStr(values=parts):
            return [piece for part in parts for piece in pieces_of(part) or ()]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            first, second = pieces_of(left), pieces_of(right)
            return [*(first or [left]), *(second or [right])] if first or second else None
    return None


def span_of(node: ast.expr) -> Span:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def with_changes(text: str, changes: Mapping[Span, str]) -> str:
    """Every line keeps its number. Of two spans that overlap, the outer is changed."""
    data, pieces, at = text.encode(), [], 0
    starts = [0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]
    for (first, start, last, end), new in sorted(changes.items()):
        if (place := starts[first - 1] + start) >= at:
            padded = "(" + new + "\n" * (last - first) + ")" if last > first else new
            pieces += [data[at:place], padded.encode()]
            at = starts[last - 1] + end
    return b"".join([*pieces, data[at:]]).decode()


class Program:
    """Raises Invalid."""

    def __init__(self, text: str, inputs: Iterable[str]) -> None:
        self.text, self.tree = text, parse(text)
        self._nodes = nodes = list(ast.walk(self.tree))
        self.variables = variables_for(inputs, functions_in(self.tree))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        self.read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        self.bound = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        self.bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        defined = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        defined |= {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
        calls = sorted(plain_calls(nodes), key=lambda one: span_of(one[1]))
        #: Its calls of names that it does not define itself.
        self.calls = [(name, call) for name, call in calls if name not in defined]
        self.called = {name for name, _ in self.calls}
        #: Those that can only be tools.
        others = {*_OWN, *vars(builtins), *self.bound, "ToolError"}
        self.tool_calls = [(name, call) for name, call in self.calls if name not in others]
        self._sites: dict[tuple[str, int | None], list[ast.Call]] = {}
        for name, call in self.calls:
            self._sites.setdefault((name, call.lineno), []).append(call)
        #: The function and line of the calls that are marked so.
        self.committing, self.harmless = self._marked("_commits"), self._marked("_harmless")

    def site(self, function: str, line: int | None) -> ast.Call | None:
        """The call that is written there, if there is just one."""
        found = self._sites.get((function, line), [])
        return found[0] if len(found) == 1 else None

    def _marked(self, mark: str) -> set[tuple[str, int | None]]:
        def has(call: ast.Call) -> bool:
            values = (one.value for one in call.keywords if one.arg == mark)
            return any(getattr(value, "value", None) is True for value in values)

        return {place for place, calls in self._sites.items() if all(map(has, calls))}

    @cached_property
    def texts(self) -> set[str]:
        """The texts that it spells out."""
        constants = (node.value for node in self._nodes if isinstance(node, ast.Constant))
        return {value for value in constants if isinstance(value, str)}

    @cached_property
    def runnable(self) -> str:
        """With each text for a browser in pieces, so that no value can pass for what is written."""
        changes = {}
        for name, call in self.calls:
            given = [*call.args, *(one.value for one in call.keywords if one.arg not in MARKS)]
            for node in given if action_of(name, situated=True) else ():
                if not is_constant(node) and (pieces := pieces_of(node)):
                    items = (
                        repr(p) if isinstance(p, str) else f"[{ast.unparse(p)}]" for p in pieces
                    )
                    changes[span_of(node)] = f"[{PIECES!r}, {', '.join(items)}]"
        return with_changes(self.text, changes)

    def constants(self) -> Iterator[tuple[int, str, Json]]:
        """The line, name and value of each argument that is spelled out."""
        for _, call in self.tool_calls:
            given = [(f"argument {number}", node) for number, node in enumerate(call.args, 1)]
            given += [(one.arg, one.value) for one in call.keywords if one.arg]
            for name, node in given:
                if is_constant(node) and name not in MARKS:
                    yield call.lineno, name, ast.literal_eval(node)
