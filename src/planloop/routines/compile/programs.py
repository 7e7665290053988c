"""Keeps a run's programs, with inputs and earlier results in place of the values that they gave."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from planloop.core.event import Event
from planloop.routines.compile.calls import StepWriter
from planloop.routines.compile.draft import ADVICE, Call, Draft, Seen, agent_of, looks_like_a_code
from planloop.routines.compile.links import reference_to
from planloop.routines.format.program import functions_in, is_constant, pieces_of, variables_for
from planloop.routines.format.steps import Entry, Expressions, called, joined, plain_inputs
from planloop.routines.format.templates import whole_word
from planloop.strategies.program.functions import AGAIN, identifier
from planloop.strategies.program.source import parse, plain_calls
from planloop.trace.events import ProgramEnded, ProgramStarted
from planloop.trace.index import TraceIndex
from planloop.util.values import Json, shorten

_LOGIC = (ast.If, ast.IfExp, ast.For, ast.While, ast.comprehension, ast.BinOp, ast.BoolOp, ast.Try)
_CASES = ("lower", "upper", "title", "capitalize")


@dataclass(frozen=True)
class Written:
    start: ProgramStarted
    end: ProgramEnded
    tree: ast.Module


def programs_of(trace: Sequence[Event], calls: Sequence[Call]) -> list[Written]:
    """The run's own programs; none if all that they do is hand the work to other agents."""
    programs = [
        Written(one.start, one.end, parse(one.start.source))
        for one in TraceIndex(trace).programs.values()
        if one.end and one.end.state != "invalid" and not agent_of(one.start.path)
    ]
    has_logic = any(isinstance(node, _LOGIC) for one in programs for node in ast.walk(one.tree))
    return programs if has_logic or not any(call.agent for call in calls) else []


