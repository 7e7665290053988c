"""Writes the answer from what the plans found."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.strategies.answers import answer_format, answer_schema, read_answer
from planloop.strategies.context_window import within_context
from planloop.strategies.plan.progress import Progress, report
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols.text import attempts_call, strip_final_label
from planloop.strategies.replies import ask_until_read, unfenced
from planloop.strategies.style import style_of
from planloop.util.lenient_json import Unreadable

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
