"""What a step's failure means: for the run's status, for mending, and for running it again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from planloop.core.event import Event
from planloop.core.results import ErrorKind, ToolResult
from planloop.core.run import Run
from planloop.core.status import Status
from planloop.routines.browsing import TARGETS
from planloop.routines.script import Script
from planloop.routines.steps import FELL_SHORT, RoutineStep
from planloop.routines.templates import varies
from planloop.toolsets.browser.problems import DISABLED
from planloop.trace.events import Opened, ToolCalled, ToolReturned
from planloop.trace.index import effect_of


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
    opened = [event for event in trace if isinstance(event, Opened)]
    tools = (tool for event in opened for toolset in event.toolsets for tool in toolset["tools"])
    situated = {tool["name"] for tool in tools if tool["situated"]}
    harmless = {entry.id for entry in script.steps} - committing(script, situated)
    results = {event.path: event for event in trace if isinstance(event, ToolReturned)}
    calls = (event for event in trace if isinstance(event, ToolCalled))
    effects = ((call.step, effect_of(call, results.get(call.path))) for call in calls)
    return any(effect != "none" and step not in harmless for step, effect in effects)