class KeptPrograms(ast.NodeTransformer):
    def __init__(
        self,
        programs: list[Written],
        calls: Sequence[Call],
        draft: Draft,
        writer: StepWriter,
    ) -> None:
        self._programs, self._draft, self._writer = programs, draft, writer
        self._calls = [call for call in calls if not call.agent]
        self._whole = ast.Module([one for program in programs for one in program.tree.body], [])
        self._variables = variables_for(draft.inputs, functions_in(self._whole))
        self._write = _Linked(self, draft, self._variables)
        self._parents = {c: n for n in ast.walk(self._whole) for c in ast.iter_child_nodes(n)}
        self._sites: dict[ast.Call, list[tuple[Call, Entry]]] = defaultdict(list)
        #: What the model had been shown when it wrote the program that is being changed.
        self._shown: list[Seen] = []
        #: The statements to put before one, and the variable that replaces a call.
        self._before: dict[ast.AST, list[ast.stmt]] = defaultdict(list)
        self._hoisted: dict[ast.AST, ast.Name] = {}
        self._pages: dict[str, ast.stmt] = {}
        self.is_cut = False

    def text(self) -> str:
        self._free_the_inputs_names()
        kept = []
        for program in self._programs:
            body = self._completed(program)
            shown = self._visible()
            self._pages |= {s.entry.id: body[0] for s in shown[-1:] if s.is_page and body}
            self._follow(program, shown)
            kept.append((body, shown))
        self._writer.mark_last_write()
        statements = []
        for body, self._shown in kept:
            statements += [(one, self.visit(one)) for one in body]
        lines = [
            ast.unparse(ast.fix_missing_locations(one))
            for old, new in statements
            for one in (*self._before[old], *filter(None, [self._with_hoisted(new)]))
        ]
        finishes = "finish" in functions_in(self._whole)
        if finishes and self._programs[-1].end.state != "finished":
            lines.append("finish(None)")
        return "".join(f"{line}\n" for line in lines)

    def _free_the_inputs_names(self) -> None:
        nodes = list(ast.walk(self._whole))
        taken = {getattr(node, "id", None) or getattr(node, "arg", None) for node in nodes}
        for variable in self._variables.values():
            new = f"the_{variable}"
            while new in taken:
                new += "_"
            for node in nodes:
                if isinstance(node, ast.Name) and node.id == variable:
                    node.id = new
                elif isinstance(node, ast.arg) and node.arg == variable:
                    node.arg = new

    def _completed(self, program: Written) -> list[ast.stmt]:
        """Its statements up to the one that went wrong."""
        end, body = program.end, program.tree.body
        if end.state in ("ended", "finished"):
            return body
        self.is_cut = True
        return [one for one in body if (one.end_lineno or 0) < (end.line or 0)]

    def _visible(self) -> list[Seen]:
        """Results, and of the pages only the one that a `read` would give now."""
        seen, steps = self._draft.seen, [*self._writer.entries.values()]
        pages = [one for one in seen if one.is_page and all(one.entry is not s for s in steps)]
        return [*(one for one in seen if one not in pages), *pages[-1:]]

    def _follow(self, program: Written, shown: list[Seen]) -> None:
        trees = {one.start.number: one.tree for one in self._programs}
        for call in self._calls:
            if call.by_model or not program.start.seq < call.seq < program.end.seq:
                continue
            tree = trees.get(call.program or 0, program.tree)
            found = [
                node
                for name, node in plain_calls(ast.walk(tree))
                if (name, node.lineno) == (identifier(call.tool), call.line)
                if _agrees(node, call)
            ]
            unused = [node for node in found if node not in self._sites]
            site = min(unused or found, key=lambda node: node.end_col_offset or 0, default=None)
            if site and len(self._sites[site]) > 1 and not call.action:
                continue  # it is in a loop, and more rounds tell nothing new
            given = _given(site, call) if site else {}
            spelled_out = [name for name, node in given.items() if is_constant(node)]
            entry = self._writer.keep(call, spelled_out, shown)
            if site:
                self._sites[site].append((call, entry))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        node.keywords = [one for one in node.keywords if one.arg != AGAIN]
        if not (made := self._sites.get(node)):
            return self.generic_visit(node)
        call, entry = made[0]
        keywords = {
            name: self._write.of(entry.args[name])
            if is_constant(value) and name in entry.args
            else self.visit(self._as_picked(value, name, [one for one, _ in made]))
            for name, value in _given(node, call).items()
        }
        if len(keywords) < len(node.args) + len(node.keywords):  # it spreads a list or a dict
            self.generic_visit(node)
        else:
            node.args, node.keywords = [], called(call.tool, **keywords).keywords
        marks = self._write.marks(entry) if len(made) == 1 else {}
        if any(one.commits for _, one in made):
            marks["_commits"] = ast.Constant(True)
        node.keywords += [ast.keyword(name, value) for name, value in marks.items()]
        return node

    def _as_picked(self, node: ast.expr, name: str, calls: Sequence[Call]) -> ast.expr:
        """A target that was put together, reworded so that it needs no pick."""
        call = next((one for one in calls if name in one.picked and one.worked), None)
        if call is None:
            return node
        lasting = _reworded(node, call.args[name], call.result.facts.get("target") or "")
        if lasting is None or name == "destination":
            self._draft.notes.append(
                f"The model picked the element for {shorten(call.args[name], 80)!r}. A routine "
                "stops there unless it may mend."
            )
            return node
        return lasting

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        """A look for the model's sake alone is of no use, unless it makes a call."""
        is_print = getattr(getattr(node.value, "func", None), "id", None) == "print"
        acts = any(one in self._sites for one in ast.walk(node))
        if is_print and not acts and isinstance(self._parents[node], ast.Module):
            return None
        return self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        pieces: list[str | ast.expr] = []
        for piece in pieces_of(node) or ():
            if isinstance(piece, ast.JoinedStr):  # one value with a format
                formatted = piece.values[0]
                assert isinstance(formatted, ast.FormattedValue)
                formatted.value = self.visit(formatted.value)
                pieces.append(piece)
            elif isinstance(piece, str):
                pieces += self._pieces(piece)
            else:
                pieces.append(self.visit(piece))
        values = [
            ast.Constant(p) if isinstance(p, str) else ast.FormattedValue(p, -1) for p in pieces
        ]
        return ast.JoinedStr([one for value in values for one in _flat(value)])

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        draft, value, parent = self._draft, node.value, self._parents.get(node)
        if type(value) in (int, float):
            is_index = isinstance(parent, ast.Subscript | ast.Slice)
            if not is_index and (name := draft.input_for(value)):
                draft.typed[name] = value
                return ast.Name(self._variables[name])
        elif not isinstance(value, str):
            return node
        elif (pieces := self._pieces(value)) not in ([], [value]):
            only = pieces[0] if len(pieces) == 1 else None
            return only if isinstance(only, ast.expr) else joined(pieces)
        return self._copied(node) or node

    def _pieces(self, text: str) -> list[str | ast.expr]:
        """The text with each input in it, in the letter case that the program gave it."""
        inputs = sorted(self._draft.inputs.items(), key=lambda one: -len(one[1]))
        pattern = "|".join(f"({whole_word(value)})" for _, value in inputs) or "(?!)"
        pieces: list[str | ast.expr] = []
        at = 0
        for found in re.finditer(pattern, text, re.IGNORECASE):
            name, value = inputs[(found.lastindex or 1) - 1]
            variable: ast.expr = ast.Name(self._variables[name])
            case = next((case for case in _CASES if getattr(value, case)() == found[0]), None)
            if case and found[0] != value:
                variable = ast.Call(ast.Attribute(variable, case), [], [])
            elif found[0] == text and name in self._draft.typed:
                variable = called("text_of", variable)
            pieces += [text[at : found.start()], variable]
            at = found.end()
        return [piece for piece in (*pieces, text[at:]) if piece]

    def _copied(self, node: ast.Constant) -> ast.expr | None:
        """A code that was copied from a result into a list or a variable."""
        draft, seen = self._draft, self._draft.seen
        around = list(self._around(node))
        is_tested = any(isinstance(one, ast.Compare | ast.Call | ast.Subscript) for one in around)
        if is_tested or not looks_like_a_code(str(node.value)):
            return None
        draft.seen = self._shown
        reference = reference_to(draft, "", node.value)
        draft.seen = seen
        return self._write.of(reference) if reference else None

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        while not isinstance(node := self._parents[node], ast.Module):
            yield node

    def value_of(self, step: str) -> ast.expr:
        """An expression for a step's value, which the program is made to keep if it does not."""
        entry = next(one for one in self._draft.entries if one.id == step)
        if entry.tool == self._draft.pick:
            args = {name: self._write.of(value) for name, value in entry.args.items()}
            return called(entry.tool, args.pop("source"), **args)
        name = ast.Name(f"seen_{step[1:]}")
        site = next((s for s, made in self._sites.items() if made and made[-1][1] is entry), None)
        statement: ast.AST
        if site is None and step in self._pages:
            statement, value = self._pages.pop(step), called(entry.tool)
            self._hoisted[value] = name
        elif site is None or site in self._hoisted:
            if any(one.id == name.id for one in self._hoisted.values()):
                return name
            raise self._not_kept(entry)
        else:
            *inner, statement = self._around(site)
            bound = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
            own = {n.id for n in bound if isinstance(getattr(n, "ctx", None), ast.Store)}
            uses = {n.id for n in ast.walk(site) if isinstance(n, ast.Name)}
            is_nested = any(isinstance(one, ast.stmt | ast.IfExp | ast.BoolOp) for one in inner)
            if is_nested or len(self._sites[site]) > 1 or own & uses:
                raise self._not_kept(entry)
            value, self._hoisted[site] = site, name
        assert isinstance(statement, ast.stmt)
        self._before[statement].append(ast.Assign([name], value))
        return name

    def _with_hoisted(self, statement: ast.stmt | None) -> ast.stmt | None:
        hoisted = self._hoisted

        class Replacing(ast.NodeTransformer):
            def visit_Call(self, node: ast.Call) -> ast.AST:
                return hoisted.get(node) or self.generic_visit(node)

        if statement is None:
            return None
        was_hoisted = any(node in hoisted for node in ast.walk(statement))
        new: ast.stmt = Replacing().visit(statement)
        only_shows = isinstance(new, ast.Expr) and re.match(r"print\(|\w+$", ast.unparse(new))
        acts = any(node in self._sites for node in ast.walk(new))
        return None if was_hoisted and only_shows and not acts else new

    def _not_kept(self, entry: Entry) -> ValueError:
        return ValueError(
            f"The model copied a value from what {shorten(entry.tool, 80)} gave, which its "
            f"programs do not keep. {ADVICE}"
        )


