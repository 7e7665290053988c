"""The two built-in steps that use the model: `extract` and `explore`."""

import functools
import re
from dataclasses import replace
from typing import Any

from planloop.core.interface import Context
from planloop.core.lenient import Unreadable, read_whole
from planloop.core.messages import Message
from planloop.core.model import Overflow
from planloop.core.results import ToolResult, failure
from planloop.core.tools import Tool, make_tool, tool
from planloop.core.values import Json, as_text
from planloop.strategies.fitting import reading_room
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols.text import strip_final_label
from planloop.strategies.replies import spoken, unfenced
from planloop.strategies.small import examples

MAX_EXTRACT_WINDOWS = 8

_NOT_THERE = re.compile(
    r"^\W*(none|n/a|unknown)\b|\b(no (information|mention|answer)|cannot|unable)\b"
    r"|(\bnot|n't) (mention|contain|f[io]u?nd|specif|provide|state|say|hold|give|include|name)",
    re.IGNORECASE,
)


@tool(read_only=True)
async def extract(ctx: Context, source: Any, question: str) -> ToolResult:
    """Have a model pull a value or a list out of earlier results, or choose between them."""
    text, size = _prose(source), reading_room(ctx)
    # Windows overlap, so that a value on the border between two is whole in one of them.
    starts = range(0, max(len(text) - size // 20, 1), size - size // 20)
    shown = examples.for_extract(ctx) if ctx.briefing.small else []
    listed: list[Json] = []
    for start in starts[:MAX_EXTRACT_WINDOWS] if text.strip() else ():
        asked = prompt(ctx, "extract_task", text=text[start : start + size], question=question)
        messages = [Message("system", prompt(ctx, "extract")), *shown, Message("user", asked)]
        try:
            value = _extracted(spoken(await ctx.ask(messages, purpose="extract")), text)
        except (Unreadable, Overflow) as problem:
            return failure(f"The value could not be read: {problem}")
        if isinstance(value, list):  # a list may go on in the next window
            listed += [item for item in value if item not in listed] if listed else value
        elif value is not None and not listed:
            return ToolResult(value)
    if len(starts) > MAX_EXTRACT_WINDOWS:
        return failure("The source is too long to read to its end: take a part of it first.")
    return ToolResult(listed or None)


def _prose(source: Json) -> str:
    """A source as a model reads it best: a list one item a line, without JSON's escapes."""
    if isinstance(source, list):
        return "\n".join(_prose(item) for item in source)
    if isinstance(source, dict) and not any(isinstance(v, list | dict) for v in source.values()):
        return "; ".join(f"{name}: {as_text(value)}" for name, value in source.items())
    return "" if source is None else as_text(source)


def _extracted(reply: str, source: str) -> Json:
    text = unfenced(strip_final_label(reply))
    if re.fullmatch(r"\W*(none|null)\W*", text, re.IGNORECASE):
        return None
    if _NOT_THERE.search(text[:300]) and text.casefold().strip(".") not in source.casefold():
        return None
    try:
        value = read_whole(text)
    except Unreadable:
        return text
    # "1.10" may be a version: as text it is exact, and a tool that wants a number converts it.
    return text if isinstance(value, float) and as_text(value) != text else value


@functools.cache
def extract_step() -> Tool:
    return replace(make_tool(extract), built_in=True)
