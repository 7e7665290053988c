"""One call of a routine's program: what it is given, what it must leave, and what failure means."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from planloop.agent.uses import listed
from planloop.core.event import Event
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.run import Run
from planloop.core.status import Status
from planloop.core.tools import Tool, bad_arguments, no_such_tool
from planloop.routines.format import browser
from planloop.routines.format.browser import TARGETS
from planloop.routines.format.helpers import shortfall
from planloop.routines.format.program import MARKS, PIECES, Program, is_constant, pieces_of
from planloop.routines.format.script import Script
from planloop.routines.format.templates import Values, each_string, literal, slot, templated, varies
from planloop.routines.format.yaml_file import Source
from planloop.strategies.plan.conditions import NotComparable
from planloop.strategies.plan.progress import state_in, what_happened
from planloop.strategies.program.functions import AGAIN, Functions, arguments, identifier
from planloop.strategies.program.source import misfit
from planloop.strategies.references import MissingPart
from planloop.toolsets.browser.errors import DISABLED
from planloop.toolsets.browser.grounding.exact import as_compared
from planloop.trace.index import ToolUse, TraceIndex
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, as_text, dump, shorten

#: The kind of error for a step that ran, and did not leave what it should.
FELL_SHORT = "fell_short"


@dataclass(frozen=True, kw_only=True)
class Step:
    tool: Tool
    line: int | None
    #: Templates, in which all that the program did not spell out is a value.
    args: JsonObject
    values: JsonObject
    #: The expression of each argument and each value, where the call's place is known.
    nodes: dict[str, ast.expr]
    sources: dict[str, ast.expr]
    marks: JsonObject
    script: Script
    #: The page that the browser should be on before it.
    page_before: str | None

    @classmethod
    def of(
        cls,
        tool: Tool,
        given: JsonObject,
        line: int | None,
        source: Source,
        inputs: JsonObject,
        page_before: str | None,
    ) -> Self:
        step = cls(
            tool=tool,
            line=line,
            args={},
            values=dict(inputs),
            nodes=_nodes(tool, source.program.site(identifier(tool.name), line)),
            sources={name: ast.Name(one) for name, one in source.program.variables.items()},
            marks={name: value for name, value in given.items() if name in MARKS},
            script=source.script,
            page_before=page_before,
        )
        for name, value in given.items():
            if name not in MARKS:
                step.args[name] = step._template(name, value, source.program, inputs)
        return step

    def _template(self, name: str, value: Json, program: Program, inputs: JsonObject) -> Json:
        node = self.nodes.get(name)
        if node and is_constant(node):
            return each_string(value, literal)
        if isinstance(value, list) and value[:1] == [PIECES]:
            written: Sequence[object] = (pieces_of(node) if node else None) or [None] * (
                len(value) - 1
            )
            return "".join(
                literal(piece) if isinstance(piece, str) else self._slot(as_text(piece[0]), source)
                for piece, source in zip(value[1:], written, strict=True)
            )
        if not (self.action and isinstance(value, str | list)):
            return self._slot(value, node)
        if isinstance(value, list):
            return [self._template(f"{name}[]", item, program, inputs) for item in value]
        # It was put together elsewhere, so only its likeness to an input tells what is a value.
        stand_ins = {as_text(one): slot(key) for key, one in inputs.items() if one is not None}
        if value in stand_ins:
            return stand_ins[value]
        if value in program.texts:
            return literal(value)
        return templated(value, stand_ins) if name in (*TARGETS, "url") else self._slot(value, node)

    def _slot(self, value: Json, source: object) -> str:
        name = f"_{len(self.values)}"
        self.values[name] = value
        if isinstance(source, ast.expr):
            self.sources[name] = source
        return slot(name)

    @property
    def action(self) -> str | None:
        return browser.action_of(self.tool.name, situated=self.tool.situated)

    def arguments(self) -> JsonObject:
        """Raises MissingPart."""
        values, partial = Values(self.values, {}), bool(self.marks.get("_partial"))
        if not (action := self.action):
            return {
                name: dump(value) if type(value) is float and self.tool.takes_text(name) else value
                for name, value in values.fill(self.args).items()
            }
        secrets = self.script.secrets
        return {
            name: browser.filled(action, name, template, values, secrets, partial=partial)
            for name, template in self.args.items()
        }

    def judged(self, result: ToolResult) -> ToolResult:
        if result.outcome != "ok" or result.facts.get("skipped"):
            return result
        try:
            problem = next(self._shortfalls(result), None)
        except (MissingPart, NotComparable, Unreadable) as error:
            problem = f"what it left cannot be checked: {error}"
        if not problem:
            return result
        said = shorten(what_happened(result), 300) if self.action else "It ran."
        said, rest = f"{said} But {problem}\n\n", state_in(result)
        short = failure(f"{said}{rest}".strip(), FELL_SHORT, effect=result.effect)
        return replace(short, facts=result.facts | {"snapshot_at": len(said)})

    def has_failed(self, result: ToolResult) -> bool:
        found_nothing = result.outcome == "empty" and bool(self.marks.get("_nonempty"))
        return result.outcome == "error" or found_nothing

    def is_signed_out(self, result: ToolResult) -> bool:
        """Whether the site wants a login where the saved run needed none."""
        url = result.facts.get("url")
        failed = result.outcome == "error"
        if not self.action:
            return result.error_kind == ErrorKind.UNAUTHORIZED
        ran = not failed or result.error_kind == FELL_SHORT
        wanted = (self.marks.get("_leads_to") if ran else None) or self.page_before
        astray = bool(url and wanted and not browser.fits(url, wanted))
        if self.script.sees_sign_in:
            return astray and browser.demands_sign_in(result)
        hinted = browser.offers_sign_in(result) or (astray and browser.asks_password(result))
        return browser.demands_sign_in(result) or (failed and hinted)

    def _shortfalls(self, result: ToolResult) -> Iterator[str]:
        page, url = self.marks.get("_leads_to"), result.facts.get("url")
        if self.action and self.is_signed_out(result):
            yield "the site asks for a login."
        if page and not (url and browser.fits(url, as_text(page))):
            here = browser.path_of(url) if url else "not to be seen"
            yield f"it should have led to {page}, and the page is {shorten(here, 200)}."
        for text in map(as_text, listed(self.marks.get("_shows", []))):
            shown = as_compared("\n".join([*browser.added_in(result), *browser.page_in(result)]))
            if not re.search(rf"(?<!\w){re.escape(as_compared(text))}(?!\w)", shown):
                yield f"the page does not show {dump(shorten(text, 200))}."
        conditions = listed(self.marks.get("_gives", []))
        yield from filter(None, (shortfall(result.value, wanted) for wanted in conditions))


def _nodes(tool: Tool, site: ast.Call | None) -> dict[str, ast.expr]:
    if not site or any(isinstance(one, ast.Starred) for one in site.args):
        return {}
    return arguments(tool, site.args, {one.arg: one.value for one in site.keywords if one.arg})


def require_fit(source: Source, tools: Mapping[str, Tool], later: Collection[str] = ()) -> None:
    """Raises ValueError with each call that does not fit its tool.

    Args:
        later: The tools that cannot be looked at until their toolset is open.
    """
    known, problems = Functions(tools).tools, []
    for name, call in source.program.tool_calls:
        if tool := known.get(name):
            if problem := misfit(tool, call, None, (AGAIN, *MARKS)):
                problems.append((call.lineno, bad_arguments(tool, problem)))
            elif not tool.situated and {"_leads_to", "_shows"} & {k.arg for k in call.keywords}:
                problems.append((call.lineno, "only a browser step leaves a page."))
        elif name not in map(identifier, later):
            problems.append((call.lineno, no_such_tool(name, [*known, *later])))
    if problems:
        raise source.error(problems)


def unfit_input(source: Source, tools: Mapping[str, Tool], inputs: JsonObject) -> str | None:
    """Why a call that every run makes would refuse one of these inputs."""
    program, known = source.program, Functions(tools).tools
    given = {
        one: inputs[name] for name, one in program.variables.items() if one not in program.bound
    }
    # Such a number is written out for a parameter that takes text, and any other takes it too.
    given = {name: value for name, value in given.items() if not isinstance(value, float)}
    certain = [getattr(statement, "value", None) for statement in program.tree.body]
    for name, call in program.tool_calls:
        tool = known.get(name) if call in certain else None
        if tool and not tool.situated and (problem := misfit(tool, call, None, MARKS, given)):
            return f"line {source.line(call.lineno)}: {bad_arguments(tool, problem)}"
    return None


@dataclass(kw_only=True)
class SignedOut(Event):
    """A routine stopped because its login has expired, or is missing."""

    kind = "signed_out"


def is_signed_out(run: Run) -> bool:
    return run.status == Status.ERROR and any(isinstance(e, SignedOut) for e in run.trace)


def status_after(step: Step, result: ToolResult) -> Status:
    """`infeasible` if this run's own values are at fault, and `stuck` if the routine is."""
    if result.error_kind == ErrorKind.LOST or step.is_signed_out(result):
        return Status.ERROR
    if result.error_kind == FELL_SHORT:
        return Status.STUCK
    denied = result.error_kind == ErrorKind.DENIED
    return Status.INFEASIBLE if denied or _has_no_record(step, result) else Status.STUCK


