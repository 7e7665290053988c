"""A pipeline's two model calls: one plans the searches, and one writes from what they found."""

import re
from collections.abc import Collection, Mapping

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.status import Status, Stop
from planloop.jobs.research import prompts
from planloop.jobs.research.brief import MAX_PLANNED, SOLE_TITLE, Brief, title_key
from planloop.jobs.research.drafts import without_citations
from planloop.jobs.research.evidence import Ledger, listing
from planloop.jobs.research.style import style_of
from planloop.strategies.context_window import shared_out, within_context
from planloop.strategies.replies import spoken
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable, read_value
from planloop.util.values import Json, shorten


def by_rule(brief: Brief) -> dict[str, str]:
    """Each section's query, with no model."""
    queries = {title: f"{brief.topic} {title}" for title in brief.sections}
    return queries or {SOLE_TITLE: brief.topic}


async def plan(ctx: Context, brief: Brief) -> dict[str, str]:
    """Each section's query. A bad reply is not asked for again, so that the cost stays fixed."""
    system = prompts.PLAN_QUERIES if brief.sections else prompts.PLAN_SECTIONS
    asked = "\n".join([prompts.subject(brief), *(f"Section: {t}" for t in brief.sections)])
    request = Request(
        messages=ctx.opening(system, asked),
        schema=style_of(ctx).queries_schema(brief),
        max_tokens=ctx.briefing.plan_tokens,
    )
    reply = await ctx.send(request, "plan")
    try:
        planned = _read(spoken(reply))
    except Unreadable as problem:
        ctx.note(ReplyRejected(reason=f"{problem}, so the searches are made by rule"))
        return by_rule(brief)
    if not brief.sections:
        return dict(list(planned.values())[:MAX_PLANNED])
    queries = {key: query for key, (_, query) in planned.items()}
    return {title: queries.get(title_key(title), rule) for title, rule in by_rule(brief).items()}


def _read(text: str) -> dict[str, tuple[str, str]]:
    opening = re.search(r"[\[{]", text)
    value = read_value(text, opening.start())[0] if opening else None
    if isinstance(value, dict):
        inner = next((one for one in value.values() if isinstance(one, list | dict)), value)
        value = (
            [{"title": k, "query": v} for k, v in inner.items()]
            if isinstance(inner, dict)
            else inner
        )
    planned: dict[str, tuple[str, str]] = {}
    for item in value if isinstance(value, list) else ():
        fields = item if isinstance(item, dict) else {"title": item}
        query = _text(fields.get("query") or fields.get("question"), 400)
        title = _text(without_citations(_text(fields.get("title"), 200) or query), 200)
        if title_key(title):
            planned.setdefault(title_key(title), (title, query or title))
    if not planned:
        raise Unreadable("the plan is not JSON with a title and a query for each section")
    return planned


def _text(value: Json, limit: int) -> str:
    return shorten(" ".join(value.split()), limit) if isinstance(value, str) else ""


async def write(
    ctx: Context, brief: Brief, ledger: Ledger, citable: Mapping[str, Collection[str]]
) -> str:
    """`citable` has each section's title, with the ids of the passages that were found for it."""
    lines, titles = listing(ledger.passages), list(citable)
    if not lines:
        return prompts.NOT_FOUND

    async def ask(room: int | None) -> Message:
        shown = "\n".join(["Passages:", *(shared_out(lines, room) if room else lines)])
        task = prompts.task(brief, titles, shown)
        return await ctx.send(style_of(ctx).write_request(ctx, task, citable), "write")

    try:
        return spoken(await within_context(ctx, sum(map(len, lines)), ask))
    except Unreadable as problem:
        raise Stop(Status.STUCK, f"The model's report could not be used: {problem}.") from None
