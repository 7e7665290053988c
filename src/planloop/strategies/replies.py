"""What every reading of a model's reply has in common."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.status import Status, Stop
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable

MAX_REPLY_CHARACTERS = 1_000_000
TRIES = 3

T = TypeVar("T")

_THINK_OPENS = re.compile(r"\s*<(think|thinking|reasoning)>", re.IGNORECASE)
# Some chat templates write the opening tag themselves, so that only the closing one is seen.
_THINK_CLOSES = re.compile(r"^[ \t]*</think>|</think>[ \t]*\r?\n", re.MULTILINE)
_FENCED = re.compile(r"(`{3,})[\w-]*[ \t]*\r?\n(.*)\1", re.DOTALL)


class NoUsableReply(Stop):
    """Every try was unreadable. This ends the run, unless the strategy can do without."""


def spoken(reply: Message) -> str:
    """The text of a reply without its reasoning. A cut-off reply is never acted on."""
    if reply.cut_off:
        raise Unreadable("your reply hit the length limit and was cut off; write a shorter one")
    return without_thinking(reply.content)


def without_thinking(text: str) -> str:
    """Drop leading reasoning, where drafts of calls must not be taken for calls."""
    if len(text) > MAX_REPLY_CHARACTERS:
        raise Unreadable(f"your reply is over {MAX_REPLY_CHARACTERS:,} characters long")
    text, start = text.removeprefix("\ufeff"), 0
    while opening := _THINK_OPENS.match(text, start):
        closing = re.compile(f"</{opening[1]}>", re.IGNORECASE).search(text, opening.end())
        if not closing:
            raise Unreadable(f"your <{opening[1]}> was never closed")
        start = closing.end()
    closing = None if start else _THINK_CLOSES.search(text)
    if closing and not _is_quoted(text[: closing.start()]):
        start = closing.end()
    if not (said := text[start:].strip()):
        raise Unreadable("your reply was empty")
    return said


def _is_quoted(before: str) -> bool:
    """Whether a closing tag after this text has its own opener, or lies inside a JSON string."""
    json_start = max((found.start() for found in re.finditer(r'\{\s*+"', before)), default=-1)
    quotes = re.findall(r'\\.|(")', before[json_start:]).count('"') if json_start >= 0 else 0
    return "<think>" in before or quotes % 2 == 1


def unfenced(text: str) -> str:
    """The inside of a code fence that surrounds the whole text."""
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[2].strip() if fenced else text.strip()


def rejection(problem: Unreadable) -> str:
    return f"That reply was not used: {str(problem).rstrip('.')}."


async def ask_until_read(
    ctx: Context, request: Request, read: Callable[[str], T], purpose: str
) -> tuple[T, list[Message]]:
    """Ask, telling the model what was wrong each time that `read` cannot use its reply.

    Returns what was read, and the conversation up to it.
    """
    history = list(request.messages)
    for _ in range(TRIES):
        reply = await ctx.send(replace(request, messages=history), purpose)
        try:
            if reply.tool_calls and not request.tools:
                raise Unreadable("no tool can be called here; reply with text alone")
            return read(spoken(reply)), [*history, reply]
        except Unreadable as error:
            problem = error
        ctx.note(ReplyRejected(reason=str(problem)))
        history += [remembered(reply), Message("user", f"{rejection(problem)} Try again.")]
    raise NoUsableReply(Status.STUCK, unreadable_reason(TRIES, problem))


def remembered(reply: Message) -> Message:
    """A rejected reply as the history keeps it."""
    # Sending a reply that looped up to its cap back whole would pay for the loop twice.
    if reply.cut_off or len(reply.content) > MAX_REPLY_CHARACTERS:
        return Message("assistant", f"{reply.content[:500]} [cut off]")
    if not reply.content.strip() or reply.tool_calls:  # providers refuse either in a history
        return Message("assistant", reply.content.strip() or "[no text]")
    return reply


def unreadable_reason(tries: int, problem: Unreadable) -> str:
    return f"{tries} replies in a row could not be used; the last: {str(problem).rstrip('.')}."
