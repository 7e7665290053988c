"""Writes the answer from what the plans found."""

import re
from dataclasses import replace
from typing import Any

from planloop.core.interface import Context
from planloop.core.lenient import Unreadable
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.strategies.answers import answer_format, answer_schema, read_answer
from planloop.strategies.fitting import within_context
from planloop.strategies.plans.progress import Progress, report
from planloop.strategies.prompts import SMALL_REPORT, prompt
from planloop.strategies.protocols.text import attempts_call, strip_final_label
from planloop.strategies.replies import ask_until_read, unfenced

_A_PLAN = re.compile(
    r"""(\{\s*"steps"\s*:\s*)?\[\s*\{\s*("id"\s*:\s*"E\d+"\s*,\s*)?"tool"\s*:\s*"[\w-]+"\s*,\s*"args"\s*:"""
)


async def solve(ctx: Context, task: str, progress: Progress) -> Any:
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
    findings, form = progress.findings, None
    if ctx.briefing.small:
        # Its latest plan is a whole one, and step ids or old failures would end up in the answer.
        findings = [replace(finding, step="") for finding in findings[progress.latest :]]
        acted = any(not c.read_only and c.result.value is None for c in progress.finished)
        acted |= bool(progress.states) and not task.rstrip().endswith("?")
        form = SMALL_REPORT if acted or progress.barred else None
    results, images = report(findings, room)
    ctx = progress.up_to_date(ctx, room)
    system = prompt(ctx, "solve")
    asked = prompt(
        ctx, "solve_task", default=form, results=results or "(no call was made)", task=task
    )
    *head, last = ctx.opening(system, asked + answer_format(ctx))
    return [*head, replace(last, images=(*last.images, *images))]
