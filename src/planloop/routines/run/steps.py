"""A routine's steps as the plan executor takes them, and what the failure of one means."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from planloop.core.event import Event
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.run import Run
from planloop.core.status import Status
from planloop.core.tools import Tool, no_such_tool
from planloop.routines import browser
from planloop.routines.browser import TARGETS
from planloop.routines.format.pick import pick_name, pick_step
from planloop.routines.format.script import Entry, Script
from planloop.routines.format.templates import Values, condition, each_string, varies
from planloop.routines.format.yaml_file import Mistake, Source
from planloop.strategies.plan.conditions import NotComparable
from planloop.strategies.plan.plan import Step, check
from planloop.strategies.plan.progress import state_in, what_happened
from planloop.strategies.references import ITEM, MissingPart, references_in
from planloop.toolsets.browser.errors import DISABLED
from planloop.toolsets.browser.grounding.exact import as_compared
from planloop.trace.index import TraceIndex
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, dump, shorten

#: The kind of error for a step that ran, and did not leave what it should.
FELL_SHORT = "fell_short"
#: Stands for a value that is not known yet. No routine has a step of this id.
_LATER = "E0"


@dataclass(frozen=True, kw_only=True)
class RoutineStep(Step):
    entry: Entry
    script: Script
    inputs: JsonObject
    #: The page that the browser should be on before it.
    page_before: str | None

    @cached_property
    def needs(self) -> list[str]:
        used = self.entry.model_dump(include={"for_each", "args", "expect", "leaves"})
        return [name for name in references_in(used) if name != ITEM]

    @property
    def action(self) -> str | None:
        return browser.action_of(self.tool.name, situated=self.tool.situated)

    def arguments(self, known: Mapping[str, Json]) -> JsonObject:
        values, secrets, partial = (
            Values(self.inputs, known),
            self.script.secrets,
            self.entry.partial,
        )
        if not (action := self.action):
            return dict(values.fill(self.args))
        return {
            name: browser.filled(action, name, template, values, secrets, partial=partial)
            for name, template in self.args.items()
        }

    def judged(self, result: ToolResult, known: Mapping[str, Json]) -> ToolResult:
        if result.outcome != "ok" or result.facts.get("skipped"):
            return result
        try:
            problem = next(self._shortfalls(result, known), None)
        except (MissingPart, NotComparable) as error:
            problem = f"what it left cannot be checked: {error}"
        if not problem:
            return result
        said = shorten(what_happened(result), 300) if self.action else "It ran."
        said, rest = f"{said} But {problem}\n\n", state_in(result)
        short = failure(f"{said}{rest}".strip(), FELL_SHORT, effect=result.effect)
        return replace(short, facts=result.facts | {"snapshot_at": len(said)})

    def is_signed_out(self, result: ToolResult) -> bool:
        """Whether the site wants a login where the saved run needed none."""
        url = result.facts.get("url")
        failed = result.outcome == "error"
        if not self.action:
            return result.error_kind == ErrorKind.UNAUTHORIZED
        ran = not failed or result.error_kind == FELL_SHORT
        wanted = (self.entry.leaves.page if ran else None) or self.page_before
        astray = bool(url and wanted and not browser.fits(url, wanted))
        if self.script.sees_sign_in:
            return astray and browser.demands_sign_in(result)
        hinted = browser.offers_sign_in(result) or (astray and browser.asks_password(result))
        return browser.demands_sign_in(result) or (failed and hinted)

    def _shortfalls(self, result: ToolResult, known: Mapping[str, Json]) -> Iterator[str]:
        leaves, url = self.entry.leaves, result.facts.get("url")
        if self.action and self.is_signed_out(result):
            yield "the site asks for a login."
        if leaves.page and not (url and browser.fits(url, leaves.page)):
            here = browser.path_of(url) if url else "not to be seen"
            yield f"it should have led to {leaves.page}, and the page is {shorten(here, 200)}."
        shown = as_compared("\n".join([*browser.added_in(result), *browser.page_in(result)]))
        for text in map(Values(self.inputs, known).text, leaves.shows):
            if not re.search(rf"(?<!\w){re.escape(as_compared(text))}(?!\w)", shown):
                yield f"the page does not show {dump(shorten(text, 200))}."
        for wanted in (condition(one, self.inputs) for one in leaves.result):
            if not wanted.holds(result.value, known):
                yield f"it is not so that {wanted}: it gave {shorten(dump(result.value), 300)}."


def with_pick(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    name = pick_name(tools)
    return {**tools, name: pick_step(name)}


def steps_of(script: Script, tools: Mapping[str, Tool], inputs: JsonObject) -> list[RoutineStep]:
    steps, page = [], script.starts
    for entry in script.steps:
        steps.append(
            RoutineStep(
                entry.id,
                tools[entry.tool],
                entry.args,
                each_string(entry.for_each, lambda text: _item(text, inputs)),
                None if entry.expect is None else condition(entry.expect, inputs),
                entry=entry,
                script=script,
                inputs=inputs,
                page_before=page,
            )
        )
        page = entry.leaves.page or page
    return steps


def _item(template: str, inputs: JsonObject) -> Json:
    """The executor resolves references in a list, so one that an input spells is escaped."""
    if references_in(template):
        return template
    filled = Values(inputs, {}).fill(template)
    return each_string(filled, lambda text: re.sub(r"#(?=E\d{1,4}\b|item\b)", "#!", text))


def require_fit(source: Source, tools: Mapping[str, Tool], later: Collection[str] = ()) -> None:
    """Raises ValueError with each step that does not fit its tool.

    Args:
        later: The tools that cannot be looked at until their toolset is open.
    """
    mistakes: list[Mistake] = []
    for index, entry in enumerate(source.script.steps):
        if tool := tools.get(entry.tool):
            if problem := argument_problem(tool, entry.args):
                mistakes.append((("steps", index, "args"), problem))
            elif not tool.situated and (entry.leaves.page or entry.leaves.shows):
                mistakes.append((("steps", index, "leaves"), "only a browser step leaves a page."))
        elif entry.tool not in later:
            mistakes.append((("steps", index, "tool"), no_such_tool(entry.tool, [*tools, *later])))
    if mistakes:
        raise source.error(mistakes)


def argument_problem(tool: Tool, args: JsonObject, inputs: JsonObject | None = None) -> str | None:
    """What is wrong with the arguments, as far as they are known."""

    def as_known(template: str) -> Json:
        if references_in(template) or (inputs is None and varies(template)):
            return f"#{_LATER}"
        value = Values(inputs or {}, {}).fill(template)
        return f"#{_LATER}" if references_in(value) else value

    known = each_string(args, as_known)
    known |= {k: dump(v) for k, v in known.items() if isinstance(v, float) and tool.takes_text(k)}
    try:
        check([Step("E1", tool, known)], finished=[_LATER])
    except Unreadable as problem:
        return str(problem).removeprefix("E1: ")
    return None


@dataclass(kw_only=True)
class SignedOut(Event):
    """A routine stopped because its login has expired, or is missing."""

    kind = "signed_out"


def is_signed_out(run: Run) -> bool:
    return run.status == Status.ERROR and any(isinstance(e, SignedOut) for e in run.trace)


def status_after(step: RoutineStep, result: ToolResult) -> Status:
    """`infeasible` if this run's own values are at fault, and `stuck` if the routine is."""
    if result.error_kind == ErrorKind.LOST or step.is_signed_out(result):
        return Status.ERROR
    if result.error_kind == FELL_SHORT:
        return Status.STUCK
    denied = result.error_kind == ErrorKind.DENIED
    return Status.INFEASIBLE if denied or _has_no_record(step, result) else Status.STUCK


