"""Has the model answer a question from all of some data: a plan's `extract`, a program's `ask`."""

import re
from dataclasses import replace
from functools import partial

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Overflow, Request
from planloop.core.results import ToolResult, failure, settle
from planloop.core.window import clip
from planloop.strategies.context_window import FULL_AT
from planloop.strategies.prompts import prompt, style_of
from planloop.strategies.protocols.text import strip_final_label
from planloop.strategies.replies import NoUsableReply, ask_until_read, json_in, unfenced
from planloop.util.lenient_json import Unreadable, read_whole
from planloop.util.schemas import show_type
from planloop.util.values import Json, JsonObject, as_text, dump

MAX_PARTS = 16

_BYTES_PER_TOKEN = 3
_PROMPT_TOKENS = 150
_SMALLEST_PART = 200
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


async def read_all(
    ctx: Context,
    question: str,
    data: Json,
    schema: JsonObject | None,
    images: tuple[bytes, ...] = (),
) -> ToolResult:
    """The answer as a value that fits the schema, or null if the data does not hold it.

    It takes one model call if the data fits the model's context. Otherwise each part but the last
    is read into notes, and the answer comes from all the notes and the last part.
    """
    text = _as_lines(data)
    if schema:
        question += f"\nThe value's type: {show_type(schema)}"
    room = _room(ctx, text, question)
    while parts := _parts(text, room):
        try:
            value = await _read(ctx, question, parts, schema, images)
        except NoUsableReply as stop:
            return failure(f"The value could not be read: {stop.reason}", "misfit", effect="none")
        except Overflow:
            room = max(map(len, parts)) * 3 // 5
            if room < _SMALLEST_PART:
                break
        else:
            return replace(settle(value, read_only=True), text=as_text(value))
    too_long = f"The data is too long to read whole ({len(text):,} characters): select from it."
    return failure(too_long, "too_long", effect="none")


def _as_lines(data: Json) -> str:
    """A list has one item a line, so that a part ends between two items."""
    if isinstance(data, list) and data:
        return "\n".join(dump(item) if "\n" in as_text(item) else as_text(item) for item in data)
    return "" if data is None else as_text(data)


def _room(ctx: Context, text: str, question: str) -> int:
    """How many characters of the text to send at once."""
    if not ctx.context_tokens:
        return len(text)
    # Counted in bytes, since a character outside ASCII costs more tokens.
    size, asked = (len(one.encode(errors="replace")) for one in (text, question))
    room = (ctx.context_tokens * FULL_AT - _PROMPT_TOKENS) * _BYTES_PER_TOKEN - asked
    if size <= max(room, _SMALLEST_PART):
        return len(text)
    return max(int(room * len(text) / size * 3 / 4), _SMALLEST_PART)  # the rest is for the notes


def _parts(text: str, room: int) -> list[str]:
    """The text in pieces, or none if it takes too many.

    They do not overlap, since an item that was seen twice could not be told from two items.
    """
    parts: list[str] = []
    start = 0
    while len(text) - start > room:
        if len(parts) == MAX_PARTS - 1:
            return []
        breaks = (text.rfind(gap, start + room // 2, start + room) for gap in "\n, ")
        end = next((at + 1 for at in breaks if at >= 0), start + room)
        parts.append(text[start:end])
        start = end
    return [*parts, text[start:]]


async def _read(
    ctx: Context,
    question: str,
    parts: list[str],
    schema: JsonObject | None,
    images: tuple[bytes, ...],
) -> Json:
    notes = ""
    for number, part in enumerate(parts[:-1], 1):
        messages = _messages(ctx, "extract_part", f"{notes}[Part {number}]\n{part}", question)
        note, _ = await ask_until_read(ctx, Request(messages=messages), str, "extract")
        notes += f"[Notes on part {number}]\n{note}\n\n"
    text = f"{notes}[The last part]\n{parts[-1]}" if notes else parts[-1]
    system, asking = _messages(ctx, "extract", text, question)
    style, shown = style_of(ctx), []
    for passage, asked, answer in () if schema else style.extractions:
        shown += [_messages(ctx, "extract", passage, asked)[1], Message("assistant", answer)]
    held_to = {"anyOf": [schema, {"type": "null"}]} if style.constrains_answers and schema else None
    request = Request(messages=[system, *shown, replace(asking, images=images)], schema=held_to)
    value, _ = await ask_until_read(
        ctx, request, partial(_value, source="".join(parts), schema=schema), "extract"
    )
    return value


def _messages(ctx: Context, system: str, text: str, question: str) -> list[Message]:
    asked = prompt(ctx, "extract_task", text=text, question=question) if text else question
    return [Message("system", prompt(ctx, system)), Message("user", asked)]


def _value(reply: str, *, source: str, schema: JsonObject | None) -> Json:
    """Raises Unreadable."""
    text = unfenced(strip_final_label(reply))
    try:
        value = read_whole(text)
    except Unreadable:
        value = _outside_json(text, source, schema or {})
    # "1.10" may be a version: as text it is exact, and a tool that wants a number converts it.
    inexact = not schema and isinstance(value, float) and as_text(value) != text
    if type(value) in (int, float) and (inexact or (schema or {}).get("type") == "string"):
        value = text
    if value is not None and (problem := _misfit(value, schema or {})):
        raise Unreadable(f"the value must be {show_type(schema)} or null, and {problem}")
    return value


def _outside_json(text: str, source: str, schema: JsonObject) -> Json:
    """Bare words are a value only if they are copied; others may say that there is no value."""
    if found := json_in(text):
        return found[0]
    for words in (text, text.removesuffix(".")):
        copied = words and re.search(rf"(?<![A-Za-z0-9]){re.escape(words)}(?![A-Za-z0-9])", source)
        if copied or words in schema.get("enum", ()):
            return words
    raise Unreadable('reply with only JSON: "text" in quotes, a number, a list, or null for none')


def _misfit(value: Json, schema: JsonObject) -> str | None:
    """What in a value does not fit the schema's types, choices, items or properties."""
    kinds = schema.get("type", list(_TYPES))
    kinds = [kinds] if isinstance(kinds, str) else kinds
    choices = [schema["const"]] if "const" in schema else schema.get("enum", [value])
    if (
        not any(type(value) in _TYPES[kind] for kind in kinds)
        or not any(value == one and (value is True) == (one is True) for one in choices)
        or ("anyOf" in schema and all(_misfit(value, option) for option in schema["anyOf"]))
    ):
        return f"{clip(dump(value), 80)} is not {show_type(schema)}"
    inner = []
    if isinstance(value, list):
        inner = [(item, schema.get("items")) for item in value]
    elif isinstance(value, dict):
        if missing := [name for name in schema.get("required", ()) if name not in value]:
            return f"{missing[0]} is missing"
        fields, others = schema.get("properties", {}), schema.get("additionalProperties")
        if others is False and (extra := [name for name in value if name not in fields]):
            return f"there is no {extra[0]}"
        inner = [(item, fields.get(name, others)) for name, item in value.items()]
    problems = (_misfit(item, wanted) for item, wanted in inner if isinstance(wanted, dict))
    return next(filter(None, problems), None)
