"""One call that writes sections from the passages that are already found."""

from collections.abc import Collection, Mapping

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.status import Status, Stop
from planloop.jobs.researching import prompts
from planloop.jobs.researching.brief import Brief
from planloop.jobs.researching.evidence import Ledger, listing
from planloop.jobs.researching.style import style_of
from planloop.strategies.fitting import shared_out, within_context
from planloop.strategies.replies import spoken
from planloop.util.lenient_json import Unreadable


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
