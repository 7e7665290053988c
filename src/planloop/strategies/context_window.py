"""Makes prompts fit a model's context window."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from planloop.core.context import Context
from planloop.core.model import Overflow
from planloop.core.window import clip
from planloop.trace.events import Compacted

#: The share of the window at which it counts as full. The rest is for the reply.
FULL_AT = 0.8
#: How often a prompt is halved before the run gives up.
SHRINKS = 3

_LEAST_SHARE = 60
_MARK_ROOM = 35

T = TypeVar("T")


def reading_room(ctx: Context, windows: int = 1) -> int:
    """The reading window in characters, or about half of the model's context if that is less."""
    size = ctx.window.size * windows
    return min(size, max((ctx.context_tokens or size) * 3 // 2, _LEAST_SHARE))


def shared_out(texts: Sequence[str], room: int) -> list[str]:
    """Cut the longest texts until all fit in `room` characters, so that short ones stay whole."""
    left, share = room, room
    for done, length in enumerate(sorted(map(len, texts))):
        share = left // (len(texts) - done)
        if length > share:
            break
        left -= length
    size = max(share - _MARK_ROOM, _LEAST_SHARE)
    return [text if len(text) <= share else clip(text, size) for text in texts]


async def within_context(ctx: Context, size: int, ask: Callable[[int | None], Awaitable[T]]) -> T:
    """Ask with `size` characters of results, or with as many of them as the model has room for.

    `ask` is given the room for results, or None for all of them.
    """
    limit = ctx.context_tokens
    room = int(limit * FULL_AT * 3) if limit and size > limit * FULL_AT * 3 else None
    shrinks = 0
    while True:
        if room is not None:
            reason = "the results do not fit the model's context"
            ctx.note(Compacted(reason=reason, before=0, kept=0, summary=""))
        try:
            return await ask(room)
        except Overflow:
            if shrinks == SHRINKS or (room or size) < 2 * _LEAST_SHARE:
                raise
        room, shrinks = (room or size) // 2, shrinks + 1
