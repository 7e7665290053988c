"""Reads a model's reply: its words without the reasoning, and the run's answer from its last."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import ValidationError

from planloop.core.briefing import Output
from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.status import Status, Stop, describe
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable, read_value, read_whole
from planloop.util.schemas import explain, problems_of
from planloop.util.values import Json, as_text, shorten, to_json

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


_INFEASIBLE = re.compile(r"[*`]*(?:(?i:infeasible)[*`]*\s*[:：]|INFEASIBLE\b)[*`.\s]*", re.DOTALL)
_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t]*+(\w*+)[ \t]*+\r?$", re.MULTILINE)
# A bracket inside a sentence is a citation or a link, as in "not in the source [2]".
_OPENING = re.compile(r"((?<=[^\s:])[ \t]?\[[^\[\]{}\n]{0,200}\])|[\[{]")


def declared_infeasible(text: str) -> str | None:
    """The model's reason, if the text declares that the task cannot be done."""
    declared = _INFEASIBLE.match(text)
    if not declared:
        return None
    return shorten(" ".join(text[declared.end() :].split()), 300) or "it gave no reason."


def stop_if_infeasible(text: str) -> None:
    if reason := declared_infeasible(text):
        raise Stop(Status.INFEASIBLE, f"The model declared the task infeasible: {reason}")


def answer_format(ctx: Context) -> str:
    """What to add to a prompt that asks for the answer."""
    output = ctx.briefing.output
    return f"\nGive the final answer as JSON of this type: {output.shape}" if output else ""


def read_answer(ctx: Context, text: str) -> Any:
    """The answer, of the type that the run asked for. Raises Unreadable."""
    stop_if_infeasible(text)
    output = ctx.briefing.output
    if not output:
        return text
    problems = []
    for value in _readings(text):
        try:
            return _validated(output, value)
        except Unreadable as problem:
            problems.append(problem)
    raise problems[0]


def _readings(text: str) -> list[Json]:
    """The text as JSON, if it is or holds some, then as a bare string."""
    return [*json_in(text), text]


def json_in(text: str) -> list[Json]:
    """The one JSON value that a reply gives, in a list that is empty if it gives none or two."""
    try:
        return [read_whole(unfenced(text))]
    except Unreadable:
        pass
    # A fence says which part is the value, whatever brackets the words around it hold.
    if fenced := [value for block in _blocks(text) for value in _whole(block)]:
        return fenced[:1] if all(value == fenced[0] for value in fenced) else []
    start = next((found.start() for found in _OPENING.finditer(text) if found[1] is None), None)
    if start is None:
        return []
    try:
        value, end = read_value(text, start)
    except Unreadable:
        return []
    apart = isinstance(value, dict) or text[:start].rstrip(" \t").endswith(("\n", ":"))
    # After a list, there is no telling a citation from a second list.
    later = _OPENING.finditer(text, end)
    another = any(found[1] is None or isinstance(value, list) for found in later)
    return [value] if apart and not another else []


def _blocks(text: str) -> list[str]:
    """The insides of the code fences that are marked as JSON, or not marked."""
    blocks: list[str] = []
    opened = None
    for fence in _FENCE.finditer(text):
        if opened is None:
            opened = fence
        elif len(fence[1]) >= len(opened[1]):
            if opened[2].lower() in ("", "json", "jsonc", "json5"):
                blocks.append(text[opened.end() : fence.start()])
            opened = None
    return blocks


def _whole(text: str) -> list[Json]:
    try:
        return [read_whole(text)]
    except Unreadable:
        return []


def _validated(output: Output, value: Json) -> Any:
    try:
        return output.validate(value)
    except ValidationError as error:
        problem = explain(problems_of(error))
    except Exception as error:  # raised by a validator of the user's own
        problem = describe(error)
    raise Unreadable(f"the answer must be JSON of the type {output.shape}; {problem}")


async def conform(ctx: Context, task: str, answer: object) -> Any:
    """Give a custom strategy's answer the run's type, asking the model only if that takes it."""
    output = ctx.briefing.output
    if not output:
        return answer
    try:
        return read_answer(ctx, as_text(to_json(answer)))
    except Unreadable:
        prompt = f"Task: {task}\n\nAnswer: {as_text(to_json(answer))}\n{answer_format(ctx)}"
    request = Request(messages=ctx.opening("", prompt), schema=answer_schema(ctx))
    typed, _ = await ask_until_read(ctx, request, lambda text: read_answer(ctx, text), "format")
    return typed


def answer_schema(ctx: Context) -> Json:
    """The schema for a request to which only the answer can be the reply."""
    return ctx.briefing.output.schema if ctx.briefing.output else None
