"""What a run's programs decided or worked out, which a routine's list of steps cannot hold."""

import ast
import re
from collections.abc import Iterator, Sequence

from planloop.core.event import Event
from planloop.routines.compile.dataflow import BRANCHES, COMPREHENSIONS, Dataflow, Derivation
from planloop.routines.compile.draft import Call, Draft, agent_of, holds, leaves_of
from planloop.routines.format.templates import Values
from planloop.strategies.program.functions import identifier
from planloop.trace.events import ToolReturned
from planloop.trace.index import TraceIndex
from planloop.util.values import Json, as_text, shorten, show_call

_EXITS = (ast.Raise, ast.Break, ast.Continue, ast.Return)


class Programs:
    """The programs of a run and of its sub-agents."""

    def __init__(self, trace: Sequence[Event], calls: Sequence[Call], draft: Draft) -> None:
        self._calls, self._draft = calls, draft
        index = TraceIndex(trace)
        self._tools = {identifier(t["name"]) for one in index.opened.values() for t in one.tools}
        self._tools |= {"explore"}
        sources: dict[str, dict[int, str]] = {}
        for program in index.programs.values():
            own = sources.setdefault(agent_of(program.start.path), {})
            if not (program.end and program.end.state == "invalid"):
                own[program.start.number] = program.start.source
        self._flows = {agent: Dataflow(own, self._tools) for agent, own in sources.items()}
        first_result = next((e.seq for e in trace if isinstance(e, ToolReturned)), len(trace))
        #: The programs that were written before the model had seen any result.
        self._blind = {
            (agent_of(program.start.path), program.start.number)
            for seq, program in index.programs.items()
            if seq < first_result
        }
        self._lost: dict[str, None] = {}

    def is_spelled_out(self, call: Call, name: str) -> bool:
        """Whether an argument cannot have come from a result, whichever it may be equal to."""
        found = self._derivation(call, name)
        return bool(found and not found.is_external and (call.agent, call.program) in self._blind)

    def check(self, call: Call, name: str, template: Json) -> None:
        """Note what an argument's template leaves out. Raises ValueError if it spoils a write."""
        found, draft, value = self._derivation(call, name), self._draft, call.args[name]
        if not (found and self._may_differ(found)):
            return
        flow = self._flows[call.agent]
        self._lost |= dict.fromkeys(map(flow.line_of, found.operations))
        # A sum may equal one of its terms, or an earlier result, by chance.
        if draft.input_for(value) or not (
            found.arithmetic or self._is_stale(template, value, found)
        ):
            return
        shown = shorten(show_call(call.tool, call.args), 200)
        problem = f"In {shown}, the program worked {name} out, and a routine cannot."
        if not call.read_only:
            raise ValueError(f"{problem} Make that value an input.")
        draft.notes.append(f"{problem} Check that step, or make that value an input.")

    def notes(self) -> list[str]:
        lost = [flow.line_of(node) for a, flow in self._flows.items() for node in self._guards(a)]
        return [
            f"The program's `{shorten(line, 120)}` is not kept: whatever it would come to for "
            "other inputs, the routine makes the calls that this run made."
            for line in dict.fromkeys([*lost, *self._lost])
        ]

    def _derivation(self, call: Call, name: str) -> Derivation | None:
        """None if no program made the call."""
        flow = self._flows.get(call.agent)
        if flow is None or call.program not in flow.trees:
            return None
        nodes = [node for node in ast.walk(flow.trees[call.program]) if isinstance(node, ast.Call)]
        on_line = [node for node in nodes if node.lineno == call.line]
        own = [node for node in on_line if _called(node) == identifier(call.tool)]
        if not own:  # it was called under another name, so nothing is known of its arguments
            return Derivation(is_external=True, operations=[*on_line])
        return flow.derive(*(one for node in own for one in _given(node, name, [*call.parameters])))

    def _may_differ(self, found: Derivation) -> bool:
        """Whether the program could come to another value than a template of its inputs does."""
        texts = [as_text(one) for one in found.literals if isinstance(one, str | int | float)]
        has_input = any(holds(text, own) for text in texts for own in self._draft.inputs.values())
        is_chosen = any(isinstance(one, BRANCHES) for one in found.operations)
        return found.is_external or is_chosen or (has_input and bool(found.operations))

    def _is_stale(self, template: Json, value: Json, found: Derivation) -> bool:
        """Whether the template keeps as a constant what the program did not spell out."""
        draft = self._draft
        values = Values(draft.inputs | draft.typed, draft.results)
        literals = (as_text(one) for one in found.literals if isinstance(one, str | int | float))
        doubtful = _words(*(as_text(leaf) for _, leaf in leaves_of(value))) - _words(*literals)
        for leaf in _scalars(template):
            pieces = values.pieces(leaf) if isinstance(leaf, str) else [(as_text(leaf), False)]
            constants = (
                t for t, is_value in pieces if not (is_value or draft.is_in_task(t.strip()))
            )
            if doubtful & _words(*constants):
                return True
        return False

    def _guards(self, agent: str) -> Iterator[ast.AST]:
        """The branches and loops that decide which calls an agent's programs make."""
        flow = self._flows[agent]
        failed = [(c.program, c.line) for c in self._calls if c.agent == agent and not c.worked]
        for number, tree in flow.trees.items():
            nodes = list(ast.walk(tree))
            last = max((flow.place_of(n) for n in nodes if self._acts(flow, n)), default=(0, 0))
            for node in nodes:
                if not isinstance(node, (*BRANCHES, *COMPREHENSIONS, ast.Assert)):
                    continue
                deciding, ruled = _sides(node)
                inside = [one for part in ruled for one in ast.walk(part)]
                exits = isinstance(node, ast.Assert) or any(map(_exits, inside))
                goes_on = flow.place_of(node) < last or number < max(flow.trees)
                skips = exits and (goes_on or flow.is_in_function(node))
                if isinstance(node, ast.Try):
                    # A routine stops where a call fails, which is all that most handlers do.
                    lines = range(node.lineno, (node.end_lineno or 0) + 1)
                    if any(self._acts(flow, one) for one in inside) or any(
                        program == number and line in lines for program, line in failed
                    ):
                        yield node
                elif (skips or any(self._acts(flow, one) for one in inside)) and (
                    isinstance(node, ast.While) or self._may_differ(flow.derive(*deciding))
                ):
                    yield node

    def _acts(self, flow: Dataflow, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and _called(node) in (*self._tools, *flow.functions)


def _sides(node: ast.AST) -> tuple[list[ast.AST], list[ast.AST]]:
    """The parts of a branch or a loop that decide, and those that run as they decide."""
    deciding: list[ast.AST] = []
    match node:
        case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.Assert(test):
            deciding = [test]
        case ast.For(_, over) | ast.Match(over):
            deciding = [over]
        case ast.BoolOp(_, values):
            return [*values[:-1]], [*values[1:]]
        case ast.Try(_, handlers):
            return [], [*handlers]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            deciding = [part for one in node.generators for part in (one.iter, *one.ifs)]
            first, *rest = node.generators
            items = [one for one in ast.iter_child_nodes(node) if isinstance(one, ast.expr)]
            return deciding, [*items, *first.ifs, *rest]
    once = [] if isinstance(node, ast.While) else deciding
    return deciding, [one for one in ast.iter_child_nodes(node) if one not in once]


def _given(call: ast.Call, name: str, parameters: list[str]) -> list[ast.expr]:
    """The expressions that an argument may have been given by."""
    if named := [one.value for one in call.keywords if one.arg in (name, identifier(name))]:
        return named
    unpacks = any(isinstance(one, ast.Starred) for one in call.args)
    if not unpacks and name in parameters[: len(call.args)]:
        return [call.args[parameters.index(name)]]
    return [*(call.args if unpacks else ()), *(one.value for one in call.keywords if not one.arg)]


def _called(call: ast.Call) -> str | None:
    return call.func.id if isinstance(call.func, ast.Name) else None


def _exits(node: ast.AST) -> bool:
    return isinstance(node, _EXITS) or (isinstance(node, ast.Call) and _called(node) == "finish")


def _scalars(template: Json) -> Iterator[Json]:
    if isinstance(template, list | dict):
        for item in template.values() if isinstance(template, dict) else template:
            yield from _scalars(item)
    elif template is not None:
        yield template


def _words(*texts: str) -> set[str]:
    return {word for text in texts for word in re.findall(r"\w+", text.casefold())}
