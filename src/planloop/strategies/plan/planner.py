"""The model's part in a plan: it writes the steps, and then the answer from their results.

A plan is read as a JSON list of steps, or in the ReWOO paper's form, `#E1 = tool[input]`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.core.window import clip
from planloop.strategies.context_window import within_context
from planloop.strategies.examples import as_plans
from planloop.strategies.plan.conditions import COMPARISONS, Condition
from planloop.strategies.plan.plan import Plan, Step, check
from planloop.strategies.plan.progress import Progress, report
from planloop.strategies.prompts import BARRED, prompt, style_of
from planloop.strategies.protocols.base import (
    ARGUMENT_KEYS,
    NAME_KEYS,
    arguments_from_value,
    find_tool,
    read_bracketed,
    require_tool,
    split_call,
)
from planloop.strategies.protocols.text import attempts_call, strip_final_label
from planloop.strategies.references import is_reference
from planloop.strategies.replies import (
    answer_format,
    answer_schema,
    ask_until_read,
    read_answer,
    stop_if_infeasible,
    unfenced,
)
from planloop.trace.events import Planned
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
    *NAME_KEYS,
    *ARGUMENT_KEYS,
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
        or any(find_tool(name, tools) for name in called)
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
        tool = require_tool(line[2], tools)
        args, at = read_bracketed(tool, text, line.end())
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
    call = {key: found[key] for key in (*NAME_KEYS, *ARGUMENT_KEYS) if key in found}
    tool_name, given = split_call(call)
    tool = require_tool(tool_name, tools)
    for_each, expect = found.get("for_each"), found.get("expect")
    if not (for_each is None or isinstance(for_each, list) or is_reference(for_each)):
        raise Unreadable('"for_each" is a list, or a reference to one such as "#E1"')
    condition = None if expect is None else Condition.read(expect)
    only_if, again = found.get("only_if"), found.get("again") or False
    if only_if is not None:
        only_if = tuple(map(_step_id, only_if if isinstance(only_if, list) else [only_if]))
    if not isinstance(again, bool):
        raise Unreadable('"again" takes true or false')
    args = arguments_from_value(tool, given)
    return Step(name, tool, args, for_each, condition, only_if, again)


MAX_REPLANS = 3


class Planner:
    """One conversation, only ever appended to, so that a new plan pays little for the old."""

    def __init__(
        self, ctx: Context, task: str, progress: Progress, model_steps: Sequence[Tool] = ()
    ) -> None:
        self._ctx, self._task, self._progress = ctx, task, progress
        # A user's own tool wins its name.
        self._tools = {**ctx.tools, **{t.name: t for t in model_steps if t.name not in ctx.tools}}
        guide = style_of(ctx).plan_guide
        self._guide = guide(self._tools) if guide else None
        self._history: list[Message] = []
        self._plans = self._highest_id = 0

    async def plan(self) -> Plan:
        ctx, progress = self._ctx, self._progress
        if not ctx.tools:
            return Plan(0, [])  # there is nothing to plan, so no call is spent on it
        if self._guide:
            ctx, system = progress.up_to_date(ctx), self._system(self._guide.tools)
            return await self._ask(self._guide.request(ctx, system, self._task, progress))
        return await self._ask(Request(messages=self._opening(ctx)))

    def _system(self, tools: Iterable[Tool]) -> str:
        listing = "\n".join(tool.listing for tool in tools)
        return prompt(self._ctx, "plan", tools=listing, comparisons=", ".join(COMPARISONS))

    def _opening(self, ctx: Context, rest: str = "") -> list[Message]:
        system = self._system(self._tools.values())
        return ctx.opening(system, f"Task: {self._task}{rest}", as_plans(ctx.briefing.examples))

    async def plan_again(self, problem: str) -> Plan:
        progress = self._progress
        progress.problems.append(clip(" ".join(problem.split()), 300 if self._guide else 1000))
        if self._plans > MAX_REPLANS:
            last = progress.problems[-1]
            raise Stop(Status.STUCK, f"{self._plans} plans were not enough; the last: {last}")
        if self._guide:
            return await self.plan()
        barred = BARRED.format(reason=progress.barred) if progress.barred else ""

        async def ask(room: int | None) -> Plan:
            # Short of room, the conversation starts afresh, and so must show every result.
            results, images = report(progress.findings[0 if room else progress.latest :], room)
            again = prompt(
                self._ctx,
                "plan_again",
                results=results or "(nothing new)",
                problem=progress.problems[-1] + barred,
                next_id=f"E{self._highest_id + 1}",
            )
            if room:
                fresh = self._opening(progress.up_to_date(self._ctx, room), f"\n\n{again}")
                return await self._ask(Request(messages=fresh))
            state, pictures = progress.state()
            asking = Message("user", f"{state}\n\n{again}".lstrip(), images=(*images, *pictures))
            return await self._ask(Request(messages=[*self._history, asking]))

        return await within_context(self._ctx, progress.size, ask)

    async def _ask(self, request: Request) -> Plan:
        ctx = self._ctx
        request = replace(request, max_tokens=ctx.briefing.plan_tokens)
        steps, self._history = await ask_until_read(ctx, request, self._read, "plan")
        if isinstance(steps, str):
            return Plan(0, [], answer=steps)
        self._plans += 1
        self._highest_id = max([self._highest_id, *(int(step.id[1:]) for step in steps)])
        ctx.note(Planned(number=self._plans, steps=[step.record for step in steps]))
        return Plan(self._plans, steps, is_whole=bool(self._guide))

    def _read(self, text: str) -> list[Step] | str:
        """The steps, or the words that the model gave in place of a plan."""
        stop_if_infeasible(text)
        reading, progress = self._ctx.window.tool, self._progress
        tools = self._tools | {reading.name: reading}
        if is_prose(text, tools) and (answer := strip_final_label(text)):
            return answer
        steps = check(parse_plan(text, tools), progress.values, progress.guards.by_id)
        progress.guards.require_kept(steps)
        return steps


_A_PLAN = re.compile(
    r"""(\{\s*"steps"\s*:\s*)?\[\s*\{\s*("id"\s*:\s*"E\d+"\s*,\s*)?"tool"\s*:\s*"[\w-]+"\s*,\s*"args"\s*:"""
)
_MOST_LISTED = 20


async def solve(ctx: Context, task: str, progress: Progress, said: str | None = None) -> Any:
    """The answer. What the planner `said` in place of a plan is it, if it has the run's type."""
    if said:
        with suppress(Unreadable):
            return _with_held_back(ctx, progress, read_answer(ctx, said))
    return _with_held_back(ctx, progress, await _ask(ctx, task, progress))


def _with_held_back(ctx: Context, progress: Progress, answer: Any) -> Any:
    """The model is not relied on to say what was left undone."""
    lines = [f"Held back: {call}, as {reason}" for call, reason in progress.held_back.items()]
    if not lines:
        return answer
    if (more := len(lines) - _MOST_LISTED) > 0:
        lines[_MOST_LISTED:] = [f"And {more:,} more."]
    if not ctx.briefing.output:
        return "\n".join([answer, "", *lines])
    ctx.warn(" ".join(lines))  # a typed answer has no place for it
    return answer


async def _ask(ctx: Context, task: str, progress: Progress) -> Any:
    def read(text: str) -> Any:
        text = strip_final_label(text)
        if not text or _A_PLAN.match(unfenced(text)) or attempts_call(text, ctx.tools):
            raise Unreadable("the answer itself is wanted now")
        return read_answer(ctx, text)

    async def ask(room: int | None) -> Any:
        messages = _messages(ctx, task, progress, room)
        request = Request(messages=messages, schema=answer_schema(ctx))
        return (await ask_until_read(ctx, request, read, "solve"))[0]

    return await within_context(ctx, progress.size, ask)


def _messages(ctx: Context, task: str, progress: Progress, room: int | None) -> list[Message]:
    if not ctx.tools:
        return ctx.opening("", task + answer_format(ctx))
    guide = style_of(ctx).plan_guide
    findings = guide.evidence(progress) if guide else progress.findings
    results, images = report(findings, room)
    ctx = progress.up_to_date(ctx, room)
    system = prompt(ctx, "solve")
    asked = prompt(ctx, "solve_task", results=results or "(no call was made)", task=task)
    *head, last = ctx.opening(system, asked + answer_format(ctx))
    return [*head, replace(last, images=(*last.images, *images))]
