"""What a step's failure means: for the run's status, for mending, and for running it again."""

import re
from collections.abc import Collection, Sequence

from planloop.core.events import Event, Opened, ToolCalled, ToolReturned
from planloop.core.results import ToolResult
from planloop.core.status import Status
from planloop.core.trace import text_of
from planloop.routines.browsing import TARGETS
from planloop.routines.script import Script
from planloop.routines.steps import RoutineStep
from planloop.routines.templates import varies
from planloop.toolsets.browser.grounding.exact import ABSENT

SIGNED_OUT = "The login has expired or is missing"

_AMBIGUOUS = re.compile(r"Nothing was done: \d+ elements fit ")
_UNTOUCHED = re.compile(r"Nothing was (done|typed|selected)\b|Not run\b")
# The request may have arrived, and only its answer have been lost.
_NO_ANSWER = re.compile(r"Timeout|timed out|ConnectionReset|Disconnected|\b50[24]\b")


def status_after(step: RoutineStep, result: ToolResult) -> Status:
    """`infeasible` if this run's own values are at fault, and `stuck` if the routine is."""
    text, args = result.text, step.args
    if result.facts.get("lost") or step.is_signed_out(result):
        return Status.ERROR
    if result.facts.get("fell_short"):
        return Status.STUCK
    no_such_record = (
        text.startswith(ABSENT)
        or (_AMBIGUOUS.match(text) and any(varies(args.get(name)) for name in TARGETS))
        or (text.startswith("Nothing was selected") and varies(args.get("option")))
        or ("HTTP 404" in text.partition("\n")[0] and varies(args.get("url")))
        or ((result.outcome == "empty" or step.tool.built_in) and varies(args))
    )
    return Status.INFEASIBLE if no_such_record or result.facts.get("denied") else Status.STUCK


def may_mend(step: RoutineStep, result: ToolResult) -> bool:
    """Only a step that did nothing is tried again, and never one that has no such record."""
    if status_after(step, result) != Status.STUCK or result.facts.get("fell_short"):
        return False
    if step.tool.built_in or step.for_each is not None:
        return False
    if step.action:  # a disabled control is the right one, and the site is saying no
        is_disabled = result.text.partition("\n")[0].endswith(" is disabled.")
        return step.action == "navigate" or (_did_nothing(result.text, True) and not is_disabled)
    return step.tool.read_only or _did_nothing(result.text, False)


def _did_nothing(error: str, situated: bool) -> bool:
    return bool(_UNTOUCHED.match(error)) if situated else not _NO_ANSWER.search(error)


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
    marked = committing(script, situated)
    results = {event.path: event for event in trace if isinstance(event, ToolReturned)}
    calls = [event for event in trace if isinstance(event, ToolCalled) and event.counted]
    for call in calls:
        if call.read_only or call.step not in marked:
            continue
        result = results.get(call.path)
        if not result or result.outcome != "error":
            return True
        if not _did_nothing(text_of(result), call.tool in situated):
            return True
    return False
