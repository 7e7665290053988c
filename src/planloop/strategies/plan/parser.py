"""Reads a planner's reply: a JSON list of steps, or the ReWOO paper's `#E1 = tool[input]`."""

import re
from collections.abc import Mapping

from planloop.core.tools import Tool
from planloop.strategies.plan.conditions import Condition
from planloop.strategies.plan.plan import Step
from planloop.strategies.protocols import calls
from planloop.strategies.protocols.text import attempts_call
from planloop.strategies.references import is_reference
from planloop.util.lenient_json import Unreadable, read_value
from planloop.util.values import Json, JsonObject, shorten

_GAP = r"(?:\s{1,200}+|//[^\n]{0,200}+\n){0,8}+"
_JSON_START = re.compile(
    rf"""\[{_GAP}\{{|\{{{_GAP}["'“]?\w+["'”]?\s*:|^[ \t]*+\[\s{{0,20}}\][ \t]*\r?$""", re.MULTILINE
)
_PAPER_STEP = re.compile(r"(#E[0-9]+)\**[ \t]*=[ \t]*\**([^\W\d][\w-]*)[ \t]*(?=[\[(])")
_PAPER_START = re.compile(r"#E[0-9]+\**[ \t]*=")
_MEANINGFUL = {
    "id",
    "for_each",
    "expect",
    "only_if",
    "again",
    *calls.NAME_KEYS,
    *calls.ARGUMENT_KEYS,
}
_REMARKS = {"thought", "description", "reason", "why", "plan", "note", "comment", "purpose"}
_REMARKS |= {"step", "depends_on", "explanation"}
# What only a plan or a call has: its keys, its references, or a list or an object that opens a line
# or ends the reply.
_MACHINE_SYNTAX = re.compile(
    r"""["'](tool|args|steps)["']\s*+: | \#E[0-9]{1,4}\b | <(tool|function|invoke) | \[TOOL_CALLS
    | \[\s*+\{ | [\[{:]\Z
    | ^[ \t>*-]*+( \{ | \[(?![^\[\]"'\n]{1,200}\][ (:])
                 | (id:[ ]*)?E[0-9]{1,4}\b | (Plan|tool)\**: )""",
    re.MULTILINE | re.VERBOSE,
)

FORM = '[{"id": "E1", "tool": "name", "args": {...}}, ...]'


def parse_plan(text: str, tools: Mapping[str, Tool]) -> list[Step]:
    """Raises Unreadable."""
    start, paper = _JSON_START.search(text), _PAPER_STEP.search(text)
    if paper and (not start or paper.start() < start.start()):
        written = _paper_steps(text, tools)
    elif start:
        written = _json_steps(text, start.start())
    else:
        raise Unreadable(f"it holds no plan; reply with a JSON list: {FORM}")
    return [_step(found, position, tools) for position, found in enumerate(written, 1)]


def is_prose(text: str, tools: Mapping[str, Tool]) -> bool:
    """Whether a reply has no trace of a plan or a call, be it broken, cut off or misspelt."""
    called = {found[1] for found in re.finditer(r"(?<![\w-])([\w-]++)[(\[]", text)}
    return not (
        _JSON_START.search(text)
        or _MACHINE_SYNTAX.search(text)
        or text.count("```") % 2
        or any(calls.find_tool(name, tools) for name in called)
        or attempts_call(text, tools)
    )


def _json_steps(text: str, start: int) -> list[Json]:
    found, end = read_value(text, start)
    _require_no_other_plan(text, end)
    if isinstance(found, dict):
        found = found.get("steps", found.get("plan", [found] if "tool" in found else None))
    if not isinstance(found, list):
        raise Unreadable(f"a plan is a JSON list: {FORM}")
    return found


def _require_no_other_plan(text: str, end: int) -> None:
    """More steps after a plan mean two drafts or a misplaced bracket, and either is a guess."""
    more = _JSON_START.search(text, end)
    if more and (
        more[0].strip().endswith("]") or re.search(r"\btool\W?\s*:", text[more.start() :])
    ):
        raise Unreadable("it holds more than one plan; reply with a single JSON list")


def _paper_steps(text: str, tools: Mapping[str, Tool]) -> list[Json]:
    steps, at = [], 0
    while start := _PAPER_START.search(text, at):
        line = _PAPER_STEP.match(text, start.start())
        if not line:
            raise Unreadable(f"{start[0]} is not followed by a whole call")
        tool = calls.require_tool(line[2], tools)
        args, at = calls.read_bracketed(tool, text, line.end())
        steps.append({"id": line[1], "tool": tool.name, "args": args})
    _require_no_other_plan(text, at)
    if re.search(r"^(Plan:|#E)", text[at:], re.MULTILINE):
        raise Unreadable("the plan is cut off: its last step has no call")
    return steps


def _step(found: Json, position: int, tools: Mapping[str, Tool]) -> Step:
    if not isinstance(found, dict):
        raise Unreadable(f"step {position} is not an object; a plan is {FORM}")
    name = _step_id(found.get("id", position))
    try:
        return _read_step(name, found, tools)
    except Unreadable as problem:
        raise Unreadable(f"{name}: {problem}") from None


def _step_id(written: Json) -> str:
    given = shorten(str(written), 40)
    if number := re.fullmatch(r"#?[Ee]?([0-9]{1,4})", given):
        return f"E{number[1]}"
    raise Unreadable(f"step ids are E1, E2 and so on, not {given!r}")


def _read_step(name: str, found: JsonObject, tools: Mapping[str, Tool]) -> Step:
    # Passing over a key such as "if" would run a step that its author meant to be conditional.
    if unknown := [k for k, v in found.items() if k not in _MEANINGFUL | _REMARKS and v]:
        raise Unreadable(
            f'a step has no "{unknown[0]}"; it has id, tool and args, and may have for_each, '
            "expect, only_if and again"
        )
    call = {key: found[key] for key in (*calls.NAME_KEYS, *calls.ARGUMENT_KEYS) if key in found}
    tool_name, given = calls.split_call(call)
    tool = calls.require_tool(tool_name, tools)
    for_each, expect = found.get("for_each"), found.get("expect")
    if not (for_each is None or isinstance(for_each, list) or is_reference(for_each)):
        raise Unreadable('"for_each" is a list, or a reference to one such as "#E1"')
    condition = None if expect is None else Condition.read(expect)
    only_if, again = found.get("only_if"), found.get("again") or False
    if only_if is not None:
        only_if = tuple(map(_step_id, only_if if isinstance(only_if, list) else [only_if]))
    if not isinstance(again, bool):
        raise Unreadable('"again" takes true or false')
    args = calls.arguments_from_value(tool, given)
    return Step(name, tool, args, for_each, condition, only_if, again)
