"""Writes the answer from what the plans found."""

import re
from dataclasses import dataclass, replace
from typing import Any

from planloop.core.context import RunContext
from planloop.core.lenient import Unreadable
from planloop.core.model import Request
from planloop.strategies.answers import answer_format, answer_schema, read_answer
from planloop.strategies.plans import prompts
from planloop.strategies.plans.progress import Progress, report
from planloop.strategies.protocols.text import attempts_call, strip_final_label
from planloop.strategies.replies import ask_until_read, unfenced

_NEED = re.compile(r"[*`]*NEED[*`]*[:：][*`]*\s*")
_A_PLAN = re.compile(
    r"""(\{\s*"steps"\s*:\s*)?\[\s*\{\s*("id"\s*:\s*"E\d+"\s*,\s*)?"tool"\s*:\s*"[\w-]+"\s*,\s*"args"\s*:"""
)


@dataclass(frozen=True)
class Need:
    """The solver's word that the evidence is not enough."""

    what: str


async def solve(ctx: RunContext, task: str, progress: Progress, *, may_need: bool = False) -> Any:
    results, images = report(progress.findings)
    if not ctx.tools:
        system, prompt = "", task
    elif ctx.briefing.small:
        # Its latest plan is a whole one, and step ids or old failures would end up in the answer.
        latest = progress.findings[progress.latest :]
        results, images = report([replace(finding, step="") for finding in latest])
        acted = any(not c.read_only and c.result.value is None for c in progress.finished)
        form = prompts.SOLVE_SMALL_ACTIONS if acted or progress.barred else prompts.SOLVE_SMALL_TASK
        system, prompt = "", form.format(results=results, task=task)
    else:
        system = prompts.SOLVE + (prompts.SOLVE_NEED if may_need else "")
        prompt = prompts.SOLVE_TASK.format(results=results or "(no call was made)", task=task)
    *head, last = ctx.opening(system, prompt + answer_format(ctx))
    messages = [*head, replace(last, images=(*last.images, *images))]

    def read(text: str) -> Any:
        text = strip_final_label(text)
        if may_need and (need := _NEED.match(text)):
            return Need(text[need.end() :])
        if not text or _A_PLAN.match(unfenced(text)) or attempts_call(text, ctx.tools):
            raise Unreadable("the answer itself is wanted now")
        return read_answer(ctx, text)

    request = Request(messages=messages, schema=answer_schema(ctx))
    answer, _ = await ask_until_read(ctx, request, read, "solve")
    return answer