def _has_no_record(step: Step, result: ToolResult) -> bool:
    """Whether what an input names is not there, or is there more than once."""
    args, kind, facts = step.args, result.error_kind, result.facts
    if result.outcome == "empty":
        return varies(args)
    if not step.action:
        return kind in (ErrorKind.NOT_FOUND, ErrorKind.AMBIGUOUS) and varies(args)
    if "argument" in facts:
        return varies(args.get(facts["argument"]))
    if kind == ErrorKind.AMBIGUOUS:
        return any(varies(args.get(name)) for name in TARGETS)
    return kind == ErrorKind.NOT_FOUND and bool(facts.get("exact") or varies(args.get("url")))


def may_mend(step: Step, result: ToolResult) -> bool:
    """Only a step that did nothing is tried again, and never one that has no such record."""
    if status_after(step, result) != Status.STUCK or result.error_kind == FELL_SHORT:
        return False
    if step.tool.built_in or not step.nodes:
        return False
    if result.error_kind == DISABLED:  # the control is the right one, and the site is saying no
        return False
    # These two are known to have gone no further than to open a page or a list.
    only_opened = step.action in ("navigate", "select") and result.effect == "done"
    return result.effect == "none" or only_opened


def has_committed(program: Program | None, trace: Sequence[Event]) -> bool:
    """Whether a run may have made a lasting change, so that running it again could repeat one."""
    index = TraceIndex(trace)
    toolsets = (toolset for opened in index.opened.values() for toolset in opened.toolsets)
    situated = {tool["name"] for one in toolsets for tool in one["tools"] if tool["situated"]}

    def commits(call: ToolUse) -> bool:
        name, line = call.start.tool, call.start.line
        if name not in situated or program is None or line is None:
            return call.effect != "none"
        sent = call.answer.facts.get("sent") if call.answer else call.effect != "none"
        return is_change(program, name, line, acted=call.effect != "none", sent=bool(sent))

    return any(map(commits, index.tool_uses))


def is_change(program: Program, tool: str, line: int | None, *, acted: bool, sent: bool) -> bool:
    """Of a browser's step. A safe request can change things too, so with no marks any step may."""
    place, committing = (identifier(tool), line), program.committing
    if place in program.harmless:
        return False
    return sent or (acted and (place in committing or not committing))