def _has_no_record(step: RoutineStep, result: ToolResult) -> bool:
    """Whether what an input names is not there, or is there more than once."""
    args, kind, facts = step.args, result.error_kind, result.facts
    if result.outcome == "empty" or step.tool.built_in:
        return varies(args)
    if not step.action:
        return kind in (ErrorKind.NOT_FOUND, ErrorKind.AMBIGUOUS) and varies(args)
    if "argument" in facts:
        return varies(args.get(facts["argument"]))
    if kind == ErrorKind.AMBIGUOUS:
        return any(varies(args.get(name)) for name in TARGETS)
    return kind == ErrorKind.NOT_FOUND and bool(facts.get("exact") or varies(args.get("url")))


def may_mend(step: RoutineStep, result: ToolResult) -> bool:
    """Only a step that did nothing is tried again, and never one that has no such record."""
    if status_after(step, result) != Status.STUCK or result.error_kind == FELL_SHORT:
        return False
    if step.tool.built_in or step.for_each is not None:
        return False
    if result.error_kind == DISABLED:  # the control is the right one, and the site is saying no
        return False
    # These two are known to have gone no further than to open a page or a list.
    only_opened = step.action in ("navigate", "select") and result.effect == "done"
    return result.effect == "none" or only_opened


def committing(script: Script, situated: Collection[str]) -> set[str]:
    """The steps whose writes last. Where a routine marks none of its browser's, any may."""
    has_marks = any(entry.commits for entry in script.steps)
    steps = script.steps
    return {one.id for one in steps if one.commits or not (has_marks and one.tool in situated)}


def has_committed(script: Script, trace: Sequence[Event]) -> bool:
    """Whether a run may have made a lasting change, so that running it again could repeat one."""
    index = TraceIndex(trace)
    toolsets = (toolset for opened in index.opened.values() for toolset in opened.toolsets)
    tools = (tool for toolset in toolsets for tool in toolset["tools"])
    situated = {tool["name"] for tool in tools if tool["situated"]}
    harmless = {entry.id for entry in script.steps} - committing(script, situated)
    return any(
        call.effect != "none" and call.start.step not in harmless for call in index.tool_uses
    )