class _Linked(Expressions):
    def __init__(self, kept: KeptPrograms, draft: Draft, variables: dict[str, str]) -> None:
        super().__init__(variables, plain_inputs(draft.inputs | draft.typed), draft.results)
        self._kept = kept

    def result(self, step: str) -> ast.expr:
        return self._kept.value_of(step)


def _reworded(node: ast.expr, said: str, lasting: str) -> ast.expr | None:
    """`lasting`, with the expressions of the f-string that gave `said`, if it quotes each."""
    pieces = pieces_of(node) or [node]
    pattern = "".join(re.escape(one) if isinstance(one, str) else "(.+)" for one in pieces)
    if not (found := re.fullmatch(pattern, said)):
        return None
    sources = dict(zip(found.groups(), (p for p in pieces if not isinstance(p, str)), strict=True))
    parts = re.split(r'(")', lasting)
    if not set(sources) <= set(parts):
        return None
    return joined([sources.get(part, part) for part in parts if part])


def _given(site: ast.Call, call: Call) -> dict[str, ast.expr]:
    """The expression of each argument that is given on its own."""
    names = {identifier(name): name for name in call.parameters}
    plain = [] if any(isinstance(one, ast.Starred) for one in site.args) else site.args
    named = {names.get(one.arg, one.arg): one.value for one in site.keywords if one.arg}
    return dict(zip(call.parameters, plain, strict=False)) | named


def _agrees(site: ast.Call, call: Call) -> bool:
    spelled = ((name, node) for name, node in _given(site, call).items() if is_constant(node))
    return all(
        _same(ast.literal_eval(node), call.args.get(name))
        for name, node in spelled
        if name != AGAIN
    )


def _same(written: Json, given: Json) -> bool:
    return not isinstance(written, str | int | float) or written == given


def _flat(value: ast.expr) -> list[ast.expr]:
    inner = getattr(value, "value", None)
    return inner.values if isinstance(inner, ast.JoinedStr) else [value]
